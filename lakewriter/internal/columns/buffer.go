package columns

import (
	"slices"

	"lakeward/internal/delta"
)

// Node is a field, an element, or a map's key or value, at any depth.
type Node struct {
	Name     string
	Type     *delta.Type
	Nullable bool
	// Def is the definition level at which the node is present. An array or map
	// is empty at Def and has entries from Def+1.
	Def uint8
	// Rep is the repetition level of the node's innermost list. For an array or
	// map that is itself: every entry but the first starts at Rep.
	Rep uint8
	// Children are a struct's fields, an array's element, or a map's key and value.
	Children []*Node
	// Leaves are the leaves at or below the node, depth first.
	Leaves []*Leaf

	// buffer is set for a root.
	buffer *Buffer
}

// Absent adds a slot without a value, defined up to def, to all the node's leaves.
func (n *Node) Absent(def, rep uint8) {
	for _, l := range n.Leaves {
		l.Slot(def, rep)
	}
}

// Buffer is a run of rows of one schema. Whoever fills it counts them in Rows.
type Buffer struct {
	Root *Node
	Rows int

	// strip, if set, has the rows after the first settled ones.
	strip   *Strip
	settled int
}

// New returns an empty buffer for a table's schema.
func New(schema *delta.Type) *Buffer {
	b := &Buffer{Root: newNode("", schema, false, 0, 0, nil)}
	b.Root.buffer = b
	return b
}

func newNode(name string, t *delta.Type, nullable bool, def, rep uint8, path []string) *Node {
	if nullable {
		def++
	}
	n := &Node{Name: name, Type: t, Nullable: nullable, Def: def, Rep: rep}
	child := func(t *delta.Type, nullable bool, def uint8, names ...string) {
		c := newNode(names[len(names)-1], t, nullable, def, n.Rep, slices.Concat(path, names))
		n.Children = append(n.Children, c)
		n.Leaves = append(n.Leaves, c.Leaves...)
	}
	switch t.Kind {
	case delta.Struct:
		for _, f := range t.Fields {
			child(f.Type, f.Nullable, def, f.Name)
		}
	case delta.Array:
		n.Rep++
		child(t.Element, t.ElementNullable, def+1, "list", "element")
	case delta.Map:
		n.Rep++
		child(t.Key, false, def+1, "key_value", "key")
		child(t.Element, t.ElementNullable, def+1, "key_value", "value")
	default:
		n.Leaves = []*Leaf{{Path: path, Type: t, Storage: storageOf(t), MaxDef: def, MaxRep: rep}}
	}
	return n
}

// DropPartialRow removes whatever was added after the last counted row.
func (b *Buffer) DropPartialRow() {
	b.Settle()
	for _, l := range b.Root.Leaves {
		l.truncate(b.Rows)
	}
}

// Reset empties the buffer and keeps its memory.
func (b *Buffer) Reset() {
	b.Rows = b.settled // What strips hold is dropped.
	b.Settle()
	b.Rows = 0
	for _, l := range b.Root.Leaves {
		l.reset()
	}
}

// HeldBytes is the memory that the buffer keeps, filled or not.
func (b *Buffer) HeldBytes() int {
	total := 0
	for _, l := range b.Root.Leaves {
		total += cap(l.Def) + cap(l.Rep) + cap(l.Data) +
			4*(cap(l.Ends)+cap(l.Repeats)) + 8*(cap(l.Ints)+cap(l.Floats))
	}
	return total
}

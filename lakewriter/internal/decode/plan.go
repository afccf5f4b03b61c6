package decode

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/variant"
)

// node is one step of a decoder's plan: a column, and how to recognise its key.
// The fields that every value touches come first.
type node struct {
	// head and mask compare the first 16 bytes of quoted as two words.
	head, mask [2]uint64
	// quoted is the key as compact JSON has it, colon included. It is empty if that
	// key leads elsewhere, and the field is then never expected.
	quoted string
	// next is the field expected after this one; first is a struct's first.
	next, first *node
	// visit names the last object in which this field had its key.
	visit uint64
	leaf  *columns.Leaf
	kind  delta.Kind
	runs  bool
	// demand is nil unless the table has rules for the column.
	demand *demand

	column *columns.Node
	// epochUnit is 0 unless the settings give the unit of a timestamp's numbers.
	epochUnit time.Duration
	origin
	children []*node
	// byKey has a struct's fields under their keys, as spelled and folded, and
	// byIndex under their places in its type.
	byKey   map[string]*node
	byIndex map[int]*node
	// required is a NOT NULL column below a struct, which keeps the struct from being null.
	required *node
	// keys is set for a map.
	keys        *mapKeys
	variants    *variant.Encoder
	description *infer.Column
	// sheet is set for a root, if it can have one, by its first record.
	sheet      *sheet
	triedSheet bool
}

// origin is where a column stands in its table.
type origin struct {
	// path names the column in reasons, and names in misfits.
	path  string
	names []string
	scope rules.Scope
	// declaredBy is the value of naming.DeclaredKey that holds for the column.
	declaredBy string
	timeOfDay  bool
	// written is the type that one writer gives the column, in a plan that knows its aliases.
	written *delta.Type
}

func (o origin) inside(suffix, name string) origin {
	o.path, o.names = o.path+suffix, append(slices.Clip(o.names), name)
	return o
}

func (o origin) element(suffix, name string) origin {
	if o.written != nil {
		o.written = o.written.Element
	}
	return o.inside(suffix, name)
}

// field takes the writer's field that goes to f, or the zero value.
func (o origin) field(f, written delta.Field) origin {
	separator := "."
	if o.names == nil {
		separator = ""
	}
	o = o.inside(separator+f.Name, f.Name)
	o.scope, o.written = o.scope.Under(naming.Key(f), append(naming.Aliases(f), o.scope.Names(written)...)...), written.Type
	o.timeOfDay = naming.HoldsTimeOfDay(f)
	if o.declaredBy = naming.DeclaredBy(f); o.scope.Rule.Declared() != nil {
		o.declaredBy = naming.BySettings
	}
	return o
}

// newRoot returns the plan for a part of the row.
func newRoot(row *columns.Node, settings *rules.Rule, part rules.Part) *node {
	return newNode(row, origin{scope: rules.Scope{Rule: settings, Part: part}})
}

func newNode(column *columns.Node, at origin) *node {
	n := &node{kind: column.Type.Kind, column: column, origin: at}
	switch n.kind {
	case delta.Struct:
		n.addFields()
		n.inheritNotNull()
	case delta.Array:
		n.children = []*node{newNode(column.Children[0], at.element("[]", "element"))}
	case delta.Map:
		n.children = []*node{newNode(column.Children[0], at.inside("{key}", "key")), newNode(column.Children[1], at.element("{}", "value"))}
		n.keys = newMapKeys(column.Type.Key, at.scope)
	case delta.Variant:
		n.leaf, n.variants = column.Leaves[0], new(variant.Encoder)
	default:
		if n.leaf = column.Leaves[0]; (n.kind == delta.Timestamp || n.kind == delta.TimestampNTZ) && at.scope.Rule != nil {
			n.epochUnit = at.scope.Rule.EpochUnit
		}
	}
	return n
}

func (n *node) addFields() {
	fields := n.column.Type.Fields
	index := n.scope.Index(fields)
	n.byKey, n.byIndex = make(map[string]*node, len(fields)), make(map[int]*node, len(fields))
	written := map[int]delta.Field{}
	if n.written != nil {
		for i, column := range index.Pair(n.written.Fields) {
			written[column] = n.written.Fields[i]
		}
	}
	link := &n.first
	for i, f := range fields {
		if !n.scope.Has(f) {
			continue
		}
		child := newNode(n.column.Children[i], n.field(f, written[i]))
		n.children, n.byIndex[i] = append(n.children, child), child
		key := naming.Key(f)
		if r := child.scope.Rule; r != nil && r.Rename != "" {
			key = r.Key
		}
		if index.Column(key) != i {
			continue
		}
		n.byKey[key] = child
		child.expect(key)
		child.runs = child.inRuns()
		*link, link = child, &child.next
	}
	for key, m := range index {
		if m.Column != rules.Dropped {
			n.byKey[key] = n.byIndex[m.Column]
		}
	}
}

// inheritNotNull takes no null for a struct that has a NOT NULL field. Spark counts the
// field as null then, and would fail on the row whenever it rewrote its file. It does
// not look inside arrays and maps.
func (n *node) inheritNotNull() {
	if n.column.Rep > 0 {
		return
	}
	for _, child := range n.children {
		if !child.column.Nullable {
			n.column.Nullable, n.required = false, cmp.Or(child.required, child)
			return
		}
	}
}

// described returns the column as misfits name it.
func (n *node) described() *infer.Column {
	if n.description == nil {
		n.description = infer.NewColumn(n.names, n.column.Type, n.declaredBy)
	}
	return n.description
}

func (n *node) dropsBelow() bool { return n.scope.Rule != nil && n.scope.Rule.Drops }

func (n *node) expect(key string) {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(key) // a string always encodes
	n.quoted = strings.TrimSuffix(quoted.String(), "\n") + ":"

	var head, mask [16]byte
	for i := range copy(head[:], n.quoted) {
		mask[i] = math.MaxUint8
	}
	for i := range n.head {
		n.head[i], n.mask[i] = binary.LittleEndian.Uint64(head[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
	}
}

// startsKey says whether b starts with the node's key and a colon.
func (n *node) startsKey(b []byte) bool {
	if len(b) >= 16 {
		differ := (binary.LittleEndian.Uint64(b)^n.head[0])&n.mask[0] | (binary.LittleEndian.Uint64(b[8:])^n.head[1])&n.mask[1]
		if differ != 0 || len(n.quoted) <= 16 {
			return differ == 0
		}
	}
	return len(b) >= len(n.quoted) && string(b[:len(n.quoted)]) == n.quoted
}

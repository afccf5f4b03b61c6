package columns

// Cursor walks the slots of a leaf.
type Cursor struct {
	Leaf *Leaf
	// Slot and Value are the indexes of the next slot and the next stored value.
	Slot, Value int
	// repeated counts the slots passed of a stored value that stands for several.
	repeated int32
}

// Def returns the next slot's definition level.
func (c *Cursor) Def() uint8 { return c.Leaf.Def[c.Slot] }

// Rep returns the next slot's repetition level, and 0 at the end.
func (c *Cursor) Rep() uint8 {
	if c.Slot >= len(c.Leaf.Rep) {
		return 0
	}
	return c.Leaf.Rep[c.Slot]
}

// Skip passes one slot.
func (c *Cursor) Skip() {
	switch l := c.Leaf; {
	case c.Def() < l.MaxDef:
	case len(l.Repeats) > 0 && c.repeated+1 < l.Repeats[c.Value]:
		c.repeated++
	default:
		c.Value, c.repeated = c.Value+1, 0
	}
	c.Slot++
}

// SkipRow passes the slots of one row.
func (c *Cursor) SkipRow() {
	for c.Skip(); c.Rep() > 0; {
		c.Skip()
	}
}

// Copy moves one value of a node above the leaf, null or not, to a leaf of the same
// type and levels. within is the repetition level of the list around that node.
func (c *Cursor) Copy(to *Leaf, within uint8) {
	for more := true; more; more = c.Rep() > within {
		switch l, rep := c.Leaf, c.Rep(); {
		case c.Def() < l.MaxDef:
			to.Slot(c.Def(), rep)
		case l.Storage == Ints:
			to.AddInt(l.Ints[c.Value], rep)
		case l.Storage == Floats:
			to.AddFloat(l.Floats[c.Value], rep)
		default:
			to.AddBytes(l.Value(c.Value), rep)
		}
		c.Skip()
	}
}

// Cursors returns a cursor at the start of each leaf.
func (b *Buffer) Cursors() []Cursor {
	cursors := make([]Cursor, len(b.Root.Leaves))
	for i, l := range b.Root.Leaves {
		cursors[i].Leaf = l
	}
	return cursors
}

// SizeBytes is the size of what the buffer holds.
func (b *Buffer) SizeBytes() int {
	total := 0
	for _, l := range b.Root.Leaves {
		total += len(l.Def) + len(l.Rep) + len(l.Data) + 4*len(l.Ends) + 8*(len(l.Ints)+len(l.Floats))
	}
	return total
}

// Mark is the state of a node's leaves, to go back to.
type Mark struct {
	node   *Node
	leaves []Leaf
}

// Set remembers how far the node's leaves are filled.
func (m *Mark) Set(n *Node) {
	m.node, m.leaves = n, m.leaves[:0]
	for _, l := range n.Leaves {
		m.leaves = append(m.leaves, *l)
	}
}

// Restore drops what was added since Set.
func (m *Mark) Restore() {
	for i, l := range m.node.Leaves {
		*l = m.leaves[i]
	}
}

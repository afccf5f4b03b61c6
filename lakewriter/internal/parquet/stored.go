package parquet

import (
	"slices"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/variant"
)

// A buffer's leaf is one column of a file, with two exceptions: a void is none, and a
// variant is a group of two. Spark 4.0 takes those by position, and cannot read the
// group's VARIANT annotation, so there is none.
var variantParts = [...]string{"value", "metadata"}

var binaryType = &delta.Type{Kind: delta.Binary}

// storedColumns counts a file's columns for a node.
func storedColumns(n *columns.Node) (count int) {
	for _, l := range n.Leaves {
		switch l.Type.Kind {
		case delta.Void:
		case delta.Variant:
			count += len(variantParts)
		default:
			count++
		}
	}
	return count
}

// encodeLeaf adds the chunks of a leaf to g.
func (e *Encoder) encodeLeaf(g *RowGroup, l *columns.Leaf) error {
	switch l.Type.Kind {
	case delta.Void:
		return checkLeaf(l, g.rows, 0)
	case delta.Variant:
		for i := range variantParts {
			if err := e.encodeChunk(g, e.variantPart(l, i)); err != nil {
				return err
			}
		}
		return nil
	default:
		return e.encodeChunk(g, l)
	}
}

// variantPart returns a leaf with one of variantParts, valid until the next call.
func (e *Encoder) variantPart(l *columns.Leaf, index int) *columns.Leaf {
	part := *l
	part.Type, part.Data, part.Ends = binaryType, slices.Grow(e.partData[:0], len(l.Data)), e.partEnds[:0]
	for i := range l.Ends {
		value, metadata := variant.Split(l.Value(i))
		part.Data = append(part.Data, [...][]byte{value, metadata}[index]...)
		part.Ends = append(part.Ends, uint32(len(part.Data)))
	}
	e.partData, e.partEnds = part.Data, part.Ends
	return &part
}

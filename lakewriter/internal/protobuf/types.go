package protobuf

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
)

// The bounds on a message's columns, which are those on inferred ones. A few lines
// of schema can stand for a tree of billions of fields.
const (
	leavesMax      = 2000
	columnDepthMax = 32
	listDepthMax   = 12
)

// A Duration is its seconds, exactly. Its range is ten thousand years either way.
const (
	durationDigits, durationScale = 21, 9
	durationSecondsMax            = 315_576_000_000
	unsigned64Digits              = 20
)

// rowType returns the columns of the deepest tree that is within the bounds, or of
// the message's own fields if even those are not. What lies below is JSON text.
func (m *message) rowType() *delta.Type {
	if len(m.fields) == 0 {
		return nil
	}
	for depth := columnDepthMax; ; depth-- {
		t := tree{maxDepth: depth}
		if row := t.structOf(m, 1, 0); t.leaves <= leavesMax || depth == 1 {
			return row
		}
	}
}

type tree struct {
	maxDepth, leaves int
	// open are the messages around the field at hand.
	open []*message
}

// In these methods, depth counts the containers around a column, with the row, and
// lists counts the arrays and maps among them.

func (t *tree) structOf(m *message, depth, lists int) *delta.Type {
	t.open = append(t.open, m)
	s, taken := &delta.Type{Kind: delta.Struct}, map[string]bool{}
	for _, f := range m.fields {
		if t.leaves > leavesMax && t.maxDepth > 1 {
			break
		}
		if key := naming.Fold(f.key); !taken[key] {
			taken[key] = true
			s.Fields = append(s.Fields, delta.Field{Name: f.key, Type: t.fieldOf(f, depth, lists), Nullable: true})
		}
	}
	t.open = t.open[:len(t.open)-1]
	return s
}

func (t *tree) fieldOf(f *field, depth, lists int) *delta.Type {
	switch {
	case !f.list:
		return t.valueOf(f, depth, lists)
	case depth >= columnDepthMax || lists >= listDepthMax:
		return t.leaf(delta.Type{Kind: delta.String})
	case f.isMap:
		key, value := t.valueOf(f.message.fields[0], depth+1, lists+1), t.valueOf(f.message.fields[1], depth+1, lists+1)
		return &delta.Type{Kind: delta.Map, Key: key, Element: value, ElementNullable: true}
	default:
		return &delta.Type{Kind: delta.Array, Element: t.valueOf(f, depth+1, lists+1), ElementNullable: true}
	}
}

func (t *tree) valueOf(f *field, depth, lists int) *delta.Type {
	switch m := f.message; {
	case m == nil:
		return t.leaf(scalarType(f.kind))
	case m.form == timestamp:
		return t.leaf(delta.Type{Kind: delta.Timestamp})
	case m.form == duration:
		return t.leaf(delta.Type{Kind: delta.Decimal, Precision: durationDigits, Scale: durationScale})
	case m.form == wrapper:
		return t.valueOf(m.fields[0], depth, lists)
	case m.form != plain || len(m.fields) == 0 || depth >= t.maxDepth || slices.Contains(t.open, m):
		return t.leaf(delta.Type{Kind: delta.String})
	default:
		return t.structOf(m, depth+1, lists)
	}
}

func (t *tree) leaf(of delta.Type) *delta.Type {
	t.leaves++
	return &of
}

func scalarType(kind protoreflect.Kind) delta.Type {
	switch kind {
	case protoreflect.BoolKind:
		return delta.Type{Kind: delta.Boolean}
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return delta.Type{Kind: delta.Integer}
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return delta.Type{Kind: delta.Decimal, Precision: unsigned64Digits}
	case protoreflect.FloatKind:
		return delta.Type{Kind: delta.Float}
	case protoreflect.DoubleKind:
		return delta.Type{Kind: delta.Double}
	case protoreflect.StringKind, protoreflect.EnumKind:
		return delta.Type{Kind: delta.String}
	case protoreflect.BytesKind:
		return delta.Type{Kind: delta.Binary}
	default:
		return delta.Type{Kind: delta.Long}
	}
}

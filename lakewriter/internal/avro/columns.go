package avro

import (
	"encoding/json"
	"slices"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/typed"
)

// The bounds on the columns of one schema. What lies beyond them is JSON text.
const (
	// Readers refuse deeper columns, or take seconds for a row.
	columnDepthMax = 32
	listDepthMax   = 12
	// A few named types that each use the next one twice make millions of columns. Past
	// leavesMax, a schema is cut at the depth that leaves it at most cutLeaves.
	leavesMax = 10000
	cutLeaves = 2000
	// Each use of a type repeats its fields' aliases. Past this size, columns get none.
	aliasBytesMax = 1 << 20
)

var plainColumns = map[kind]delta.Kind{
	kindBoolean: delta.Boolean, kindInt: delta.Integer, kindLong: delta.Long, kindUnsigned: delta.Long,
	kindFloat: delta.Float, kindDouble: delta.Double, kindBinary: delta.Binary,
}

func (b *binding) Type() *delta.Type {
	l := layout{depth: columnDepthMax, spare: leavesMax}
	t := l.column(b.root, b.view, 0, 0)
	for l.spare < 0 && l.depth > 1 {
		l = layout{depth: l.depth - 1, spare: cutLeaves}
		t = l.column(b.root, b.view, 0, 0)
	}
	if root := b.root.present(); root.kind == kindRecord && t.Kind != delta.Struct {
		return nil
	}
	return t
}

// present returns the shape of the values that are not null.
func (s *shape) present() *shape {
	if s.kind == kindOptional {
		return s.element
	}
	return s
}

// layout is one attempt at a schema's columns, which has failed if spare ends below zero.
type layout struct {
	depth, spare, aliasBytes int
	// open has the records that are being laid out.
	open []*shape
}

// column returns nil for a shape that is always null.
func (l *layout) column(s *shape, v *view, depth, lists int) *delta.Type {
	s = s.present()
	var t *delta.Type
	switch nests := depth == 0 || depth < l.depth && l.spare >= 0; {
	case s.kind == kindNull:
		l.spare--
		return nil
	case nests && (s.kind == kindUnion || s.kind == kindRecord && !slices.Contains(l.open, s)):
		t = l.structure(s, v, depth+1, lists)
	case nests && s.element != nil && lists < listDepthMax:
		t = &delta.Type{Kind: delta.Array, Element: l.column(s.element, v.inside(), depth+1, lists+1), ElementNullable: true}
		if t.Element == nil {
			t.Element = &delta.Type{Kind: delta.String}
		}
		if s.kind == kindMap {
			t.Kind, t.Key = delta.Map, &delta.Type{Kind: delta.String}
		}
	}
	if t != nil {
		return t
	}
	l.spare--
	if t = s.logical.Column(); t != nil {
		return t
	}
	if column, ok := plainColumns[s.kind]; ok {
		return &delta.Type{Kind: column}
	}
	return &delta.Type{Kind: delta.String}
}

// structure returns nil if it would be empty, which Parquet cannot store.
func (l *layout) structure(s *shape, v *view, depth, lists int) *delta.Type {
	l.open = append(l.open, s)
	var fields []delta.Field
	names, used := foldedNames(s), map[string]bool{}
	for i, m := range s.members {
		p := v.place(s, i)
		t := l.column(m.shape, p.view, depth, lists)
		if t == nil || used[naming.Fold(p.name)] {
			continue
		}
		used[naming.Fold(p.name)] = true
		field := delta.Field{Name: p.name, Type: t, Nullable: true}
		if l.aliasBytes < aliasBytesMax {
			field.Metadata = otherNames(m, p.name, names)
			l.aliasBytes += len(field.Metadata[typed.AliasesKey])
		}
		fields = append(fields, field)
	}
	l.open = l.open[:len(l.open)-1]
	if fields == nil {
		return nil
	}
	return &delta.Type{Kind: delta.Struct, Fields: fields}
}

// otherNames returns the metadata of a member's column, which is called name.
func otherNames(m member, name string, siblings map[string]bool) map[string]json.RawMessage {
	// An alias that is another field's name stays that field's.
	others := slices.DeleteFunc(slices.Clone(m.aliases), func(alias string) bool { return alias == name || siblings[naming.Fold(alias)] })
	if name != m.name {
		others = append(others, m.name)
	}
	if len(others) == 0 {
		return nil
	}
	list, _ := json.Marshal(others) // strings cannot fail
	return map[string]json.RawMessage{typed.AliasesKey: list}
}

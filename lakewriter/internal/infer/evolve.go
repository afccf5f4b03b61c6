package infer

import (
	"slices"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/values"
)

// MaxLeaves is how many leaf columns inference gives a table, system columns aside.
const MaxLeaves = 2000

// A value below these depths is stored as JSON text, because readers cannot take
// the column: delta-rs, DuckDB and Polars refuse a schema of more than about 40
// levels, and DuckDB's time doubles with each level of array.
const (
	maxColumnDepth = 32
	maxArrayDepth  = 12
)

// depth counts the containers around a value, the record included, and the bytes of their keys.
type depth struct{ all, arrays, pathBytes int }

func (d depth) under(key string) depth { return depth{d.all + 1, d.arrays, d.pathBytes + len(key)} }
func (d depth) inArray() depth         { return depth{d.all + 1, d.arrays + 1, d.pathBytes} }

// Leaves counts a table's leaf columns, system columns aside.
func Leaves(schema *delta.Type) int {
	total := 0
	for _, f := range schema.Fields {
		if !naming.IsSystem(f.Name) {
			total += leaves(f.Type)
		}
	}
	return total
}

func leaves(t *delta.Type) int {
	switch t.Kind {
	case delta.Struct:
		total := 0
		for _, f := range t.Fields {
			total += leaves(f.Type)
		}
		return total
	case delta.Array:
		return leaves(t.Element)
	case delta.Map:
		return leaves(t.Key) + leaves(t.Element)
	default:
		return 1
	}
}

// Evolve returns the schema with a column for each observed key that has earned
// one, or the same pointer if none has.
func (o *Observations) Evolve(schema *delta.Type) *delta.Type {
	if len(o.structs) == 0 && !o.textFirst {
		return schema
	}
	e := evolution{seen: o.structs, room: MaxLeaves - Leaves(schema)}
	addText := o.textFirst && e.room == MaxLeaves
	if addText {
		e.room--
	}
	schema = e.grow(schema, depth{})
	if addText {
		return WithColumn(schema, naming.Text, delta.String)
	}
	return schema
}

// WithColumn returns a schema that has a top-level column of this name.
func WithColumn(schema *delta.Type, name string, kind delta.Kind) *delta.Type {
	if slices.ContainsFunc(schema.Fields, func(f delta.Field) bool { return naming.Fold(naming.Key(f)) == name }) {
		return schema
	}
	added := []delta.Field{{Name: name, Type: &delta.Type{Kind: kind}, Nullable: true}}
	return extend(schema.Fields, added, true)
}

// extend returns a struct of both lists. System columns that end a table stay at its end.
func extend(fields, added []delta.Field, root bool) *delta.Type {
	naming.Assign(fields, added, root)
	at := len(fields)
	for root && at > 0 && naming.IsSystem(fields[at-1].Name) {
		at--
	}
	return &delta.Type{Kind: delta.Struct, Fields: slices.Concat(fields[:at], added, fields[at:])}
}

type evolution struct {
	seen map[*delta.Type]*shape
	// room is how many more leaves the table may have.
	room int
}

// grow returns an existing type with the fields that it gains at any depth.
func (e *evolution) grow(t *delta.Type, at depth) *delta.Type {
	switch t.Kind {
	case delta.Array, delta.Map:
		if element := e.grow(t.Element, at.inArray()); element != t.Element {
			grown := *t
			grown.Element = element
			return &grown
		}
	case delta.Struct:
		var added []delta.Field
		if s := e.seen[t]; s != nil {
			added = e.fields(s, at)
		}
		fields, changed := slices.Clone(t.Fields), len(added) > 0
		for i, f := range t.Fields {
			fields[i].Type = e.grow(f.Type, at.under(f.Name))
			changed = changed || fields[i].Type != f.Type
		}
		if changed {
			return extend(fields, added, at.all == 0)
		}
	}
	return t
}

// fields returns the columns for an object's keys, named by those keys.
func (e *evolution) fields(s *shape, at depth) []delta.Field {
	fields := make([]delta.Field, len(s.fields))
	// Scalars go first, so that one object keyed by ids leaves its siblings their columns.
	for _, nested := range [...]bool{false, true} {
		for i, f := range s.fields {
			if nested == (f.kinds&(sawObject|sawArray) != 0) && (at.all > 0 || !naming.IsSystem(f.key)) {
				fields[i] = delta.Field{Name: f.key, Type: e.column(f, at.under(f.key)), Nullable: true}
			}
		}
	}
	return slices.DeleteFunc(fields, func(f delta.Field) bool { return f.Type == nil })
}

// column returns the type for a shape, or nil if it gets no column.
func (e *evolution) column(s *shape, at depth) *delta.Type {
	switch {
	case s.kinds == 0, e.room <= 0, at.pathBytes > naming.MaxPathBytes:
		return nil
	case s.kinds == sawObject && at.all < maxColumnDepth:
		if fields := e.fields(s, at); len(fields) > 0 {
			return extend(nil, fields, false)
		}
		return nil
	case s.kinds == sawArray && at.all < maxColumnDepth && at.arrays < maxArrayDepth:
		if element := e.column(s.element, at.inArray()); element != nil {
			return &delta.Type{Kind: delta.Array, Element: element, ElementNullable: true}
		}
		return nil
	default:
		e.room--
		return primitive(s.kinds)
	}
}

func primitive(seen kinds) *delta.Type {
	const integers = sawLong | sawWideInteger | sawHugeInteger
	const floating = sawFraction | sawQuotedNonFinite
	switch {
	case seen == sawBoolean:
		return &delta.Type{Kind: delta.Boolean}
	case seen == sawTimestamp:
		return &delta.Type{Kind: delta.Timestamp}
	case seen == sawLong:
		return &delta.Type{Kind: delta.Long}
	case seen&^sawLong == sawWideInteger:
		return &delta.Type{Kind: delta.Decimal, Precision: values.MaxDigits}
	case seen&^(integers|floating) == 0 && seen&floating != 0 && seen != sawQuotedNonFinite:
		return &delta.Type{Kind: delta.Double}
	default:
		return &delta.Type{Kind: delta.String}
	}
}

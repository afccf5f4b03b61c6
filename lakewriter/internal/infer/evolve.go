package infer

import (
	"maps"
	"slices"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/values"
)

// LeavesMax is how many leaf columns inference gives a table, system columns aside.
const LeavesMax = 2000

// A value below these depths is stored as JSON text, because readers cannot take
// the column: delta-rs, DuckDB and Polars refuse a schema of more than about 40
// levels, and DuckDB's time doubles with each level of array.
const (
	columnDepthMax = 32
	arrayDepthMax  = 12
)

// place is where a value stands. It counts the containers around it, the record
// included, and the bytes of their keys.
type place struct {
	rules.Scope
	all, arrays, pathBytes int
}

func (p place) under(key string, aliases ...string) place {
	return place{p.Under(key, aliases...), p.all + 1, p.arrays, p.pathBytes + len(key)}
}

func (p place) inField(f delta.Field, aliases ...string) place {
	return p.under(naming.Key(f), append(naming.Aliases(f), aliases...)...)
}

func (p place) inArray() place { return place{p.Scope, p.all + 1, p.arrays + 1, p.pathBytes} }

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

// Evolve returns the schema with a column for each declared field and each observed
// key that has earned one, or the same pointer if it has them all. The settings come
// before a writer's schema in choosing a type, and that before the values.
func (o *Observations) Evolve(schema *delta.Type) *delta.Type {
	if len(o.structs) == 0 && len(o.declared) == 0 && !o.textFirst && o.settings == nil {
		return schema
	}
	e := evolution{seen: map[*delta.Type]*shape{}, fresh: map[*delta.Type]bool{}, room: LeavesMax - Leaves(schema), aliasBytes: aliasBytes(schema)}
	maps.Copy(e.seen, o.structs)
	addText := o.textFirst && !slices.ContainsFunc(schema.Fields, rules.Scope{Rule: o.settings, Part: rules.Record}.Has)
	if addText {
		e.room--
	}
	for _, part := range [...]rules.Part{rules.Record, rules.Filled} {
		at := place{Scope: rules.Scope{Rule: o.settings, Part: part}}
		for _, d := range o.declared {
			if d.part == part && (!d.doubtful || !o.denied) {
				schema = e.declare(schema, d.columns, at, naming.BySchema)
			}
		}
		if part == rules.Filled {
			e.seen[schema] = o.structs[FilledPart]
		}
		schema = e.settle(e.grow(schema, nil, at), at)
	}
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
	// fresh has the primitives that a writer's schema has just added, which another may still widen.
	fresh map[*delta.Type]bool
	// room is how many more leaves the table may have.
	room  int
	steps int
	// aliasBytes is what the table's columns have of AliasBytesMax.
	aliasBytes int
}

// rebuild returns a struct that takes the place of t.
func (e *evolution) rebuild(t *delta.Type, fields, added []delta.Field, at place) *delta.Type {
	rebuilt := extend(fields, added, at.all == 0)
	e.seen[rebuilt] = e.seen[t]
	return rebuilt
}

func withElement(t, element *delta.Type) *delta.Type {
	if element == t.Element {
		return t
	}
	changed := *t
	changed.Element = element
	return &changed
}

// sealed says that a column's structs may gain no field. Spark takes the type of a column
// with a CHAR or VARCHAR inside from a note beside it. It would not show a field that
// the note lacks, and would erase its values whenever it rewrote their file.
func sealed(f delta.Field) bool { return f.Metadata[delta.WidthKey] != nil }

// grow returns an existing type with the fields that it gains at any depth. s is
// what was seen of a column that has been declared since.
func (e *evolution) grow(t *delta.Type, s *shape, at place) *delta.Type {
	switch {
	case t.Kind == delta.Array && s != nil:
		return withElement(t, e.grow(t.Element, s.element, at.inArray()))
	case t.Kind == delta.Array, t.Kind == delta.Map:
		return withElement(t, e.grow(t.Element, nil, at.inArray()))
	case t.Kind != delta.Struct:
		return t
	}
	if e.seen[t] != nil {
		s = e.seen[t]
	}
	var added []delta.Field
	declared := map[int]*shape{}
	if s != nil {
		var missing []*shape
		index := at.Index(t.Fields)
		for _, f := range s.fields {
			if column := index.Column(f.key); column == rules.None {
				missing = append(missing, f)
			} else {
				declared[column] = f
			}
		}
		added = e.fields(missing, at)
	}
	fields, changed := slices.Clone(t.Fields), len(added) > 0
	for i, f := range t.Fields {
		if f.Type.Kind >= delta.Struct && at.Has(f) && !sealed(f) {
			fields[i].Type = e.grow(f.Type, declared[i], at.inField(f))
			changed = changed || fields[i].Type != f.Type
		}
	}
	if changed {
		return e.rebuild(t, fields, added, at)
	}
	return t
}

// newFields returns the columns for count keys, in their order. It leaves out those
// for which column gives no type, and a key whose column an earlier one has made.
func newFields(count int, at place, key func(int) string, isNested func(int) bool, column func(i int, name string) delta.Field) []delta.Field {
	fields, made := make([]delta.Field, count), map[string]bool{}
	// Scalars go first, so that one object keyed by ids leaves its siblings their columns.
	for _, nested := range [...]bool{false, true} {
		for i := range fields {
			if name, ok := at.NewName(key(i)); ok && nested == isNested(i) && !made[naming.Fold(name)] {
				fields[i] = column(i, name)
				made[naming.Fold(name)] = fields[i].Type != nil
			}
		}
	}
	return slices.DeleteFunc(fields, func(f delta.Field) bool { return f.Type == nil })
}

// fields returns the columns for an object's keys.
func (e *evolution) fields(keys []*shape, at place) []delta.Field {
	nested := func(i int) bool { return keys[i].kinds&(sawObject|sawArray) != 0 }
	return newFields(len(keys), at, func(i int) string { return keys[i].key }, nested, func(i int, name string) delta.Field {
		under := at.under(name)
		f, settled := e.fromSettings(name, under)
		if !settled {
			return delta.Field{Name: name, Type: e.column(keys[i], under), Nullable: true}
		}
		if f.Type != nil {
			f.Type = e.grow(f.Type, keys[i], under)
		}
		return f
	})
}

// column returns the type for a shape, or nil if it gets no column.
func (e *evolution) column(s *shape, at place) *delta.Type {
	switch {
	case s.kinds == 0, e.room <= 0, at.pathBytes > naming.PathBytesMax:
		return nil
	case s.kinds == sawObject && at.all < columnDepthMax:
		if fields := e.fields(s.fields, at); len(fields) > 0 {
			return extend(nil, fields, false)
		}
		return nil
	case s.kinds == sawArray && at.all < columnDepthMax && at.arrays < arrayDepthMax:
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
		return &delta.Type{Kind: delta.Decimal, Precision: values.DigitsMax}
	case seen&^(integers|floating) == 0 && seen&floating != 0 && seen != sawQuotedNonFinite:
		return &delta.Type{Kind: delta.Double}
	default:
		return &delta.Type{Kind: delta.String}
	}
}

package rewrite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/values"
)

// Change gives the column at Path a type. In a path, "element" stands for an array's
// elements and "value" for a map's values.
type Change struct {
	Path []string
	Type *delta.Type
	// Chosen marks the column as declared, so that it is never widened by itself.
	Chosen bool
}

// Described returns the change in a report's terms.
func (c Change) Described() repair.Change {
	return repair.Change{Column: repair.ColumnName(c.Path), Type: c.Type.String()}
}

func entryName(t *delta.Type) string {
	if t.Kind == delta.Map {
		return "value"
	}
	return "element"
}

// Find returns a column's path as the schema spells it, and its type. It takes any
// case, the key that a column stores, and a path that leaves out "element" or "value".
func Find(schema *delta.Type, path []string) (Change, error) {
	found := Change{Type: schema}
	for rest := path; len(rest) > 0; {
		t := found.Type
		if t.Element != nil {
			if strings.EqualFold(rest[0], entryName(t)) {
				rest = rest[1:]
			}
			found = Change{Path: append(found.Path, entryName(t)), Type: t.Element}
			continue
		}
		i := fieldIndex(t, rest[0])
		switch {
		case i < 0:
			return Change{}, fmt.Errorf("it has no column %s; name a field of a struct like a.b, and quote a name that has a dot like '\"a.b\"'", repair.ColumnName(path))
		case t == schema && naming.IsSystem(t.Fields[i].Name):
			return Change{}, fmt.Errorf("column %s is Lakeward's own, and keeps its type", t.Fields[i].Name)
		}
		found, rest = Change{Path: append(found.Path, t.Fields[i].Name), Type: t.Fields[i].Type}, rest[1:]
	}
	return found, nil
}

// Apply returns the schema with the changes, and those of them that change a type,
// each with the type that its column then has.
func Apply(schema *delta.Type, changes []Change) (_ *delta.Type, applied []Change, _ error) {
	for _, c := range changes {
		old, err := Find(schema, c.Path)
		if err != nil {
			return nil, nil, err
		}
		c.Path, c.Type = old.Path, merge(old.Type, c.Type, c.Chosen)
		changed, _ := withType(schema, c.Path, c)
		if tooDeep(changed, 0, 0) && !tooDeep(schema, 0, 0) {
			return nil, nil, fmt.Errorf("column %s would nest beyond %d levels, or %d arrays and maps; use string for the rest", repair.ColumnName(c.Path), depthMax, listsMax)
		}
		if schema = changed; !old.Type.Equal(c.Type) {
			applied = append(applied, c)
		}
	}
	return schema, applied, nil
}

// The deepest column that delta-rs, DuckDB and Polars all read in good time.
const depthMax, listsMax = 32, 12

func tooDeep(t *delta.Type, depth, lists int) bool {
	if t.Element != nil {
		return depth >= depthMax || lists >= listsMax || tooDeep(t.Element, depth+1, lists+1)
	}
	return slices.ContainsFunc(t.Fields, func(f delta.Field) bool { return depth >= depthMax || tooDeep(f.Type, depth+1, lists) })
}

// merge returns wanted, with legal names, laid over old, which may be nil. A struct
// keeps the fields that wanted does not name, and every field keeps its metadata.
func merge(old, wanted *delta.Type, chosen bool) *delta.Type {
	if old == nil || old.Kind != wanted.Kind {
		old = &delta.Type{ElementNullable: wanted.ElementNullable}
	}
	merged := *wanted
	if wanted.Element != nil {
		merged.Element, merged.ElementNullable = merge(old.Element, wanted.Element, chosen), old.ElementNullable
	}
	kept := slices.Clone(old.Fields)
	var added []delta.Field
	for _, f := range wanted.Fields {
		if i := fieldIndex(old, f.Name); i >= 0 {
			kept[i].Type = merge(kept[i].Type, f.Type, chosen)
			kept[i] = marked(kept[i], chosen)
		} else {
			f.Type = merge(nil, f.Type, chosen)
			added = append(added, f)
		}
	}
	naming.Assign(kept, added, false)
	for _, f := range added {
		kept = append(kept, marked(f, chosen))
	}
	merged.Fields = kept
	return &merged
}

func marked(f delta.Field, chosen bool) delta.Field {
	if chosen {
		return naming.With(f, naming.DeclaredKey, naming.BySettings)
	}
	return f
}

// fieldIndex finds a field by its name or else by the key that it stores, in any case.
func fieldIndex(t *delta.Type, name string) int {
	if i := slices.IndexFunc(t.Fields, func(f delta.Field) bool { return naming.Fold(f.Name) == naming.Fold(name) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Fields, func(f delta.Field) bool { return naming.Fold(naming.Key(f)) == naming.Fold(name) })
}

// asStored returns what to read files of the type stored with, to mend them into to:
// the old types, but all the new fields.
func asStored(stored, to *delta.Type) *delta.Type {
	if stored == to || stored.Kind != to.Kind || to.Kind < delta.Struct {
		return stored
	}
	read := *stored
	if to.Element != nil {
		read.Element = asStored(stored.Element, to.Element)
	}
	read.Fields = slices.Clone(to.Fields)
	for i, f := range to.Fields {
		if at := slices.IndexFunc(stored.Fields, func(old delta.Field) bool { return old.Name == f.Name }); at >= 0 {
			read.Fields[i].Type = asStored(stored.Fields[at].Type, f.Type)
		}
	}
	return &read
}

// withType also says whether the path led through a field, the last of which takes the mark.
func withType(t *delta.Type, path []string, c Change) (_ *delta.Type, throughField bool) {
	if len(path) == 0 {
		return c.Type, false
	}
	changed := *t
	if t.Element != nil {
		changed.Element, throughField = withType(t.Element, path[1:], c)
		return &changed, throughField
	}
	changed.Fields = slices.Clone(t.Fields)
	f := &changed.Fields[slices.IndexFunc(t.Fields, func(f delta.Field) bool { return f.Name == path[0] })]
	f.Type, throughField = withType(f.Type, path[1:], c)
	*f = marked(*f, c.Chosen && !throughField)
	return &changed, true
}

// Added lists the fields that grown has beyond schema.
func Added(schema, grown *delta.Type, path ...string) (added []repair.Change) {
	if schema == grown {
		return nil
	}
	if grown.Element != nil {
		return Added(schema.Element, grown.Element, append(slices.Clip(path), entryName(grown))...)
	}
	for _, f := range grown.Fields {
		path := append(slices.Clip(path), f.Name)
		if i := slices.IndexFunc(schema.Fields, func(old delta.Field) bool { return old.Name == f.Name }); i >= 0 {
			added = append(added, Added(schema.Fields[i].Type, f.Type, path...)...)
		} else {
			added = append(added, Change{Path: path, Type: f.Type}.Described())
		}
	}
	return added
}

// Outline returns the part of a schema that tells whether a file has anything to fold.
func Outline(schema *delta.Type) *delta.Type {
	outline := &delta.Type{Kind: delta.Struct}
	for _, f := range schema.Fields {
		if naming.Fold(f.Name) == naming.Meta {
			at := slices.IndexFunc(f.Type.Fields, func(f delta.Field) bool { return f.Name == ingestedAt })
			f.Type = &delta.Type{Kind: delta.Struct, Fields: f.Type.Fields[at : at+1]}
		}
		if naming.IsSystem(f.Name) {
			outline.Fields = append(outline.Fields, f)
		}
	}
	return outline
}

// Has reports whether a table has a column at its top level.
func Has(schema *delta.Type, name string) bool {
	return slices.ContainsFunc(schema.Fields, func(f delta.Field) bool { return naming.Fold(f.Name) == name })
}

// Wider returns the name of a type that holds what the named one and t hold, as far as one does.
func Wider(name string, t *delta.Type) string {
	known := new(delta.Type)
	switch err := known.UnmarshalJSON([]byte(strconv.Quote(name))); {
	case err != nil, known.Equal(t), infer.Promotes(known, t), known.Kind <= delta.Long && (t.Kind == delta.Double || t.Kind == delta.Decimal):
		return t.String()
	case infer.Promotes(t, known), t.Kind <= delta.Long && (known.Kind == delta.Double || known.Kind == delta.Decimal):
		return name
	case known.Kind == delta.Decimal && t.Kind == delta.Decimal:
		scale := max(known.Scale, t.Scale)
		if precision := max(known.Precision-known.Scale, t.Precision-t.Scale) + scale; precision <= values.DigitsMax {
			return (&delta.Type{Kind: delta.Decimal, Precision: precision, Scale: scale}).String()
		}
	}
	return "string"
}

func isTimestamp(t *delta.Type) bool {
	return t.Kind == delta.Timestamp || t.Kind == delta.TimestampNTZ
}

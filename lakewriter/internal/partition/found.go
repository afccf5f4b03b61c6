package partition

import (
	"fmt"
	"slices"
	"strings"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
)

// Found returns a new table's schema, given the one that its first records would have
// earned, which has the system columns. A partition column can never be added or
// retyped, so whatever those records lack or suggest, each gets a type that will do.
// It fails only where the settings declare one that will not. A writer's schema gives
// way like any record, or a stray one would keep the table from being created.
func (p *Plan) Found(schema *delta.Type) (*delta.Type, error) {
	if len(p.terms) == 0 {
		return schema, nil
	}
	var err error
	// Times come first: a timestamp suits a plain partition too, but a string suits no time.
	for _, t := range slices.SortedStableFunc(slices.Values(p.terms), func(a, b term) int { return strings.Compare(string(b.Period), string(a.Period)) }) {
		if schema, err = t.settle(schema, 0); err != nil {
			return nil, t.refuse(err)
		}
	}
	schema = p.claimNames(schema)
	for _, t := range p.terms {
		if t.Period == "" || keyIndex(schema, naming.Key(t.column)) >= 0 {
			continue
		}
		path := t.locate(schema)
		made := naming.With(naming.With(t.column, delta.OwnGenerationKey, t.expression(path)), naming.DeclaredKey, naming.BySettings)
		if made.Type = (&delta.Type{Kind: delta.Date}); t.Period == config.Hour {
			made.Type.Kind = delta.Timestamp
		}
		schema = withField(schema, made, true)
	}
	return schema, nil
}

// settle returns a struct in which the term's keys, from depth on, lead to a column that suits it.
func (t term) settle(parent *delta.Type, depth int) (_ *delta.Type, err error) {
	if naming.IsSystem(t.keys[0]) {
		return parent, nil
	}
	i := keyIndex(parent, t.keys[depth])
	f := delta.Field{Name: t.keys[depth], Type: t.declared[depth], Nullable: true}
	if i >= 0 {
		f = parent.Fields[i]
	}
	switch last := depth == len(t.keys)-1; {
	case last && f.Type != nil && t.suits(f.Type):
	case last && t.declared[depth] != nil:
		return nil, fmt.Errorf("%q is declared as %s; %s", f.Name, f.Type, t.advice())
	case last && t.Period == "":
		f.Type = &delta.Type{Kind: delta.String}
	case last:
		f.Type = &delta.Type{Kind: delta.Timestamp}
	case f.Type != nil && f.Type.Kind == delta.Struct:
		f.Type, err = t.settle(f.Type, depth+1)
	case t.declared[depth] != nil:
		return nil, fmt.Errorf("%q is declared as %s, not as a struct; partition by a time outside it", f.Name, f.Type)
	default:
		f.Type, err = t.settle(&delta.Type{Kind: delta.Struct}, depth+1)
	}
	if depth == len(t.keys)-1 {
		f = naming.With(f, naming.DeclaredKey, naming.BySettings) // so that it is never widened
	}
	if i < 0 {
		added := []delta.Field{f}
		naming.Assign(parent.Fields, added, depth == 0)
		return withField(parent, added[0], depth == 0), err
	}
	fields := slices.Clone(parent.Fields)
	fields[i] = f
	return &delta.Type{Kind: delta.Struct, Fields: fields}, err
}

func (t term) suits(column *delta.Type) bool {
	switch kind := column.Kind; {
	case t.Period != "":
		return kind == delta.Timestamp || kind == delta.TimestampNTZ && t.Period == config.Date || kind == delta.Date && t.Period == config.Date
	default:
		// Delta allows floats and binaries, but readers disagree on their text.
		return kind < delta.Variant && kind != delta.Float && kind != delta.Double && kind != delta.Binary
	}
}

func (t term) advice() string {
	if t.Period == "" {
		return "declare it as a string or a decimal in the columns setting, or partition by something else"
	}
	return "declare it as a timestamp in the columns setting, or partition by something else"
}

// claimNames gives the partition columns their planned names, and others' columns new ones where those clash.
func (p *Plan) claimNames(schema *delta.Type) *delta.Type {
	fields := slices.Clone(schema.Fields)
	var taken []delta.Field
	own := map[int]bool{}
	for _, t := range p.terms {
		taken = append(taken, t.column)
		if i := keyIndex(schema, naming.Key(t.column)); i >= 0 {
			if own[i] = true; !strings.EqualFold(fields[i].Name, t.column.Name) {
				fields[i] = naming.With(fields[i], originalKey, naming.Key(fields[i]))
			}
			fields[i].Name = t.column.Name
		}
	}
	for i, f := range fields {
		probe := []delta.Field{{Name: f.Name}}
		if naming.Assign(taken, probe, true); !own[i] && probe[0].Name != f.Name {
			fields[i].Name = naming.Key(f)
			naming.Assign(slices.Concat(taken, fields[:i], fields[i+1:]), fields[i:i+1], true)
		}
	}
	return &delta.Type{Kind: delta.Struct, Fields: fields}
}

// withField adds a field at the end, or in a table before its system columns.
func withField(t *delta.Type, f delta.Field, root bool) *delta.Type {
	at := len(t.Fields)
	for root && at > 0 && naming.IsSystem(t.Fields[at-1].Name) {
		at--
	}
	return &delta.Type{Kind: delta.Struct, Fields: slices.Insert(slices.Clone(t.Fields), at, f)}
}

func keyIndex(t *delta.Type, key string) int {
	return slices.IndexFunc(t.Fields, func(f delta.Field) bool { return naming.Fold(naming.Key(f)) == naming.Fold(key) })
}

// locate returns the names of the columns that the term's keys lead through.
func (t term) locate(schema *delta.Type) (path []string) {
	for _, key := range t.keys {
		i := keyIndex(schema, key)
		if i < 0 {
			return nil
		}
		path, schema = append(path, schema.Fields[i].Name), schema.Fields[i].Type
	}
	return path
}

func (t term) expression(path []string) string {
	if t.Period == config.Hour {
		return "DATE_TRUNC('HOUR', " + quoted(path) + ")"
	}
	return "CAST(" + quoted(path) + " AS DATE)"
}

// Reads reports whether a made column's expression reads a column, or a field of it.
func Reads(expression string, path []string) bool {
	return strings.HasPrefix(expression[max(strings.IndexByte(expression, '`'), 0):], quoted(path))
}

func quoted(path []string) string {
	names := make([]string, len(path))
	for i, name := range path {
		names[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return strings.Join(names, ".")
}

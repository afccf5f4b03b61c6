package infer

import (
	"reflect"
	"slices"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
)

const (
	// declarationsMax bounds the writers' types of one commit. The fields of any
	// more are rescued until a later commit sees them.
	declarationsMax = 1024
	// declaredStepsMax bounds the walk of types that use their parts many times over.
	declaredStepsMax = 1 << 20
	// aliasesMax bounds the other keys that a column remembers.
	aliasesMax = 64
	// AliasBytesMax bounds the aliases of all a table's columns, as JSON. One type can
	// give its aliases to many columns, and each change of schema repeats them all.
	AliasBytesMax = 256 << 10
)

// declaration is a struct of columns that some stored records need.
type declaration struct {
	columns *delta.Type
	part    rules.Part
	// doubtful marks the type of keys that may only look framed.
	doubtful bool
}

// Declare observes the struct that a stored record's schema gives a part of the row.
func (o *Observations) Declare(columns *delta.Type, part rules.Part) {
	o.declare(declaration{columns: columns, part: part})
}

// DeclareDoubtful is Declare for a key that could be a plain number. It has no
// effect if DenyDoubtful is called too.
func (o *Observations) DeclareDoubtful(columns *delta.Type) {
	o.declare(declaration{columns, rules.Filled, true})
}

// DenyDoubtful observes a key like those that DeclareDoubtful is for, which was not framed.
func (o *Observations) DenyDoubtful() { o.denied = true }

func (o *Observations) declare(d declaration) {
	o.sawScalar = o.sawScalar || d.part == rules.Record
	same := func(other declaration) bool { return reflect.DeepEqual(d, other) }
	if len(o.declared) < declarationsMax && !slices.ContainsFunc(o.declared, same) {
		o.declared = append(o.declared, d)
	}
}

// declare returns an existing type with the fields of wanted that it lacks, at any depth.
func (e *evolution) declare(t, wanted *delta.Type, at place, by string) *delta.Type {
	switch {
	case e.fresh[t] && by == naming.BySchema && Promotes(t, wanted):
		e.room++
		return e.create(wanted, at, by)
	case t.Kind != wanted.Kind:
		return t
	case t.Kind == delta.Array, t.Kind == delta.Map:
		return withElement(t, e.declare(t.Element, wanted.Element, at.inArray(), by))
	case t.Kind != delta.Struct:
		return t
	}
	index := at.Index(t.Fields)
	fields, changed := slices.Clone(t.Fields), false
	var missing []delta.Field
	for i, column := range index.Pair(wanted.Fields) {
		w := wanted.Fields[i]
		if column == rules.None {
			missing = append(missing, w)
		}
		if column < 0 {
			continue
		}
		f := &fields[column]
		if !sealed(*f) {
			f.Type = e.declare(f.Type, w.Type, at.inField(*f, at.Names(w)...), by)
		}
		// The column remembers the name, for when a later schema no longer has the alias.
		if aliases := naming.Aliases(*f); index.Column(w.Name) != column && len(aliases) < aliasesMax && !slices.Contains(aliases, w.Name) {
			changed = e.remember(f, append(aliases, w.Name)) || changed
		}
		changed = changed || f.Type != t.Fields[column].Type
	}
	added := e.createFields(missing, at, by)
	if !changed && len(added) == 0 {
		return t
	}
	return e.rebuild(t, fields, added, at)
}

// remember gives a column these aliases in place of its own, if the table has room for them.
func (e *evolution) remember(f *delta.Field, aliases []string) bool {
	with := naming.With(*f, naming.AliasesKey, aliases)
	addedBytes := len(with.Metadata[naming.AliasesKey]) - len(f.Metadata[naming.AliasesKey])
	if e.aliasBytes+addedBytes > AliasBytesMax {
		return false
	}
	*f, e.aliasBytes = with, e.aliasBytes+addedBytes
	return true
}

func aliasBytes(t *delta.Type) (total int) {
	for t.Element != nil {
		t = t.Element
	}
	for _, f := range t.Fields {
		total += len(f.Metadata[naming.AliasesKey]) + aliasBytes(f.Type)
	}
	return total
}

func (e *evolution) createFields(wanted []delta.Field, at place, by string) []delta.Field {
	nested := func(i int) bool { return wanted[i].Type.Kind >= delta.Struct }
	return newFields(len(wanted), at, func(i int) string { return wanted[i].Name }, nested, func(i int, name string) delta.Field {
		w, under := wanted[i], at.under(name, at.Names(wanted[i])...)
		f, settled := e.fromSettings(name, under)
		if !settled {
			f = naming.With(delta.Field{Name: name, Type: e.create(w.Type, under, by), Nullable: true}, naming.DeclaredKey, by)
			if logical.HoldsTime(w.Type) {
				f = naming.With(f, naming.TimeOfDayKey, true)
			}
		} else if f.Type != nil {
			f.Type = e.declare(f.Type, w.Type, under, by)
		}
		if aliases := naming.Aliases(w); len(aliases) > 0 && f.Type != nil {
			e.remember(&f, aliases[:min(len(aliases), aliasesMax)])
		}
		if at.Part == rules.Filled && name == naming.RecordKey {
			f = naming.With(f, naming.RecordKeyKey, true)
		}
		return f
	})
}

// fromSettings returns a new column if the settings declare its type.
func (e *evolution) fromSettings(name string, at place) (f delta.Field, settled bool) {
	if at.Rule.Declared() == nil {
		return f, false
	}
	f = delta.Field{Name: name, Type: e.create(at.Rule.Declared(), at, naming.BySettings), Nullable: true}
	return naming.With(f, naming.DeclaredKey, naming.BySettings), true
}

// create returns a copy of wanted that is within the limits, or nil. No two columns
// share a type, since observations know a struct by its address.
func (e *evolution) create(wanted *delta.Type, at place, by string) *delta.Type {
	if e.steps++; e.room <= 0 || at.pathBytes > naming.PathBytesMax || e.steps > declaredStepsMax {
		return nil
	}
	t := &delta.Type{Kind: wanted.Kind, Precision: wanted.Precision, Scale: wanted.Scale}
	switch {
	case wanted.Kind < delta.Struct:
		e.fresh[t] = by == naming.BySchema
	case at.all >= columnDepthMax, wanted.Kind != delta.Struct && at.arrays >= arrayDepthMax:
		t.Kind = delta.String
	case wanted.Kind == delta.Struct:
		if fields := e.createFields(wanted.Fields, at, by); len(fields) > 0 {
			return extend(nil, fields, false)
		}
		return nil
	default:
		room := e.room
		if wanted.Kind == delta.Map {
			t.Key = e.create(wanted.Key, at.inArray(), by)
		}
		if t.Element, t.ElementNullable = e.create(wanted.Element, at.inArray(), by), true; t.Element == nil {
			e.room = room
			return nil
		}
		return t
	}
	e.room--
	return t
}

// settle adds the columns that the settings declare and no record has had. One
// below the row waits for its parent, which may be a struct or a list of them.
func (e *evolution) settle(t *delta.Type, at place) *delta.Type {
	switch {
	case len(at.Rule.Children()) == 0:
		return t
	case t.Kind == delta.Array, t.Kind == delta.Map:
		return withElement(t, e.settle(t.Element, at.inArray()))
	case t.Kind != delta.Struct:
		return t
	}
	wanted := &delta.Type{Kind: delta.Struct}
	for _, r := range at.Rule.Children() {
		switch {
		case r.Type == nil || r.Filled() != (at.Part == rules.Filled):
		case r.Filled():
			wanted.Fields = append(wanted.Fields, delta.Field{Name: r.Name, Type: r.Type})
		default:
			wanted.Fields = append(wanted.Fields, delta.Field{Name: r.Key, Type: r.Type})
		}
	}
	t = e.declare(t, wanted, at, naming.BySettings)
	fields, changed := slices.Clone(t.Fields), false
	for i, f := range t.Fields {
		if at.Has(f) && !sealed(f) {
			fields[i].Type = e.settle(f.Type, at.inField(f))
			changed = changed || fields[i].Type != f.Type
		}
	}
	if changed {
		return e.rebuild(t, fields, nil, at)
	}
	return t
}

// Promotes says whether wider is another type of the same family that holds every value of t.
func Promotes(t, wider *delta.Type) bool {
	switch t.Kind {
	case delta.Byte, delta.Short, delta.Integer:
		return wider.Kind > t.Kind && wider.Kind <= delta.Long
	case delta.Float:
		return wider.Kind == delta.Double
	case delta.Decimal:
		return wider.Kind == delta.Decimal && wider.Precision > t.Precision &&
			wider.Scale >= t.Scale && wider.Precision-wider.Scale >= t.Precision-t.Scale
	default:
		return false
	}
}

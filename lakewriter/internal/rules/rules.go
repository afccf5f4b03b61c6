package rules

import (
	"cmp"
	"slices"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
)

// Rule is what the settings say of one field and of those below it, which are
// reached through any arrays and maps. A nil Rule says nothing. It never changes.
type Rule struct {
	config.Column
	// Key is the field's name in records, and Name its column's.
	Key, Name string
	fields
}

// fields is what the settings say below a column. The rules of all the keys that
// lead to one column share it.
type fields struct {
	// Drops says that a field below this one is dropped.
	Drops bool

	// settings have paths that start here.
	settings        []config.Column
	children        []*Rule
	byKey, byColumn map[string]*Rule
}

// New returns the rule of a whole record, or nil if there are no settings.
func New(columns []config.Column) *Rule {
	if len(columns) == 0 {
		return nil
	}
	return &Rule{fields: newFields(columns)}
}

func newFields(settings []config.Column) fields {
	f := fields{settings: settings, byKey: map[string]*Rule{}, byColumn: map[string]*Rule{}}
	for _, c := range settings {
		f.Drops = f.Drops || c.Drop
		if r := f.child(c.Path[0]); len(c.Path) == 1 {
			r.take(c)
		}
	}
	below := map[string][]config.Column{}
	for _, c := range settings {
		if r := f.child(c.Path[0]); len(c.Path) > 1 && !r.Drop {
			c.Path = c.Path[1:]
			below[naming.Fold(r.Name)] = append(below[naming.Fold(r.Name)], c)
		}
	}
	for _, r := range f.children {
		name := naming.Fold(r.Name)
		switch other := f.byColumn[name]; {
		case r.Drop:
		case other == nil:
			r.fields, f.byColumn[name] = newFields(below[name]), r
		default:
			if r.fields = other.fields; other.Type == nil && r.Type != nil {
				f.byColumn[name] = r
			}
		}
	}
	return f
}

func (f *fields) child(key string) *Rule {
	folded := naming.Fold(key)
	if f.byKey[folded] == nil {
		f.byKey[folded] = &Rule{Key: key, Name: key}
		f.children = append(f.children, f.byKey[folded])
	}
	return f.byKey[folded]
}

// take adds a setting of the field, which has several if its parent has several
// names. A drop holds over all others; otherwise the first to say a thing decides.
func (r *Rule) take(c config.Column) {
	switch {
	case r.Path == nil, c.Drop:
		r.Column = c
	case r.Drop:
	case r.Type == nil:
		r.Type, r.EpochUnit = c.Type, c.EpochUnit
		fallthrough
	default:
		r.Rename = cmp.Or(r.Rename, c.Rename)
	}
	r.Name = cmp.Or(r.Rename, r.Key)
}

// ofNames returns the rule of the column that stores a key and has other names too.
func (r *Rule) ofNames(key string, aliases []string) *Rule {
	own := r.OfColumn(key)
	if r == nil || len(aliases) == 0 || own.Filled() {
		return own
	}
	joined := Rule{Key: key, Name: key}
	if own != nil {
		joined = *own
	}
	settings, had := slices.Clone(joined.settings), map[string]bool{naming.Fold(key): true}
	for _, alias := range aliases {
		for _, other := range [...]*Rule{r.OfColumn(alias), r.byKey[naming.Fold(alias)]} {
			if other == nil || other.Drop || other.Filled() || had[naming.Fold(other.Name)] {
				continue
			}
			had[naming.Fold(other.Name)], settings = true, append(settings, other.settings...)
			if joined.Type == nil && other == r.OfColumn(alias) {
				joined.Type, joined.EpochUnit = other.Type, other.EpochUnit
			}
		}
	}
	if len(had) == 1 {
		return own
	}
	joined.fields = newFields(settings)
	return &joined
}

// Children returns the rules of the fields, in the order of the settings.
func (r *Rule) Children() []*Rule {
	if r == nil {
		return nil
	}
	return r.children
}

// OfKey returns the rule of a record's key, given folded.
func (r *Rule) OfKey(folded []byte) *Rule {
	if r == nil {
		return nil
	}
	return r.byKey[string(folded)]
}

// OfColumn returns the rule of the column that stores a key.
func (r *Rule) OfColumn(key string) *Rule {
	if r == nil {
		return nil
	}
	return r.byColumn[naming.Fold(key)]
}

// Declared returns the type that the settings give the field, or nil.
func (r *Rule) Declared() *delta.Type {
	if r == nil {
		return nil
	}
	return r.Type
}

// Filled says that the column's values come from outside the record's fields.
func (r *Rule) Filled() bool { return r != nil && r.From.Kind != config.FromRecord }

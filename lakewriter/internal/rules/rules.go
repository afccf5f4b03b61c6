package rules

import (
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
	// Drops says that a field below this one is dropped.
	Drops bool

	children        []*Rule
	byKey, byColumn map[string]*Rule
}

// New returns the rule of a whole record, or nil if there are no settings.
func New(columns []config.Column) *Rule {
	if len(columns) == 0 {
		return nil
	}
	root := &Rule{}
	for _, c := range columns {
		r := root
		for _, key := range c.Path {
			r.Drops = r.Drops || c.Drop
			r = r.child(key)
		}
		if r.Column = c; c.Rename != "" {
			r.Name = c.Rename
		}
	}
	root.index()
	return root
}

func (r *Rule) child(key string) *Rule {
	folded := naming.Fold(key)
	if r.byKey == nil {
		r.byKey = map[string]*Rule{}
	}
	if r.byKey[folded] == nil {
		r.byKey[folded] = &Rule{Key: key, Name: key}
		r.children = append(r.children, r.byKey[folded])
	}
	return r.byKey[folded]
}

func (r *Rule) index() {
	r.byColumn = map[string]*Rule{}
	for _, child := range r.children {
		if name := naming.Fold(child.Name); !child.Drop && (r.byColumn[name] == nil || child.Type != nil) {
			r.byColumn[name] = child
		}
		child.index()
	}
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

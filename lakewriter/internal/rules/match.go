package rules

import (
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
)

// Part is some of a struct's fields. A row has two parts, whose keys never meet.
type Part uint8

const (
	// Nested is all the fields of a struct below the row.
	Nested Part = iota
	// Record is a row's columns that the record's own fields fill.
	Record
	// Filled is a row's columns that come from its key, headers or envelope.
	Filled
)

// What stands for a column's index where a key has none.
const (
	None    = -1
	Dropped = -2
)

// Scope is where keys are matched to columns.
type Scope struct {
	Rule *Rule
	Part Part
}

// Has says whether a field belongs to the scope.
func (s Scope) Has(f delta.Field) bool {
	if s.Part == Nested {
		return true
	}
	filled := naming.HoldsRecordKey(f) || s.Rule.OfColumn(naming.Key(f)).Filled()
	return !naming.IsSystem(f.Name) && filled == (s.Part == Filled)
}

// Under returns the scope inside the column that stores a key. What the settings
// say under any of its aliases holds there too.
func (s Scope) Under(key string, aliases ...string) Scope {
	if s.Part == Filled && !s.Rule.OfColumn(key).Filled() {
		return Scope{}
	}
	return Scope{Rule: s.Rule.ofNames(key, aliases)}
}

// Names returns all the names of a writer's field, if the settings could care.
func (s Scope) Names(written delta.Field) []string {
	if len(s.Rule.Children()) == 0 {
		return nil
	}
	aliases := naming.Aliases(written)
	if len(aliases) == 0 {
		return nil
	}
	return append(aliases, written.Name)
}

// NewName returns what to call a column for a key, unless it may have none.
func (s Scope) NewName(key string) (name string, ok bool) {
	if s.Part == Filled {
		return key, key == naming.RecordKey || s.Rule.OfColumn(key).Filled()
	}
	if r := s.Rule.OfKey([]byte(naming.Fold(key))); r != nil {
		if r.Drop {
			return "", false
		}
		key = r.Name
	}
	return key, s.Part == Nested || !naming.IsSystem(key) && !s.Rule.OfColumn(key).Filled()
}

// Match is the column of a key.
type Match struct {
	// Column is an index among the struct's fields, or Dropped.
	Column int
	// Alias says that the key is only another name of the column.
	Alias bool
}

// Index has the matches of a struct's keys, folded.
type Index map[string]Match

// Index matches keys to those of a struct's fields that the scope has.
func (s Scope) Index(fields []delta.Field) Index {
	index := make(Index, len(fields))
	claim := func(key string, m Match) {
		if _, taken := index[naming.Fold(key)]; !taken {
			index[naming.Fold(key)] = m
		}
	}
	for i, f := range fields {
		if s.Has(f) {
			claim(naming.Key(f), Match{Column: i})
		}
	}
	for i, f := range fields {
		for _, alias := range naming.Aliases(f) {
			if s.Has(f) {
				claim(alias, Match{Column: i, Alias: true})
			}
		}
	}
	if s.Part == Filled {
		return index
	}
	// All are looked up before any is changed, so that two fields can swap names.
	moved := map[string]int{}
	for _, r := range s.Rule.Children() {
		if r.Drop {
			moved[naming.Fold(r.Key)] = Dropped
		} else if r.Rename != "" {
			moved[naming.Fold(r.Key)] = index.Column(r.Name)
		}
	}
	for key, column := range moved {
		if index[key] = (Match{Column: column}); column == None {
			delete(index, key)
		}
	}
	return index
}

// Column returns a key's column, None or Dropped.
func (x Index) Column(key string) int {
	if m, ok := x[naming.Fold(key)]; ok {
		return m.Column
	}
	return None
}

// Pair returns the column of each field of a writer's struct. An alias, the
// column's or the field's, leads only to a column that no other field has.
func (x Index) Pair(fields []delta.Field) []int {
	columns, taken := make([]int, len(fields)), map[int]bool{}
	for i, f := range fields {
		columns[i] = None
		if m, ok := x[naming.Fold(f.Name)]; ok && !m.Alias {
			columns[i], taken[m.Column] = m.Column, true
		}
	}
	for i, f := range fields {
		if columns[i] != None {
			continue
		}
		for _, key := range append([]string{f.Name}, naming.Aliases(f)...) {
			if column := x.Column(key); column >= 0 && !taken[column] {
				columns[i], taken[column] = column, true
				break
			}
		}
	}
	return columns
}

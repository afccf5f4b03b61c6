package avro

import (
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/typed"
)

// view is the column that a shape meets at one place in a record. It is nil where there
// is none, so views are no deeper than the table even if shapes recur. An optional
// shares the view of its branch.
type view struct {
	*typed.Target
	// places go with the shape's members, if the column is a struct.
	places  []place
	element *view
}

// place is what becomes of a field or a branch.
type place struct {
	*view
	// name is the member's, or the alias that the table knows. key is name as JSON.
	name, key string
	dropped   bool
	// taken says that the name's column is the table's own or an earlier member's.
	taken bool
}

// placesMax bounds the work on a schema that uses one vast record in many columns.
// The fields of the rest go by their own names, on the general path.
const placesMax = 1 << 18

// viewer counts the places that it has made.
type viewer struct{ places int }

func (w *viewer) view(s *shape, target *typed.Target) *view {
	if target == nil {
		return nil
	}
	if s.kind == kindOptional {
		s = s.element
	}
	v := &view{Target: target}
	switch column := target.Type.Kind; {
	case s.kind == kindArray && column == delta.Array:
		v.element = w.view(s.element, target.Children[0])
	case s.kind == kindMap && column == delta.Map:
		v.element = w.view(s.element, target.Children[1])
	case (s.kind == kindRecord || s.kind == kindUnion) && column == delta.Struct && w.places < placesMax:
		w.places += len(s.members)
		v.places = w.placeMembers(s, target)
	}
	return v
}

// placeMembers lets names claim their columns before aliases do.
func (w *viewer) placeMembers(s *shape, target *typed.Target) []place {
	places := make([]place, len(s.members))
	claimed := map[*typed.Target]bool{}
	claim := func(i int, name string) bool {
		column, dropped := target.Field(name)
		if !dropped && (column == nil || claimed[column]) {
			return false
		}
		claimed[column] = true
		places[i] = place{view: w.view(s.members[i].shape, column), name: name, key: jsonKey(name), dropped: dropped}
		return true
	}
	for i, m := range s.members {
		if s.kind == kindUnion && m.kind == kindNull || !claim(i, m.name) {
			column, _ := target.Field(m.name)
			places[i] = place{name: m.name, key: m.key, taken: column != nil || target.Name == "" && naming.IsSystem(m.name)}
		}
	}
	names := foldedNames(s)
	for i, m := range s.members {
		for _, alias := range m.aliases {
			if places[i].view == nil && !places[i].dropped && !names[naming.Fold(alias)] {
				claim(i, alias)
			}
		}
	}
	return places
}

func foldedNames(s *shape) map[string]bool {
	names := make(map[string]bool, len(s.members))
	for _, m := range s.members {
		names[naming.Fold(m.name)] = true
	}
	return names
}

func (v *view) is(column delta.Kind) bool { return v != nil && v.Type.Kind == column }

// isLeaf says whether there is a column, and one of single values.
func (v *view) isLeaf() bool { return v != nil && len(v.Node.Children) == 0 }

func (v *view) inside() *view {
	if v == nil {
		return nil
	}
	return v.element
}

// place returns what becomes of a shape's member i.
func (v *view) place(s *shape, i int) place {
	if v == nil || v.places == nil {
		return place{name: s.members[i].name, key: s.members[i].key}
	}
	return v.places[i]
}

// meaning returns how an integer is to be read. A column of integers that was there before
// the field had its logical type keeps getting them as they are sent. A time of day is
// a bare number in any unit, so it is scaled only for a column that was made for one.
func (v *view) meaning(s *shape) logical.Type {
	asSent := v.is(delta.Integer) || v.is(delta.Long)
	if s.logical.Kind == logical.Time {
		asSent = v != nil && !v.TimeOfDay && !v.is(delta.Variant)
	}
	if asSent {
		return logical.Type{}
	}
	return s.logical
}

// untagged says whether a union's branch goes to the column by itself, as it does when
// the field was not yet a union when the column was made.
func (v *view) untagged(branch *shape) bool { return v.isLeaf() && branch.kind < kindRecord }

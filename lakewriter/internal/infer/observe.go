package infer

import (
	"cmp"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/values"
)

// kinds is the set of the kinds of value seen in one place. Null, [] and {} add none.
type kinds uint16

const (
	sawBoolean kinds = 1 << iota
	sawLong
	sawWideInteger // beyond 64 bits, within 38 digits
	sawHugeInteger
	sawFraction
	sawQuotedNonFinite
	sawTimestamp
	sawText
	sawObject
	sawArray
)

// shapesMax bounds the memory of an Observations. Keys past it are not observed,
// so they are rescued until a later commit sees them.
const shapesMax = 10 * LeavesMax

// shape is what was seen under one key, or in one array.
type shape struct {
	key     string
	kinds   kinds
	fields  []*shape // in order of first appearance
	byKey   map[string]*shape
	element *shape
	// visit names the last object that had this key. A repeat within one object
	// is rescued, so it has no say in the type.
	visit uint64
}

// Observations gathers the values that found no column, or did not fit theirs, and
// the types that their writers declared. The zero value is empty.
type Observations struct {
	// structs has the new keys of each struct of the schema.
	structs map[*delta.Type]*shape
	shapes  int
	// declared is in order of first appearance.
	declared []declaration
	denied   bool
	settings *rules.Rule
	misfits  map[string]*misfits
	// textFirst says that a text record came before any value that needs a column.
	textFirst, sawScalar bool

	scan         jsonscan.Scanner
	visits       uint64
	text, folded []byte
}

// FilledPart stands for the row as the parent of members that belong to rules.Filled.
var FilledPart = &delta.Type{Kind: delta.Struct}

// Follow makes Evolve obey a topic's settings, and add the columns that they declare.
func (o *Observations) Follow(settings *rules.Rule) { o.settings = settings }

// Text observes a text record.
func (o *Observations) Text() { o.textFirst = o.textFirst || !o.sawScalar }

// Member observes the member whose key is at position i of valid JSON. Its
// object, which visit names, belongs to the struct parent.
func (o *Observations) Member(parent *delta.Type, visit uint64, data []byte, i int) {
	o.scan.Data = data
	sawScalar := o.sawScalar
	if o.member(o.of(parent), visit, i); parent == FilledPart {
		o.sawScalar = sawScalar
	}
	o.scan.Data = nil
}

func (o *Observations) of(parent *delta.Type) *shape {
	if o.structs == nil {
		o.structs = map[*delta.Type]*shape{}
	}
	if o.structs[parent] == nil {
		o.structs[parent] = &shape{}
	}
	return o.structs[parent]
}

func (o *Observations) member(parent *shape, visit uint64, i int) int {
	raw, _, i := o.scan.Key(i)
	var whole bool
	if o.text, whole = jsonscan.Unescape(o.text[:0], raw); !whole || len(o.text) > naming.PathBytesMax {
		return o.scan.Skip(i, 0)
	}
	s := o.field(parent, o.text, o.scan.Data[i] == 'n')
	if s == nil || s.visit == visit {
		return o.scan.Skip(i, 0)
	}
	s.visit = visit
	return o.value(s, i)
}

// field returns the shape of a key, or nil if there is no room for it. A key
// without a value only keeps its place in the order, so it gives way early.
func (o *Observations) field(parent *shape, key []byte, valueless bool) *shape {
	o.folded = naming.AppendFold(o.folded[:0], key)
	if s := parent.byKey[string(o.folded)]; s != nil {
		return s
	}
	share := 1
	if valueless {
		share = 2
	}
	if o.shapes >= shapesMax/share || len(parent.fields) >= 2*LeavesMax/share {
		return nil
	}
	s := &shape{key: string(key)}
	if parent.byKey == nil {
		parent.byKey = map[string]*shape{}
	}
	parent.byKey[string(o.folded)] = s
	parent.fields = append(parent.fields, s)
	o.shapes++
	return s
}

func (o *Observations) elementOf(s *shape) *shape {
	if s.element == nil {
		s.element = &shape{}
		o.shapes++
	}
	return s.element
}

func (o *Observations) value(s *shape, i int) int {
	var more bool
	switch o.scan.Data[i] {
	case '{':
		o.visits++
		visit := o.visits
		for i, more = o.scan.Open(i, 0); more; i, more = o.scan.Next(i, '}') {
			s.kinds |= sawObject
			i = o.member(s, visit, i)
		}
		return i
	case '[':
		for i, more = o.scan.Open(i, 0); more; i, more = o.scan.Next(i, ']') {
			s.kinds |= sawArray
			i = o.value(o.elementOf(s), i)
		}
		return i
	case 'n':
		return o.scan.Word(i)
	default:
		end := o.scan.Skip(i, 0)
		s.kinds |= o.scalarKind(o.scan.Data[i:end])
		o.sawScalar = true
		return end
	}
}

func (o *Observations) scalarKind(raw []byte) kinds {
	switch raw[0] {
	case 't', 'f':
		return sawBoolean
	case '"':
		var whole bool
		o.text, whole = jsonscan.Unescape(o.text[:0], raw[1:len(raw)-1])
		if _, nonFinite := values.NonFinite(o.text); whole && nonFinite {
			return sawQuotedNonFinite
		}
		if whole && values.IsRFC3339(o.text) {
			return sawTimestamp
		}
		return sawText
	}
	var n jsonscan.Number
	if n.Scan(raw, 0) == jsonscan.Failed || !n.Integer {
		return sawFraction
	}
	if _, fits := values.Int(&n, raw); fits {
		return sawLong
	}
	if _, fits := values.Decimal(&n, raw, values.DigitsMax, 0); fits {
		return sawWideInteger
	}
	return sawHugeInteger
}

// Merge adds the observations of later records, made against the same schema.
func (o *Observations) Merge(later *Observations) {
	if later.textFirst {
		o.Text()
	}
	o.sawScalar = o.sawScalar || later.sawScalar
	o.denied = o.denied || later.denied
	o.settings = cmp.Or(o.settings, later.settings)
	for _, d := range later.declared {
		o.declare(d)
	}
	o.mergeMisfits(later)
	for parent, s := range later.structs {
		o.merge(o.of(parent), s)
	}
}

func (o *Observations) merge(into, from *shape) {
	into.kinds |= from.kinds
	for _, f := range from.fields {
		if s := o.field(into, []byte(f.key), f.kinds == 0); s != nil {
			o.merge(s, f)
		}
	}
	if from.element != nil {
		o.merge(o.elementOf(into), from.element)
	}
}

package infer

import (
	"maps"
	"math"
	"slices"
	"strings"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/values"
)

// misfitsMax bounds the columns whose misfits are counted.
const misfitsMax = 2 * LeavesMax

// Misfit is a column that is too narrow for what stored records had for it.
type Misfit struct {
	// Path has the columns' names from the root, with "element", "key" and "value" for lists and maps.
	Path   []string
	Column *delta.Type
	// Values counts those that were rescued. It is 0 if a writer's schema promotes
	// the column and every value has fitted so far, as doubles do in a float.
	Values int
	// Wants is the narrowest type that holds both the column's values and the rescued ones.
	Wants *delta.Type
	// Automatic says that the column may become Wants without anybody asking.
	Automatic bool
}

// Column is a column as misfits name it.
type Column struct {
	path       []string
	id         string
	kind       *delta.Type
	declaredBy string
}

// NewColumn takes the value of naming.DeclaredKey that holds for the column.
func NewColumn(path []string, t *delta.Type, declaredBy string) *Column {
	return &Column{path, strings.Join(path, "\x00"), t, declaredBy}
}

// needs is a set of demands that rescued values make of a type.
type needs uint8

const (
	beyondShort needs = 1 << iota
	beyondInteger
	beyondLong
	beyondDouble
	hasFraction
	notNumber
	notTimestamp
)

// misfits sums up one column's rescued values.
type misfits struct {
	*Column
	values int
	needs  needs
	// whole and scale are the most digits before and after the point.
	whole, scale int
	// promoted is the widest type that a writer's schema has for the column.
	promoted *delta.Type
}

func (o *Observations) misfitsOf(c *Column) *misfits {
	m := o.misfits[c.id]
	if m == nil && len(o.misfits) < misfitsMax {
		if m = (&misfits{Column: c}); o.misfits == nil {
			o.misfits = map[string]*misfits{}
		}
		o.misfits[c.id] = m
	}
	return m
}

// Promote observes that a writer's schema has a type which promotes the column's.
func (o *Observations) Promote(c *Column, wider *delta.Type) {
	if m := o.misfitsOf(c); m != nil && (m.promoted == nil || Promotes(m.promoted, wider)) {
		m.promoted = wider
	}
}

// Misfit observes a valid JSON value that its column could not hold.
func (o *Observations) Misfit(c *Column, raw []byte) {
	m := o.misfitsOf(c)
	if m == nil {
		return
	}
	m.values++
	if raw[0] == '"' {
		o.text, _ = jsonscan.Unescape(o.text[:0], raw[1:len(raw)-1])
		raw = o.text
	}
	if !values.IsRFC3339(raw) {
		m.needs |= notTimestamp
	}
	var n jsonscan.Number
	if _, nonFinite := values.NonFinite(raw); nonFinite {
		m.needs, m.scale = m.needs|hasFraction, values.DigitsMax+1
	} else if n.Scan(raw, 0) != len(raw) {
		m.needs |= notNumber
	} else {
		m.addNumber(&n, raw)
	}
}

func (m *misfits) addNumber(n *jsonscan.Number, text []byte) {
	fits := func(precision, scale int) bool {
		_, ok := values.Decimal(n, text, precision, scale)
		return ok
	}
	switch v, isLong := values.Int(n, text); {
	case !isLong && (n.Integer || fits(values.DigitsMax, 0)):
		m.needs |= beyondLong
	case !isLong:
		m.needs |= hasFraction
	case v < math.MinInt32 || v > math.MaxInt32:
		m.needs |= beyondInteger
	case v < math.MinInt16 || v > math.MaxInt16:
		m.needs |= beyondShort
	}
	if _, ok := values.Float(n, text, 64); !ok {
		m.needs |= beyondDouble
	}
	for m.scale <= values.DigitsMax && !fits(values.DigitsMax, m.scale) {
		m.scale++
	}
	for m.whole+m.scale <= values.DigitsMax && !fits(m.whole+m.scale, m.scale) {
		m.whole++
	}
}

func (o *Observations) mergeMisfits(later *Observations) {
	for _, from := range later.misfits {
		if m := o.misfitsOf(from.Column); m != nil {
			m.values, m.needs = m.values+from.values, m.needs|from.needs
			m.whole, m.scale = max(m.whole, from.whole), max(m.scale, from.scale)
		}
		if from.promoted != nil {
			o.Promote(from.Column, from.promoted)
		}
	}
}

// Misfits returns the columns that were too narrow, in the order of their paths.
func (o *Observations) Misfits() []Misfit {
	var all []Misfit
	for _, id := range slices.Sorted(maps.Keys(o.misfits)) {
		m := o.misfits[id]
		wants, automatic := m.promoted, m.declaredBy == naming.BySchema
		if m.values > 0 {
			if needed := m.wants(); wants == nil || !needed.Equal(wants) && !Promotes(needed, wants) {
				wants = needed
				automatic = m.declaredBy == "" && m.kind.Kind == delta.Long && wants.Kind == delta.Double
			}
		}
		all = append(all, Misfit{m.path, m.kind, m.values, wants, automatic})
	}
	return all
}

var wholeDigits = map[delta.Kind]int{delta.Byte: 3, delta.Short: 5, delta.Integer: 10, delta.Long: 19}

func (m *misfits) wants() *delta.Type {
	t := m.kind
	digits, integral := wholeDigits[t.Kind]
	kind := delta.String
	switch {
	case t.Kind == delta.Date && m.needs&notTimestamp == 0:
		kind = delta.Timestamp
	case m.needs&notNumber != 0:
	case integral && m.needs&(hasFraction|beyondLong) == 0:
		if kind = delta.Short; m.needs&beyondInteger != 0 {
			kind = delta.Long
		} else if m.needs&beyondShort != 0 {
			kind = delta.Integer
		}
	case (integral && m.needs&hasFraction != 0 || t.Kind == delta.Float) && m.needs&beyondDouble == 0:
		kind = delta.Double
	case integral || t.Kind == delta.Decimal:
		scale := max(m.scale, t.Scale)
		if precision := max(m.whole, digits, t.Precision-t.Scale) + scale; precision <= values.DigitsMax {
			return &delta.Type{Kind: delta.Decimal, Precision: precision, Scale: scale}
		}
	}
	return &delta.Type{Kind: kind}
}

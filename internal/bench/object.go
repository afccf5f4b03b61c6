package bench

import (
	"math"
	"time"
)

type kind uint8

const (
	longKind kind = iota
	doubleKind
	booleanKind
	stringKind
	timestampKind
	stringsKind
	objectKind
)

// presence is how JSON shows a field. The other formats have one way to say null.
type presence uint8

const (
	present presence = iota
	null
	omitted
)

// field is a column and its value in one row.
type field struct {
	name     string
	kind     kind
	optional bool
	presence presence

	// integer is a long, a boolean's 0 or 1, a timestamp's milliseconds, or a
	// double times unit.
	integer, unit int64
	text          string
	texts         []string
	object        *object
}

// double is the one nearest to the decimal number that JSON shows, since both
// operands are exact and a division rounds correctly.
func (f *field) double() float64 { return float64(f.integer) / float64(f.unit) }

// object is a row, or a struct in one, in no format. A workload adds the same
// fields in the same order to every row, so any row also gives the schema.
type object struct {
	fields []field
	// optional and presence apply to the fields that are added next.
	optional bool
	presence presence
}

func (o *object) reset() { *o = object{fields: o.fields[:0]} }

func (o *object) add(name string, k kind) *field {
	if n := len(o.fields); n < cap(o.fields) {
		// An earlier row's field has memory to reuse.
		o.fields = o.fields[:n+1]
	} else {
		o.fields = append(o.fields, field{})
	}
	f := &o.fields[len(o.fields)-1]
	f.name, f.kind, f.optional, f.presence = name, k, o.optional, o.presence
	return f
}

// sometimes adds an optional field that is left out unless given.
func (o *object) sometimes(name string, k kind, given bool) *field {
	f := o.add(name, k)
	if f.optional = true; !given {
		f.presence = omitted
	}
	return f
}

func (o *object) nullIf(blank bool) {
	if o.presence = present; blank {
		o.presence = null
	}
}

func (o *object) open(name string) *object {
	f := o.add(name, objectKind)
	if f.object == nil {
		f.object = &object{}
	}
	f.object.reset()
	return f.object
}

func (o *object) text(name, v string) { o.add(name, stringKind).text = v }

func (o *object) integer(name string, v int64) { o.add(name, longKind).integer = v }

func (o *object) timestamp(name string, v time.Time) {
	o.add(name, timestampKind).integer = v.UnixMilli()
}

func (o *object) boolean(name string, v bool) {
	f := o.add(name, booleanKind)
	if f.integer = 0; v {
		f.integer = 1
	}
}

func (o *object) number(name string, v float64, decimals int) {
	o.add(name, doubleKind).round(v, decimals)
}

func (f *field) round(v float64, decimals int) {
	unit := math.Pow10(decimals)
	f.integer, f.unit = int64(math.Round(v*unit)), int64(unit)
}

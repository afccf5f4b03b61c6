package expression

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"

	"lakeward/internal/delta"
)

// Value is a value whose type is known from elsewhere.
type Value struct {
	Null bool
	// Int is a boolean (0 or 1), an integer, a date in days, a timestamp in microseconds
	// or the low word of an unscaled decimal, whose high word is High.
	Int, High int64
	Float     float64
	// Bytes is valid until the next evaluation.
	Bytes []byte
}

var null = Value{Null: true}

func truth(b bool) Value {
	if b {
		return Value{Int: 1}
	}
	return Value{}
}

// True says that a boolean is neither false nor null.
func (v Value) True() bool { return !v.Null && v.Int == 1 }

// Order returns the comparison of two values of a kind, neither of them null.
func Order(kind delta.Kind) func(a, b Value) int {
	switch kind {
	case delta.Float, delta.Double:
		return orderFloats
	case delta.Decimal:
		return func(a, b Value) int {
			return cmp.Or(cmp.Compare(a.High, b.High), cmp.Compare(uint64(a.Int), uint64(b.Int)))
		}
	case delta.String, delta.Binary:
		return func(a, b Value) int { return bytes.Compare(a.Bytes, b.Bytes) }
	default:
		return func(a, b Value) int { return cmp.Compare(a.Int, b.Int) }
	}
}

// orderFloats has NaN equal to itself and above all else, where Go has it below.
func orderFloats(a, b Value) int {
	if math.IsNaN(a.Float) || math.IsNaN(b.Float) {
		return cmp.Compare(b.Float, a.Float)
	}
	return cmp.Compare(a.Float, b.Float)
}

// shifted returns a decimal with more zeros, which must leave it within digitsMax.
func (v Value) shifted(zeros int) Value {
	for range zeros {
		carry, low := bits.Mul64(uint64(v.Int), 10)
		v.Int, v.High = int64(low), v.High*10+int64(carry)
	}
	return v
}

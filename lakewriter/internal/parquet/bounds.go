package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// footerBoundBytes is where the footer cuts a string or binary bound.
const footerBoundBytes = 64

// bounds are the least and the greatest of some values.
type bounds struct {
	// found is false if there were no values.
	found bool
	// low and high are integers, or floats by floatRank.
	low, high int64
	// lowBytes and highBytes are cut to delta.StatsStringBytes. Cutting keeps
	// their order, so the bound of the cut values is the cut bound.
	lowBytes, highBytes []byte
}

// floatRank maps a float64's bits to an integer of the same order, and back.
// It puts -0 below 0 and the NaNs beyond the infinities, so the
// bounds show whether there was a NaN.
func floatRank(word int64) int64 { return word ^ int64(uint64(word>>63)>>1) }

func (b *bounds) floats() (low, high float64) {
	return math.Float64frombits(uint64(floatRank(b.low))), math.Float64frombits(uint64(floatRank(b.high)))
}

// boundsOf returns bounds that point into v.
func boundsOf(v *values) bounds {
	if v.len() == 0 {
		return bounds{}
	}
	if isBytes(v.physical) {
		return boundsOfBytes(v)
	}
	low, high := extremesOf(v.words)
	// Only negative floats are not their own rank. If all are, their order is just reversed.
	if isFloat(v.physical) && high < 0 {
		low, high = floatRank(high), floatRank(low)
	} else if isFloat(v.physical) && low < 0 {
		var greatest uint64
		for _, w := range v.words {
			greatest = max(greatest, uint64(w))
		}
		low = floatRank(int64(greatest))
	}
	return bounds{found: true, low: low, high: high}
}

// extremesOf takes two words at a time, so that no comparison waits for the one before.
func extremesOf(words []int64) (low, high int64) {
	last := words[len(words)-1]
	low, high, otherLow, otherHigh := last, last, last, last
	for i := 1; i < len(words); i += 2 {
		low, high = min(low, words[i-1]), max(high, words[i-1])
		otherLow, otherHigh = min(otherLow, words[i]), max(otherHigh, words[i])
	}
	return min(low, otherLow), max(high, otherHigh)
}

func boundsOfBytes(v *values) bounds {
	low, high := v.bytes(0), v.bytes(0)
	// Most values are seen to lie between the two by their first eight bytes.
	lowHead, highHead := headOf(v.physical, low), headOf(v.physical, high)
	start := uint32(0)
	for _, end := range v.ends {
		value := v.data[start:end]
		start = end
		head := headOf(v.physical, value)
		if head >= highHead && compareBytes(v.physical, value, high) > 0 {
			high, highHead = value, head
		} else if head <= lowHead && compareBytes(v.physical, value, low) < 0 {
			low, lowHead = value, head
		}
	}
	return bounds{
		found:     true,
		lowBytes:  low[:min(len(low), delta.StatsStringBytes)],
		highBytes: high[:min(len(high), delta.StatsStringBytes)],
	}
}

// headOf returns a number that is never greater for a lesser value.
func headOf(physical format.Type, value []byte) (head uint64) {
	if len(value) < 8 {
		for i, b := range value {
			head |= uint64(b) << (56 - 8*i)
		}
		return head
	}
	if head = binary.BigEndian.Uint64(value); physical == format.FixedLenByteArray {
		return head ^ 1<<63
	}
	return head
}

func compareBytes(physical format.Type, a, b []byte) int {
	if len(a) == 0 || len(b) == 0 || a[0] == b[0] {
		return bytes.Compare(a, b)
	}
	if physical == format.FixedLenByteArray {
		// A decimal's first byte carries its sign.
		return cmp.Compare(int8(a[0]), int8(b[0]))
	}
	return cmp.Compare(a[0], b[0])
}

// keep moves the bounds' bytes to the end of arena.
func (b *bounds) keep(arena []byte) []byte {
	start, middle := len(arena), len(arena)+len(b.lowBytes)
	arena = append(append(arena, b.lowBytes...), b.highBytes...)
	b.lowBytes, b.highBytes = arena[start:middle], arena[middle:]
	return arena
}

// merge widens b, which owns its bytes, to cover other.
func (b *bounds) merge(physical format.Type, other *bounds) {
	if !other.found {
		return
	}
	if !b.found || other.low < b.low || compareBytes(physical, other.lowBytes, b.lowBytes) < 0 {
		b.low, b.lowBytes = other.low, append(b.lowBytes[:0], other.lowBytes...)
	}
	if !b.found || other.high > b.high || compareBytes(physical, other.highBytes, b.highBytes) > 0 {
		b.high, b.highBytes = other.high, append(b.highBytes[:0], other.highBytes...)
	}
	b.found = true
}

// forDelta returns the bounds as delta.ColumnStats holds them.
func (b *bounds) forDelta(t *delta.Type) (low, high any) {
	if !b.found {
		return nil, nil
	}
	switch t.Kind {
	case delta.Byte, delta.Short, delta.Integer, delta.Long, delta.Date, delta.Timestamp, delta.TimestampNTZ:
		return b.low, b.high
	case delta.Float, delta.Double:
		// Neither comparison holds for a NaN.
		if low, high := b.floats(); math.Abs(low) <= math.MaxFloat64 && math.Abs(high) <= math.MaxFloat64 {
			return low, high
		}
	case delta.Decimal:
		if t.Precision <= columns.IntDecimalDigitsMax {
			return big.NewInt(b.low), big.NewInt(b.high)
		}
		return wideDecimal(b.lowBytes), wideDecimal(b.highBytes)
	case delta.String:
		return string(b.lowBytes), string(b.highBytes)
	}
	return nil, nil
}

func wideDecimal(twosComplement []byte) *big.Int {
	n := new(big.Int).SetBytes(twosComplement)
	if int8(twosComplement[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*columns.WideDecimalBytes))
	}
	return n
}

// forFooter sets the bounds in s, where they are usable, and appends their bytes to arena.
func (b *bounds) forFooter(s *format.Statistics, t *delta.Type, arena []byte) []byte {
	if !b.found {
		return arena
	}
	v := values{physical: physicalType(t), words: []int64{b.low, b.high}}
	if isFloat(v.physical) {
		low, high := b.floats()
		// Parquet would have NaN left out of the bounds, but Spark sorts it above
		// everything and would then skip rows that match.
		if math.IsNaN(low) || math.IsNaN(high) {
			return arena
		}
		// Readers may take the two zeros for equal, so a bound covers both.
		if low == 0 {
			low = math.Copysign(0, -1)
		}
		if high == 0 {
			high = 0
		}
		v.words[0], v.words[1] = int64(math.Float64bits(low)), int64(math.Float64bits(high))
	}

	start := len(arena)
	var middle int
	if isBytes(v.physical) {
		isText := t.Kind == delta.String
		arena = append(arena, footerPrefix(b.lowBytes, isText)...)
		middle = len(arena)
		var ok bool
		if arena, ok = appendUpperBound(arena, b.highBytes, isText); !ok {
			return arena[:start]
		}
	} else {
		arena = v.appendPlain(arena, 0, 1)
		middle = len(arena)
		arena = v.appendPlain(arena, 1, 2)
	}
	// An empty string is a bound, and thrift leaves out a nil slice.
	arena = slices.Grow(arena, 1)
	s.MinValue, s.MaxValue = arena[start:middle], arena[middle:]
	return arena
}

// footerPrefix cuts a value to footerBoundBytes, and text between characters.
func footerPrefix(value []byte, isText bool) []byte {
	if len(value) <= footerBoundBytes {
		return value
	}
	end := footerBoundBytes
	for isText && end > 0 && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

// appendUpperBound appends value or, if that is long, something short that
// sorts above all values with its prefix. There may be no such thing.
func appendUpperBound(dst, value []byte, isText bool) ([]byte, bool) {
	prefix := footerPrefix(value, isText)
	if len(prefix) == len(value) {
		return append(dst, value...), true
	}
	for len(prefix) > 0 {
		if !isText {
			last := prefix[len(prefix)-1]
			if prefix = prefix[:len(prefix)-1]; last < 0xff {
				return append(append(dst, prefix...), last+1), true
			}
			continue
		}
		last, size := utf8.DecodeLastRune(prefix)
		if prefix = prefix[:len(prefix)-size]; last != utf8.RuneError && utf8.ValidRune(last+1) {
			return utf8.AppendRune(append(dst, prefix...), last+1), true
		}
	}
	return dst, false
}

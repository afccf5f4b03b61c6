package values

import (
	"math"
	"math/bits"
	"strconv"
	"unsafe"

	"lakeward/lakewriter/internal/jsonscan"
)

// DigitsMax is the precision of the widest decimal.
const DigitsMax = 38

// Wide is a 128-bit integer in two's complement.
type Wide struct{ High, Low uint64 }

// Int64 returns w if it fits.
func (w Wide) Int64() (int64, bool) {
	return int64(w.Low), w.High == uint64(int64(w.Low)>>63)
}

// shift returns w × 10 + digit.
func (w Wide) shift(digit byte) Wide {
	high, low := bits.Mul64(w.Low, 10)
	low, carry := bits.Add64(low, uint64(digit), 0)
	return Wide{w.High*10 + high + carry, low}
}

// scaled returns the number × 10^scale, cut towards zero, if that has at most
// the given digits. exact says that only zeros were cut.
func scaled(n *jsonscan.Number, text []byte, scale, precision int) (w Wide, exact, ok bool) {
	if n.Negative {
		text = text[1:]
	}
	written := 0
	for i, c := range text {
		if c|0x20 == 'e' {
			text = text[:i]
			break
		}
		if c != '.' {
			written++
		}
	}
	wanted, digits := written+n.Exponent+scale, 0
	exact = true
	for _, c := range text {
		switch {
		case c == '.':
			continue
		case wanted <= 0:
			exact = exact && c == '0'
		case digits > 0 || c != '0':
			if digits++; digits > precision {
				return w, false, false
			}
			w = w.shift(c - '0')
		}
		wanted--
	}
	if digits > 0 && digits+wanted > precision {
		return w, false, false
	}
	for ; digits > 0 && wanted > 0; wanted-- {
		w = w.shift(0)
	}
	if n.Negative {
		low, borrow := bits.Sub64(0, w.Low, 0)
		w = Wide{-w.High - borrow, low}
	}
	return w, exact, true
}

// Decimal returns the unscaled value of a number that fits decimal(precision, scale).
func Decimal(n *jsonscan.Number, text []byte, precision, scale int) (Wide, bool) {
	w, exact, ok := scaled(n, text, scale, precision)
	return w, ok && exact
}

// Int returns a number that is whole and within 64 bits, however it is written.
func Int(n *jsonscan.Number, text []byte) (int64, bool) {
	if n.Integer && !n.Long && n.Mantissa <= math.MaxInt64 {
		if n.Negative {
			return -int64(n.Mantissa), true
		}
		return int64(n.Mantissa), true
	}
	w, exact := Decimal(n, text, DigitsMax, 0)
	v, fits := w.Int64()
	return v, exact && fits
}

var exactPowers = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// ShortDouble is Float for the usual double: one whose digits and power of ten
// are both exact, so that a single division rounds correctly.
func ShortDouble(n *jsonscan.Number) (float64, bool) {
	if n.Long || n.Mantissa > 1<<53 || uint(-n.Exponent) >= uint(len(exactPowers)) {
		return 0, false
	}
	var sign uint64
	if n.Negative {
		sign = 1
	}
	return Fraction(n.Mantissa, sign, -n.Exponent), true
}

// Fraction divides a mantissa of up to 53 bits by 10^decimals, for up to 22 of
// them, and negates it if sign is 1.
func Fraction(mantissa, sign uint64, decimals int) float64 {
	return math.Float64frombits(math.Float64bits(float64(int64(mantissa))/exactPowers[decimals]) | sign<<63)
}

// Float returns the nearest float of 32 or 64 bits. It refuses an overflow, and
// an integer that the float cannot hold exactly.
func Float(n *jsonscan.Number, text []byte, bitSize int) (float64, bool) {
	// unsafe: a copy would allocate, and ParseFloat keeps no reference.
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), bitSize)
	if err != nil {
		return 0, false
	}
	if !n.Integer || math.Abs(f) < 1<<24 {
		return f, true
	}
	var digits [320]byte // the largest double has 309
	return f, string(strconv.AppendFloat(digits[:0], f, 'f', 0, 64)) == string(text)
}

// NaN is the one that Java and Rust make. DataFusion compares a NaN's bits, and Go's has others.
func NaN() float64 { return math.Float64frombits(0x7ff8 << 48) }

// NonFinite returns the float that NaN, Infinity or -Infinity names.
func NonFinite(text []byte) (float64, bool) {
	switch string(text) {
	case "NaN":
		return NaN(), true
	case "Infinity":
		return math.Inf(1), true
	case "-Infinity":
		return math.Inf(-1), true
	default:
		return 0, false
	}
}

package expression

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/values"
)

const dateLength = len(time.DateOnly)

var (
	numberPattern = regexp.MustCompile(`^([-+]?(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400}))(E[-+]?\d{1,3})?(Y|S|L|F|D|BD)?$`)
	suffixKinds   = map[string]delta.Kind{"Y": delta.Byte, "S": delta.Short, "L": delta.Long, "F": delta.Float, "D": delta.Double}
	nonFinite     = map[string]float64{"nan": math.NaN(), "inf": math.Inf(1), "infinity": math.Inf(1), "-inf": math.Inf(-1), "-infinity": math.Inf(-1)}
)

// number gives a literal the type that Spark does.
func number(text string) (term, error) {
	if m := numberPattern.FindStringSubmatch(strings.ToUpper(text)); m != nil {
		for _, t := range numberTypes(m[1], m[2], m[3]) {
			if v, ok := readNumber(m[1]+m[2], t); ok {
				return constant(t, v), nil
			}
		}
	}
	return term{}, fmt.Errorf("the number %.60s is not supported", text)
}

// numberTypes returns the types to try, in order.
func numberTypes(mantissa, exponent, suffix string) []*delta.Type {
	whole, fraction, pointed := strings.Cut(strings.TrimLeft(mantissa, "+-0"), ".")
	decimal := &delta.Type{Kind: delta.Decimal, Precision: max(len(whole)+len(fraction), 1), Scale: len(fraction)}
	switch kind := suffixKinds[suffix]; {
	case isFloating(kind), isInteger(kind) && !pointed && exponent == "":
		return []*delta.Type{of(kind)}
	case suffix == "" && exponent != "":
		return []*delta.Type{of(delta.Double)}
	case isInteger(kind), exponent != "", decimal.Precision > digitsMax:
		return nil
	case pointed, suffix == "BD":
		return []*delta.Type{decimal}
	default:
		return []*delta.Type{of(delta.Integer), of(delta.Long), decimal}
	}
}

// readNumber returns false if an exact type would round the number, or any is too small for it.
func readNumber(text string, t *delta.Type) (Value, bool) {
	if m := numberPattern.FindStringSubmatch(strings.ToUpper(text)); m == nil || m[3] != "" {
		f, known := nonFinite[strings.ToLower(text)]
		return Value{Float: f}, known && isFloating(t.Kind)
	}
	switch t.Kind {
	case delta.Float:
		f, err := strconv.ParseFloat(text, 32)
		return Value{Float: f}, err == nil
	case delta.Double:
		f, err := strconv.ParseFloat(text, 64)
		return Value{Float: f}, err == nil
	case delta.Decimal:
		r, ok := new(big.Rat).SetString(text)
		if !ok || !r.Mul(r, new(big.Rat).SetInt(power(t.Scale))).IsInt() || r.Num().CmpAbs(power(t.Precision)) >= 0 {
			return Value{}, false
		}
		low := new(big.Int).And(r.Num(), new(big.Int).SetUint64(math.MaxUint64))
		return Value{Int: int64(low.Uint64()), High: new(big.Int).Rsh(r.Num(), 64).Int64()}, true
	default:
		n, err := strconv.ParseInt(text, 10, integerBits[t.Kind])
		return Value{Int: n}, err == nil
	}
}

func power(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// exactText writes an integer or a decimal.
func exactText(v Value, t *delta.Type) string {
	if t.Kind != delta.Decimal {
		return strconv.FormatInt(v.Int, 10)
	}
	unscaled := new(big.Int).Lsh(big.NewInt(v.High), 64)
	unscaled.Add(unscaled, new(big.Int).SetUint64(uint64(v.Int)))
	return new(big.Rat).SetFrac(unscaled, power(t.Scale)).FloatString(t.Scale)
}

// read casts a constant by way of its text. It takes fewer spellings than Spark does.
func (c *compiler) read(text string, to *delta.Type) (term, error) {
	var v Value
	var ok bool
	switch {
	case isExact(to.Kind), isFloating(to.Kind):
		v, ok = readNumber(text, to)
	case to.Kind == delta.Boolean:
		v, ok = truth(strings.EqualFold(text, "true")), strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	case to.Kind == delta.String:
		// Spark writes a small decimal with an exponent, or without, by its mode.
		v.Bytes, ok = []byte(text), !strings.Contains(text, "0.000000")
	case to.Kind == delta.Date:
		v.Int, ok = values.Date([]byte(text))
	case isTime(to.Kind):
		if v.Int, ok = values.Timestamp([]byte(text), time.UTC); ok && !strings.ContainsAny(text[dateLength:], "Zz+-") {
			return c.castTime(constant(of(delta.TimestampNTZ), v), to.Kind), nil
		}
		ok = ok && to.Kind == delta.Timestamp
	}
	if !ok {
		return term{}, fmt.Errorf("reading %.60q as %.100s is not supported", text, to)
	}
	return constant(to, v), nil
}

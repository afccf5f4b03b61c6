package partition

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/logical"
)

const (
	daySeconds = 24 * 60 * 60
	// A timestamp names its zone, because Spark reads one without in its session's.
	instantLayout   = "2006-01-02T15:04:05.000000Z"
	wallClockLayout = "2006-01-02 15:04:05.000000"
)

// format returns the log's text for a stored value.
func format(t *delta.Type, stored []byte) string {
	switch t.Kind {
	case delta.Boolean:
		return strconv.FormatBool(intOf(stored) != 0)
	case delta.Byte, delta.Short, delta.Integer, delta.Long:
		return strconv.FormatInt(intOf(stored), 10)
	case delta.Float, delta.Double:
		return formatFloat(floatOf(stored), floatBits(t))
	case delta.Decimal:
		return string(logical.AppendDecimal(nil, stored, t.Scale))
	case delta.Date:
		return time.Unix(intOf(stored)*daySeconds, 0).UTC().Format(time.DateOnly)
	case delta.Timestamp:
		return time.UnixMicro(intOf(stored)).UTC().Format(instantLayout)
	case delta.TimestampNTZ:
		return time.UnixMicro(intOf(stored)).UTC().Format(wallClockLayout)
	default:
		return string(stored)
	}
}

func floatBits(t *delta.Type) int {
	if t.Kind == delta.Float {
		return 32
	}
	return 64
}

func formatFloat(v float64, bits int) string {
	text := strconv.FormatFloat(v, 'G', -1, bits)
	switch {
	case math.IsInf(v, 0):
		return strings.TrimPrefix(text, "+") + "inity"
	case !math.IsNaN(v) && !strings.ContainsAny(text, ".E"):
		return text + ".0"
	}
	return text
}

var integerBits = map[delta.Kind]int{delta.Byte: 8, delta.Short: 16, delta.Integer: 32, delta.Long: 64}

// parse returns the stored value for a text that is not empty.
func parse(t *delta.Type, text string) (stored []byte, ok bool) {
	switch t.Kind {
	case delta.Boolean:
		if strings.EqualFold(text, "true") {
			return appendInt(nil, 1), true
		}
		return appendInt(nil, 0), strings.EqualFold(text, "false")
	case delta.Byte, delta.Short, delta.Integer, delta.Long:
		v, err := strconv.ParseInt(text, 10, integerBits[t.Kind])
		return appendInt(nil, v), err == nil
	case delta.Float, delta.Double:
		v, err := strconv.ParseFloat(text, floatBits(t))
		return appendFloat(nil, v), err == nil
	case delta.Decimal:
		return parseDecimal(t, text)
	case delta.Date:
		day, err := time.Parse(time.DateOnly, text)
		return appendInt(nil, day.Unix()/daySeconds), err == nil
	case delta.Timestamp, delta.TimestampNTZ:
		// Without a zone it is UTC, to every reader but Spark. A date is from before the column was widened.
		for _, layout := range [...]string{time.DateTime, time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
			if at, err := time.Parse(layout, text); err == nil {
				at = at.UTC()
				return appendInt(nil, at.UnixMicro()), at.Year() >= 0 && at.Year() <= 9999
			}
		}
		return nil, false
	default:
		return []byte(text), true
	}
}

// decimalText allows the exponent that Java writes for small numbers, but none that is costly.
var decimalText = regexp.MustCompile(`^[+-]?\d{0,80}(\.\d{0,80})?([eE][+-]?\d{1,2})?$`)

func parseDecimal(t *delta.Type, text string) (stored []byte, ok bool) {
	v := new(big.Rat)
	if !decimalText.MatchString(text) {
		return nil, false
	} else if _, ok := v.SetString(text); !ok {
		return nil, false
	}
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	unscaled := v.Mul(v, new(big.Rat).SetInt(power(t.Scale))).Num()
	switch {
	case !v.IsInt() || unscaled.CmpAbs(power(t.Precision)) >= 0:
		return nil, false
	case t.Precision <= columns.IntDecimalDigitsMax:
		return appendInt(nil, unscaled.Int64()), true
	case unscaled.Sign() < 0:
		unscaled.Add(unscaled, new(big.Int).Lsh(big.NewInt(1), 8*columns.WideDecimalBytes))
	}
	return unscaled.FillBytes(make([]byte, columns.WideDecimalBytes)), true
}

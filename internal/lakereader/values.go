package lakereader

import (
	"bytes"
	"encoding/base64"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
)

const (
	localLayout   = "2006-01-02T15:04:05.999999999"
	instantLayout = localLayout + "Z"
	secondsPerDay = 24 * 60 * 60
	// julianEpochDay is 1970-01-01 as INT96 timestamps count days.
	julianEpochDay = 2440588
)

// formatFunc appends the JSON of a value that is not null.
type formatFunc func(out []byte, v parquet.Value) ([]byte, error)

// formatter returns nil unless the table's type holds the stored type's values
// exactly. Files from before a type was widened have the narrower one.
func formatter(t *delta.Type, stored parquet.Type) formatFunc {
	logical := logicalType(stored)
	if _, ok := logical.(*format.NullType); ok {
		return func(out []byte, _ parquet.Value) ([]byte, error) { return null(out), nil }
	}
	kind := stored.Kind()
	annotation, _ := logical.(*format.IntType)
	signed := (kind == parquet.Int32 || kind == parquet.Int64) && (logical == nil || annotation != nil && annotation.IsSigned)
	switch t.Kind {
	case delta.Boolean:
		if kind == parquet.Boolean {
			return func(out []byte, v parquet.Value) ([]byte, error) { return strconv.AppendBool(out, v.Boolean()), nil }
		}
	case delta.Byte, delta.Short, delta.Integer, delta.Long:
		if signed {
			return func(out []byte, v parquet.Value) ([]byte, error) {
				return strconv.AppendInt(out, delta.IntegerOf(v), 10), nil
			}
		}
	case delta.Float, delta.Double:
		if kind == parquet.Float {
			return func(out []byte, v parquet.Value) ([]byte, error) {
				return appendFloat(out, float64(v.Float()), floatBits(t)), nil
			}
		}
		if kind == parquet.Double && t.Kind == delta.Double {
			return func(out []byte, v parquet.Value) ([]byte, error) { return appendFloat(out, v.Double(), 64), nil }
		}
		if signed && kind == parquet.Int32 && t.Kind == delta.Double {
			return func(out []byte, v parquet.Value) ([]byte, error) {
				return appendFloat(out, float64(v.Int32()), 64), nil
			}
		}
	case delta.Decimal:
		if annotation, ok := logical.(*format.DecimalType); ok && annotation.Scale >= 0 && int(annotation.Scale) <= t.Scale {
			return decimalFormatter(int(annotation.Scale), t.Scale)
		}
		if signed {
			return decimalFormatter(0, t.Scale)
		}
	case delta.String:
		if kind == parquet.ByteArray {
			return formatString
		}
	case delta.Binary:
		if kind == parquet.ByteArray || kind == parquet.FixedLenByteArray {
			return func(out []byte, v parquet.Value) ([]byte, error) { return appendBase64(out, v.ByteArray()), nil }
		}
	case delta.Date:
		return timeFormatter(time.DateOnly, days(stored))
	case delta.Timestamp:
		return timeFormatter(instantLayout, clock(stored))
	case delta.TimestampNTZ:
		if read := days(stored); read != nil {
			return timeFormatter(localLayout, read)
		}
		return timeFormatter(localLayout, clock(stored))
	}
	return nil
}

func decimalFormatter(storedScale, scale int) formatFunc {
	factor := powerOfTen(scale - storedScale)
	return func(out []byte, v parquet.Value) ([]byte, error) {
		n := delta.UnscaledOf(v)
		return appendDecimal(out, n.Mul(n, factor), scale), nil
	}
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func appendBase64(out, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), data), '"')
}

func floatBits(t *delta.Type) int {
	if t.Kind == delta.Float {
		return 32
	}
	return 64
}

func logicalType(stored parquet.Type) format.LogicalTypeValue {
	if l := stored.LogicalType(); l != nil {
		return l.Value
	}
	return nil
}

// days returns what reads a stored date, or nil if the type is not one.
func days(stored parquet.Type) func(parquet.Value) time.Time {
	if _, ok := logicalType(stored).(*format.DateType); !ok {
		return nil
	}
	return func(v parquet.Value) time.Time { return time.Unix(delta.IntegerOf(v)*secondsPerDay, 0) }
}

func isLocal(stored parquet.Type) bool {
	annotation, ok := logicalType(stored).(*format.TimestampType)
	return ok && !annotation.IsAdjustedToUTC
}

// clock returns what reads a stored timestamp, or nil if the type is not one.
func clock(stored parquet.Type) func(parquet.Value) time.Time {
	if stored.Kind() == parquet.Int96 {
		return func(v parquet.Value) time.Time {
			words := v.Int96()
			return time.Unix((int64(int32(words[2]))-julianEpochDay)*secondsPerDay, int64(words[1])<<32|int64(words[0]))
		}
	}
	annotation, ok := logicalType(stored).(*format.TimestampType)
	if !ok {
		return nil
	}
	switch annotation.Unit.Value.(type) {
	case *format.MilliSeconds:
		return func(v parquet.Value) time.Time { return time.UnixMilli(v.Int64()) }
	case *format.MicroSeconds:
		return func(v parquet.Value) time.Time { return time.UnixMicro(v.Int64()) }
	case *format.NanoSeconds:
		return func(v parquet.Value) time.Time { return time.Unix(0, v.Int64()) }
	}
	return nil
}

func timeFormatter(layout string, read func(parquet.Value) time.Time) formatFunc {
	if read == nil {
		return nil
	}
	return func(out []byte, v parquet.Value) ([]byte, error) { return appendTime(out, read(v), layout), nil }
}

func appendTime(out []byte, t time.Time, layout string) []byte {
	return append(t.UTC().AppendFormat(append(out, '"'), layout), '"')
}

// appendFloat writes the shortest text that reads back as the same value, and
// never one that would read back as an integer.
func appendFloat(out []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(out, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(out, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(out, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e16):
		return strconv.AppendFloat(out, f, 'e', -1, bits)
	}
	start := len(out)
	if out = strconv.AppendFloat(out, f, 'f', -1, bits); bytes.IndexByte(out[start:], '.') < 0 {
		out = append(out, ".0"...)
	}
	return out
}

func appendDecimal(out []byte, n *big.Int, scale int) []byte {
	digits, negative := strings.CutPrefix(n.String(), "-")
	if negative {
		out = append(out, '-')
	}
	if scale == 0 {
		return append(out, digits...)
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	return append(append(append(out, digits[:point]...), '.'), digits[point:]...)
}

func formatString(out []byte, v parquet.Value) ([]byte, error) {
	if !utf8.Valid(v.ByteArray()) {
		return append(out, `""`...), errors.New("a string is not valid UTF-8, so JSON cannot carry it; " + otherReader)
	}
	return AppendString(out, v.ByteArray()), nil
}

// AppendString appends valid UTF-8 as a JSON string.
func AppendString(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, b := range text {
		switch {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b >= ' ':
			out = append(out, b)
		case b == '\n':
			out = append(out, `\n`...)
		case b == '\t':
			out = append(out, `\t`...)
		default:
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		}
	}
	return append(out, '"')
}

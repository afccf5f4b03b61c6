package delta

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

// The most digits of a decimal in 32 and in 64 bits, and the bytes of any other.
const (
	int32Digits, int64Digits = 9, 18
	decimalBytes             = 16
)

var integerBits = map[Kind]int{Byte: 8, Short: 16, Integer: 32, Long: 64}

// typedNode returns how a checkpoint stores a bound or a partition value, or nil if it does not.
func typedNode(t *Type) parquet.Node {
	switch t.Kind {
	case Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case Byte, Short, Integer, Long:
		return parquet.Int(integerBits[t.Kind])
	case Float:
		return parquet.Leaf(parquet.FloatType)
	case Double:
		return parquet.Leaf(parquet.DoubleType)
	case String:
		return parquet.String()
	case Date:
		return parquet.Date()
	case Timestamp, TimestampNTZ:
		return parquet.TimestampAdjusted(parquet.Microsecond, t.Kind == Timestamp)
	case Decimal:
		stored := parquet.FixedLenByteArrayType(decimalBytes)
		if t.Precision <= int32Digits {
			stored = parquet.Int32Type
		} else if t.Precision <= int64Digits {
			stored = parquet.Int64Type
		}
		return parquet.Decimal(t.Scale, t.Precision, stored)
	default:
		return nil
	}
}

// typedValue reads the text of a bound or a partition value as typedNode stores it.
func typedValue(t *Type, text string) (parquet.Value, bool) {
	switch t.Kind {
	case Boolean:
		value, err := strconv.ParseBool(text)
		return parquet.BooleanValue(value), err == nil
	case Byte, Short, Integer:
		value, err := strconv.ParseInt(text, 10, integerBits[t.Kind])
		return parquet.Int32Value(int32(value)), err == nil
	case Long:
		value, err := strconv.ParseInt(text, 10, 64)
		return parquet.Int64Value(value), err == nil
	case Float:
		value, err := strconv.ParseFloat(text, 32)
		return parquet.FloatValue(float32(value)), err == nil
	case Double:
		value, err := strconv.ParseFloat(text, 64)
		return parquet.DoubleValue(value), err == nil
	case String:
		return parquet.ByteArrayValue([]byte(text)), true
	case Date:
		day, err := time.Parse(time.DateOnly, text)
		return parquet.Int32Value(int32(day.UnixMilli() / millisPerDay)), err == nil
	case Timestamp:
		at, err := time.Parse(time.RFC3339, text)
		return parquet.Int64Value(at.UnixMicro()), err == nil
	case TimestampNTZ:
		at, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
		if err != nil { // The column may have been widened from a date.
			at, err = time.Parse(time.DateOnly, text)
		}
		return parquet.Int64Value(at.UnixMicro()), err == nil
	case Decimal:
		return typedDecimal(t, text)
	default:
		return parquet.Value{}, false
	}
}

func typedDecimal(t *Type, text string) (parquet.Value, bool) {
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	value, ok := new(big.Rat).SetString(text)
	if !ok || !value.Mul(value, new(big.Rat).SetInt(power(t.Scale))).IsInt() || value.Num().CmpAbs(power(t.Precision)) >= 0 {
		return parquet.Value{}, false
	}
	unscaled := value.Num()
	switch {
	case t.Precision <= int32Digits:
		return parquet.Int32Value(int32(unscaled.Int64())), true
	case t.Precision <= int64Digits:
		return parquet.Int64Value(unscaled.Int64()), true
	case unscaled.Sign() < 0:
		unscaled.Add(unscaled, new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes))
	}
	return parquet.FixedLenByteArrayValue(unscaled.FillBytes(make([]byte, decimalBytes))), true
}

package lakereader

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
)

// looseDigitsMax is the precision of Arrow's widest decimal.
const looseDigitsMax = 76

func (f *ParquetFile) looseLeaf(node *parquet.Column) (*delta.Type, printer, error) {
	path, stored := pathOf(node), node.Type()
	t, formatValue := looseFormatter(stored, f.annotations[node.Index()])
	if formatValue == nil {
		return nil, nil, fmt.Errorf("column %q has the type %v, which is not supported; write the file without it, or with it as a string", path, stored)
	}
	if read := clock(stored); read != nil {
		exact := formatValue
		formatValue = func(out []byte, v parquet.Value) ([]byte, error) {
			if read(v).Nanosecond()%1000 != 0 && !slices.Contains(f.finer, path) {
				f.finer = append(f.finer, path)
			}
			return exact(out, v)
		}
	}
	return t, f.scalar(path, f.openLeaf(node), f.calendar.guard(formatValue, stored)), nil
}

// looseFormatter returns the narrowest type that holds a stored type's values, and what prints them.
func looseFormatter(stored parquet.Type, element format.SchemaElement) (*delta.Type, formatFunc) {
	of := func(kind delta.Kind) (*delta.Type, formatFunc) {
		t := &delta.Type{Kind: kind}
		return t, formatter(t, stored)
	}
	text := &delta.Type{Kind: delta.String}
	if _, ok := element.LogicalType.Value.(*format.Float16Type); ok {
		return &delta.Type{Kind: delta.Float}, formatHalf
	}
	if element.ConvertedType.Valid && element.ConvertedType.V == deprecated.Interval {
		return nil, nil
	}
	switch logical := logicalType(stored).(type) {
	case *format.NullType:
		return &delta.Type{Kind: delta.Void}, func(out []byte, _ parquet.Value) ([]byte, error) { return null(out), nil }
	case *format.StringType, *format.EnumType, *format.JsonType:
		return text, formatLooseString
	case *format.UUIDType:
		return text, formatUUID
	case *format.DateType:
		return of(delta.Date)
	case *format.TimeType:
		return text, timeOfDayFormatter(logical)
	case *format.TimestampType:
		if !logical.IsAdjustedToUTC {
			return of(delta.TimestampNTZ)
		}
		return of(delta.Timestamp)
	case *format.DecimalType:
		if logical.Scale < 0 || logical.Scale > logical.Precision || logical.Precision < 1 || logical.Precision > looseDigitsMax {
			return nil, nil
		}
		t := &delta.Type{Kind: delta.Decimal, Precision: int(logical.Precision), Scale: int(logical.Scale)}
		return t, formatter(t, stored)
	case *format.IntType:
		if !logical.IsSigned {
			return unsignedType(int(logical.BitWidth)), formatUnsigned
		}
		if kind, narrow := map[int]delta.Kind{8: delta.Byte, 16: delta.Short}[int(logical.BitWidth)]; narrow {
			return of(kind)
		}
	}
	return of(map[parquet.Kind]delta.Kind{
		parquet.Boolean: delta.Boolean, parquet.Int32: delta.Integer, parquet.Int64: delta.Long, parquet.Int96: delta.Timestamp,
		parquet.Float: delta.Float, parquet.Double: delta.Double, parquet.ByteArray: delta.Binary, parquet.FixedLenByteArray: delta.Binary,
	}[stored.Kind()])
}

func unsignedType(bits int) *delta.Type {
	if kind, fits := map[int]delta.Kind{8: delta.Short, 16: delta.Integer, 32: delta.Long}[bits]; fits {
		return &delta.Type{Kind: kind}
	}
	return &delta.Type{Kind: delta.Decimal, Precision: len(strconv.FormatUint(math.MaxUint64, 10))}
}

func formatUnsigned(out []byte, v parquet.Value) ([]byte, error) {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(out, uint64(v.Uint32()), 10), nil
	}
	return strconv.AppendUint(out, v.Uint64(), 10), nil
}

func formatLooseString(out []byte, v parquet.Value) ([]byte, error) {
	if !utf8.Valid(v.ByteArray()) {
		return append(out, `""`...), errors.New("a string is not valid UTF-8; write the column as binary")
	}
	return AppendString(out, v.ByteArray()), nil
}

func formatUUID(out []byte, v parquet.Value) ([]byte, error) {
	id, err := uuid.FromBytes(v.ByteArray())
	return AppendString(out, []byte(id.String())), err
}

// formatHalf prints an IEEE 754 float of 16 bits, which one of 32 holds exactly.
func formatHalf(out []byte, v parquet.Value) ([]byte, error) {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	size := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		size = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		size = math.Inf(1)
	case exponent == 31:
		size = math.NaN()
	}
	if bits>>15 == 1 {
		size = -size
	}
	return appendFloat(out, size, 64), nil
}

func timeOfDayFormatter(annotation *format.TimeType) formatFunc {
	unit := time.Nanosecond
	switch annotation.Unit.Value.(type) {
	case *format.MilliSeconds:
		unit = time.Millisecond
	case *format.MicroSeconds:
		unit = time.Microsecond
	}
	return func(out []byte, v parquet.Value) ([]byte, error) {
		switch n, day := delta.IntegerOf(v), int64(secondsPerDay*time.Second/unit); {
		case n == day:
			return append(out, `"24:00:00"`...), nil
		case n < 0 || n > day:
			return null(out), errors.New("a time is not within a day")
		default:
			return appendTime(out, time.Unix(0, n*int64(unit)), "15:04:05.999999999"), nil
		}
	}
}

package parquet

import (
	"math"
	"math/big"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

const dayMicros = 24 * 60 * 60 * 1_000_000

// converter returns nil unless the stored type is a way to store the leaf's, or one
// that type widening may have turned into it.
func converter(l *columns.Leaf, stored library.Type) addFunc {
	var logical format.LogicalTypeValue
	if annotation := stored.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	kind := stored.Kind()
	ints := func(read func(library.Value) (int64, bool)) addFunc {
		return func(v library.Value, rep uint8) bool {
			n, ok := read(v)
			l.AddInt(n, rep)
			return ok
		}
	}
	if _, ok := logical.(*format.NullType); ok {
		return func(library.Value, uint8) bool { return false }
	}
	width, _ := logical.(*format.IntType)
	whole := (kind == library.Int32 || kind == library.Int64) && (logical == nil || width != nil && width.IsSigned)
	_, date := logical.(*format.DateType)
	switch l.Type.Kind {
	case delta.Boolean:
		if kind == library.Boolean {
			return ints(func(v library.Value) (int64, bool) {
				if v.Boolean() {
					return 1, true
				}
				return 0, true
			})
		}
	case delta.Byte, delta.Short, delta.Integer, delta.Long:
		if whole {
			spare := map[delta.Kind]int{delta.Byte: 56, delta.Short: 48, delta.Integer: 32}[l.Type.Kind]
			return ints(func(v library.Value) (int64, bool) { n := integer(v); return n, n<<spare>>spare == n })
		}
	case delta.Date:
		if date {
			return ints(func(v library.Value) (int64, bool) { return integer(v), true })
		}
	case delta.Timestamp, delta.TimestampNTZ:
		if date && l.Type.Kind == delta.TimestampNTZ {
			return ints(func(v library.Value) (int64, bool) {
				days := integer(v)
				return days * dayMicros, max(days, -days) <= math.MaxInt64/dayMicros
			})
		}
		if read := microseconds(kind, logical); read != nil {
			return ints(read)
		}
	case delta.Float, delta.Double:
		if kind == library.Float {
			return func(v library.Value, rep uint8) bool { l.AddFloat(float64(v.Float()), rep); return true }
		}
		if kind == library.Double && l.Type.Kind == delta.Double {
			return func(v library.Value, rep uint8) bool { l.AddFloat(v.Double(), rep); return true }
		}
		if whole && kind == library.Int32 && l.Type.Kind == delta.Double {
			return func(v library.Value, rep uint8) bool { l.AddFloat(float64(v.Int32()), rep); return true }
		}
	case delta.String, delta.Binary:
		if _, decimal := logical.(*format.DecimalType); !decimal && (kind == library.ByteArray || kind == library.FixedLenByteArray) {
			return func(v library.Value, rep uint8) bool { l.AddBytes(v.ByteArray(), rep); return true }
		}
	case delta.Decimal:
		if annotation, ok := logical.(*format.DecimalType); ok && int(annotation.Scale) <= l.Type.Scale {
			return decimals(l, int(annotation.Scale))
		}
		if whole {
			return decimals(l, 0)
		}
	}
	return nil
}

func integer(v library.Value) int64 {
	if v.Kind() == library.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func isMicroseconds(stored library.Type) bool {
	if logical := stored.LogicalType(); logical != nil {
		if annotation, ok := logical.Value.(*format.TimestampType); ok {
			_, ok = annotation.Unit.Value.(*format.MicroSeconds)
			return ok
		}
	}
	return false
}

func microseconds(kind library.Kind, logical format.LogicalTypeValue) func(library.Value) (int64, bool) {
	const julianEpochDay = 2440588
	if kind == library.Int96 {
		return func(v library.Value) (int64, bool) {
			words := v.Int96()
			days, nanos := int64(int32(words[2]))-julianEpochDay, int64(words[1])<<32|int64(words[0])
			return days*dayMicros + nanos/1000, nanos%1000 == 0 && max(days, -days) < math.MaxInt64/dayMicros
		}
	}
	annotation, ok := logical.(*format.TimestampType)
	if !ok {
		return nil
	}
	switch annotation.Unit.Value.(type) {
	case *format.MilliSeconds:
		return func(v library.Value) (int64, bool) { n := v.Int64() * 1000; return n, n/1000 == v.Int64() }
	case *format.MicroSeconds:
		return func(v library.Value) (int64, bool) { return v.Int64(), true }
	case *format.NanoSeconds:
		return func(v library.Value) (int64, bool) { return v.Int64() / 1000, v.Int64()%1000 == 0 }
	}
	return nil
}

func decimals(l *columns.Leaf, storedScale int) addFunc {
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(l.Type.Scale-storedScale)), nil)
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(l.Type.Precision)), nil)
	one := big.NewInt(1)
	var n, modulus big.Int
	var wide [columns.WideDecimalBytes]byte
	return func(v library.Value, rep uint8) bool {
		if v.Kind() == library.Int32 || v.Kind() == library.Int64 {
			n.SetInt64(integer(v))
		} else if stored := v.ByteArray(); n.SetBytes(stored).Sign() != 0 && stored[0] >= 0x80 {
			n.Sub(&n, modulus.Lsh(one, uint(8*len(stored))))
		}
		if storedScale != l.Type.Scale {
			n.Mul(&n, factor)
		}
		switch {
		case n.CmpAbs(limit) >= 0:
			return false
		case l.Storage == columns.Ints:
			l.AddInt(n.Int64(), rep)
			return true
		case n.Sign() < 0:
			n.Add(&n, modulus.Lsh(one, 8*columns.WideDecimalBytes))
		}
		l.AddBytes(n.FillBytes(wide[:]), rep)
		return true
	}
}

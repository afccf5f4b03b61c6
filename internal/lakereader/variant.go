package lakereader

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/variant"

	"lakeward/internal/delta"
)

// variantDepthMax is as deep as Spark's JSON parser goes.
const variantDepthMax = 1000

var errVariantCut = errors.New("an object or array reaches past its end")

// variant compiles a variant that is known to be present: a group of two binaries.
func (a *assembler) variant(path string, t *delta.Type, node *parquet.Column) (printer, error) {
	if node.Column("typed_value") != nil {
		return nil, mismatch(path, t, "a shredded variant")
	}
	var parts [2]*column
	for i, name := range []string{"metadata", "value"} {
		leaf := node.Column(name)
		if leaf == nil || !leaf.Leaf() || leaf.Repeated() || leaf.Type().Kind() != parquet.ByteArray {
			return nil, mismatch(path, t, "anything but the binaries value and metadata")
		}
		parts[i] = a.open(leaf)
	}
	return func(out []byte) []byte {
		metadata, value := parts[0].take(), parts[1].take()
		text, err := appendVariant(out, metadata.ByteArray(), value.ByteArray())
		if err != nil {
			a.fail(path, fmt.Errorf("a variant is damaged: %w", err))
			return null(out)
		}
		return text
	}, nil
}

func appendVariant(out, metadata, value []byte) ([]byte, error) {
	names, err := variant.DecodeMetadata(metadata)
	if err != nil {
		return nil, err
	}
	w := variantWalk{names: names, unreadBytes: len(value)}
	return w.value(out, value, 0)
}

// variantWalk leaves only scalars to parquet-go, whose own walk has no bound on
// its depth, and takes exponential time over fields that share their bytes.
type variantWalk struct {
	names variant.Metadata
	// unreadBytes falls below 0 only if some bytes are read twice.
	unreadBytes int
}

func (w *variantWalk) value(out, data []byte, depth int) ([]byte, error) {
	switch w.unreadBytes--; {
	case len(data) == 0:
		return nil, errVariantCut
	case w.unreadBytes < 0:
		return nil, errors.New("its values overlap")
	case depth > variantDepthMax:
		return nil, fmt.Errorf("it nests deeper than the limit of %d", variantDepthMax)
	}
	header := int(data[0] >> 2)
	switch variant.BasicType(data[0] & 3) {
	case variant.BasicObject:
		return w.container(out, data[1:], "{}", header&16 != 0, header>>2&3+1, header&3+1, depth)
	case variant.BasicArray:
		return w.container(out, data[1:], "[]", header&4 != 0, 0, header&3+1, depth)
	}
	v, err := variant.Decode(w.names, data)
	if err != nil {
		return nil, err
	}
	w.unreadBytes -= len(v.Str()) + len(v.Bytes())
	return appendVariantScalar(out, v)
}

// container reads a count, the ids of an object's names, offsets, and the values.
func (w *variantWalk) container(out, data []byte, brackets string, large bool, idBytes, offsetBytes, depth int) ([]byte, error) {
	countBytes := 1
	if large {
		countBytes = 4
	}
	if len(data) < countBytes {
		return nil, errVariantCut
	}
	count := littleEndian(data[:countBytes])
	if data = data[countBytes:]; count*int64(idBytes)+(count+1)*int64(offsetBytes) > int64(len(data)) {
		return nil, errVariantCut
	}
	offsets := data[int(count)*idBytes:]
	values := offsets[int(count+1)*offsetBytes:]
	out = append(out, brackets[0])
	for i := range int(count) {
		if i > 0 {
			out = append(out, ',')
		}
		if idBytes > 0 {
			name, err := w.names.Lookup(int(littleEndian(data[i*idBytes:][:idBytes])))
			if err != nil {
				return nil, err
			}
			out = append(AppendString(out, []byte(name)), ':')
		}
		start := min(littleEndian(offsets[i*offsetBytes:][:offsetBytes]), int64(len(values)))
		var err error
		if out, err = w.value(out, values[start:], depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

func littleEndian(data []byte) (n int64) {
	for i, b := range data {
		n |= int64(b) << (8 * i)
	}
	return n
}

// appendVariantScalar prints each type as a column of that type is printed.
func appendVariantScalar(out []byte, v variant.Value) ([]byte, error) {
	switch v.Type() {
	case variant.PrimitiveNull:
		return null(out), nil
	case variant.PrimitiveTrue, variant.PrimitiveFalse:
		return strconv.AppendBool(out, v.BoolValue()), nil
	case variant.PrimitiveInt8, variant.PrimitiveInt16, variant.PrimitiveInt32, variant.PrimitiveInt64:
		return strconv.AppendInt(out, v.Int(), 10), nil
	case variant.PrimitiveFloat:
		return appendFloat(out, v.FloatValue(), 32), nil
	case variant.PrimitiveDouble:
		return appendFloat(out, v.FloatValue(), 64), nil
	case variant.PrimitiveDecimal4, variant.PrimitiveDecimal8:
		return appendDecimal(out, delta.UnscaledOf(parquet.Int64Value(v.Int())), int(v.Scale())), nil
	case variant.PrimitiveDecimal16:
		digits := v.Decimal16Value()
		slices.Reverse(digits[:])
		return appendDecimal(out, delta.UnscaledOf(parquet.ByteArrayValue(digits[:])), int(v.Scale())), nil
	case variant.PrimitiveString:
		return AppendString(out, []byte(v.Str())), nil
	case variant.PrimitiveBinary:
		return appendBase64(out, v.Bytes()), nil
	case variant.PrimitiveUUID:
		return AppendString(out, []byte(v.UUIDValue().String())), nil
	case variant.PrimitiveDate:
		return appendTime(out, time.Unix(v.Int()*secondsPerDay, 0), time.DateOnly), nil
	case variant.PrimitiveTime:
		return appendTime(out, time.UnixMicro(v.Int()), "15:04:05.999999"), nil
	case variant.PrimitiveTimestamp:
		return appendTime(out, time.UnixMicro(v.Int()), instantLayout), nil
	case variant.PrimitiveTimestampNTZ:
		return appendTime(out, time.UnixMicro(v.Int()), localLayout), nil
	case variant.PrimitiveTimestampNanos:
		return appendTime(out, time.Unix(0, v.Int()), instantLayout), nil
	case variant.PrimitiveTimestampNTZNanos:
		return appendTime(out, time.Unix(0, v.Int()), localLayout), nil
	}
	return nil, fmt.Errorf("its type %d is unknown", v.Type())
}

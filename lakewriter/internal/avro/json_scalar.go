package avro

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"unicode/utf8"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/logical"
)

const noSuchSymbol = "an enum has no symbol of this number"

// scalar appends a value that has no parts, in the form that its column reads faithfully.
// What it appends after a fault does not matter.
func (r *reader) scalar(dst []byte, s *shape, v *view, i int) ([]byte, int) {
	switch s.kind {
	case kindNull:
		return append(dst, "null"...), i
	case kindBoolean:
		raw, end := r.bytes(i, 1)
		if end != failed && raw[0] > 1 {
			return dst, r.fail(i, "a boolean is neither 0 nor 1")
		}
		return strconv.AppendBool(dst, end != failed && raw[0] == 1), end
	case kindInt:
		n, end := r.int(i)
		return v.meaning(s).AppendInteger(dst, n), end
	case kindLong:
		n, end := r.long(i)
		return v.meaning(s).AppendInteger(dst, n), end
	case kindUnsigned, kindFloat, kindDouble:
		return r.fixedNumber(dst, s, v, i)
	case kindString:
		text, end := r.text(i)
		if v.is(delta.Binary) {
			return logical.AppendBase64(dst, text), end
		}
		return appendQuoted(dst, text), end
	case kindEnum:
		n, end := r.index(i, len(s.symbols), noSuchSymbol)
		if end == failed {
			return dst, failed
		}
		if v.is(delta.Binary) {
			return logical.AppendBase64(dst, []byte(s.symbols[n])), end
		}
		return appendQuoted(dst, s.symbols[n]), end
	case kindVariableDecimal:
		scale, next := r.int(i)
		if next == failed {
			return dst, failed
		}
		unscaled, end := r.bytes(next, sizePrefixed)
		return logical.AppendDecimal(dst, unscaled, int(scale)), end
	default:
		return r.binary(dst, s, v, i)
	}
}

func (r *reader) fixedNumber(dst []byte, s *shape, v *view, i int) ([]byte, int) {
	size := 4
	if s.kind == kindDouble {
		size = 8
	}
	raw, end := r.bytes(i, size)
	switch {
	case end == failed:
		return dst, failed
	case s.kind == kindUnsigned:
		return strconv.AppendUint(dst, uint64(binary.LittleEndian.Uint32(raw)), 10), end
	case s.kind == kindDouble:
		return appendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(raw)), 64), end
	}
	// The float 0.1 is not the double 0.1, so a double column needs all its digits.
	bitSize := 32
	if v.is(delta.Double) {
		bitSize = 64
	}
	return appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))), bitSize), end
}

// binary appends a value that bytes or a fixed carry.
func (r *reader) binary(dst []byte, s *shape, v *view, i int) ([]byte, int) {
	raw, end := r.bytes(i, s.size)
	switch {
	case end == failed:
		return dst, failed
	case v.is(delta.Binary):
		return logical.AppendBase64(dst, raw), end
	case s.kind == kindDecimal:
		return logical.AppendDecimal(dst, raw, s.logical.Scale), end
	case s.kind == kindUUID:
		return append(appendUUID(append(dst, '"'), raw), '"'), end
	case s.kind == kindBigDecimal:
		var scale int64
		unscaled, next := r.bytes(end-len(raw), sizePrefixed)
		if next != failed {
			scale, next = r.int(next)
		}
		if next != end {
			return dst, r.fail(i, "a big-decimal is not an unscaled value and a scale")
		}
		return logical.AppendDecimal(dst, unscaled, int(scale)), end
	case !v.isLeaf() || v.is(delta.Variant):
		return logical.AppendBase64(dst, raw), end
	case v.is(delta.String) && s.size < 0 && utf8.Valid(raw):
		// Avro lets a field change between string and bytes.
		return appendQuoted(dst, raw), end
	default:
		// Bare base64 could pass for a number or a word in a column of another type.
		return append(logical.AppendBase64(append(dst, `{"base64":`...), raw), '}'), end
	}
}

func appendUUID(dst, raw []byte) []byte {
	dst = hex.AppendEncode(dst, raw[:4])
	for _, group := range [...][]byte{raw[4:6], raw[6:8], raw[8:10], raw[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

// appendFloat never writes an integer, which a floating column takes only if all its digits are exact.
func appendFloat(dst []byte, f float64, bitSize int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'f', -1, bitSize); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendQuoted appends valid UTF-8 as a JSON string.
func appendQuoted[T string | []byte](dst []byte, text T) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, start = append(dst, text[start:i]...), i+1
		switch {
		case c >= ' ':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, '\\', 'n')
		default:
			dst = append(dst, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		}
	}
	return append(append(dst, text[start:]...), '"')
}

package variant

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/values"
)

// The digits of the two smaller decimals, before and after the point together.
const decimal4Digits, decimal8Digits = 9, 18

// number takes the type that Spark's parse_json would: an integer, a decimal if it is
// written without an exponent, or else a double. Where that would change the number, it
// takes another that does not.
func (e *Encoder) number(n *jsonscan.Number, text []byte) bool {
	if n.Integer {
		if v, ok := values.Int(n, text); ok {
			e.integer(v)
			return true
		}
	}
	// A decimal has no negative zero.
	if bytes.ContainsAny(text, "eE") || n.Negative && len(bytes.TrimLeft(text, "-0.")) == 0 {
		return e.double(n, text) || e.decimal(n, text)
	}
	return e.decimal(n, text) || e.double(n, text)
}

func (e *Encoder) integer(v int64) {
	switch v {
	case int64(int8(v)):
		e.builder.Int8(int8(v))
	case int64(int16(v)):
		e.builder.Int16(int16(v))
	case int64(int32(v)):
		e.builder.Int32(int32(v))
	default:
		e.builder.Int64(v)
	}
}

func (e *Encoder) decimal(n *jsonscan.Number, text []byte) bool {
	scale := min(max(-n.Exponent, 0), values.DigitsMax)
	w, ok := values.Decimal(n, text, values.DigitsMax, scale)
	switch v, small := w.Int64(); {
	case !ok:
		return false
	case small && scale <= decimal4Digits && -1e9 < v && v < 1e9:
		e.builder.Decimal4(int32(v), byte(scale))
	case small && scale <= decimal8Digits && -1e18 < v && v < 1e18:
		e.builder.Decimal8(v, byte(scale))
	default:
		var unscaled [16]byte
		binary.LittleEndian.PutUint64(unscaled[:], w.Low)
		binary.LittleEndian.PutUint64(unscaled[8:], w.High)
		e.builder.Decimal16(unscaled, byte(scale))
	}
	return true
}

// double takes a number that is its double's shortest text, however it is spelled.
// An integer must be held exactly as well.
func (e *Encoder) double(n *jsonscan.Number, text []byte) bool {
	f, ok := values.Float(n, text, 64)
	var printed, shortest, written [32]byte
	if !ok || !bytes.Equal(significant(shortest[:0], strconv.AppendFloat(printed[:0], f, 'e', -1, 64)), significant(written[:0], text)) {
		return false
	}
	e.builder.Double(f)
	return true
}

// significant appends a number's digits, without the zeros at either end.
func significant(dst, text []byte) []byte {
	for _, c := range text {
		if c|0x20 == 'e' {
			break
		}
		if c > '0' || c == '0' && len(dst) > 0 {
			dst = append(dst, c)
		}
	}
	return bytes.TrimRight(dst, "0")
}

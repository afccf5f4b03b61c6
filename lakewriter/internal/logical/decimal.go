package logical

import (
	"encoding/base64"
	"math/bits"
	"strconv"
)

const (
	// decimalBytesMax holds 1,232 digits, more than any database lets a column declare.
	// The work of writing them grows with the square.
	decimalBytesMax = 512
	// plainScaleMax bounds the zeros that a scale adds; past it there is an exponent.
	plainScaleMax = 1000
)

// Trim returns a big-endian two's complement number without the bytes that only repeat its sign.
func Trim(unscaled []byte) []byte {
	for len(unscaled) > 1 && unscaled[0] == byte(int8(unscaled[1])>>7) {
		unscaled = unscaled[1:]
	}
	return unscaled
}

// AppendDecimal appends unscaled × 10^-scale as an exact JSON number. A number of
// more than 512 bytes is left as it came, in an object of "scale" and "value".
func AppendDecimal(dst, unscaled []byte, scale int) []byte {
	if unscaled = Trim(unscaled); len(unscaled) > decimalBytesMax {
		dst = strconv.AppendInt(append(dst, `{"scale":`...), int64(scale), 10)
		return append(base64.StdEncoding.AppendEncode(append(dst, `,"value":"`...), unscaled), `"}`...)
	}
	// The magnitude, least significant word first: of a negative number, the complement plus one.
	var space [decimalBytesMax / 8]uint64
	words := space[:(len(unscaled)+7)/8]
	var sign byte
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		dst, sign = append(dst, '-'), 0xff
	}
	for i := range unscaled {
		words[i/8] |= uint64(unscaled[len(unscaled)-1-i]^sign) << (i % 8 * 8)
	}
	carry := uint64(sign & 1)
	for i := range words {
		words[i], carry = bits.Add64(words[i], 0, carry)
	}

	var digits [decimalBytesMax * 5 / 2]byte
	first := len(digits)
	for len(words) > 0 {
		var rest uint64
		for i := len(words) - 1; i >= 0; i-- {
			words[i], rest = bits.Div64(rest, words[i], 1e19)
		}
		for len(words) > 0 && words[len(words)-1] == 0 {
			words = words[:len(words)-1]
		}
		for count := 0; rest > 0 || count < 19 && len(words) > 0; count++ {
			first--
			digits[first], rest = '0'+byte(rest%10), rest/10
		}
	}
	if first == len(digits) {
		first--
		digits[first], scale = '0', max(scale, 0)
	}
	return appendScaled(dst, digits[first:], scale)
}

func appendScaled(dst, digits []byte, scale int) []byte {
	switch whole := len(digits) - scale; {
	case scale > plainScaleMax || scale < -plainScaleMax:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), -int64(scale), 10)
	case scale <= 0:
		return appendZeros(append(dst, digits...), -scale)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
}

func appendZeros(dst []byte, count int) []byte {
	for range count {
		dst = append(dst, '0')
	}
	return dst
}

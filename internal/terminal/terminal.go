package terminal

import (
	"encoding/binary"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Append appends text with the characters escaped that a terminal would act on instead
// of showing. The escapes are JSON's, so a line of JSON keeps its meaning.
func Append(dst, text []byte) []byte {
	copied := 0
	for i := 0; i < len(text); {
		if i+8 <= len(text) && allPlain(binary.LittleEndian.Uint64(text[i:])) {
			i += 8
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case steers(r):
			dst, copied = fmt.Appendf(append(dst, text[copied:i]...), `\u%04x`, r), i+size
		case r == utf8.RuneError && size == 1:
			dst, copied = utf8.AppendRune(append(dst, text[copied:i]...), r), i+size
		}
		i += size
	}
	return append(dst, text[copied:]...)
}

// allPlain says whether eight bytes all lie between the space and the tilde.
func allPlain(word uint64) bool {
	const ones = 0x0101010101010101
	return (word|(word-ones*' ')|(word+ones))&(ones*0x80) == 0
}

func steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

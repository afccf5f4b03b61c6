package objects

import (
	"encoding/binary"
	"errors"
	"unicode/utf16"
	"unicode/utf8"
)

var errUTF16 = errors.New("it begins as UTF-16 and does not go on so; give curl such a file with --data-binary, not -d")

// IsUTF16 knows the text that Windows PowerShell writes, by its byte order mark or
// the zero byte of its first character.
func IsUTF16(text []byte) bool {
	return len(text) >= 2 && ((text[0] == 0) != (text[1] == 0) || string(text[:2]) == "\xff\xfe" || string(text[:2]) == "\xfe\xff")
}

// FromUTF16 returns a text that IsUTF16 as UTF-8, of at most one and a half times
// its size. Unlike the libraries' decoders, it replaces nothing that it cannot read.
func FromUTF16(text []byte) ([]byte, error) {
	if len(text)%2 == 1 {
		return nil, errUTF16
	}
	var order binary.ByteOrder = binary.LittleEndian
	if text[0] == 0 || text[0] == 0xfe {
		order = binary.BigEndian
	}
	out := make([]byte, 0, len(text)/2*3)
	for ; len(text) > 0; text = text[2:] {
		r := rune(order.Uint16(text))
		if utf16.IsSurrogate(r) {
			if text = text[2:]; len(text) == 0 {
				return nil, errUTF16
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(text))); r == utf8.RuneError {
				return nil, errUTF16
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return out, nil
}

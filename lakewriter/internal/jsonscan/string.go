package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// String reads the string whose opening quote is at i, and says whether it has escapes.
func (s *Scanner) String(i int) (end int, escaped bool) {
	b := s.Data
	start := i + 1
	var seen uint64 // the bytes passed, ORed: a high bit calls for a UTF-8 check
	for i = start; ; {
		// Eight bytes at a time, up to the first quote, backslash or control
		// character. A borrow can only set false marks above a true one.
		for i+8 <= len(b) {
			w := binary.LittleEndian.Uint64(b[i:])
			quotes, backslashes := w^(lowBits*'"'), w^(lowBits*'\\')
			marks := ((quotes - lowBits) | (backslashes - lowBits) | (w - lowBits*' ')) &^ w & highBits
			if marks != 0 {
				seen |= w & (marks - 1) &^ marks
				i += bits.TrailingZeros64(marks) / 8
				break
			}
			seen |= w
			i += 8
		}
		if i >= len(b) {
			return s.Expected(i, "a string's closing quote"), false
		}
		switch c := b[i]; {
		case c == '"':
			if seen&highBits != 0 && !utf8.Valid(b[start:i]) {
				return s.Fail(start+InvalidUTF8(b[start:i]), "invalid UTF-8"), false
			}
			return i + 1, escaped
		case c == '\\':
			size := escapeSize(b[i:])
			if size == 0 {
				return s.Fail(i, "invalid JSON: bad escape"), false
			}
			i, escaped = i+size, true
		case c < ' ':
			return s.Fail(i, "invalid JSON: unescaped control character in a string"), false
		default:
			seen |= uint64(c)
			i++
		}
	}
}

// InvalidUTF8 returns the position of the first byte that is not UTF-8, or len(b).
func InvalidUTF8(b []byte) int {
	i := 0
	for i < len(b) {
		r, size := utf8.DecodeRune(b[i:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		i += size
	}
	return i
}

var unescaped = [256]byte{
	'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t',
}

// escapeSize returns the length of the escape that b starts with, or 0.
func escapeSize(b []byte) int {
	switch {
	case len(b) >= 2 && unescaped[b[1]] != 0:
		return 2
	case codeUnit(b) >= 0:
		return 6
	default:
		return 0
	}
}

// codeUnit returns the value of the \uXXXX that b starts with, or -1.
func codeUnit(b []byte) rune {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range b[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// Unescape appends the text of a scanned string, given without its quotes. It
// fails on half a surrogate pair, which UTF-8 cannot hold.
func Unescape(dst, raw []byte) ([]byte, bool) {
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			return append(dst, raw...), true
		}
		dst, raw = append(dst, raw[:i]...), raw[i:]
		if raw[1] != 'u' {
			dst, raw = append(dst, unescaped[raw[1]]), raw[2:]
			continue
		}
		r := codeUnit(raw)
		raw = raw[6:]
		if utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, codeUnit(raw)); r == utf8.RuneError {
				return dst, false
			}
			raw = raw[6:]
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// AppendPointerStep appends "/" and a scanned key, given without its quotes, as
// one step of a JSON Pointer inside a JSON string.
func AppendPointerStep(dst, raw []byte) []byte {
	dst = append(dst, '/')
	for len(raw) > 0 {
		r, size := rune(raw[0]), 1
		if r == '\\' {
			if r, size = codeUnit(raw), escapeSize(raw); size == 2 {
				r = rune(unescaped[raw[1]])
			}
		}
		switch r {
		case '~':
			dst = append(dst, "~0"...)
		case '/':
			dst = append(dst, "~1"...)
		default:
			dst = append(dst, raw[:size]...)
		}
		raw = raw[size:]
	}
	return dst
}

// AppendString appends a text as a JSON string.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

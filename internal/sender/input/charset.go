package input

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\ufeff"

// charset turns a file's bytes into UTF-8, and finds where that fails.
type charset struct {
	// encoding is nil for UTF-8.
	encoding encoding.Encoding
	// assumed says that neither the file nor the user named the encoding.
	assumed bool
	// sawWord says that Windows-1252, being assumed, has made a letter within a word.
	sawWord bool
}

var byteOrderMarks = []struct {
	bytes    string
	encoding encoding.Encoding
}{
	{byteOrderMark, nil},
	{"\xff\xfe\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{"\x00\x00\xfe\xff", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{"\xff\xfe", utf.UTF16(utf.LittleEndian, utf.IgnoreBOM)},
	{"\xfe\xff", utf.UTF16(utf.BigEndian, utf.IgnoreBOM)},
}

// charsetOf lets a byte order mark overrule the user, whose option covers many files.
func charsetOf(data *bufio.Reader, named encoding.Encoding) charset {
	for _, mark := range byteOrderMarks {
		if startsWith(data, []byte(mark.bytes)) {
			return charset{encoding: mark.encoding}
		}
	}
	switch head, _ := data.Peek(2); {
	case named == utf.UTF8:
		return charset{}
	case named != nil:
		return charset{encoding: named}
	case len(head) == 2 && head[0] != 0 && head[1] == 0:
		return charset{encoding: utf.UTF16(utf.LittleEndian, utf.IgnoreBOM)}
	case len(head) == 2 && head[0] == 0 && head[1] != 0:
		return charset{encoding: utf.UTF16(utf.BigEndian, utf.IgnoreBOM)}
	}
	return charset{assumed: true}
}

func western() charset { return charset{encoding: charmap.Windows1252, assumed: true} }

// decode returns the text without its byte order mark. Bytes that are invalid
// in it are left for verify to find.
func (c *charset) decode(data io.Reader) *bufio.Reader {
	if c.encoding != nil {
		data = c.encoding.NewDecoder().Reader(data)
	}
	text := bufio.NewReaderSize(data, sampleBytes)
	if startsWith(text, []byte(byteOrderMark)) {
		_, _ = text.Discard(len(byteOrderMark))
	}
	return text
}

// appendRun takes the buffered text up to a line end or one of two bytes.
func appendRun(out []byte, text *bufio.Reader, stop, otherStop byte) []byte {
	run, _ := text.Peek(text.Buffered())
	for i, b := range run {
		if b == stop || b == otherStop || b == '\n' || b == '\r' {
			run = run[:i]
			break
		}
	}
	_, _ = text.Discard(len(run))
	return append(out, run...)
}

// firstCharacters returns the first two that are not white space, without taking them.
func (c *charset) firstCharacters(data *bufio.Reader) string {
	const lookBytesMax = 1024
	var found []rune
	for n := 1; n <= lookBytesMax && len(found) < 2; n++ {
		head, err := data.Peek(n)
		if err != nil {
			break
		}
		if c.encoding != nil {
			head, _ = c.encoding.NewDecoder().Bytes(head)
		}
		found = found[:0]
		for _, r := range string(head) {
			if !unicode.IsSpace(r) && r != '\ufeff' && r != utf8.RuneError {
				found = append(found, r)
			}
		}
	}
	return string(found)
}

type encodingError struct{ error }

// verify takes what decode has made of a record or a cell.
func (c *charset) verify(text []byte, line int64) error {
	switch {
	case c.encoding == nil && !utf8.Valid(text):
		at := len(text)
		for i := 0; i < len(text); {
			r, size := utf8.DecodeRune(text[i:])
			if r == utf8.RuneError && size == 1 {
				at = i
				break
			}
			i += size
		}
		near := text[max(0, at-15):min(len(text), at+15)]
		guess, _ := charmap.Windows1252.NewDecoder().Bytes(near)
		return &encodingError{fmt.Errorf("line %d: the byte 0x%02X is not UTF-8; if the text there is %q give --encoding windows-1252, or else name the encoding, like windows-1250, windows-1251, macintosh, shift_jis or gbk", line, text[at], guess)}
	case c.encoding == nil:
		return nil
	case bytes.ContainsRune(text, utf8.RuneError) || c.assumed && !c.isWestern(text):
		return &encodingError{fmt.Errorf("line %d: %s has bytes that mean no character in %v; name the right encoding with --encoding, or save the file as UTF-8", line, excerpt(text), c.encoding)}
	}
	return nil
}

// isWestern says that no other common encoding would make sense of the text as
// something else. Other scripts come in long runs of bytes beyond ASCII, and the
// code pages for Central Europe and Turkey differ from this one in some letters.
func (c *charset) isWestern(text []byte) bool {
	const runMax = 2
	var run []byte
	previous := ' '
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			run = run[:0]
		} else {
			b, _ := charmap.Windows1252.EncodeRune(r)
			run = append(run, b)
			// Old Macs and DOS have their accented letters where this code page has rare signs.
			if len(run) > runMax || utf8.Valid(run) || strings.ContainsRune("‚†‡‰ŠšŽž‹›•¤", r) ||
				charmap.Windows1250.DecodeByte(b) != r || charmap.Windows1254.DecodeByte(b) != r {
				return false
			}
		}
		if unicode.IsLetter(r) && unicode.IsLetter(previous) && (r < utf8.RuneSelf) != (previous < utf8.RuneSelf) {
			c.sawWord = true
		}
		previous = r
	}
	return true
}

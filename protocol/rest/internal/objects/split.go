package objects

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

// Split calls visit with each object, as a part of text, and stops at its error. For
// valid JSON they are exactly the objects at the top level and in arrays there.
func Split(text []byte, visit func(object []byte) error) error {
	s := scanner{text: text, opening: -1, closing: -1, escape: -1, newline: -1}
	array := -1 // where the open one begins
	// previous is the last token in that array, and '}' for an object.
	var previous byte
	for at := s.skipSpace(0); at < len(text); at = s.skipSpace(at) {
		switch c := text[at]; {
		case c == '{' && (array < 0 || previous != '}'):
			end, err := s.object(at, array < 0)
			if err == nil {
				err = visit(text[at:end])
			}
			if err != nil {
				return err
			}
			at, previous = end, '}'
		case array < 0 && c == '[':
			array, at, previous = at, at+1, c
		case array < 0 && bytes.HasPrefix(text[at:], []byte(byteOrderMark)): // Each of several joined files may have one.
			at += len(byteOrderMark)
		case array >= 0 && c == ',' && previous == '}':
			at, previous = at+1, c
		case array >= 0 && c == ']' && previous != ',':
			array, at = -1, at+1
		case array >= 0 && previous == '}':
			return s.unexpected(at, "a comma or the array's ]")
		default:
			return s.unexpected(at, "a JSON object")
		}
	}
	if array >= 0 {
		return s.fault(array, "the array that begins here has no end")
	}
	return nil
}

// object returns the end of the object that begins at start.
func (s *scanner) object(start int, topLevel bool) (end int, err error) {
	text := s.text
	if at := s.skipSpace(start + 1); at < len(text) && text[at] != '"' && text[at] != '}' {
		return 0, s.unexpected(at, "a name in double quotes")
	}
	if topLevel {
		if end, ok := s.wholeLine(start); ok {
			return end, nil
		}
	}
	quoted := false
	for at, depth := start+1, 1; at < len(text); {
		stop, odd := s.seek(at)
		if stop == len(text) {
			break
		}
		quoted = quoted != odd
		at = stop + 1
		switch c := text[stop]; {
		case c == '\n' && quoted:
			return 0, s.fault(stop, "the line ends inside a string")
		case c == '\n':
			// A line that was cut short must not swallow the records after it.
			if at = s.skipSpace(at); at < len(text) && text[at] == '{' && !awaitsValue(text[start:stop]) {
				return 0, s.fault(start, "the object that begins here has no end")
			}
		case c == '\\':
			if at < len(text) && text[at] != '\n' {
				at++
			}
		case quoted:
		case c == '{':
			depth++
		case c == '}':
			if depth--; depth == 0 {
				return at, nil
			}
		}
	}
	return 0, s.fault(start, "the object that begins here has no end")
}

// wholeLine is the quick way through JSON Lines. In valid JSON, only at the top level
// does an object begin where no value is awaited. So a line without such a place,
// which has one just after it, is one object. If it is not valid, it spoils no other.
func (s *scanner) wholeLine(start int) (end int, ok bool) {
	newline := s.next(&s.newline, start, '\n')
	if newline == len(s.text) {
		return 0, false
	}
	line := s.text[start:newline]
	for at := 1; ; at++ {
		i := bytes.IndexByte(line[at:], '{')
		if i < 0 {
			break
		}
		if at += i; !awaitsValue(line[:at]) {
			return 0, false
		}
	}
	line = trimSpace(line)
	next := s.skipSpace(newline)
	return start + len(line), line[len(line)-1] == '}' && next < len(s.text) && s.text[next] == '{'
}

func awaitsValue(before []byte) bool {
	before = trimSpace(before)
	last := before[len(before)-1]
	return last == ':' || last == ',' || last == '['
}

// trimSpace needs a text that is not all space.
func trimSpace(text []byte) []byte {
	for isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

func (s *scanner) skipSpace(at int) int {
	for at < len(s.text) && isSpace(s.text[at]) {
		at++
	}
	return at
}

func (s *scanner) unexpected(at int, wanted string) error {
	found := s.text[at:min(at+80, s.find(at, '\n'))]
	return s.fault(at, fmt.Sprintf("expected %s, found %.20q", wanted, found))
}

// SyntaxError is a text whose objects cannot be told apart.
type SyntaxError struct {
	// Line and Column count from 1, the latter in characters.
	Line, Column int
	Reason       string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Reason)
}

func (s *scanner) fault(at int, reason string) error {
	before := bytes.TrimPrefix(s.text[:at], []byte(byteOrderMark))
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return &SyntaxError{1 + bytes.Count(before, []byte{'\n'}), 1 + utf8.RuneCount(line), reason}
}

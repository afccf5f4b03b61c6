package rawjson

import (
	"bytes"
	"fmt"
)

// scanner finds the end of a string, array or object, and checks nothing.
type scanner struct {
	depth             int
	inString, escaped bool
}

// scan returns how much of text is part of the value, and whether that has ended.
func (s *scanner) scan(text []byte) (size int, ended bool) {
	for i, c := range text {
		switch {
		case s.escaped:
			s.escaped = false
			continue
		case c == '"':
			s.inString = !s.inString
		case s.inString:
			s.escaped = c == '\\'
			continue
		case c == '{' || c == '[':
			s.depth++
		case c == '}' || c == ']':
			s.depth--
		}
		if s.depth == 0 && !s.inString {
			return i + 1, true
		}
	}
	return len(text), false
}

// Splitter cuts concatenated objects apart as their bytes arrive, and looks at each
// byte once. The zero value is ready.
type Splitter struct {
	scanner scanner
	scanned int
}

// Next returns the first object in text, unchecked, and what follows it. If that is
// not whole yet, the object is nil and the next text must begin with rest.
func (s *Splitter) Next(text []byte) (object, rest []byte, err error) {
	if !s.Within() {
		// Files that are joined bring a BOM each.
		if text = bytes.TrimLeft(text, space+bom); len(text) < len(bom) && bom[:len(text)] == string(text) {
			return nil, text, nil
		}
		if text[0] != '{' {
			return nil, text, fmt.Errorf("it has %q where an object must begin; send UTF-8, with one object after another and no commas or array around them", text[:1])
		}
	}
	size, ended := s.scanner.scan(text[s.scanned:])
	if s.scanned += size; !ended {
		return nil, text, nil
	}
	size, s.scanned = s.scanned, 0
	return text[:size:size], text[size:], nil
}

// Within reports whether an object has begun and not ended.
func (s *Splitter) Within() bool { return s.scanner.depth > 0 }

// Forget lets the next text leave out the rest that Next returned, which must be part of
// an object. Next then returns only that object's end.
func (s *Splitter) Forget() { s.scanned = 0 }

package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	space = " \t\r\n"
	bom   = "\ufeff"
)

// Value is valid JSON without white space around it. The nil value stands for one
// that was left out, and counts as null.
type Value []byte

// Kind is one of JSON's types, worded for a message.
type Kind string

// The kinds.
const (
	Null    Kind = "null"
	Boolean Kind = "true or false"
	Number  Kind = "a number"
	String  Kind = "a string"
	Array   Kind = "an array"
	Object  Kind = "an object"
)

// Parse checks a text, which may have a BOM, and returns it without a copy.
func Parse(text []byte) (Value, error) {
	plain := bytes.TrimPrefix(text, []byte(bom))
	if !utf8.Valid(plain) {
		return nil, errors.New("it is not UTF-8; send it in that encoding")
	}
	if json.Valid(plain) {
		return bytes.Trim(plain, space), nil
	}
	err := json.Unmarshal(plain, new(struct{}))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("%w, at byte %d", err, max(0, int(syntax.Offset)-1)+len(text)-len(plain))
	}
	return nil, fmt.Errorf("it is not JSON: %w", err)
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Null
	}
	switch v[0] {
	case 'n':
		return Null
	case 't', 'f':
		return Boolean
	case '"':
		return String
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// Elements yields an array's elements.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for element, rest := next(v[1:]); element != nil && yield(element); {
			element, rest = next(rest)
		}
	}
}

// Members yields an object's names, which are strings, and values.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(name, value Value) bool) {
		for name, rest := next(v[1:]); name != nil; name, rest = next(rest) {
			var value Value
			if value, rest = next(rest); !yield(name, value) {
				return
			}
		}
	}
}

// next cuts a value from the rest of an array or object, or returns nil at its end.
func next(rest []byte) (Value, []byte) {
	for rest[0] <= ' ' || rest[0] == ',' || rest[0] == ':' {
		rest = rest[1:]
	}
	var size int
	switch rest[0] {
	case ']', '}':
		return nil, nil
	case '"', '[', '{':
		size, _ = new(scanner).scan(rest)
	default:
		for c := rest[0]; c > ' ' && c != ',' && c != ']' && c != '}'; c = rest[size] {
			size++
		}
	}
	return rest[:size:size], rest[size:]
}

// Text returns a string's content. Where encoding/json would put U+FFFD for half
// a surrogate pair, it fails.
func (v Value) Text() ([]byte, error) {
	if v.Kind() != String {
		return nil, fmt.Errorf("it is %s, and must be a string", v.Kind())
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1], nil
	}
	unit := func(at int) rune {
		if v[at] != '\\' || v[at+1] != 'u' {
			return 0
		}
		n, _ := strconv.ParseUint(string(v[at+2:at+6]), 16, 16)
		return rune(n)
	}
	for i := 0; i < len(v); i++ {
		if v[i] != '\\' {
			continue
		}
		if first := unit(i); utf16.IsSurrogate(first) {
			if i += 6; utf16.DecodeRune(first, unit(i)) == utf8.RuneError {
				return nil, fmt.Errorf(`it has \u%04x, which is half a character; send the whole one`, first)
			}
		}
		i++
	}
	var text string
	err := json.Unmarshal(v, &text)
	return []byte(text), err
}

// Fields gives each of an object's members to the place at its name's index. It
// refuses other names and repeated ones, whose values would be lost.
func (v Value) Fields(names []string, places ...*Value) error {
	if v.Kind() != Object {
		return fmt.Errorf("it is %s, and must be an object", v.Kind())
	}
	for quoted, value := range v.Members() {
		name, _ := quoted.Text() // A broken name is an unknown one.
		i := 0
		for i < len(names) && names[i] != string(name) {
			i++
		}
		switch {
		case i == len(names):
			return fmt.Errorf("it has the unknown field %.100s; the known ones are %q", quoted, names)
		case *places[i] != nil:
			return fmt.Errorf("it has the field %.100s twice", quoted)
		}
		*places[i] = value
	}
	return nil
}

// Empty reports whether an array or object holds nothing.
func (v Value) Empty() bool {
	first, _ := next(v[1:])
	return first == nil
}

package expression

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"unicode/utf8"

	"lakeward/internal/delta"
)

func (c *compiler) textFunction(name string, t term) (term, error) {
	switch name {
	case "length", "len", "char_length", "character_length", "octet_length":
		if t.Kind == delta.Binary || name == "octet_length" {
			return c.apply(t, of(delta.Integer), func(v Value) Value { return Value{Int: int64(len(v.Bytes))} }), nil
		}
		return c.apply(t, of(delta.Integer), func(v Value) Value { return Value{Int: int64(utf8.RuneCount(v.Bytes))} }), nil
	case "trim", "btrim":
		if t.Kind == delta.String {
			return c.apply(t, t.Type, func(v Value) Value { return Value{Bytes: bytes.Trim(v.Bytes, " ")} }), nil
		}
	case "unhex":
		if text, isText := t.text(); isText {
			if data, err := hex.DecodeString(text); err == nil {
				return constant(of(delta.Binary), Value{Bytes: data}), nil
			}
		}
	}
	return term{}, unknown(name, t)
}

// The wildcards of a pattern, whose other elements are characters.
const (
	anyOne rune = -1 - iota
	anyRun
)

// patternCharactersMax bounds the work of matching, for each character of a value.
const patternCharactersMax = 256

func (c *compiler) like(t term, text string) (term, error) {
	var pattern []rune
	escaped := false
	for _, r := range text {
		switch {
		case escaped && r != '%' && r != '_' && r != '\\':
			return term{}, fmt.Errorf(`the escape \%c is not allowed in a pattern`, r)
		case escaped:
			pattern, escaped = append(pattern, r), false
		case r == '\\':
			escaped = true
		case r == '%':
			pattern = append(pattern, anyRun)
		case r == '_':
			pattern = append(pattern, anyOne)
		default:
			pattern = append(pattern, r)
		}
	}
	if escaped || len(pattern) > patternCharactersMax {
		return term{}, fmt.Errorf("a pattern ends in a backslash or has more than %d characters", patternCharactersMax)
	}
	return c.apply(t, of(delta.Boolean), func(v Value) Value { return truth(matches(pattern, v.Bytes)) }), nil
}

// matches only ever goes back to the last anyRun: what an earlier one could take, so can it.
func matches(pattern []rune, text []byte) bool {
	p, i, runP, runI := 0, 0, -1, 0
	for i < len(text) {
		switch r, size := utf8.DecodeRune(text[i:]); {
		case p < len(pattern) && pattern[p] == anyRun:
			p++
			runP, runI = p, i
		case p < len(pattern) && (pattern[p] == anyOne || pattern[p] == r):
			p, i = p+1, i+size
		case runP < 0:
			return false
		default:
			_, size = utf8.DecodeRune(text[runI:])
			runI += size
			p, i = runP, runI
		}
	}
	for p < len(pattern) && pattern[p] == anyRun {
		p++
	}
	return p == len(pattern)
}

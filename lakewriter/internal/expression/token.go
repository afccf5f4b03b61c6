package expression

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// The limits on one expression.
const (
	textBytesMax = 256 << 10
	depthMax     = 100
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	// nameToken was in back-quotes.
	nameToken
	stringToken
	// quotedToken was in double quotes, which make a string for Spark and a name for delta-rs.
	quotedToken
	numberToken
	symbolToken
)

type token struct {
	kind tokenKind
	text string
}

// symbols has the longer of two that start alike first.
var symbols = []string{"<=>", "<=", ">=", "<>", "!=", "==", "::", "&&", "||"}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isWordByte(c byte) bool {
	return isDigit(c) || c == '_' || (c|0x20)-'a' < 26 || c >= utf8.RuneSelf
}

func span(text string, from int, takes func(byte) bool) int {
	for from < len(text) && takes(text[from]) {
		from++
	}
	return from
}

// tokenize returns tokens whose last is an endToken.
func tokenize(text string) ([]token, error) {
	if len(text) > textBytesMax {
		return nil, fmt.Errorf("it is longer than %d KiB", textBytesMax>>10)
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not UTF-8")
	}
	var tokens []token
	for {
		var found bool
		text = strings.TrimLeft(text, " \t\r\n\f\v")
		switch {
		case text == "":
			return append(tokens, token{}), nil
		case strings.HasPrefix(text, "--"):
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			var comment string
			if comment, text, found = strings.Cut(text[2:], "*/"); !found || strings.Contains(comment, "/*") {
				return nil, errors.New("a comment is nested or not closed")
			}
		default:
			t, length, err := nextToken(text)
			if err != nil {
				return nil, err
			}
			tokens, text = append(tokens, t), text[length:]
		}
	}
}

func nextToken(text string) (t token, length int, err error) {
	switch c := text[0]; {
	case c == '`':
		return quoted(text, nameToken, false)
	case c == '\'':
		return quoted(text, stringToken, true)
	case c == '"':
		return quoted(text, quotedToken, true)
	case c|0x20 == 'r' && len(text) > 1 && (text[1] == '\'' || text[1] == '"'):
		raw, _, closed := strings.Cut(text[2:], text[1:2])
		if !closed {
			return t, 0, errUnclosed
		}
		return token{stringToken, raw}, len(raw) + len(`r""`), nil
	case isDigit(c), c == '.' && len(text) > 1 && isDigit(text[1]):
		length = numberLength(text)
		return token{numberToken, text[:length]}, length, nil
	case isWordByte(c):
		length = span(text, 0, isWordByte)
		return token{wordToken, text[:length]}, length, nil
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(text, symbol) {
			return token{symbolToken, symbol}, len(symbol), nil
		}
	}
	return token{symbolToken, text[:1]}, 1, nil
}

// numberLength includes a suffix such as the L of 1L.
func numberLength(text string) int {
	i := span(text, 0, isDigit)
	if strings.HasPrefix(text[i:], ".") {
		i = span(text, i+1, isDigit)
	}
	if i+2 < len(text) && text[i]|0x20 == 'e' && (text[i+1] == '-' || text[i+1] == '+') {
		i += 2
	}
	return span(text, i, isWordByte)
}

var errUnclosed = errors.New("a quote is not closed")

// escapes has what follows a backslash. Those of % and _ stay, for LIKE.
var escapes = map[byte]string{
	'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`, '\\': `\`, '\'': "'", '"': `"`,
}

func quoted(text string, kind tokenKind, escaping bool) (token, int, error) {
	var value strings.Builder
	for i, quote := 1, text[0]; i < len(text); i++ {
		switch c, more := text[i], i+1 < len(text); {
		case c == quote && more && text[i+1] == quote:
			value.WriteByte(c)
			i++
		case c == quote:
			return token{kind, value.String()}, i + 1, nil
		case c == '\\' && escaping && more:
			i++
			if escapes[text[i]] == "" {
				next, _ := utf8.DecodeRuneInString(text[i:])
				return token{}, 0, fmt.Errorf(`the escape \%c is not supported`, next)
			}
			value.WriteString(escapes[text[i]])
		default:
			value.WriteByte(c)
		}
	}
	return token{}, 0, errUnclosed
}

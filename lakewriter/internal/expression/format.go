package expression

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"lakeward/internal/delta"
)

// piece is a number with at least so many digits or, if part is nil, a text.
type piece struct {
	part   func(time.Time) int
	digits int
	text   string
}

var patternLetters = map[byte]string{'M': "month", 'd': "day", 'H': "hour", 'm': "minute", 's': "second"}

// parsePattern reads the numeric fields of Java's date patterns.
func parsePattern(pattern string) (pieces []piece, err error) {
	for pattern != "" {
		c := pattern[0]
		length := span(pattern, 0, func(next byte) bool { return next == c })
		switch run := pattern[:length]; {
		case run == "yyyy":
			pieces = append(pieces, piece{part: time.Time.Year, digits: 4})
		case run == "yy":
			pieces = append(pieces, piece{part: func(t time.Time) int { return t.Year() % 100 }, digits: 2})
		case patternLetters[c] != "" && length <= 2:
			pieces = append(pieces, piece{part: parts[patternLetters[c]], digits: length})
		case run == "'":
			text, rest, closed := strings.Cut(pattern[1:], "'")
			if !closed || strings.HasPrefix(rest, "'") {
				return nil, fmt.Errorf("the quotes in the date pattern %.40q are not supported", pattern)
			}
			pieces, length = append(pieces, piece{text: text}), len(text)+len("''")
		case strings.IndexByte("-/:._ ,=", c) >= 0, isDigit(c):
			pieces = append(pieces, piece{text: run})
		default:
			return nil, fmt.Errorf("%.40q in a date pattern is not supported", run)
		}
		pattern = pattern[length:]
	}
	return pieces, nil
}

// format is DATE_FORMAT.
func (c *compiler) format(t term, pattern string) (term, error) {
	pieces, err := parsePattern(pattern)
	if err != nil {
		return term{}, err
	}
	var text []byte
	formatted := c.apply(c.wallOf(t), of(delta.String), func(v Value) Value {
		wall := civil(v.Int)
		text = text[:0]
		for _, p := range pieces {
			if p.part == nil {
				text = append(text, p.text...)
				continue
			}
			n := p.part(wall)
			for digits, least := 1, 10; digits < p.digits; digits, least = digits+1, least*10 {
				if n < least {
					text = append(text, '0')
				}
			}
			text = strconv.AppendInt(text, int64(n), 10)
		}
		return Value{Bytes: text}
	})
	for _, p := range pieces {
		if p.part == nil {
			formatted.digits = 0
			break
		}
		formatted.digits += max(p.digits, 2)
	}
	return formatted, nil
}

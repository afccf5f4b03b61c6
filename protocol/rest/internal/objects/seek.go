package objects

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

const (
	eachByte = 0x0101010101010101
	low7     = 0x7f * eachByte
	high     = 0x80 * eachByte
	// nearBytes is how far reading words beats the cost of calling vectorised searches.
	nearBytes = 256
)

// scanner seeks the few bytes that matter: braces, backslashes and line ends.
// Whether one is in a string shows in the number of quotes before it.
type scanner struct {
	text []byte
	// These are where leap last found such a byte, or len(text). Each is renewed
	// only once it is passed, which keeps the scan linear.
	opening, closing, escape, newline int
}

// seek returns the place of the next byte that may matter, or len(text), and
// whether it has passed an odd number of quotes.
func (s *scanner) seek(at int) (stop int, odd bool) {
	text := s.text
	var quotes uint64
	for end := min(at+nearBytes, len(text)-7); at < end; at += 8 {
		word := binary.LittleEndian.Uint64(text[at : at+8])
		// With seven bits in each byte, no sum carries into its neighbour.
		seven, ascii := word&low7, high&^word
		quote := ascii &^ ((seven ^ '"'*eachByte) + low7)
		// These are the bytes from the opening brace up, the backslash and the line end.
		stops := ascii & ((seven + (0x80-'{')*eachByte) | ^(((seven ^ '\\'*eachByte) + low7) & ((seven ^ '\n'*eachByte) + low7)))
		if stops != 0 {
			quotes ^= quote & (stops ^ (stops - 1))
			return at + bits.TrailingZeros64(stops)/8, quotes>>7*eachByte>>56&1 == 1
		}
		quotes ^= quote
	}
	stop = s.leap(at)
	return stop, (int(quotes>>7*eachByte>>56)+bytes.Count(text[at:stop], []byte{'"'}))&1 == 1
}

func (s *scanner) leap(from int) int {
	return min(s.next(&s.opening, from, '{'), s.next(&s.closing, from, '}'), s.next(&s.escape, from, '\\'), s.next(&s.newline, from, '\n'))
}

func (s *scanner) next(known *int, from int, c byte) int {
	if *known < from {
		*known = s.find(from, c)
	}
	return *known
}

func (s *scanner) find(from int, c byte) int {
	if i := bytes.IndexByte(s.text[from:], c); i >= 0 {
		return from + i
	}
	return len(s.text)
}

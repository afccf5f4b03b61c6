package frame

import (
	"math/bits"
	"slices"
)

const (
	stateBits = 7
	states    = 1 << stateBits
	codesMax  = 64
)

// codeStates is what a stateTable knows of one code.
type codeStates struct {
	// widthBias plus a state has, above its low 16 bits, how many bits that state sheds.
	widthBias uint32
	// What is left of the state, plus nextBias, is an index into next.
	nextBias uint16
	first    uint16
}

// stateTable is an encoder's table for finite state entropy (RFC 8878, section 4.1).
// A state is kept as its number plus states.
type stateTable struct {
	codes [codesMax]codeStates
	// next has each code's states in turn.
	next [states]uint8
}

func (t *stateTable) start(code uint8) uint32 { return uint32(t.next[t.codes[code].first]) }

// step returns how many of the state's low bits to write, and the state that has the code.
func (t *stateTable) step(state uint32, code uint8) (width, next uint32) {
	c := &t.codes[code%codesMax]
	width = (state + c.widthBias) >> 16
	return width, uint32(t.next[(state>>(width%32)+uint32(c.nextBias))%states])
}

// build fits the table to the counts, which it overwrites, and appends its description.
func (t *stateTable) build(dst []byte, counts *[codesMax]uint32) []byte {
	shares := shareStates(counts)
	var owners [states]uint8
	var filled [codesMax]uint16
	at, first := 0, uint32(0)
	for code, share := range shares {
		if share == 0 {
			continue
		}
		widest := uint32(stateBits + 1 - bits.Len32(share-1))
		c := &t.codes[code]
		c.widthBias, c.nextBias, c.first = widest<<16-share<<widest, uint16(first-share), uint16(first)
		filled[code], first = c.first, first+share
		for range share {
			owners[at], at = uint8(code), (at+states/2+states/8+3)%states
		}
	}
	for state, code := range owners {
		t.next[filled[code]] = uint8(states + state)
		filled[code]++
	}
	return appendShares(dst, shares)
}

// shareStates gives each code that occurs at least one state, and the rest by its count.
func shareStates(counts *[codesMax]uint32) []uint32 {
	// The format wants two codes in a table.
	counts[0], counts[1] = max(counts[0], 1), max(counts[1], 1)
	var total, present uint32
	commonest, end := 0, 0
	for code, count := range counts {
		if count > 0 {
			total, present, end = total+count, present+1, code+1
		}
		if count > counts[commonest] {
			commonest = code
		}
	}
	shares, left := counts[:end], uint32(states)
	for code, count := range shares {
		if count > 0 {
			shares[code] = 1 + count*(states-present)/total
			left -= shares[code]
		}
	}
	shares[commonest] += left
	return shares
}

// appendShares writes each share in as few bits as the states that are left allow.
func appendShares(dst []byte, shares []uint32) []byte {
	const leastStateBits = 5
	dst = slices.Grow(dst, 2*len(shares)+2*wordBytes)
	out := dst[len(dst):cap(dst)]
	b := bitWriter{}.add(stateBits-leastStateBits, 4)
	for code, greatest := 0, uint32(states+1); code < len(shares); {
		share, width := shares[code], uint32(bits.Len32(greatest))
		value, short := share+1, 1<<width-1-greatest
		if value < short {
			width--
		} else if value >= 1<<(width-1) {
			value += short
		}
		b, greatest = b.add(value, width), greatest-share
		// A zero is followed by the number of further ones, three at a time.
		code++
		for zeros := uint32(3); share == 0 && zeros == 3; b = b.add(zeros, 2) {
			for zeros = 0; zeros < 3 && shares[code] == 0; zeros++ {
				code++
			}
		}
		b = b.flush(out)
	}
	return dst[:len(dst)+b.size()]
}

package gunzip

import (
	"bytes"
	"math/bits"
	"slices"
	"sync"
)

const (
	literalSymbols, distanceSymbols = 286, 30
	codeBitsMax                     = 15
	// Larger tables would cost a small batch more to build than they save.
	tableBits, distanceTableBits, lengthTableBits = 10, 8, 7
)

// meaning is all that decoding needs of a symbol. From the lowest bit: 8 bits
// for the length of its code and extra bits together, 4 for that of its code, 4
// flags, and 16 for its literal or the base of its length or distance.
// With no flag it is no symbol.
type meaning uint32

const (
	isLiteral meaning = 1 << (12 + iota)
	isNumber
	isEnd
)

func (m meaning) allBits() uint { return uint(m) % 64 }
func (m meaning) base() int     { return int(m >> 16) }

// number adds the extra bits, which follow the code at the start of input, to the base.
func (m meaning) number(input uint64) int {
	return m.base() + int(input&(1<<m.allBits()-1)>>(m>>8%16))
}

// literalMeanings and distanceMeanings lack the codes' lengths. They have the
// two symbols each that the fixed codes count and that may not occur.
var literalMeanings, distanceMeanings = func() (literals [literalSymbols + 2]meaning, distances [distanceSymbols + 2]meaning) {
	for i := range meaning(256) {
		literals[i] = i<<16 | isLiteral
	}
	literals[256] = isEnd
	// RFC 1951, section 3.2.5: after two runs without extra bits, each run has one more.
	number := func(meanings []meaning, base, run int) {
		for i := range meanings {
			extraBits := max(i/run-1, 0)
			meanings[i] = meaning(base<<16|extraBits) | isNumber
			base += 1 << extraBits
		}
	}
	number(literals[257:285], 3, 4)
	literals[285] = 258<<16 | isNumber
	number(distances[:distanceSymbols], 1, 2)
	return literals, distances
}()

// fixed returns the codes for literals and distances of RFC 1951, section 3.2.6.
var fixed = sync.OnceValue(func() *[2]code {
	var codes [2]code
	run := func(length uint8, times int) []uint8 { return bytes.Repeat([]byte{length}, times) }
	codes[0].build(slices.Concat(run(8, 144), run(9, 112), run(7, 24), run(8, 8)), literalMeanings[:], tableBits)
	codes[1].build(run(5, len(distanceMeanings)), distanceMeanings[:], distanceTableBits)
	return &codes
})

// code is a canonical Huffman code.
type code struct {
	// table is indexed by the next bits of input. It is zero for longer codes.
	table [1 << tableBits]meaning
	// sorted is in the order of the codes, and counts says how many have each length.
	sorted [len(literalMeanings)]meaning
	counts [codeBitsMax + 1]uint16
}

// build reports whether the lengths make a complete code, or one of the
// incomplete ones that deflate allows: none at all, or a single bit.
func (c *code) build(lengths []uint8, meanings []meaning, indexBits int) bool {
	clear(c.counts[:])
	for _, length := range lengths {
		c.counts[length%16]++
	}
	var next [codeBitsMax + 1]uint16
	used, unused := uint16(0), 1
	for length := 1; length <= codeBitsMax; length++ {
		next[length], used = used, used+c.counts[length]
		unused = 2*unused - int(c.counts[length])
	}
	if sparse := used <= 1 && used == c.counts[1]; unused != 0 && !sparse {
		return false
	}
	for symbol, length := range lengths {
		if length > 0 {
			c.sorted[next[length%16]] = meanings[symbol] + meaning(length)<<8 + meaning(length)
			next[length%16]++
		}
	}

	// The table for codes of one more bit starts as the last one twice over.
	c.table[0] = 0
	sorted, word := c.sorted[:], uint16(0)
	for length := 1; length <= indexBits; length, word = length+1, word<<1 {
		half := 1 << (length - 1)
		copy(c.table[half:2*half], c.table[:half])
		for _, m := range sorted[:c.counts[length]] {
			c.table[bits.Reverse16(word)>>(16-length)] = m
			word++
		}
		sorted = sorted[c.counts[length]:]
	}
	return true
}

// search finds a code of any length at the start of input.
func (c *code) search(input uint64) meaning {
	// rank is the code read so far, counted from the first of its length.
	rank, before := 0, 0
	for _, count := range c.counts[1:] {
		rank, input = rank<<1|int(input&1), input>>1
		if rank < int(count) {
			return c.sorted[before+rank]
		}
		rank, before = rank-int(count), before+int(count)
	}
	return 0
}

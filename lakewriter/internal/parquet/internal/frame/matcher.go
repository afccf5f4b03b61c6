package frame

import (
	"encoding/binary"
	"math/bits"
)

const (
	// matchBytesMax is the longest match whose length needs no extra bits.
	matchBytesMax = 34
	// reachBytes is how much is read from a value's start, and wordBytes before it.
	reachBytes, wordBytes = 32, 8
	// The search ends if the first trialBytes of a block's values leave too many literals.
	trialBytes = 4 << 10
	tableBits  = 12
)

// sequence is some literals and then a match, which lies offset bytes back.
type sequence struct {
	literals, offset uint32
	length           uint8
	// The codes are filled in by sequenceWriter.
	literalsCode, offsetCode uint8
}

// matcher looks for one match for each value, around its start. Strings share
// prefixes. Doubles that were written with a few decimals share their first five
// bytes or so, the end of a repeating binary fraction.
type matcher struct {
	// table has where a value with some hash of its first bytes last started.
	table [1 << tableBits]uint32
	// found counts the sequences and kept the literals. Together they cover the block up to done.
	found, kept, done int
	// Each match takes a word of a double, or is as long as one.
	sequences [BlockBytes / wordBytes]sequence
	literals  [BlockBytes + 2*wordBytes]byte
}

// match splits the first block of what is left of a page into sequences and literals.
// It takes the start of the block's first value, and returns that of the first beyond it.
func (m *matcher) match(page []byte, content Content, next int) (_ int, ok bool) {
	block := page[:min(len(page), BlockBytes)]
	clear(m.table[:])
	m.found, m.kept, m.done = 0, 0, 0
	search, leastSaved := m.matchStrings, trialBytes/3
	if content == Doubles {
		// The table is still filling, and later values will do better.
		search, leastSaved = m.matchDoubles, trialBytes/10
	}
	end := len(block) - reachBytes
	if trialEnd := next + trialBytes; trialEnd < end {
		if next = search(block, next, trialEnd); m.done-m.kept < leastSaved {
			return 0, false
		}
	}
	next = search(block, next, end)
	m.kept += copy(m.literals[m.kept:], block[m.done:])
	for next < len(block) {
		if content == Doubles || next+4 > len(page) {
			next += wordBytes
		} else {
			next = nextString(page, next)
		}
	}
	return next, true
}

func nextString(block []byte, at int) int {
	// The mask keeps the sum within an int of 32 bits, whatever the bytes.
	return at + 4 + int(binary.LittleEndian.Uint32(block[at:])&(1<<30-1))
}

func word(block []byte, at int) uint64 { return binary.LittleEndian.Uint64(block[at : at+wordBytes]) }

func hash(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> (64 - tableBits) }

func (m *matcher) matchDoubles(block []byte, at, end int) int {
	found, kept, done := m.found, m.kept, m.done
	for ; at < end; at += wordBytes {
		value := word(block, at)
		cell := &m.table[hash(value<<32)]
		earlier := int(*cell)
		*cell = uint32(at)
		differing := value ^ word(block, earlier)
		if uint32(differing) != 0 || earlier < wordBytes {
			continue
		}
		before := min(bits.LeadingZeros64(word(block, at-wordBytes)^word(block, earlier-wordBytes)|1)/8, at-done)
		after, literals := bits.TrailingZeros64(differing)/8, at-before-done
		if literals <= wordBytes {
			binary.LittleEndian.PutUint64(m.literals[kept:kept+wordBytes], word(block, done))
		} else {
			copy(m.literals[kept:], block[done:at])
		}
		s := &m.sequences[found]
		s.literals, s.offset, s.length = uint32(literals), uint32(at-earlier), uint8(before+after)
		found, kept, done = found+1, kept+literals, at+after
	}
	m.found, m.kept, m.done = found, kept, done
	return at
}

func (m *matcher) matchStrings(block []byte, at, end int) int {
	found, kept, done := m.found, m.kept, m.done
	for ; at < end; at = nextString(block, at) {
		head := word(block, at)
		cell := &m.table[hash(head)]
		earlier := int(*cell)
		*cell = uint32(at)
		if head != word(block, earlier) || earlier < wordBytes || at < done {
			continue
		}
		after := wordBytes
		for same := wordBytes; same == wordBytes && after < reachBytes; after += same {
			same = bits.TrailingZeros64(word(block, at+after)^word(block, earlier+after)) / 8
		}
		// A match that ran on into the next value would keep that from having its own.
		after = max(wordBytes, min(after, nextString(block, at)-at))
		before := min(bits.LeadingZeros64(word(block, at-wordBytes)^word(block, earlier-wordBytes))/8, at-done, matchBytesMax-after)
		literals := at - before - done
		if literals <= wordBytes {
			binary.LittleEndian.PutUint64(m.literals[kept:kept+wordBytes], word(block, done))
		} else {
			copy(m.literals[kept:], block[done:at])
		}
		s := &m.sequences[found]
		s.literals, s.offset, s.length = uint32(literals), uint32(at-earlier), uint8(before+after)
		found, kept, done = found+1, kept+literals, at+after
	}
	m.found, m.kept, m.done = found, kept, done
	return at
}

package frame

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// pairedBytesMin pays for a table of pairs.
	pairedBytesMin = 8 << 10
	// The code is fitted to so many bytes from each quarter of the literals.
	sampleBytes = 512
	// Eight codes of codeBitsMax fit between two flushes. That is too short for
	// the rare letters of prose, so larger alphabets than base64's are declined.
	codeBitsMax, symbolsMax = 7, 72
	// A table's plain description reaches no further.
	asciiSymbols = 128

	// An entry in the table of pairs has their codes in its highest bits, and in its lowest their
	// width plus known. Four entries add up to their width plus allKnown, and less if one is empty.
	known, allKnown    = 1 << 6, 4 << 6
	pairMask, highBits = 1<<15 - 1, 0x8080808080808080
)

// pairCoder is a Huffman coder (RFC 8878, section 4.2) for ids, digits and the like.
// It counts only a sample, and looks up two bytes at a time.
type pairCoder struct {
	// symbols are the bytes that have a code, in order.
	symbols []byte
	widths  [asciiSymbols]uint8
	codes   [asciiSymbols]uint8
	// pairs is zero but for pairs of symbols, so little of it is ever in the cache.
	pairs [pairMask + 1]uint64
}

// append appends the table and four streams, unless there is a byte that it has no code for.
func (c *pairCoder) append(dst, literals []byte) (_ []byte, ok bool) {
	var counts [256]uint32
	quarter := (len(literals) + 3) / 4
	for i := range 4 {
		for _, b := range literals[i*quarter:][:sampleBytes] {
			counts[b]++
		}
	}
	if !c.fit(&counts) {
		return dst, false
	}
	dst = c.appendWeights(dst)
	sizesAt := len(dst)
	dst = slices.Grow(append(dst, 0, 0, 0, 0, 0, 0), len(literals)+2*wordBytes)
	for i := range 4 {
		size, ok := c.encode(dst[len(dst):cap(dst)], literals[i*quarter:min((i+1)*quarter, len(literals))])
		if !ok {
			return dst, false
		}
		if dst = dst[:len(dst)+size]; i < 3 {
			binary.LittleEndian.PutUint16(dst[sizesAt+2*i:], uint16(size))
		}
	}
	return dst, true
}

// fit makes a code for the bytes that were counted, if they are few and ASCII.
func (c *pairCoder) fit(counts *[256]uint32) bool {
	for _, first := range c.symbols {
		for _, second := range c.symbols {
			c.pairs[int(first)|int(second)<<8] = 0
		}
	}
	c.symbols = c.symbols[:0]
	for b, count := range counts {
		if count > 0 {
			c.symbols = append(c.symbols, byte(b))
		}
	}
	if n := len(c.symbols); n < 2 || n > symbolsMax || c.symbols[n-1] >= asciiSymbols {
		c.symbols = c.symbols[:0]
		return false
	}
	c.chooseWidths(counts)
	// Codes count up from the widest, and by symbol within a width.
	next := 0
	for width := uint8(codeBitsMax); width > 0; width, next = width-1, next/2 {
		for _, s := range c.symbols {
			if c.widths[s] == width {
				c.codes[s] = uint8(next)
				next++
			}
		}
	}
	for _, second := range c.symbols {
		code, width := uint64(c.codes[second]), c.widths[second]
		for _, first := range c.symbols {
			both := uint64(c.widths[first] + width)
			c.pairs[int(first)|int(second)<<8] = (uint64(c.codes[first])<<width|code)<<(64-both) | known | both
		}
	}
	return true
}

// chooseWidths starts from the widest codes, and shortens whichever saves the most for
// the room that it takes, until there is none. The widest always fits in what is left.
func (c *pairCoder) chooseWidths(counts *[256]uint32) {
	clear(c.widths[:])
	for _, s := range c.symbols {
		c.widths[s] = codeBitsMax
	}
	for room := 1<<codeBitsMax - len(c.symbols); room > 0; {
		var best byte
		var bestGain uint32
		for _, s := range c.symbols {
			if gain := counts[s] << c.widths[s]; gain > bestGain && 1<<(codeBitsMax-c.widths[s]) <= room {
				best, bestGain = s, gain
			}
		}
		room -= 1 << (codeBitsMax - c.widths[best])
		c.widths[best]--
	}
}

// appendWeights describes the code, in four bits for each byte below the last symbol.
func (c *pairCoder) appendWeights(dst []byte) []byte {
	last, widest := c.symbols[len(c.symbols)-1], slices.Max(c.widths[:])
	dst = append(dst, 127+last)
	start := len(dst)
	dst = append(dst, make([]byte, (last+1)/2)...)
	for _, s := range c.symbols[:len(c.symbols)-1] {
		dst[start+int(s/2)] |= bits.RotateLeft8(widest+1-c.widths[s], 4*int(1-s%2))
	}
	return dst
}

// encode writes one stream, from its last byte to its first, as the decoder reads backwards.
func (c *pairCoder) encode(out, stream []byte) (sizeBytes int, ok bool) {
	var b bitWriter
	end := len(stream)
	for ; end%wordBytes != 0; end-- {
		s := stream[end-1]
		if s >= asciiSymbols || c.widths[s] == 0 {
			return 0, false
		}
		b = b.add(uint32(c.codes[s]), uint32(c.widths[s]))
	}
	b = b.flush(out)
	pairs := &c.pairs
	if useAssembly && end > 0 {
		after := b
		if !encodePairsAssembly(&after, out, stream[:end], pairs) {
			return 0, false
		}
		b, end = after, 0
	}
	for stream = stream[:end]; len(stream) >= wordBytes; stream = stream[:len(stream)-wordBytes] {
		eight := binary.LittleEndian.Uint64(stream[len(stream)-wordBytes:])
		codes := pairs[eight>>48&pairMask]
		sum, pair := codes, pairs[eight>>32&pairMask]
		codes, sum, pair = codes>>(pair%64)|pair, sum+pair, pairs[eight>>16&pairMask]
		codes, sum, pair = codes>>(pair%64)|pair, sum+pair, pairs[eight&pairMask]
		codes, sum = codes>>(pair%64)|pair, sum+pair
		if eight&highBits != 0 || sum&allKnown == 0 {
			return 0, false
		}
		b = bitWriter{b.pending | codes>>(-sum%64)<<(b.count%64), b.count + uint32(sum%64), b.at}.flush(out)
	}
	return b.add(1, 1).flush(out).size(), true
}

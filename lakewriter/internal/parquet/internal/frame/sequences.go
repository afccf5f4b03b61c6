package frame

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// sequencesMin is the fewest that can pay for their tables.
	sequencesMin = 16
	// A match's length is stored less matchBytesMin, and its offset plus repeatOffsets.
	matchBytesMin, repeatOffsets = 3, 3
)

// literalsExtraBits has how many low bits of a count of literals follow each code.
var literalsExtraBits = [codesMax]uint8{16: 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}

// shortLiteralsCodes has the code of each count that is not coded by its highest bit.
var shortLiteralsCodes = func() (codes [64]uint8) {
	for count, code := 0, uint8(0); count < len(codes); code++ {
		for range 1 << literalsExtraBits[code] {
			codes[count] = code
			count++
		}
	}
	return codes
}()

// sequenceWriter writes a block's sequences section (RFC 8878, section 3.1.1.3.2).
type sequenceWriter struct {
	literals, offsets, lengths              stateTable
	literalsState, offsetState, lengthState uint32
	bits                                    bitWriter
}

func (w *sequenceWriter) append(dst []byte, sequences []sequence) []byte {
	const allTablesDescribed = 2<<6 | 2<<4 | 2<<2
	var literals, offsets, lengths [codesMax]uint32
	for i := range sequences {
		s := &sequences[i]
		if s.literals < uint32(len(shortLiteralsCodes)) {
			s.literalsCode = shortLiteralsCodes[s.literals]
		} else {
			s.literalsCode = uint8(bits.Len32(s.literals) + 18)
		}
		s.offsetCode = uint8(highestBit(s.offset + repeatOffsets))
		literals[s.literalsCode%codesMax]++
		offsets[s.offsetCode%codesMax]++
		lengths[(s.length-matchBytesMin)%codesMax]++
	}
	if len(sequences) >= 128 {
		dst = append(dst, byte(128+len(sequences)>>8))
	}
	dst = append(dst, byte(len(sequences)), allTablesDescribed)
	dst = w.lengths.build(w.offsets.build(w.literals.build(dst, &literals), &offsets), &lengths)

	// A sequence takes at most 54 bits, and the writer stores a word at a time.
	dst = slices.Grow(dst, 7*len(sequences)+2*wordBytes)
	return dst[:len(dst)+w.encode(dst[len(dst):cap(dst)], sequences)]
}

// encode goes from the last sequence to the first, as the decoder reads backwards.
func (w *sequenceWriter) encode(out []byte, sequences []sequence) (sizeBytes int) {
	rest, last := sequences[:len(sequences)-1], &sequences[len(sequences)-1]
	w.literalsState, w.offsetState = w.literals.start(last.literalsCode), w.offsets.start(last.offsetCode)
	w.lengthState, w.bits = w.lengths.start(last.length-matchBytesMin), last.addExtraBits(bitWriter{}).flush(out)
	if useAssembly && len(rest) > 0 {
		encodeAssembly(w, out, rest, &literalsExtraBits)
		rest = nil
	}
	b, literals, offset, length := w.bits, w.literalsState, w.offsetState, w.lengthState
	for i := len(rest) - 1; i >= 0; i-- {
		s := &rest[i]
		width, next := w.offsets.step(offset, s.offsetCode)
		b, offset = b.add(offset, width), next
		width, next = w.lengths.step(length, s.length-matchBytesMin)
		b, length = b.add(length, width), next
		width, next = w.literals.step(literals, s.literalsCode)
		b, literals = s.addExtraBits(b.add(literals, width)).flush(out), next
	}
	return b.add(length, stateBits).add(offset, stateBits).add(literals, stateBits).add(1, 1).flush(out).size()
}

func (s *sequence) addExtraBits(b bitWriter) bitWriter {
	return b.add(s.literals, uint32(literalsExtraBits[s.literalsCode%codesMax])).add(s.offset+repeatOffsets, uint32(s.offsetCode))
}

// highestBit spares the processor the case of zero.
func highestBit(x uint32) int { return bits.Len32(x|1) - 1 }

// bitWriter packs bits from the lowest up. It is a value so that it stays in registers.
type bitWriter struct {
	pending uint64
	count   uint32
	at      int
}

var lowBits = func() (masks [32]uint32) {
	for width := range masks {
		masks[width] = 1<<width - 1
	}
	return masks
}()

// add takes the low bits of value. At most 56 may be added between two flushes.
func (b bitWriter) add(value, width uint32) bitWriter {
	return bitWriter{b.pending | uint64(value&lowBits[width%32])<<(b.count%64), b.count + width, b.at}
}

// flush needs a word of room in out.
func (b bitWriter) flush(out []byte) bitWriter {
	binary.LittleEndian.PutUint64(out[b.at:b.at+wordBytes], b.pending)
	return bitWriter{b.pending >> (b.count & 56), b.count % 8, b.at + int(b.count/8)}
}

// size counts the bytes that were flushed, with the last one even if it is not full.
func (b bitWriter) size() int { return b.at + int(b.count+7)/8 }

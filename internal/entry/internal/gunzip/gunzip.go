package gunzip

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

const (
	// SlackBytes is how far beyond its output a Decoder may write: the
	// literals and the match of one step, and the rest of a wide copy.
	SlackBytes = 2 + 258 + 32

	headerBytes, trailerBytes = 10, 8
	// ratioMax is what deflate can reach: 258 bytes from 2 bits.
	ratioMax = 1032

	storedBlock, fixedBlock, dynamicBlock = 0, 1, 2
)

// plainHeader is the magic number, the method and no flags.
var plainHeader = []byte{0x1f, 0x8b, 8, 0}

// Size returns what a member claims to inflate to. It reports false if that is
// impossible, or if the member is not of the kind that a Decoder knows.
func Size(member []byte) (int, bool) {
	if len(member) < headerBytes+trailerBytes || !bytes.HasPrefix(member, plainHeader) {
		return 0, false
	}
	size := int(int32(binary.LittleEndian.Uint32(member[len(member)-4:])))
	return size, size >= 0 && size/ratioMax <= len(member)
}

// Decoder holds tables that are worth reusing. The zero value is ready.
type Decoder struct {
	input
	literals, distances, lengths code
}

// Inflate takes a member that Size has passed, and an output of that size and
// SlackBytes. It reports whether the member is sound and has filled it.
func (d *Decoder) Inflate(output, member []byte) bool {
	d.input = input{data: member, at: headerBytes}
	defer func() { d.data = nil }()
	size, trailer := len(output)-SlackBytes, len(member)-trailerBytes
	written := 0
	for last := false; !last; {
		last = d.take(1) == 1
		ok := false
		switch d.take(2) {
		case storedBlock:
			written, ok = d.copyStored(output[:size], written)
		case fixedBlock:
			written, ok = d.decodeBlock(output, written, &fixed()[0], &fixed()[1])
		case dynamicBlock:
			if d.readCodes() {
				written, ok = d.decodeBlock(output, written, &d.literals, &d.distances)
			}
		}
		if !ok || written > size {
			return false
		}
	}
	d.align()
	return written == size && d.at == trailer && crc32.ChecksumIEEE(output[:size]) == binary.LittleEndian.Uint32(member[trailer:])
}

func (d *Decoder) copyStored(output []byte, written int) (int, bool) {
	d.align()
	size, complement := d.take(16), d.take(16)
	d.align()
	if size^complement != 0xffff || size > len(d.data)-d.at || size > len(output)-written {
		return 0, false
	}
	d.at += copy(output[written:], d.data[d.at:d.at+size])
	return written + size, true
}

// readCodes reads a dynamic block's header: RFC 1951, section 3.2.7.
func (d *Decoder) readCodes() bool {
	literals, distances, listed := d.take(5)+257, d.take(5)+1, d.take(4)+4
	if literals > literalSymbols || distances > distanceSymbols {
		return false
	}
	var ofLengths [len(lengthOrder)]uint8
	for _, symbol := range lengthOrder[:listed] {
		ofLengths[symbol] = uint8(d.take(3))
	}
	if !d.lengths.build(ofLengths[:], literalMeanings[:], lengthTableBits) {
		return false
	}

	var room [literalSymbols + distanceSymbols]uint8
	lengths := room[:literals+distances]
	for i := 0; i < len(lengths); {
		d.refill()
		m := d.lengths.table[d.bits%(1<<lengthTableBits)]
		if m&isLiteral == 0 {
			return false
		}
		d.bits, d.count = d.bits>>m.allBits(), d.count-m.allBits()
		length, times := uint8(m.base()), 1
		switch {
		case length == 16 && i == 0:
			return false
		case length == 16:
			length, times = lengths[i-1], 3+d.take(2)
		case length == 17:
			length, times = 0, 3+d.take(3)
		case length == 18:
			length, times = 0, 11+d.take(7)
		}
		if times > len(lengths)-i {
			return false
		}
		for ; times > 0; i, times = i+1, times-1 {
			lengths[i] = length
		}
	}
	return d.literals.build(lengths[:literals], literalMeanings[:], tableBits) &&
		d.distances.build(lengths[literals:], distanceMeanings[:], distanceTableBits)
}

var lengthOrder = [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// input reads bits, lowest first. Beyond its data it yields zeros, and at says so.
type input struct {
	data []byte
	at   int
	// bits has count bits from before at, and above them some of those that follow.
	bits  uint64
	count uint
}

// refill leaves at least 56 bits.
func (in *input) refill() {
	in.bits |= wordAt(in.data, in.at) << (in.count % 64)
	in.at, in.count = in.at+int(63-in.count)>>3, in.count|56
}

// wordAt loses nothing of a sound member: its last bytes are the trailer, and no part of a block.
func wordAt(data []byte, at int) uint64 {
	if at+8 > len(data) {
		return 0
	}
	return binary.LittleEndian.Uint64(data[at : at+8])
}

func (in *input) take(count uint) int {
	in.refill()
	value := in.bits & (1<<count - 1)
	in.bits, in.count = in.bits>>count, in.count-count
	return int(value)
}

// align drops the rest of a byte, and moves at back to the next one.
func (in *input) align() { in.at, in.bits, in.count = in.at-int(in.count/8), 0, 0 }

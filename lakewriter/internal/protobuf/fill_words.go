package protobuf

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"lakeward/lakewriter/internal/columns"
)

// Records are read a word or a block at a time, without a check for each read. That
// is safe because a binding reads its own copy, which is followed by padding, and a
// field is only begun before the record's end: its tag and its value or length take at
// most 20 bytes, a length is checked before it is used, and a block starts within it.
// Whoever has read past a message's end gives up when it sees the position.
const (
	blockBytes = columns.BlockBytes
	padding    = 32 + blockBytes
)

// unusual is the position that says to give up. It is past the end of every message.
const unusual = 1 << 30

// record is the start of a binding's copy.
type record struct{ start unsafe.Pointer }

func recordOf(data []byte) record { return record{unsafe.Pointer(unsafe.SliceData(data))} }

func (r record) word(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(r.start, i))[:])
}

func (r record) block(i int) *columns.Block { return (*columns.Block)(unsafe.Add(r.start, i)) }

// following returns the step after one that matched a tag, which the last never does.
func (s *step) following() *step { return (*step)(unsafe.Add(unsafe.Pointer(s), unsafe.Sizeof(*s))) }

// indexOf returns the place of one of the plan's steps.
func (p *plan) indexOf(s *step) int {
	return int((uintptr(unsafe.Pointer(s)) - uintptr(unsafe.Pointer(unsafe.SliceData(p.steps)))) / unsafe.Sizeof(*s))
}

const highBits = 0x8080808080808080

// shortVarint decodes a varint that ends within a word, without a branch: real
// numbers vary in length, and a wrong guess costs more than this does. stops has
// the high bit of each byte of the word that lacks it.
func shortVarint(word, stops uint64) (v uint64, size int) {
	return squeeze(word & (stops ^ (stops - 1))), bits.TrailingZeros64(stops)>>3 + 1
}

// squeeze joins the low seven bits of each byte.
func squeeze(v uint64) uint64 {
	v = v&0x007f007f007f007f | v&0x7f007f007f007f00>>1
	v = v&0x00003fff00003fff | v&0x3fff00003fff0000>>2
	return v&0x0fffffff | v>>32<<28
}

// varint returns the varint at i and the position after it.
func (r record) varint(i int) (v uint64, next int) {
	word := r.word(i)
	if stops := ^word & highBits; stops != 0 {
		v, size := shortVarint(word, stops)
		return v, i + size
	}
	rest := r.word(i + 8)
	v = squeeze(word) | rest&0x7f<<56
	switch {
	case rest&0x80 == 0:
		return v, i + 9
	case rest&0xfe00 == 0:
		return v | rest>>8<<63, i + 10
	default:
		return 0, unusual
	}
}

// span reads the length at i and returns the bytes that it counts, which may end past their message.
func (r record) span(i int) (from, to int) {
	if first := r.word(i) & 0xff; first < 0x80 {
		return i + 1, i + 1 + int(first)
	}
	return r.longSpan(i)
}

func (r record) longSpan(i int) (from, to int) {
	size, from := r.varint(i)
	if size >= unusual || from == unusual {
		return from, unusual
	}
	return from, from + int(size)
}

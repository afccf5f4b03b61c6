package columns

import (
	"encoding/binary"
	"unsafe"
)

// BlockBytes is the length of a Block.
const BlockBytes = 48

// Block starts with a short text. It is checked and copied as a whole, which needs no
// call, and no branch on a length that the processor cannot foresee.
type Block [BlockBytes]byte

// leadingHighBits has the high bits of the first n bytes of a block.
var leadingHighBits = func() (masks [BlockBytes + 1][BlockBytes / 8]uint64) {
	var block Block
	for n := range BlockBytes {
		block[n] = 0x80
		for i := range masks[n+1] {
			masks[n+1][i] = binary.NativeEndian.Uint64(block[8*i:])
		}
	}
	return masks
}()

// IsASCII looks at the first size bytes.
func (b *Block) IsASCII(size int) bool {
	// unsafe: reading the words by encoding/binary makes this too large to inline.
	w, mask := (*[BlockBytes / 8]uint64)(unsafe.Pointer(b)), &leadingHighBits[size]
	return w[0]&mask[0]|w[1]&mask[1]|w[2]&mask[2]|w[3]&mask[3]|w[4]&mask[4]|w[5]&mask[5] == 0
}

// HasRoom says whether AppendBlock may be called.
func (l *Leaf) HasRoom() bool { return cap(l.Data)-len(l.Data) >= BlockBytes }

// AppendBlock appends the first size bytes of a block to Data, and returns its length.
func (l *Leaf) AppendBlock(b *Block, size int) uint64 {
	// unsafe: parts of this size are moved in registers, and a whole block by a call.
	type parts [BlockBytes / 16][16]byte
	end := len(l.Data)
	to, from := (*parts)(unsafe.Pointer((*Block)(l.Data[end:end+BlockBytes]))), (*parts)(unsafe.Pointer(b))
	l.Data = l.Data[:end+size]
	to[0] = from[0]
	to[1] = from[1]
	to[2] = from[2]
	return uint64(end + size)
}

package recycle

import (
	"math/bits"
	"sync"
)

const (
	bufferBytesMin   = 1 << 10
	classesPerDouble = 4
)

// Buffers is safe for concurrent use. The zero value is ready.
type Buffers struct {
	classes [bits.UintSize * classesPerDouble]sync.Pool
}

// Get returns a buffer of the given length, with whatever it last held.
func (b *Buffers) Get(size int) *[]byte {
	class, rounded := sizeClass(size)
	if buffer, ok := b.classes[class].Get().(*[]byte); ok {
		*buffer = (*buffer)[:size]
		return buffer
	}
	return new(make([]byte, size, rounded))
}

// Put takes back what Get returned, or nil.
func (b *Buffers) Put(buffer *[]byte) {
	if buffer != nil {
		class, _ := sizeClass(cap(*buffer))
		b.classes[class].Put(buffer)
	}
}

// Rounded returns the memory that a buffer of the given length takes.
func Rounded(size int) int {
	_, rounded := sizeClass(size)
	return rounded
}

// sizeClass rounds size up by less than a quarter.
func sizeClass(size int) (class, rounded int) {
	n := max(size, bufferBytesMin) - 1
	shift := bits.Len(uint(n)) - 3
	steps := n >> shift // 4 to 7
	return shift*classesPerDouble + steps - classesPerDouble, (steps + 1) << shift
}

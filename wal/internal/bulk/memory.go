package bulk

import "unsafe"

// Alignment suits the memory, offsets and lengths of direct I/O on any usual disk.
const Alignment = 4096

// memory comes from allocate, and must be freed.
type memory struct {
	data []byte
	// mapping is set if data lies in it, outside the heap.
	mapping []byte
}

// Aligned returns memory of the heap that direct I/O accepts.
func Aligned(sizeBytes int) []byte { return alignedPart(make([]byte, sizeBytes+Alignment), Alignment) }

// alignedPart leaves out as many bytes as the alignment, so as to start at a multiple of it.
func alignedPart(raw []byte, alignment int) []byte {
	// unsafe: only the address tells how far the memory is from a boundary.
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(raw))) % uintptr(alignment))
	end := skip + len(raw) - alignment
	return raw[skip:end:end]
}

func alignUp(n int) int { return (n + Alignment - 1) &^ (Alignment - 1) }

package bulk

import (
	"golang.org/x/sys/unix"
)

const hugePageBytes = 2 << 20

// allocate gives the usual buffer huge pages where it can: a direct write from those
// needs few requests, and is about a third faster. The garbage collector, which would
// let the heap grow by as much again, does not see them.
func allocate(sizeBytes int) memory {
	if sizeBytes != bufferBytesMax {
		return memory{data: Aligned(sizeBytes)}
	}
	mapping, err := unix.Mmap(-1, 0, sizeBytes+hugePageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return memory{data: Aligned(sizeBytes)}
	}
	data := alignedPart(mapping, hugePageBytes)
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // Small pages do too.
	return memory{data, mapping}
}

func (m memory) free() {
	if m.mapping != nil {
		_ = unix.Munmap(m.mapping) // It fails only for what is not a mapping.
	}
}

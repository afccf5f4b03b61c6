//go:build !linux

package bulk

func allocate(sizeBytes int) memory { return memory{data: Aligned(sizeBytes)} }

func (memory) free() {}

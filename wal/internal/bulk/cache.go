package bulk

import (
	"slices"
	"sort"
	"sync"
	"unsafe"
)

// Alignment suits the memory, offsets and lengths of direct I/O on any usual disk.
const Alignment = 4096

// Aligned returns memory that direct I/O accepts.
func Aligned(sizeBytes int) []byte {
	raw := make([]byte, sizeBytes+Alignment)
	// unsafe: only the address tells how far the memory is from a boundary.
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(raw))) % Alignment)
	return raw[skip : skip+sizeBytes : skip+sizeBytes]
}

func alignUp(n int) int { return (n + Alignment - 1) &^ (Alignment - 1) }

// buffer is a stretch of a file, in whole records.
type buffer struct {
	data  []byte
	file  uint64
	start int

	// These are guarded by the cache's mu.
	used   int
	pins   int
	unread int // records
}

// cache keeps the newest buffers. It is safe for concurrent use. It exceeds its
// limit only by buffers that are pinned: being filled, written or read.
type cache struct {
	bufferBytes, limitBytes int

	mu        sync.Mutex
	buffers   []*buffer // in the order of the files
	heldBytes int
}

// take returns a pinned buffer for the given place, with room for sizeBytes.
func (c *cache) take(file uint64, start, sizeBytes int) *buffer {
	sizeBytes = max(alignUp(sizeBytes), c.bufferBytes)
	c.mu.Lock()
	defer c.mu.Unlock()
	// What has been read goes first, so that readers who keep up cycle through
	// a few warm buffers and the rest of the memory is never touched.
	data := c.evict(true)
	for c.heldBytes+sizeBytes > c.limitBytes {
		older := c.evict(false)
		if older == nil {
			break
		}
		data = older
	}
	if len(data) != sizeBytes {
		data = Aligned(sizeBytes)
	}
	b := &buffer{data: data, file: file, start: start, pins: 1}
	c.buffers, c.heldBytes = append(c.buffers, b), c.heldBytes+len(data)
	return b
}

// evict returns the memory of the oldest buffer that can go, if any. It requires mu.
func (c *cache) evict(onlyRead bool) []byte {
	i := slices.IndexFunc(c.buffers, func(b *buffer) bool { return b.pins == 0 && (!onlyRead || b.unread <= 0) })
	if i < 0 {
		return nil
	}
	data := c.buffers[i].data
	c.buffers, c.heldBytes = slices.Delete(c.buffers, i, i+1), c.heldBytes-len(data)
	return data
}

// shed lets go of all that is not pinned.
func (c *cache) shed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for more := true; more; {
		more = c.evict(false) != nil
	}
}

// find pins and returns the buffer that holds a record, if any does.
func (c *cache) find(a Address) *buffer {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := sort.Search(len(c.buffers), func(i int) bool {
		b := c.buffers[i]
		return b.file > a.File || b.file == a.File && b.start > a.Offset
	})
	if i == 0 {
		return nil
	}
	b := c.buffers[i-1]
	if b.file != a.File || a.End() > b.start+b.used {
		return nil
	}
	b.pins++
	return b
}

// change adds to a buffer's counts.
func (c *cache) change(b *buffer, usedBytes, pins, unread int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b.used += usedBytes
	b.pins += pins
	b.unread += unread
}

package bulk

import (
	"slices"
	"sort"
	"sync"
)

// buffer is a stretch of a file, in whole records. With file 0, it is a reader's own.
type buffer struct {
	memory
	file  uint64
	start int

	// These are guarded by the cache's mu.
	used   int
	pins   int
	unread int // records
}

// freshBuffers of the newest stay even when they have been read, for whoever follows
// the first reader closely. They are at most half of the cache.
const freshBuffers = 4

// cache keeps the newest buffers. It is safe for concurrent use. It exceeds its
// limit only by buffers that are pinned: being filled, written or read.
type cache struct {
	bufferBytes, limitBytes int

	mu        sync.Mutex
	buffers   []*buffer // in the order of the files
	heldBytes int
	closed    bool
}

// take returns a pinned buffer for the given place, with room for sizeBytes.
func (c *cache) take(file uint64, start, sizeBytes int) *buffer {
	sizeBytes = max(alignUp(sizeBytes), c.bufferBytes)
	c.mu.Lock()
	defer c.mu.Unlock()
	// What has been read goes first, so that readers who keep up cycle through
	// a few warm buffers and the rest of the memory is never touched.
	m := c.evict(true)
	for c.heldBytes+sizeBytes > c.limitBytes {
		older := c.evict(false)
		if older.data == nil {
			break
		}
		m.free()
		m = older
	}
	if len(m.data) != sizeBytes {
		m.free()
		m = allocate(sizeBytes)
	}
	b := &buffer{memory: m, file: file, start: start, pins: 1}
	at := len(c.buffers)
	if file == 0 {
		at = 0
	}
	c.buffers, c.heldBytes = slices.Insert(c.buffers, at, b), c.heldBytes+sizeBytes
	return b
}

// evict returns the memory of the oldest buffer that can go, if any. It requires mu.
func (c *cache) evict(onlyRead bool) memory {
	i := slices.IndexFunc(c.buffers, func(b *buffer) bool { return b.pins == 0 && (!onlyRead || b.unread <= 0) })
	if i < 0 || onlyRead && c.buffers[i].file != 0 && i >= len(c.buffers)-freshBuffers {
		return memory{}
	}
	m := c.buffers[i].memory
	c.buffers, c.heldBytes = slices.Delete(c.buffers, i, i+1), c.heldBytes-len(m.data)
	return m
}

// shed frees all that is not pinned. If it is the last time, the rest follows as it is unpinned.
func (c *cache) shed(last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = c.closed || last
	c.freeUnpinned()
}

func (c *cache) freeUnpinned() {
	for m := c.evict(false); m.data != nil; m = c.evict(false) {
		m.free()
	}
}

// find pins and returns the buffer that holds a record, if any does.
func (c *cache) find(a Address) *buffer {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.search(a)
	if b != nil {
		b.pins++
	}
	return b
}

func (c *cache) has(a Address) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.search(a) != nil
}

// search requires mu.
func (c *cache) search(a Address) *buffer {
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
	return b
}

// change adds to a buffer's counts.
func (c *cache) change(b *buffer, usedBytes, pins, unread int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b.used += usedBytes
	b.pins += pins
	if b.unread += unread; c.closed {
		c.freeUnpinned()
	}
}

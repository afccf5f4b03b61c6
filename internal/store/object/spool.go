package object

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
)

// pageBytes is the step in which a part takes memory, so that a small object takes little.
const pageBytes = 64 << 10

var pages = sync.Pool{New: func() any { return new([pageBytes]byte) }}

// newSpool returns a file without a name, which not even a crash leaves behind.
func (s *Shared) newSpool() (*os.File, error) {
	file, err := os.CreateTemp(s.options.SpoolDir, ".lakeward-spool-")
	if err != nil {
		return nil, spoolError(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, spoolError(err)
	}
	return file, nil
}

// canSpool keeps readers to a quarter of the room that there would be without them, as the rest is the WAL's.
func (s *Shared) canSpool(moreBytes int64) bool {
	usage, err := s.options.FS.GetDiskUsage(s.options.SpoolDir)
	held := s.spooledBytes.Load()
	return err != nil || held+moreBytes <= (int64(usage.AvailBytes)+held)/4
}

func spoolError(err error) error {
	return final{fmt.Errorf("keeping part of it on the local disk: %w; make that folder writable, with room", opaque(err))}
}

// buffer holds one part: its start in pages from the shared budget and, once
// that has run out, the rest in a spool.
type buffer struct {
	shared *Shared
	// mu keeps out a transport that still reads the body of a request that has failed.
	mu        sync.Mutex
	pages     []*[pageBytes]byte
	spool     *os.File
	sizeBytes int64
	released  bool
}

// fill takes as much of p as the budget has room for.
func (b *buffer) fill(p []byte) (taken int) {
	for b.spool == nil && taken < len(p) {
		if b.sizeBytes%pageBytes == 0 {
			if !b.shared.memory.TryAcquire(pageBytes) {
				break
			}
			b.pages = append(b.pages, pages.Get().(*[pageBytes]byte))
		}
		n := copy(b.pages[len(b.pages)-1][b.sizeBytes%pageBytes:], p[taken:])
		taken, b.sizeBytes = taken+n, b.sizeBytes+int64(n)
	}
	return taken
}

func (b *buffer) spill(p []byte) (err error) {
	if b.spool == nil {
		if b.spool, err = b.shared.newSpool(); err != nil {
			return err
		}
	}
	if _, err := b.spool.Write(p); err != nil {
		return spoolError(err)
	}
	b.sizeBytes += int64(len(p))
	return nil
}

func (b *buffer) ReadAt(p []byte, offset int64) (n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.released {
		return 0, fs.ErrClosed
	}
	inMemory := min(b.sizeBytes, int64(len(b.pages))*pageBytes)
	for n < len(p) && offset < inMemory {
		start := offset % pageBytes
		copied := copy(p[n:], b.pages[offset/pageBytes][start:min(pageBytes, start+inMemory-offset)])
		n, offset = n+copied, offset+int64(copied)
	}
	switch {
	case n == len(p):
		return n, nil
	case b.spool == nil:
		return n, io.EOF
	}
	rest, err := b.spool.ReadAt(p[n:], offset-inMemory)
	return n + rest, err
}

func (b *buffer) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, page := range b.pages {
		pages.Put(page)
	}
	b.shared.memory.Release(int64(len(b.pages)) * pageBytes)
	if b.spool != nil {
		_ = b.spool.Close() // Its content is of no more use.
	}
	b.pages, b.spool, b.released = nil, nil, true
}

package bulk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
)

// Reading ahead doubles while records follow each other closely, up to this.
const aheadBytesMax = 2 << 20

// Reader reads records from the cache or the disk. The zero value is ready, and
// it is for one goroutine at a time.
type Reader struct {
	store *Store
	// current is pinned, and holds the last value unless that came from the disk.
	current *buffer
	kept    []pin

	// window is what was last read from the disk.
	window     Address
	memory     []byte
	aheadBytes int
}

type pin struct {
	cache  *cache
	buffer *buffer
}

// Read returns the value of a record that was written before the first Read since
// the last Rest. It is valid until the next call of either.
func (r *Reader) Read(s *Store, a Address, key []byte) ([]byte, error) {
	r.unpin()
	if r.store, r.current = s, s.cache.find(a); r.current != nil {
		return split(r.current.data[a.Offset-r.current.start:][:a.Size]).Value, nil
	}
	data, err := r.fetch(a)
	if err == nil && (soundBytes(data, a.File, a.Offset) != a.Size || !bytes.Equal(split(data).Key, key)) {
		err = ErrDamaged
	}
	if errors.Is(err, ErrDamaged) {
		// The file may have been retired and reused while it was open.
		_, gone := s.disk.Stat(s.path(a.File))
		err = cmp.Or(gone, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s at byte %d: %w", Name(a.File), a.Offset, err)
	}
	return split(data).Value, nil
}

func (r *Reader) fetch(a Address) ([]byte, error) {
	if a.File != r.window.File || a.Offset < r.window.Offset || a.End() > r.window.End() {
		if err := r.slide(a); err != nil {
			return nil, err
		}
	}
	if a.Size < headerBytes || a.End() > r.window.End() {
		return nil, ErrDamaged
	}
	return r.memory[a.Offset-r.window.Offset:][:a.Size], nil
}

func (r *Reader) slide(a Address) error {
	if a.File == r.window.File && a.Offset >= r.window.Offset && a.Offset <= r.window.End()+a.Size {
		r.aheadBytes = min(max(2*r.aheadBytes, a.Size), aheadBytesMax)
	} else {
		r.aheadBytes = 0
	}
	// Whole records of this size, as a part of one would be read again.
	start := a.Offset &^ (Alignment - 1)
	size := alignUp(a.End()+r.aheadBytes-r.aheadBytes%max(a.Size, 1)) - start
	if r.window = (Address{}); len(r.memory) < size {
		r.memory = Aligned(max(size, min(2*size, 2*aheadBytesMax)))
	}

	r.store.readers <- struct{}{}
	defer func() { <-r.store.readers }()
	file, err := r.store.disk.Open(r.store.path(a.File))
	if err != nil {
		return err
	}
	n, err := file.ReadAt(r.memory[:size], int64(start))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	r.window = Address{a.File, start, n}
	return errors.Join(err, file.Close())
}

// Keep makes the last value stay valid until Release, and counts it as read. It
// reports false if it cannot, because the value came from the disk.
func (r *Reader) Keep() bool {
	if r.current == nil {
		return false
	}
	pins := 0
	if len(r.kept) == 0 || r.kept[len(r.kept)-1].buffer != r.current {
		r.kept, pins = append(r.kept, pin{&r.store.cache, r.current}), 1
	}
	r.store.cache.change(r.current, 0, pins, -1)
	return true
}

func (r *Reader) unpin() {
	if r.current != nil {
		r.store.cache.change(r.current, 0, -1, 0)
		r.current = nil
	}
}

// Rest ends a series of reads. It forgets what was read ahead, which may have
// been in the middle of being written.
func (r *Reader) Rest() {
	r.unpin()
	r.store, r.window = nil, Address{}
	if len(r.memory) > 2*aheadBytesMax {
		r.memory = nil
	}
}

// Release ends what Keep began.
func (r *Reader) Release() {
	for _, p := range r.kept {
		p.cache.change(p.buffer, 0, -1, 0)
	}
	clear(r.kept)
	r.kept = r.kept[:0]
}

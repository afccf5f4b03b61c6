package bulk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Reader reads records from the cache or the disk. The zero value is ready, and
// it is for one goroutine at a time.
type Reader struct {
	store *Store
	// current holds the last value. It is pinned, as is each buffer of fetched and kept.
	current *buffer
	fetched []span
	kept    []pin
	// ownBytes is the size of the reader's own buffers among kept, and usefulBytes
	// that of the records kept in those or declined.
	ownBytes, usefulBytes int
	lastBytes             int // the size of the last record
}

// span is an aligned part of a file, and what could be read of it.
type span struct {
	Address
	buffer *buffer
	data   []byte
	err    error
}

func (s *span) covers(a Address) bool {
	return a.File == s.File && a.Offset >= s.Offset && a.End() <= s.End()
}

type pin struct {
	cache  *cache
	buffer *buffer
}

// Has reports whether Read is likely to find a record in memory.
func (r *Reader) Has(s *Store, a Address) bool {
	return r.fetchedSpan(a) != nil || s.cache.has(a)
}

// fetchedSpan drops the spans before the one that it finds, as records are read in their order.
func (r *Reader) fetchedSpan(a Address) *span {
	for i := range r.fetched {
		if r.fetched[i].covers(a) {
			r.drop(i)
			return &r.fetched[0]
		}
	}
	return nil
}

func (r *Reader) drop(spans int) {
	for _, each := range r.fetched[:spans] {
		r.store.cache.change(each.buffer, 0, -1, 0)
	}
	r.fetched = r.fetched[spans:]
}

// Fetch reads records that are about to be needed from the disk, in place of those
// that it read before. It asks for them all at once, or the disk would serve the
// writer's large requests far better than a reader that is behind already.
func (r *Reader) Fetch(s *Store, records []Address) {
	r.drop(len(r.fetched))
	r.store, r.fetched = s, coalesce(records, s.cache.bufferBytes)
	var b *buffer
	var room []byte
	for i := range r.fetched {
		each := &r.fetched[i]
		if b == nil || each.Size > len(room) {
			b = s.cache.take(0, 0, each.Size)
			room = b.data
		} else {
			s.cache.change(b, 0, 1, 0)
		}
		each.buffer, each.data, room = b, room[:each.Size], room[each.Size:]
	}
	var reading sync.WaitGroup
	for i := range r.fetched {
		s.readers <- struct{}{}
		reading.Go(func() {
			defer func() { <-s.readers }()
			each := &r.fetched[i]
			each.data, each.err = s.readAt(each.Address, each.data)
		})
	}
	reading.Wait()
}

// coalesce joins records that have at most padding between them.
func coalesce(records []Address, spanBytesMax int) (spans []span) {
	for _, a := range records {
		start, end := a.Offset&^(Alignment-1), alignUp(a.End())
		if n := len(spans) - 1; n >= 0 && spans[n].File == a.File && start >= spans[n].Offset && start <= spans[n].End() && end-spans[n].Offset <= spanBytesMax {
			spans[n].Size = max(spans[n].Size, end-spans[n].Offset)
		} else {
			spans = append(spans, span{Address: Address{a.File, start, end - start}})
		}
	}
	return spans
}

func (s *Store) readAt(a Address, into []byte) ([]byte, error) {
	file, err := s.disk.Open(s.path(a.File))
	if err != nil {
		return nil, err
	}
	n, err := file.ReadAt(into, int64(a.Offset))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return into[:n], errors.Join(err, file.Close())
}

// Read returns the value of a record that is written. It is valid until the next
// Read or Rest. All reads between two rests are of one store.
func (r *Reader) Read(s *Store, a Address, key []byte) ([]byte, error) {
	r.unpin()
	r.store, r.lastBytes = s, a.Size
	found := r.fetchedSpan(a)
	if found == nil {
		if r.current = s.cache.find(a); r.current != nil {
			return split(r.current.data[a.Offset-r.current.start:][:a.Size]).Value, nil
		}
		r.Fetch(s, []Address{a})
		found = &r.fetched[0]
	}
	record := found.data[min(a.Offset-found.Offset, len(found.data)):]
	err := found.err
	if size := soundBytes(record, a.File, a.Offset); err == nil && (size == 0 || size != a.Size || !bytes.Equal(split(record).Key, key)) {
		// The file may have been retired and reused while it was open.
		_, gone := s.disk.Stat(s.path(a.File))
		err = cmp.Or(gone, ErrDamaged)
	}
	if err != nil {
		return nil, fmt.Errorf("%s at byte %d: %w", Name(a.File), a.Offset, err)
	}
	r.current = found.buffer
	s.cache.change(r.current, 0, 1, 0)
	return split(record[:a.Size]).Value, nil
}

// Keep makes the last value stay valid until Release, and counts it as read. It declines
// if that would pin far more than the values take, as when each is fetched by itself.
func (r *Reader) Keep() bool {
	own := r.current.file == 0
	if own {
		r.usefulBytes += r.lastBytes
	}
	pins := 0
	if len(r.kept) == 0 || r.kept[len(r.kept)-1].buffer != r.current {
		if own {
			if r.ownBytes > 2*r.usefulBytes {
				return false
			}
			r.ownBytes += len(r.current.data)
		}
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

// Rest ends a series of reads, and must follow any.
func (r *Reader) Rest() {
	r.unpin()
	r.drop(len(r.fetched))
	r.store, r.fetched = nil, nil
}

// Release ends what Keep began.
func (r *Reader) Release() {
	for _, p := range r.kept {
		p.cache.change(p.buffer, 0, -1, 0)
	}
	clear(r.kept)
	r.kept, r.ownBytes, r.usefulBytes = r.kept[:0], 0, 0
}

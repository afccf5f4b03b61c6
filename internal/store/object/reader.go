package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"

	"lakeward/internal/store"
)

const (
	// blockBytes is the unit of reading. An object up to this size takes one request and no spool.
	blockBytes = 1 << 20
	// aheadBlocks is the most that one request fetches.
	aheadBlocks = 8
)

var errReplaced = errors.New("it was replaced while it was being read; try again")

// reader fetches each block of an object once, if the disk has room. A Parquet reader moves
// through hundreds of columns side by side, which would thrash any cache that is
// small enough for memory; so only the first block is kept there, and the others
// go to their own offsets in a sparse spool.
type reader struct {
	store     *Store
	name, key string
	ctx       context.Context
	sizeBytes int64
	version   string

	mu     sync.Mutex
	first  []byte
	spool  *os.File
	held   map[int64]bool // blocks in the spool
	closed bool
}

// Open implements store.Store.
func (s *Store) Open(ctx context.Context, name string) (store.Reader, error) {
	key, err := s.key(ctx, name)
	if err != nil {
		return nil, err
	}
	r := &reader{store: s, name: name, key: key, ctx: context.WithoutCancel(ctx), held: map[int64]bool{}}
	err = r.fetch(ctx, 0, blockBytes, func(content Content, sizeBytes int64) error {
		r.sizeBytes, r.version, r.first = sizeBytes, content.Version, make([]byte, min(sizeBytes, blockBytes))
		_, err := io.ReadFull(content.Body, r.first)
		return err
	})
	// No range fits an empty object.
	if err != nil && !refusedWith(err, http.StatusRequestedRangeNotSatisfiable) {
		return nil, s.wrap("reading", name, err)
	}
	return r, nil
}

func (r *reader) fetch(ctx context.Context, offset, length int64, take func(content Content, sizeBytes int64) error) error {
	_, err := r.store.do(ctx, kindGet, func(ctx context.Context, a attempt) error {
		content, err := a.bucket.Get(ctx, r.key, offset, length)
		if err != nil {
			return err
		}
		defer func() { _ = content.Body.Close() }()
		start, sizeBytes, err := content.extent()
		if err == nil && start != offset {
			err = fmt.Errorf("the store answered from byte %d, not %d; have any proxy before it pass Range on", start, offset)
		}
		if err != nil {
			return final{err}
		}
		a.allow(min(length, sizeBytes))
		return take(content, sizeBytes)
	})
	return err
}

func (r *reader) Size() int64 { return r.sizeBytes }

func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return 0, r.store.wrap("reading", r.name, fs.ErrClosed)
	case offset < 0:
		return 0, r.store.wrap("reading", r.name, fs.ErrInvalid)
	case offset >= r.sizeBytes:
		return 0, io.EOF
	}
	wanted := int(min(int64(len(p)), r.sizeBytes-offset))
	if offset < blockBytes {
		n = copy(p, r.first[offset:])
	}
	if n < wanted {
		if err := r.readSpool(p[n:wanted], offset+int64(n)); err != nil {
			return n, r.store.wrap("reading", r.name, err)
		}
	}
	if wanted < len(p) {
		return wanted, io.EOF
	}
	return wanted, nil
}

func (r *reader) readSpool(p []byte, offset int64) (err error) {
	if r.spool == nil {
		if r.spool, err = r.store.shared.newSpool(); err != nil {
			return err
		}
	}
	for len(p) > 0 {
		block := offset / blockBytes
		if !r.held[block] {
			if err := r.load(block); err != nil {
				return err
			}
		}
		n, err := r.spool.ReadAt(p[:min(int64(len(p)), (block+1)*blockBytes-offset)], offset)
		if err != nil {
			return spoolError(err)
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// forget takes the spool's blocks out of the shared count.
func (r *reader) forget() {
	r.store.shared.spooledBytes.Add(-int64(len(r.held)) * blockBytes)
	clear(r.held)
}

// load fetches a block, and the missing ones that follow it.
func (r *reader) load(block int64) error {
	end := block + 1
	for end < block+aheadBlocks && end*blockBytes < r.sizeBytes && !r.held[end] {
		end++
	}
	// Refusing would stop the commits that make room, so a short disk costs requests instead.
	if !r.store.shared.canSpool((end - block) * blockBytes) {
		end = block + 1
	}
	if !r.store.shared.canSpool(blockBytes) {
		r.forget()
		if err := r.spool.Truncate(0); err != nil {
			return spoolError(err)
		}
	}
	offset := block * blockBytes
	length := min(end*blockBytes, r.sizeBytes) - offset
	err := r.fetch(r.ctx, offset, length, func(content Content, sizeBytes int64) error {
		if content.Version != r.version || sizeBytes != r.sizeBytes {
			return final{errReplaced}
		}
		_, err := io.CopyN(io.NewOffsetWriter(r.spool, offset), content.Body, length)
		if errors.As(err, new(*fs.PathError)) {
			return spoolError(err)
		}
		return err
	})
	for ; err == nil && block < end; block++ {
		r.held[block] = true
		r.store.shared.spooledBytes.Add(blockBytes)
	}
	return err
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spool != nil {
		_ = r.spool.Close() // Its content is of no more use.
	}
	r.forget()
	r.first, r.spool, r.closed = nil, nil, true
	return nil
}

package object

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"lakeward/internal/store"
)

const (
	// PartBytes is above S3's least size of a part, and a multiple of Google's 256 KiB.
	// An object up to this size takes one request.
	PartBytes = 8 << 20
	// PartsMax is S3's limit.
	PartsMax    = 10_000
	inFlightMax = 4
)

// writer fills one part while the ones before it are on their way. It waits only
// for its own parts, never for memory that another writer holds: when the budget
// is spent and it has nothing in flight, it spills. So any number of writers can
// be open, in one goroutine too, and a stuck one holds up no other.
type writer struct {
	store     *Store
	name, key string
	ctx       context.Context
	cancel    context.CancelFunc

	part     *buffer
	upload   Upload // nil until a second part is needed
	parts    int
	inFlight int
	results  chan error // one from each part's goroutine
	err      error      // the first failure; nothing is published after one
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, name string) (store.Writer, error) {
	key, err := s.key(ctx, name)
	if err != nil {
		return nil, err
	}
	w := &writer{store: s, name: name, key: key, part: &buffer{shared: s.shared}, results: make(chan error, inFlightMax)}
	w.ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return w, nil
}

func (w *writer) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		// A full part waits for the next byte, as it may be the last.
		if w.part.sizeBytes == PartBytes {
			w.send(false)
			continue
		}
		piece := p[written:min(len(p), written+PartBytes-int(w.part.sizeBytes))]
		taken := w.part.fill(piece)
		switch {
		case taken > 0:
			written += taken
		case w.inFlight > 0:
			w.await(w.inFlight - 1)
		default:
			if w.err = w.part.spill(piece); w.err == nil {
				written += len(piece)
			}
		}
	}
	return written, w.store.wrap("writing", w.name, w.err)
}

// await returns once at most so many parts are in flight.
func (w *writer) await(inFlight int) {
	for ; w.inFlight > inFlight; w.inFlight-- {
		if err := <-w.results; err != nil && w.err == nil {
			w.err = err
			w.cancel()
		}
	}
}

func (w *writer) send(last bool) {
	if w.upload == nil {
		_, w.err = w.store.do(w.ctx, kindUpload, func(ctx context.Context, a attempt) (err error) {
			w.upload, err = a.bucket.Begin(ctx, w.key)
			return err
		})
	}
	switch {
	case w.err != nil:
	case w.parts == PartsMax:
		w.err = fmt.Errorf("it is over the limit of %d parts of %d MiB; choose a smaller file size", PartsMax, PartBytes>>20)
	case w.upload.InOrder():
		w.await(0)
	default:
		w.await(inFlightMax - 1)
	}
	if w.err != nil {
		return
	}
	upload, part, index := w.upload, w.part, w.parts
	w.part, w.parts, w.inFlight = &buffer{shared: w.store.shared}, w.parts+1, w.inFlight+1
	go func() {
		_, err := w.store.do(w.ctx, kindUpload, func(ctx context.Context, a attempt) error {
			a.allow(part.sizeBytes)
			return upload.Send(ctx, Part{Index: index, Last: last, Body: io.NewSectionReader(part, 0, part.sizeBytes)})
		})
		part.release()
		w.results <- err
	}()
}

func (w *writer) Finish() error {
	defer w.Abort()
	switch {
	case w.err != nil:
	case w.upload == nil:
		_, w.err = w.store.put(w.ctx, w.key, w.part, w.part.sizeBytes, false)
	default:
		w.finishUpload()
	}
	return w.store.wrap("writing", w.name, w.err)
}

func (w *writer) finishUpload() {
	w.send(true)
	if w.await(0); w.err != nil {
		return
	}
	_, w.err = w.store.do(w.ctx, kindUpload, func(ctx context.Context, a attempt) error {
		a.allow(PartBytes) // Joining the parts takes a server a while.
		return w.upload.Finish(ctx, w.parts)
	})
	if w.err == nil {
		w.upload = nil
	}
}

func (w *writer) Abort() {
	// A part that is cut off can still arrive after the abort, and stay. So those
	// in flight get to end, unless one has failed.
	w.await(0)
	w.cancel()
	w.part.release()
	if upload := w.upload; upload != nil {
		// What this cannot remove is left to the bucket's own expiry.
		_, _ = w.store.do(context.WithoutCancel(w.ctx), kindDelete, func(ctx context.Context, _ attempt) error { return upload.Abort(ctx) })
	}
	w.upload, w.err = nil, fs.ErrClosed
}

package sender

import (
	"context"
	"sync"
	"time"

	"lakeward/internal/sender/input"
)

const (
	// batchBytes is within the server's share of memory for small requests.
	batchBytes = 1 << 20
	// batchRecordsMax keeps the framing of tiny records within that share too.
	batchRecordsMax = 20_000
	// linger is how long the records of a slow pipe wait for more.
	linger = 200 * time.Millisecond
)

// batch is the records of one request.
type batch struct {
	// body is JSON Lines.
	body    []byte
	origins []origin
}

type origin struct {
	file  *input.File
	place int64
}

// queue passes batches from one goroutine that reads to one that sends. It holds
// one batch, which the reader fills while the one before is under way.
type queue struct {
	mu      sync.Mutex
	filling batch
	// firstRecords, unless 0, is the exact size of the first batch.
	firstRecords int64
	full, ended  bool
	// err is why the reader ended.
	err error
	// filled and taken each wake the other side.
	filled, taken chan struct{}
}

func newQueue(firstRecords int64) *queue {
	return &queue{firstRecords: firstRecords, filled: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (q *queue) add(ctx context.Context, record []byte, from origin) error {
	q.mu.Lock()
	for !q.hasRoom(len(record)) {
		q.full = true
		q.mu.Unlock()
		signal(q.filled)
		select {
		case <-q.taken:
		case <-ctx.Done():
			return ctx.Err()
		}
		q.mu.Lock()
	}
	defer q.mu.Unlock()
	q.filling.body = append(append(q.filling.body, record...), '\n')
	q.filling.origins = append(q.filling.origins, from)
	if n := int64(len(q.filling.origins)); n == 1 || n == q.firstRecords {
		q.full = n == q.firstRecords
		signal(q.filled)
	}
	return nil
}

func (q *queue) hasRoom(bytes int) bool {
	n := len(q.filling.origins)
	return n == 0 || !q.full && n < batchRecordsMax && len(q.filling.body)+bytes < batchBytes
}

func (q *queue) end(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ended, q.err = true, err
	signal(q.filled)
}

// take exchanges a spent batch for the next. After the last it returns an empty
// one, with the reader's error.
func (q *queue) take(ctx context.Context, spent batch) (batch, error) {
	var lingered <-chan time.Time
	for due := false; ctx.Err() == nil; {
		q.mu.Lock()
		next, ended, err := q.filling, q.ended, q.err
		if ready := len(next.origins) > 0 && (q.full || ended || due); ready {
			q.filling, q.full, q.firstRecords = batch{spent.body[:0], spent.origins[:0]}, false, 0
			q.mu.Unlock()
			signal(q.taken)
			return next, nil
		}
		if len(next.origins) > 0 && q.firstRecords == 0 && lingered == nil {
			lingered = time.After(linger)
		}
		if q.mu.Unlock(); ended {
			return batch{}, err
		}
		select {
		case <-q.filled:
		case <-lingered:
			due = true
		case <-ctx.Done():
		}
	}
	return batch{}, ctx.Err()
}

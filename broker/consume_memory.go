package broker

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// scansMax bounds the reads that are in the WAL at once. Each can pin a memtable
// and a few of the WAL's buffers.
const scansMax = 4

// readers is what all consumers share. Producers use none of it.
type readers struct {
	memoryBytes int64
	memory      *semaphore.Weighted
	usedBytes   atomic.Int64
	waiting     atomic.Int64 // for memory
	scans       *semaphore.Weighted
	times       timeIndex
}

func newReaders(memoryBytes int64) *readers {
	return &readers{
		memoryBytes: memoryBytes, memory: semaphore.NewWeighted(memoryBytes), scans: semaphore.NewWeighted(scansMax),
		times: timeIndex{turn: semaphore.NewWeighted(1), topics: map[string][]timeSpan{}},
	}
}

// ReadLease is memory for what a consumer has read and not yet sent. It is safe
// for concurrent use, and nil is an empty one.
type ReadLease struct {
	readers *readers

	mu        sync.Mutex
	sizeBytes int64
}

// Reserve waits for memory, in the order of the calls. Whoever asks for more than
// there is gets all of it, so that the largest batch can be read. The caller must
// hold no other lease while it waits.
func (c Consumer) Reserve(ctx context.Context, sizeBytes int) (*ReadLease, error) {
	lease := c.lease(sizeBytes)
	if lease.readers.memory.TryAcquire(lease.sizeBytes) {
		return lease.granted(), nil
	}
	lease.readers.waiting.Add(1)
	defer lease.readers.waiting.Add(-1)
	if err := lease.readers.memory.Acquire(ctx, lease.sizeBytes); err != nil {
		return nil, err
	}
	return lease.granted(), nil
}

// TryReserve is Reserve, but returns nil rather than wait.
func (c Consumer) TryReserve(sizeBytes int) *ReadLease {
	if lease := c.lease(sizeBytes); lease.readers.memory.TryAcquire(lease.sizeBytes) {
		return lease.granted()
	}
	return nil
}

func (c Consumer) lease(sizeBytes int) *ReadLease {
	r := c.broker.readers
	return &ReadLease{readers: r, sizeBytes: min(int64(max(sizeBytes, 0)), r.memoryBytes)}
}

func (l *ReadLease) granted() *ReadLease {
	l.readers.usedBytes.Add(l.sizeBytes)
	return l
}

// Wanted reports whether another consumer is waiting for memory.
func (l *ReadLease) Wanted() bool { return l != nil && l.readers.waiting.Load() > 0 }

// Shrink gives back all but sizeBytes.
func (l *ReadLease) Shrink(sizeBytes int) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if spare := l.sizeBytes - int64(max(sizeBytes, 0)); spare > 0 {
		l.sizeBytes -= spare
		l.readers.usedBytes.Add(-spare)
		l.readers.memory.Release(spare)
	}
}

// Release gives all back. It may be called again.
func (l *ReadLease) Release() { l.Shrink(0) }

package lakewriter

import (
	"context"
	"sync"
)

const (
	// A commit's files are in memory several times over, with their statistics.
	partitionBytes                    = 16 << 10
	partitionsLeast, partitionsUtmost = 1000, 10_000
	// freeHeldBytes is the waiting rows that any range may hold without asking.
	freeHeldBytes = 1 << 20
)

// partitionsMax is the number of partitions at which a range ends.
func (p *workerPool) partitionsMax() int {
	return int(min(max(p.memoryBytes/partitionBytes, partitionsLeast), partitionsUtmost))
}

// allowance is a spread's memory for waiting rows. Nobody waits for more, so a table
// that has much of it, and a slow store, cannot hold up another.
type allowance struct {
	workers    *workerPool
	takenBytes int64
}

func (a *allowance) sizeBytes() int64 { return freeHeldBytes + a.takenBytes }

// cover grows towards a size, and reports whether it got there. One spread gets at
// most half of what there is.
func (a *allowance) cover(sizeBytes int64) bool {
	for a.sizeBytes() < sizeBytes {
		if a.takenBytes+freeHeldBytes > a.workers.waitingBytes()/2 || !a.workers.waiting.TryAcquire(freeHeldBytes) {
			return false
		}
		a.takenBytes += freeHeldBytes
	}
	return true
}

func (a *allowance) returnAll() {
	a.workers.waiting.Release(a.takenBytes)
	a.takenBytes = 0
}

// openFiles counts a spread's open files. Beyond those of its own job, it borrows the
// idle places of others, but never the last quarter of them, and never waits for one.
type openFiles struct {
	gate gate
	// freed is a signal.
	freed chan struct{}

	mu             sync.Mutex
	open, borrowed int
}

// tryTake counts one more file, if that leaves some spare.
func (f *openFiles) tryTake(spare int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open+spare >= jobFiles*(1+f.borrowed) {
		if 2*f.borrowed >= cap(f.gate) || 4*(len(f.gate)+1) > 3*cap(f.gate) || !f.gate.tryEnter() {
			return false
		}
		f.borrowed++
	}
	f.open++
	return true
}

// take waits only for the spread's own files. One goroutine may call it.
func (f *openFiles) take(ctx context.Context, spare int) error {
	for !f.tryTake(spare) {
		select {
		case <-f.freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// give is called only once the job's other file is closed. It returns a place that is
// no longer used, so that whoever waits at the gate comes first.
func (f *openFiles) give() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open--; f.borrowed > 0 && f.open < jobFiles*f.borrowed {
		f.borrowed--
		f.gate.leave()
	}
	signal(f.freed)
}

func (f *openFiles) returnAll() {
	for ; f.borrowed > 0; f.borrowed-- {
		f.gate.leave()
	}
}

package admission

import (
	"context"
	"fmt"
	"time"

	"lakeward/internal/entry"
)

var errOutgrown = fmt.Errorf("%w: once converted, its request needs more memory than one request may have; send smaller requests, or raise --memory", entry.ErrTooLarge)

// Extend waits for more memory, for a copy of about the request's own size. As
// in Reserve, a request larger than its share takes all of the share.
//
// Requests that fill a share and all wait there for more would wait for each
// other, so the waiting is done in the parked share, which they leave for good.
func (l *Lease) Extend(ctx context.Context, deadline time.Time, moreBytes int) error {
	if l == nil {
		return nil
	}
	more, parked := min(int64(moreBytes), l.shareBytes()-l.bytes), &l.memory.parked
	switch {
	case l.tryGrow(more):
	case l.pool == parked:
		return ErrMemory
	case l.bytes+more <= parked.capacity:
		if !parked.acquire(ctx, deadline, l.bytes+more) {
			return ErrMemory
		}
		l.moveTo(parked, more)
	case l.pool.acquire(ctx, deadline, more):
		l.bytes += more
	default:
		return ErrMemory
	}
	return nil
}

// Grow takes more memory if it is free now.
func (l *Lease) Grow(moreBytes int) error {
	switch {
	case l == nil:
	case l.bytes+int64(moreBytes) > l.shareBytes():
		return errOutgrown
	case !l.tryGrow(int64(moreBytes)):
		return ErrMemory
	}
	return nil
}

// shareBytes is the most that one request can have.
func (l *Lease) shareBytes() int64 { return l.memory.large.capacity }

// tryGrow looks for room in the lease's own share, then in those for the unusual.
func (l *Lease) tryGrow(more int64) bool {
	if more == 0 || l.pool.tryAcquire(more) {
		l.bytes += more
		return true
	}
	for _, p := range [...]*pool{&l.memory.large, &l.memory.parked} {
		if p != l.pool && p.tryAcquire(l.bytes+more) {
			l.moveTo(p, more)
			return true
		}
	}
	return false
}

// moveTo follows the acquiring of the lease's bytes, and more, from p.
func (l *Lease) moveTo(p *pool, more int64) {
	l.pool.release(l.bytes)
	l.pool, l.bytes = p, l.bytes+more
}

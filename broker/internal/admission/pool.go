package admission

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// pool is a budget of bytes.
//
// Waiters are served from the two ends of the queue in turn. The old end
// ensures that everyone is served; the new end, that a newcomer is not stuck
// behind a crowd of clients that will each stall in their turn.
type pool struct {
	capacity int64

	mu         sync.Mutex
	used       int64
	waiters    list.List // of *waiter
	newestNext bool
}

type waiter struct {
	bytes   int64
	granted chan struct{}
}

func (p *pool) tryAcquire(bytes int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiters.Len() > 0 || p.used+bytes > p.capacity {
		return false
	}
	p.used += bytes
	return true
}

func (p *pool) acquire(ctx context.Context, deadline time.Time, bytes int64) bool {
	if p.tryAcquire(bytes) {
		return true
	}
	w := &waiter{bytes: bytes, granted: make(chan struct{})}
	p.mu.Lock()
	place := p.waiters.PushBack(w)
	p.grant()
	p.mu.Unlock()
	if _, ok := receive(ctx, deadline, w.granted); ok {
		return true
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-w.granted:
		return true
	default:
		p.waiters.Remove(place)
		p.grant()
		return false
	}
}

func (p *pool) release(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used -= bytes
	p.grant()
}

func (p *pool) grant() {
	for p.waiters.Len() > 0 {
		place := p.waiters.Front()
		if p.newestNext {
			place = p.waiters.Back()
		}
		w := place.Value.(*waiter)
		if p.used+w.bytes > p.capacity {
			return
		}
		p.used += w.bytes
		p.waiters.Remove(place)
		p.newestNext = !p.newestNext
		close(w.granted)
	}
}

func (p *pool) state() (usedBytes int64, waiters int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used, p.waiters.Len()
}

package admission

import (
	"context"
	"io"
	"time"

	"lakeward/internal/recycle"
)

// ordinaryBytesMax covers the largest request that clients send by default.
const ordinaryBytesMax = 5 << 18

var buffers recycle.Buffers

// Memory is the budget for requests. It has three shares, so that neither
// large requests nor those that wait for a stuck topic can crowd out the rest.
type Memory struct {
	ordinary, large, parked pool
}

// NewMemory returns a budget of the given size.
func NewMemory(bytes int64) *Memory {
	m := new(Memory)
	m.ordinary.capacity = max(bytes*3/8, 1)
	m.large.capacity = max(bytes*3/8, 1)
	m.parked.capacity = bytes / 4
	return m
}

// UsedBytes returns how much is leased.
func (m *Memory) UsedBytes() (total int64) {
	for _, p := range [...]*pool{&m.ordinary, &m.large, &m.parked} {
		used, _ := p.state()
		total += used
	}
	return total
}

// LimitBytes returns how much can be leased, in all shares together.
func (m *Memory) LimitBytes() int64 {
	return m.ordinary.capacity + m.large.capacity + m.parked.capacity
}

// Fullness is the part in use of the share for ordinary requests.
func (m *Memory) Fullness() float64 {
	used, _ := m.ordinary.state()
	return float64(used) / float64(m.ordinary.capacity)
}

// Lease is one request's part of the budget. One goroutine uses it at a time.
// A nil lease holds nothing.
type Lease struct {
	memory *Memory
	pool   *pool // nil once released
	bytes  int64
	buffer *[]byte
	free   func() // of what Adopt put in the buffer's place
}

// Reserve leases room for a whole request, so that a request that has begun
// can always finish. It allocates nothing. A request larger than its share
// takes all of the share.
func (m *Memory) Reserve(ctx context.Context, deadline time.Time, size int) (*Lease, error) {
	p := &m.ordinary
	if size > ordinaryBytesMax {
		p = &m.large
	}
	bytes := min(int64(recycle.Rounded(size)), p.capacity)
	if !p.acquire(ctx, deadline, bytes) {
		return nil, ErrMemory
	}
	return &Lease{memory: m, pool: p, bytes: bytes}, nil
}

// Fill reads size bytes into the lease's buffer. Beyond an ordinary request's
// size, the buffer grows only as the bytes arrive.
func (l *Lease) Fill(r io.Reader, size int) ([]byte, error) {
	var data []byte
	for len(data) < size {
		next := min(size, max(4*len(data), ordinaryBytesMax))
		buffer := buffers.Get(next)
		filled := copy(*buffer, data)
		l.DropBuffer()
		l.buffer, data = buffer, *buffer
		if _, err := io.ReadFull(r, data[filled:]); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// Wanted reports whether others are waiting for the memory that l holds.
func (l *Lease) Wanted() bool {
	if l == nil || l.pool == nil {
		return false
	}
	_, waiters := l.pool.state()
	return waiters > 0
}

// Park moves the lease to the share for requests that must wait for something
// slow. It reports false, and changes nothing, if that share is full.
func (l *Lease) Park() bool {
	if l == nil || l.pool == &l.memory.parked {
		return true
	}
	if l.pool == nil || !l.memory.parked.tryAcquire(l.bytes) {
		return false
	}
	l.pool.release(l.bytes)
	l.pool = &l.memory.parked
	return true
}

// Adopt drops the buffer for other memory, such as a batch that was built from
// it. The lease calls free wherever it would have dropped the buffer.
func (l *Lease) Adopt(free func()) {
	l.DropBuffer()
	l.free = free
}

// DropBuffer ends the use of what Fill returned and keeps the reservation,
// which then stands for the WAL's unsynced copy.
func (l *Lease) DropBuffer() {
	if l == nil {
		return
	}
	if l.free != nil {
		l.free()
	}
	buffers.Put(l.buffer)
	l.buffer, l.free = nil, nil
}

// Release gives everything back. It may be called again.
func (l *Lease) Release() {
	if l != nil && l.pool != nil {
		l.DropBuffer()
		l.pool.release(l.bytes)
		l.pool = nil
	}
}

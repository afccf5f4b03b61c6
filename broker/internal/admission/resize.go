package admission

import (
	"context"
	"errors"
	"io"
	"time"

	"lakeward/internal/recycle"
)

// Steps are the sizes to lease for, in turn, while a request's size is unknown.
// Only the last is a large request's, so none waits in that share for more of it.
func Steps(bytesMax int) []int {
	return []int{min(64<<10, bytesMax), min(ordinaryBytesMax, bytesMax), bytesMax}
}

// ReserveTwice is Reserve for a request and a copy of it.
func (m *Memory) ReserveTwice(ctx context.Context, deadline time.Time, size int) (*Lease, error) {
	p, bytes := m.twice(size)
	if !p.acquire(ctx, deadline, bytes) {
		return nil, ErrMemory
	}
	return &Lease{memory: m, pool: p, bytes: bytes}, nil
}

func (m *Memory) twice(size int) (p *pool, bytes int64) {
	if p = &m.ordinary; size > ordinaryBytesMax {
		p = &m.large
	}
	return p, min(2*int64(recycle.Rounded(size)), p.capacity)
}

// TryResize is Resize if that takes no wait.
func (l *Lease) TryResize(size int) bool {
	switch p, bytes := l.memory.twice(size); {
	case bytes <= l.bytes && (p == l.pool || p == &l.memory.ordinary):
		l.pool.release(l.bytes - bytes)
		l.bytes = bytes
	case p == l.pool && p.tryAcquire(bytes-l.bytes):
		l.bytes = bytes
	case p != l.pool && p.tryAcquire(bytes):
		l.moveTo(p, bytes-l.bytes)
	default:
		return false
	}
	return true
}

// Resize makes the lease what ReserveTwice gives for a size that has come to
// light. It keeps the buffer. It waits in the parked share if there is room, for
// Extend's reason.
func (l *Lease) Resize(ctx context.Context, deadline time.Time, size int) error {
	if l.TryResize(size) {
		return nil
	}
	l.Park()
	switch p, bytes := l.memory.twice(size); {
	case p == l.pool && p.acquire(ctx, deadline, bytes-l.bytes):
		l.bytes = bytes
	case p != l.pool && p.acquire(ctx, deadline, bytes):
		l.moveTo(p, bytes-l.bytes)
	default:
		return ErrMemory
	}
	return nil
}

// Keep replaces the lease's buffer with one of the given size that starts with a copy of data.
func (l *Lease) Keep(data []byte, size int) []byte {
	buffer := buffers.Get(size)
	copy(*buffer, data)
	l.DropBuffer()
	l.buffer = buffer
	return *buffer
}

// FillUpTo is Fill for a request that begins with data and may end before size, which is no error.
func (l *Lease) FillUpTo(r io.Reader, data []byte, size int) ([]byte, error) {
	for room := data; len(data) < size; {
		if len(data) == len(room) {
			room = l.Keep(data, min(size, max(4*len(data), ordinaryBytesMax)))
		}
		n, err := r.Read(room[len(data):])
		if data = room[:len(data)+n]; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}

package broker

import (
	"context"
	"time"

	"lakeward/broker/internal/admission"
)

// Lease is the memory of one request. A door reads the request with its Fill
// method, drops a client that stalls while Wanted is true, and then either
// passes it to Produce or calls Release.
type Lease = admission.Lease

// Reserve waits for the memory to read a request of the given size. At the
// deadline it fails with ErrOverloaded.
func (b *Broker) Reserve(ctx context.Context, deadline time.Time, size int) (*Lease, error) {
	return b.memory.Reserve(ctx, deadline, size)
}

// Reserve is the broker's, for a request that brings records. It first waits for
// the principal's rate, so that a client which is held back holds no memory.
func (s *Stream) Reserve(ctx context.Context, deadline time.Time, size int) (*Lease, error) {
	if err := s.principal.Throttle(ctx, deadline, size); err != nil {
		return nil, &admission.Refusal{Reason: "rate_limit", Message: err.Error()}
	}
	return s.broker.Reserve(ctx, deadline, size)
}

// Fullness is how much is in use, from 0 to 1, of the memory for requests and of the budget for the backlog.
func (b *Broker) Fullness() (memory, backlog float64) {
	_, backlogBytes := b.log.Backlog("")
	return b.memory.Fullness(), float64(backlogBytes) / float64(b.options.DiskBytes)
}

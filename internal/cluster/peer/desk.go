package peer

import (
	"context"
	"sync"

	"lakeward/internal/cluster"
)

// Desk is where a transport's incoming calls find their callee. The zero value has none.
type Desk struct {
	mu      sync.Mutex
	serving *Service
}

// Service is one call of Serve.
type Service struct {
	cluster.Callee
	// Context ends when calls should.
	Context context.Context
	calls   sync.WaitGroup
}

// Serve implements cluster.Transport.
func (d *Desk) Serve(ctx context.Context, callee cluster.Callee) {
	s := &Service{Callee: callee, Context: ctx}
	d.mu.Lock()
	d.serving = s
	d.mu.Unlock()
	<-ctx.Done()
	d.mu.Lock()
	if d.serving == s {
		d.serving = nil
	}
	d.mu.Unlock()
	s.calls.Wait()
}

// Enter returns nil if nothing serves. Otherwise Serve does not return until the caller leaves.
func (d *Desk) Enter() *Service {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.serving != nil {
		d.serving.calls.Add(1)
	}
	return d.serving
}

// Leave ends a call that Enter began.
func (s *Service) Leave() { s.calls.Done() }

package node

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"lakeward/internal/cluster/load"
)

const drainCheckInterval = 10 * time.Millisecond

var errDraining = errors.New("draining")

// drainAfter returns the context in which the doors serve. With a drain time-out, that outlasts ctx
// until the connections have moved, and the node is aborted if it has not finished in time.
func (n *Node) drainAfter(ctx context.Context) (_ context.Context, finished func()) {
	timeout := n.config.Cluster.DrainTimeout
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	var drainer sync.WaitGroup
	drainer.Go(func() {
		select {
		case <-ctx.Done():
		case <-done:
			return
		}
		// The last tenth is for closing the log and the ports.
		defer time.AfterFunc(timeout-timeout/10, n.abort).Stop()
		n.drain(serving, timeout/10, timeout/2)
		stopServing()
		<-done
	})
	return serving, func() {
		stopServing()
		close(done)
		drainer.Wait()
	}
}

// drain serves on for the notice, in which balancers stop sending clients. It then
// dismisses the connections, and returns when they have gone, or at the limit.
func (n *Node) drain(ctx context.Context, notice, limit time.Duration) {
	r, t := &n.routing, n.term.Load()
	if n.state() == load.Down {
		return
	}
	r.draining.Store(true)
	n.options.Logger.Info("draining: connections are moved once balancers have noticed", "notice", notice, "connections", r.roster.Len())
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	pause := func(d time.Duration) (going bool) {
		select {
		case <-time.After(d):
			return true
		case <-ctx.Done():
		case <-t.over:
		}
		return false
	}
	if !pause(notice) {
		return
	}
	// A balancer that has yet to notice is refused, and tries another node. HTTP stays open for the probes.
	r.shut.Store(true)
	n.closeDoors()
	r.roster.Drain()
	for r.roster.Len() > 0 {
		if !pause(drainCheckInterval) {
			n.options.Logger.Warn("closing the connections that have not moved", "connections", r.roster.Len())
			return
		}
	}
}

// drainable hides from a door that a drain has closed its port, at which the door would end its connections.
type drainable struct {
	net.Listener
	routing *routing
	// closed is closed by the door, which from then on expects Accept to fail.
	closed  chan struct{}
	closing sync.Once
}

func (r *routing) drainable(l net.Listener) net.Listener {
	return &drainable{Listener: l, routing: r, closed: make(chan struct{})}
}

func (l *drainable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil && l.routing.shut.Load() {
		<-l.closed
	}
	return conn, err
}

func (l *drainable) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

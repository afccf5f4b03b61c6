package tcp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"lakeward/internal/cluster/load"
	"lakeward/internal/warn"
)

const acceptRetryInterval = 100 * time.Millisecond

// Options configures NewPort. Only TLS, Roster and Registerer may be missing.
type Options struct {
	// Protocol names the door in logs and metrics.
	Protocol string
	TLS      *tls.Config
	// PlaintextAdvice says how a client of this protocol turns TLS on.
	PlaintextAdvice string

	ConnectionsMax int
	// StrangersMax bounds the connections that have yet to be admitted, and
	// AuthenticationTimeout their time. Zero admits all at once.
	StrangersMax          int
	AuthenticationTimeout time.Duration
	// StallTimeout closes a connection that stops within a request, or does not take its answers.
	StallTimeout time.Duration
	// ReadsWhileEnding lets what has arrived be read after a connection's context
	// has ended. The door must then stop by itself.
	ReadsWhileEnding bool
	// Roster gets the connections that enlist.
	Roster *load.Roster

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Port accepts a door's connections, on any number of listeners.
type Port struct {
	options          Options
	slots, strangers *semaphore.Weighted
	connections      prometheus.Gauge
	drops            *prometheus.CounterVec
	warn.Limiter
}

// NewPort returns a usable port even if its metrics cannot be registered.
func NewPort(o Options) (*Port, error) {
	prefix := "lakeward_" + strings.ToLower(o.Protocol)
	p := &Port{
		options: o, slots: semaphore.NewWeighted(int64(o.ConnectionsMax)), strangers: semaphore.NewWeighted(int64(o.StrangersMax)),
		connections: prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + "_connections", Help: "Open " + o.Protocol + " connections."}),
		drops:       prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + "_connections_dropped_total", Help: o.Protocol + " connections that the server closed."}, []string{"reason"}),
		Limiter:     warn.Limiter{Logger: o.Logger},
	}
	limit := prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + "_connections_limit", Help: "The most " + o.Protocol + " connections."})
	limit.Set(float64(o.ConnectionsMax))
	return p, p.Register(p.connections, limit, p.drops)
}

// Register adds metrics of the door.
func (p *Port) Register(collectors ...prometheus.Collector) error {
	if p.options.Registerer == nil {
		return nil
	}
	for _, c := range collectors {
		if err := p.options.Registerer.Register(c); err != nil {
			return fmt.Errorf("registering the %s metrics: %w", p.options.Protocol, err)
		}
	}
	return nil
}

// Serve runs serve for each connection, until ctx ends. It then closes the listener,
// waits for them and returns nil. A connection's context ends with ctx or its End.
func (p *Port) Serve(ctx context.Context, listener net.Listener, serve func(context.Context, *Socket)) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	workers.Go(func() {
		<-ctx.Done()
		_ = listener.Close() // Accept reports anything that matters.
	})
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil && p.slots.TryAcquire(1):
			workers.Go(func() {
				defer p.slots.Release(1)
				p.connections.Inc()
				defer p.connections.Dec()
				p.ServeConn(ctx, conn, serve)
			})
		case err == nil:
			p.turnAway(conn, Dropf("connection_limit", "%d connections are open, which is the limit; see docs/limits.md for how it follows --memory and `ulimit -n`", p.options.ConnectionsMax))
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accepting %s connections on %s: %w", p.options.Protocol, listener.Addr(), err)
		default:
			// Running out of file descriptors passes as connections end.
			p.Warn("accept", "cannot accept "+p.options.Protocol+" connections", "error", err)
			Pause(ctx, acceptRetryInterval)
		}
	}
}

// ServeConn is Serve for one connection, outside ConnectionsMax.
func (p *Port) ServeConn(ctx context.Context, conn net.Conn, serve func(context.Context, *Socket)) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s := &Socket{Conn: conn, End: cancel, Admit: func() {}, port: p, ctx: ctx, wire: wire{Conn: conn}}
	if p.options.StrangersMax > 0 {
		if !p.strangers.TryAcquire(1) {
			p.turnAway(conn, Dropf("stranger_limit", "%d connections have yet to authenticate, which is the limit", p.options.StrangersMax))
			return
		}
		timer := time.AfterFunc(p.options.AuthenticationTimeout, func() {
			cancel(Dropf("authentication_timeout", "it did not authenticate within %v", p.options.AuthenticationTimeout))
		})
		s.Admit = sync.OnceFunc(func() {
			timer.Stop()
			p.strangers.Release(1)
		})
		defer s.Admit()
	}

	interrupted := make(chan struct{})
	stopInterrupt := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		// These fail only if the connection is closed, which interrupts it too.
		_ = conn.SetReadDeadline(time.Now())
		_ = conn.SetWriteDeadline(time.Now().Add(endingWriteTimeout))
	})
	defer func() { s.listed.Remove() }()
	serve(ctx, s)
	if !stopInterrupt() {
		<-interrupted
	}
	s.wire.polling = false
	closeGently(s.Conn)
}

func (p *Port) turnAway(conn net.Conn, why error) {
	p.dropped(conn, why)
	_ = conn.Close() // Nothing was written.
}

func (p *Port) dropped(conn net.Conn, err error) {
	drop, ok := errors.AsType[*Drop](err)
	if !ok {
		return
	}
	p.drops.WithLabelValues(drop.Reason).Inc()
	if !errors.Is(err, ErrIdle) {
		p.Warn(drop.Reason, "closed a connection", "protocol", p.options.Protocol, "from", conn.RemoteAddr().String(), "error", err)
	}
}

// Pause sleeps unless ctx ends.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"lakeward/broker"
	"lakeward/internal/auth"
)

// Options configures NewServer. Zero means the default.
type Options struct {
	// Advertise is the host:port that clients are told to connect to. If it is
	// empty, each is told the address that it reached.
	Advertise string
	// RequestBytesMax bounds a Produce request: 16 MiB, and 64 KiB for its framing.
	RequestBytesMax int
	// ConnectionsMax bounds open connections: 4,096.
	ConnectionsMax int
	// IdleTimeout closes a connection that sends no request: 10 minutes.
	IdleTimeout time.Duration
	// StallTimeout closes one that stops within a request, or does not take
	// its answers: 30 seconds.
	StallTimeout time.Duration

	// Guard turns on TLS and SASL, as far as it has them.
	Guard *auth.Guard
	// AuthenticationTimeout closes a connection that has not authenticated: 10 seconds.
	AuthenticationTimeout time.Duration
	// StrangersMax bounds the connections that have yet to authenticate: half of all.
	StrangersMax int

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

const acceptRetryInterval = 100 * time.Millisecond

// Server serves the Kafka protocol.
type Server struct {
	broker           *broker.Broker
	options          Options
	tls              *tls.Config // nil for plaintext
	slots, strangers *semaphore.Weighted
	metrics          *metrics
	// advertised is the zero address if Options.Advertise is empty.
	advertised address
	err        error // from the options, for Serve to return
}

type address struct {
	host string
	port int32
}

func parseAddress(hostPort string) (address, error) {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return address{}, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return address{}, errors.New("clients cannot connect to it")
	}
	return address{host, int32(port)}, nil
}

// NewServer returns a server for b. Serve reports any mistake in the options.
func NewServer(b *broker.Broker, o Options) *Server {
	o.RequestBytesMax = cmp.Or(o.RequestBytesMax, 16<<20+64<<10)
	o.ConnectionsMax = cmp.Or(o.ConnectionsMax, 4096)
	o.IdleTimeout = cmp.Or(o.IdleTimeout, 10*time.Minute)
	o.StallTimeout = cmp.Or(o.StallTimeout, 30*time.Second)
	o.AuthenticationTimeout = cmp.Or(o.AuthenticationTimeout, 10*time.Second)
	o.StrangersMax = cmp.Or(o.StrangersMax, (o.ConnectionsMax+1)/2)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	s := &Server{broker: b, options: o, tls: o.Guard.TLS()}
	s.slots, s.strangers = semaphore.NewWeighted(int64(o.ConnectionsMax)), semaphore.NewWeighted(int64(o.StrangersMax))
	s.metrics, s.err = newMetrics(o.Registerer, o.Logger)
	if o.Advertise != "" {
		var err error
		if s.advertised, err = parseAddress(o.Advertise); err != nil {
			s.err = fmt.Errorf("advertised address %q: %w; give the HOST:PORT at which clients reach this server", o.Advertise, err)
		}
	}
	return s
}

// Serve accepts connections until ctx ends. It then stops reading, answers
// the requests that it has read, closes the listener and all connections, and
// returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	workers.Go(func() {
		<-ctx.Done()
		_ = listener.Close() // Accept reports anything that matters.
	})
	if s.err != nil {
		return s.err
	}

	for {
		conn, err := listener.Accept()
		switch {
		case err == nil && s.slots.TryAcquire(1):
			workers.Go(func() {
				defer s.slots.Release(1)
				s.metrics.connections.Inc()
				defer s.metrics.connections.Dec()
				s.serveConnection(ctx, conn)
			})
		case err == nil:
			s.metrics.dropped(conn, &dropError{"connection_limit", fmt.Sprintf("%d connections are open, which is the limit; it is at most 4,096, and follows --memory and `ulimit -n`", s.options.ConnectionsMax)})
			_ = conn.Close() // Nothing was written.
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accepting Kafka connections on %s: %w", listener.Addr(), err)
		default:
			// Running out of file descriptors passes as connections end.
			s.metrics.Warn("accept", "cannot accept Kafka connections", "error", err)
			pause(ctx, acceptRetryInterval)
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// advertised returns the address at which this connection's client finds the server.
func (c *connection) advertised() (address, error) {
	if c.server.advertised.host != "" {
		return c.server.advertised, nil
	}
	self, err := parseAddress(c.socket.conn.LocalAddr().String())
	if err != nil {
		return self, &dropError{"advertise", fmt.Sprintf("its address %q cannot be advertised: %v; set --advertise", c.socket.conn.LocalAddr(), err)}
	}
	return self, nil
}

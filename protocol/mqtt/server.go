package mqtt

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/cluster/load"
	"lakeward/protocol/internal/tcp"
	"lakeward/protocol/mqtt/internal/sessions"
)

// Options configures NewServer. Zero means the default.
type Options struct {
	// Routes choose the tables of MQTT topics. The first that matches counts.
	Routes []Route
	// ConnectionsMax bounds open connections: 4,096. Half may have yet to be let in.
	ConnectionsMax int
	// SessionsBytesMax bounds the memory of sessions that have no connection: 32 MiB.
	SessionsBytesMax int64

	// Guard turns on TLS and authentication, as far as it has them.
	Guard *auth.Guard
	// Roster, if set, weighs the connections, and dismisses those that are to move to another node.
	Roster     *load.Roster
	Logger     *slog.Logger
	Registerer prometheus.Registerer

	// Only tests set the rest.

	// packetBytesMax bounds a PUBLISH: 16,000,000, which always fits the broker's default batch.
	packetBytesMax int
	// authenticationTimeout closes a connection that has not authenticated: 10 seconds.
	authenticationTimeout time.Duration
	// stallTimeout closes one that stops within a packet, does not take its
	// answers, or has waited that long for a budget: 30 seconds.
	stallTimeout time.Duration
	// now is the clock for sessions and wills. Waits use the real one.
	now func() time.Time
}

// unreleasedBytes of SessionsBytesMax earn one unreleased QoS 2 message beyond receiveMax.
const unreleasedBytes = 64

// Server serves MQTT.
type Server struct {
	broker   *broker.Broker
	options  Options
	port     *tcp.Port
	sessions *sessions.Table
	metrics  *metrics
	err      error // for Serve to return

	// strangeBodies has a place for each large CONNECT that is being read or authenticated.
	strangeBodies *semaphore.Weighted

	stopping atomic.Bool
	// fullTables has those that a will has waited for in vain since the stop began.
	fullTables sync.Map
}

// NewServer returns a server for b, which must have no other. Serve reports any failure to set it up.
func NewServer(b *broker.Broker, o Options) *Server {
	o.packetBytesMax = cmp.Or(o.packetBytesMax, 16_000_000)
	o.ConnectionsMax = cmp.Or(o.ConnectionsMax, 4096)
	o.SessionsBytesMax = cmp.Or(o.SessionsBytesMax, 32<<20)
	o.authenticationTimeout = cmp.Or(o.authenticationTimeout, 10*time.Second)
	o.stallTimeout = cmp.Or(o.stallTimeout, 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.now == nil {
		o.now = time.Now
	}
	s := &Server{broker: b, options: o, strangeBodies: semaphore.NewWeighted(strangeBodiesMax)}
	var portErr, sessionsErr error
	s.port, portErr = tcp.NewPort(tcp.Options{
		Protocol: "MQTT", TLS: o.Guard.TLS(), PlaintextAdvice: "have it connect with TLS (mqtts://)",
		ConnectionsMax: o.ConnectionsMax, StrangersMax: (o.ConnectionsMax + 1) / 2, AuthenticationTimeout: o.authenticationTimeout, StallTimeout: o.stallTimeout,
		ReadsWhileEnding: true, Roster: o.Roster, Logger: o.Logger, Registerer: o.Registerer,
	})
	s.sessions, sessionsErr = sessions.Load(b, sessions.Options{
		IdleBytesMax: o.SessionsBytesMax, UnreleasedSure: receiveMax, UnreleasedMax: int(o.SessionsBytesMax / unreleasedBytes), Now: o.now,
		Evicted: func() {
			s.metrics.evictions.Inc()
			s.port.Warn("evicted", "forgot an idle MQTT session for want of room; give clients fixed ids or clean sessions, or raise --memory")
		},
	})
	s.metrics = newMetrics(s.sessions)
	s.err = errors.Join(portErr, sessionsErr, s.port.Register(s.metrics.all()...))
	return s
}

// Serve accepts connections until ctx ends. It then stores and answers what has
// arrived, stores the wills, closes the listener and all connections, and returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if s.err != nil {
		_ = listener.Close() // Nothing was accepted.
		return s.err
	}
	defer s.sessions.StoreWills()
	var tender sync.WaitGroup
	defer tender.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tender.Go(func() { s.sessions.Tend(ctx) })
	tender.Go(func() {
		<-ctx.Done()
		s.stopping.Store(true)
	})
	return s.port.Serve(ctx, listener, s.serveConnection)
}

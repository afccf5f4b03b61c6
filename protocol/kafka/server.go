package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/cluster/load"
	"lakeward/protocol/internal/tcp"
)

// Options configures NewServer. Zero means the default.
type Options struct {
	// Advertise is the host:port that clients are told to connect to. If it is
	// empty, each is told the address that it reached.
	Advertise string
	// ConnectionsMax bounds open connections: 4,096.
	ConnectionsMax int

	// Guard turns on TLS and SASL, as far as it has them.
	Guard *auth.Guard

	// Roster, if set, weighs the connections, and dismisses those that are to move to another node.
	Roster *load.Roster

	Logger     *slog.Logger
	Registerer prometheus.Registerer

	// Only tests set the rest.

	// requestBytesMax bounds a Produce request: 16 MiB, and 64 KiB for its framing.
	requestBytesMax int
	// idleTimeout closes a connection that sends no request: 10 minutes.
	idleTimeout time.Duration
	// stallTimeout closes one that stops within a request, or does not take
	// its answers: 30 seconds.
	stallTimeout time.Duration
	// authenticationTimeout closes a connection that has not authenticated: 10 seconds.
	authenticationTimeout time.Duration
	// strangersMax bounds the connections that have yet to authenticate: half of all.
	strangersMax int
}

// Server serves the Kafka protocol.
type Server struct {
	broker   *broker.Broker
	options  Options
	port     *tcp.Port
	requests *prometheus.CounterVec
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
	o.requestBytesMax = cmp.Or(o.requestBytesMax, 16<<20+64<<10)
	o.ConnectionsMax = cmp.Or(o.ConnectionsMax, 4096)
	o.idleTimeout = cmp.Or(o.idleTimeout, 10*time.Minute)
	o.stallTimeout = cmp.Or(o.stallTimeout, 30*time.Second)
	o.authenticationTimeout = cmp.Or(o.authenticationTimeout, 10*time.Second)
	o.strangersMax = cmp.Or(o.strangersMax, (o.ConnectionsMax+1)/2)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Guard.TLS() == nil && !o.Guard.Required() {
		o.strangersMax = 0
	}
	s := &Server{broker: b, options: o}
	s.port, s.err = tcp.NewPort(tcp.Options{
		Protocol: "Kafka", TLS: o.Guard.TLS(), PlaintextAdvice: "set its security.protocol to SSL or SASL_SSL",
		ConnectionsMax: o.ConnectionsMax, StrangersMax: o.strangersMax, AuthenticationTimeout: o.authenticationTimeout, StallTimeout: o.stallTimeout,
		Roster: o.Roster, Logger: o.Logger, Registerer: o.Registerer,
	})
	s.requests = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_kafka_requests_total", Help: "Kafka requests read."}, []string{"api"})
	s.err = cmp.Or(s.err, s.port.Register(s.requests))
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
	if s.err != nil {
		_ = listener.Close() // Nothing was accepted.
		return s.err
	}
	return s.port.Serve(ctx, listener, s.serveConnection)
}

// advertised returns the address at which this connection's client finds the server.
func (c *connection) advertised() (address, error) {
	if c.server.advertised.host != "" {
		return c.server.advertised, nil
	}
	self, err := parseAddress(c.socket.Conn.LocalAddr().String())
	if err != nil {
		return self, tcp.Dropf("advertise", "its address %q cannot be advertised: %v; set --advertise", c.socket.Conn.LocalAddr(), err)
	}
	return self, nil
}

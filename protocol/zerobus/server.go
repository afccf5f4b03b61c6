package zerobus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/cluster/load"
	"lakeward/internal/recycle"
	"lakeward/protocol/internal/tcp"
)

// Options configures NewServer. Zero means the default.
type Options struct {
	// StreamsMax bounds the streams that are open: 1,024. Each can hold about 256 KiB outside the budget.
	StreamsMax int
	// ConnectionsMax bounds open connections: 1,024.
	ConnectionsMax int

	// Guard turns on TLS and authentication, as far as it has them.
	Guard *auth.Guard

	// Roster, if set, weighs the connections, and dismisses those that are to move to another node.
	Roster *load.Roster

	Logger     *slog.Logger
	Registerer prometheus.Registerer

	// Only tests set the rest.

	// stallTimeout ends a stream that stops within a message, or waits that long
	// for a budget or a sync: 30 seconds. The SDKs wait 60 for an acknowledgement.
	stallTimeout time.Duration
	// authenticationTimeout closes a connection that has not authenticated: 10 seconds.
	authenticationTimeout time.Duration
}

const (
	// streamWindowBytes is what a client may send ahead of the message that is being
	// read. It is fixed: grpc-go would let it grow to 16 MiB for each stream.
	streamWindowBytes = 128 << 10
	// connectionWindowBytes holds no memory, as each byte counts in a stream's window too.
	connectionWindowBytes = 16 << 20
	connectionStreamsMax  = 256
	// readBufferBytes is twice the library's, which saves about a tenth of HTTP/2's cost. More saves little.
	readBufferBytes = 64 << 10
	// headerBytesMax leaves room for a large token.
	headerBytesMax = 40 << 10
	// controlBytesMax bounds the messages that grpc-go reads: all but those of ingest calls.
	controlBytesMax = 4 << 10

	pingGapShortest = 5 * time.Second
	pingInterval    = time.Minute
	pingTimeout     = 20 * time.Second
	idleTimeout     = 10 * time.Minute

	// farewell is the time for the last acknowledgements at a shutdown. With
	// the restart, it must fit the 8 seconds for which the SDKs try again.
	farewell = 3 * time.Second
	// linger is how long a stream stays open after its close signal.
	linger = 2 * time.Second
	// goAwayLead is the time from a dismissed connection's GOAWAY to its streams' close signals.
	goAwayLead = 100 * time.Millisecond

	acceptRetryInterval = 100 * time.Millisecond
)

// Server serves the Zerobus protocol.
type Server struct {
	broker  *broker.Broker
	options Options
	metrics *metrics
	files   descriptors
	err     error // from the options, for Serve to return

	// hurried, if set, takes stallTimeout's place, for a test that must not race against it throughout.
	hurried atomic.Int64

	connections, strangers *semaphore.Weighted
	// A call has a place among the newcomers until it has one among the streams.
	// Strangers' connections have places apart, so that they cannot keep out users' calls.
	newcomers, strangeNewcomers, streams *semaphore.Weighted
}

// NewServer returns a server for b. Serve reports any mistake in the options.
func NewServer(b *broker.Broker, o Options) *Server {
	o.StreamsMax = cmp.Or(o.StreamsMax, 1024)
	o.ConnectionsMax = cmp.Or(o.ConnectionsMax, 1024)
	o.stallTimeout = cmp.Or(o.stallTimeout, 30*time.Second)
	o.authenticationTimeout = cmp.Or(o.authenticationTimeout, 10*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	s := &Server{
		broker: b, options: o,
		connections: semaphore.NewWeighted(int64(o.ConnectionsMax)), strangers: semaphore.NewWeighted(int64(o.ConnectionsMax+1) / 2),
		newcomers: semaphore.NewWeighted(int64(o.ConnectionsMax + o.StreamsMax)), streams: semaphore.NewWeighted(int64(o.StreamsMax)),
		strangeNewcomers: semaphore.NewWeighted(int64(o.ConnectionsMax + o.StreamsMax)),
	}
	s.metrics, s.err = newMetrics(o.Registerer, o.Logger, o.ConnectionsMax)
	s.err = errors.Join(s.err, s.files.own.RegisterFile(protoFile()))
	return s
}

// patience is how long a stream may stall, or wait for a budget or a sync.
func (s *Server) patience() time.Duration {
	return cmp.Or(time.Duration(s.hurried.Load()), s.options.stallTimeout)
}

// serving is one connection. Each has a gRPC server of its own, as grpc-go
// sends GOAWAY only to all connections of a server at once.
type serving struct {
	*Server
	// stopping ends with Serve's context, or soon after a dismissal.
	stopping context.Context
	// workers are the calls' goroutines, which only the end of their handler interrupts.
	workers sync.WaitGroup
}

// Serve accepts connections until ctx ends. It then stops storing, acknowledges
// what it has stored, sends each stream the close signal, closes the listener and
// all connections, and returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if s.err != nil {
		return errors.Join(s.err, listener.Close())
	}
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
		case err == nil && s.takePlace(conn):
			workers.Go(func() { s.serveConnection(ctx, conn) })
		case err == nil:
			_ = conn.Close() // Nothing was written.
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accepting gRPC connections on %s: %w", listener.Addr(), err)
		default:
			// Running out of file descriptors passes as connections end.
			s.metrics.Warn("accept", "cannot accept gRPC connections", "error", err)
			tcp.Pause(ctx, acceptRetryInterval)
		}
	}
}

func (s *Server) serveConnection(ctx context.Context, conn net.Conn) {
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	run := &serving{Server: s, stopping: stopping}
	defer run.workers.Wait()
	server, checks := run.newGRPC()
	c, dismissed := run.newConnection(conn), make(chan struct{})
	defer c.Close() //nolint:errcheck // It is closed already, unless the server stopped before it began.
	c.listed = s.options.Roster.Add(func() { close(dismissed) })
	defer c.listed.Remove()
	run.workers.Go(func() { _ = server.Serve(newSoleListener(c)) }) // It ends only by being stopped.

	signal, impatience := time.Duration(0), farewell
	select {
	case <-c.closed:
		signal = farewell // Its calls end as cancelled.
	case <-ctx.Done():
	case <-dismissed:
		// A stream that heard the close signal before the GOAWAY would be opened again on this connection.
		signal, impatience = goAwayLead, s.options.stallTimeout
		defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, server.Stop) })()
	}
	checks.Shutdown()
	defer time.AfterFunc(signal, stop).Stop()
	defer time.AfterFunc(impatience, server.Stop).Stop()
	server.GracefulStop()
}

// frames holds HTTP/2's data. The library's own pool would round a frame up to four times its size, and clear it.
var frames recycle.Buffers

func (s *serving) newGRPC() (*grpc.Server, *health.Server) {
	server := grpc.NewServer(
		grpc.Creds(newHandshake(s.options.Guard)), grpc.ConnectionTimeout(s.options.authenticationTimeout),
		grpc.InTapHandle(s.arrive), grpc.StreamInterceptor(s.guardOthers),
		grpc.ReadBufferSize(readBufferBytes), grpc.StaticStreamWindowSize(streamWindowBytes), grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.MaxConcurrentStreams(connectionStreamsMax), grpc.MaxHeaderListSize(headerBytesMax), grpc.MaxRecvMsgSize(controlBytesMax),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingGapShortest, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout, MaxConnectionIdle: idleTimeout}),
		experimental.BufferPool(&frames),
	)
	server.RegisterService(s.describeService(), nil)

	checks := health.NewServer()
	checks.SetServingStatus(serviceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, checks)

	mirror := reflection.ServerOptions{Services: server, DescriptorResolver: &s.files}
	grpc_reflection_v1.RegisterServerReflectionServer(server, reflection.NewServerV1(mirror))
	grpc_reflection_v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(mirror))
	return server, checks
}

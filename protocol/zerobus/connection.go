package zerobus

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"

	"lakeward/internal/auth"
	"lakeward/internal/cluster/load"
)

// strangerBytesMax is how much of a connection is read before one of its calls has authenticated.
const strangerBytesMax = 64 << 10

// takePlace reports whether there is a place for a connection. It is given back by newConnection's result.
func (s *Server) takePlace(conn net.Conn) bool {
	switch {
	case !s.connections.TryAcquire(1):
		s.metrics.dropped(conn, "connection_limit", "%d connections are open, which is the limit; it follows --memory and `ulimit -n`", s.options.ConnectionsMax)
	case s.options.Guard.Required() && !s.strangers.TryAcquire(1):
		s.connections.Release(1)
		s.metrics.dropped(conn, "stranger_limit", "half of the %d connections have yet to authenticate, which is the limit", s.options.ConnectionsMax)
	default:
		return true
	}
	return false
}

// soleListener hands out one connection, and then waits to be closed.
type soleListener struct {
	address net.Addr
	conns   chan net.Conn
	closing sync.Once
}

func newSoleListener(conn net.Conn) *soleListener {
	l := &soleListener{address: conn.LocalAddr(), conns: make(chan net.Conn, 1)}
	l.conns <- conn
	return l
}

func (l *soleListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *soleListener) Close() error {
	l.closing.Do(func() { close(l.conns) })
	return nil
}

func (l *soleListener) Addr() net.Addr { return l.address }

// connection lies beneath TLS. It is also the peer's AuthInfo, by which a call finds it.
type connection struct {
	net.Conn
	server    *serving
	tls       *tls.ConnectionState // nil for plaintext
	readBytes atomic.Int64
	listed    *load.Connection
	closed    chan struct{}
	// known is closed once the limits on strangers are lifted, or the connection is closed.
	known chan struct{}
	// admit lifts those limits, and keep spares the connection at the start of a shutdown.
	admit, keep, leave func()
}

func (s *serving) newConnection(conn net.Conn) *connection {
	s.metrics.connections.Inc()
	c := &connection{Conn: conn, server: s, known: make(chan struct{}), closed: make(chan struct{})}
	required := s.options.Guard.Required()
	lift := sync.OnceFunc(func() {
		close(c.known)
		if required {
			s.strangers.Release(1)
		}
	})
	c.admit = lift
	// grpc-go, which then closes the connection too, would wait for a handshake before it stops.
	drop := func() {
		_ = conn.Close()
		lift()
	}
	if required {
		timer := time.AfterFunc(s.options.authenticationTimeout, func() {
			s.metrics.dropped(conn, "authentication_timeout", "none of its calls authenticated within %v", s.options.authenticationTimeout)
			drop()
		})
		c.admit = func() {
			timer.Stop()
			lift()
		}
	} else {
		lift()
	}
	spare := context.AfterFunc(s.stopping, drop)
	c.keep = func() { spare() }
	c.leave = sync.OnceFunc(func() {
		c.keep()
		c.admit()
		s.metrics.connections.Dec()
		s.connections.Release(1)
		close(c.closed)
	})
	return c
}

func (c *connection) Read(p []byte) (int, error) {
	if c.readBytes.Load() >= strangerBytesMax {
		<-c.known
	}
	n, err := c.Conn.Read(p)
	c.readBytes.Add(int64(n))
	c.listed.Count(n)
	return n, err
}

func (c *connection) Close() error {
	defer c.leave()
	return c.Conn.Close()
}

func (*connection) AuthType() string { return "lakeward" }

func connectionOf(ctx context.Context) *connection {
	p, _ := peer.FromContext(ctx)
	return p.AuthInfo.(*connection)
}

// handshake is TLS, or nothing if that is off.
type handshake struct {
	credentials.TransportCredentials
}

func newHandshake(guard *auth.Guard) handshake {
	if config := guard.TLS(); config != nil {
		// This adds ALPN to the configuration of each handshake.
		return handshake{credentials.NewTLS(config)}
	}
	return handshake{insecure.NewCredentials()}
}

func (h handshake) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	c := conn.(*connection)
	secured, info, err := h.TransportCredentials.ServerHandshake(conn)
	header, plaintext := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case err == nil:
	case errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed): // A probe of the port is not worth a line in the log.
	case plaintext && header.Conn != nil:
		c.server.metrics.dropped(conn, "plaintext", "it sent plaintext, and this port has TLS; start its address with https://")
	default:
		c.server.metrics.dropped(conn, "tls", "the TLS handshake failed: %.300v; have it trust the server's authority, and connect by a name in the certificate", err)
	}
	if info, ok := info.(credentials.TLSInfo); ok {
		c.tls = &info.State
	}
	return secured, c, err
}

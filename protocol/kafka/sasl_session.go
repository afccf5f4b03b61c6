package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/auth"
)

// strangerFrameBytesMax bounds what a client can make the server hold before it
// has authenticated. It leaves room for a large token.
const strangerFrameBytesMax = 33 << 10

// session is who a connection's client is. Only the reader uses it.
//
// A client is a stranger, with the stream of auth.Nobody, until it has finished
// the TLS handshake and shown the credentials that the server requires.
type session struct {
	// admitted ends the limits on strangers.
	admitted func()
	// uncertified is why the client's certificate did not authenticate it.
	uncertified error
	// settled says that the name can no longer change. Until then SASL overrides
	// a certificate, as it does in Kafka.
	settled bool

	mechanism string
	exchange  auth.Exchange // nil unless one is under way
	// raw says that the exchange's messages come without Kafka's header.
	raw bool
	// refusal closes the connection once its answer is queued.
	refusal error
}

// limitStranger bounds the number of strangers, and has cancel end this one's
// time. The result lifts both limits. It is nil if there is no room.
func (s *Server) limitStranger(cancel context.CancelCauseFunc) (lift func()) {
	if s.tls == nil && !s.options.Guard.Required() {
		return func() {}
	}
	if !s.strangers.TryAcquire(1) {
		return nil
	}
	timer := time.AfterFunc(s.options.AuthenticationTimeout, func() {
		cancel(&dropError{"authentication_timeout", fmt.Sprintf("it did not authenticate within %v", s.options.AuthenticationTimeout)})
	})
	return sync.OnceFunc(func() {
		timer.Stop()
		s.strangers.Release(1)
	})
}

// greet does the TLS handshake, if any, and admits a client that needs no SASL.
func (c *connection) greet(ctx context.Context) error {
	guard := c.server.options.Guard
	var state *tls.ConnectionState
	if c.server.tls != nil {
		secured := tls.Server(c.socket.conn, c.server.tls)
		if err := secured.HandshakeContext(ctx); err != nil {
			return handshakeError(ctx, err)
		}
		c.socket.conn, state = secured, new(secured.ConnectionState())
	}
	principal := auth.Anonymous
	if guard.Required() {
		principal, c.session.uncertified = guard.Certificate(state)
	}
	if principal != nil {
		c.admit(principal)
	}
	return nil
}

func handshakeError(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return err // A probe of the port is not worth a line in the log.
	}
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		return &dropError{"plaintext", "it sent plaintext, and this port has TLS; set its security.protocol to SSL or SASL_SSL"}
	}
	if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Op == "remote error" {
		return &dropError{"tls", fmt.Sprintf("it broke off the TLS handshake: %v; have it trust the server's authority, and connect by a name in the certificate", remote.Err)}
	}
	return &dropError{"tls", fmt.Sprintf("the TLS handshake failed: %.300v", err)}
}

func (c *connection) admit(principal *auth.Principal) {
	c.stream = c.server.broker.NewStream(principal)
	c.session.admitted()
}

func (c *connection) stranger() bool { return c.stream.Principal() == auth.Nobody }

// permit decides whether the client may send a request at all. A session that has
// run out is closed only here, since an idle client renews it with its next request.
func (c *connection) permit(key kmsg.Key, size int) error {
	if key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate {
		if size > strangerFrameBytesMax && c.stranger() {
			return malformed("it sent %d bytes before it authenticated, and the limit is %d", size, strangerFrameBytesMax)
		}
		return nil
	}
	if c.stranger() {
		advice := "set its security.protocol to SASL_PLAINTEXT, and give it credentials"
		if !errors.Is(c.session.uncertified, auth.ErrNoCertificate) {
			advice = c.session.uncertified.Error()
		} else if c.server.tls != nil {
			advice = "set its security.protocol to SASL_SSL and give it credentials, or give it a certificate from --tls-client-ca"
		}
		return &dropError{"unauthenticated", fmt.Sprintf("it sent %s without authenticating; %s", key.Name(), advice)}
	}
	c.session.settled = true
	if err := c.stream.Principal().Valid(); err != nil {
		return &dropError{"session_ended", err.Error()}
	}
	return nil
}

// readUnbudgeted reads a frame of up to strangerFrameBytesMax. Strangers take no
// memory from the budget, so they cannot hold up the clients that need it.
func (c *connection) readUnbudgeted(size int) ([]byte, error) {
	frame := make([]byte, size)
	_, err := io.ReadFull(c.input, frame)
	return frame, err
}

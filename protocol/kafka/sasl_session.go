package kafka

import (
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/auth"
	"lakeward/protocol/internal/tcp"
)

// strangerFrameBytesMax bounds what a client can make the server hold before it
// has authenticated. It leaves room for a large token.
const strangerFrameBytesMax = 33 << 10

// session is who a connection's client is. Only the reader uses it.
//
// A client is a stranger, with the stream of auth.Nobody, until it has finished
// the TLS handshake and shown the credentials that the server requires.
type session struct {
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

// greet does the TLS handshake, if any, and admits a client that needs no SASL.
func (c *connection) greet() error {
	guard := c.server.options.Guard
	state, err := c.socket.Handshake()
	if err != nil {
		return err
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

func (c *connection) admit(principal *auth.Principal) {
	c.stream = c.server.broker.NewStream(principal).Through("Kafka")
	c.socket.Admit()
	c.socket.Enlist(false)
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
		} else if c.server.options.Guard.TLS() != nil {
			advice = "set its security.protocol to SASL_SSL and give it credentials, or give it a certificate from --tls-client-ca"
		}
		return tcp.Dropf("unauthenticated", "it sent %s without authenticating; %s", key.Name(), advice)
	}
	c.session.settled = true
	if err := c.stream.Principal().Valid(); err != nil {
		return tcp.Dropf("session_ended", "%v", err)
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

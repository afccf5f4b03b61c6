package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/auth"
	"lakeward/protocol/internal/tcp"
)

// saslHandshake starts an exchange, also on a connection that has had one. After
// version 0, which kafka-python 2.0 always sends, its messages are raw frames.
func (c *connection) saslHandshake(_ context.Context, request *kmsg.SASLHandshakeRequest) (kmsg.Response, error) {
	s, guard := &c.session, c.server.options.Guard
	response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
	response.SupportedMechanisms = guard.Mechanisms()
	refuse := func(code *kerr.Error, message string) (kmsg.Response, error) {
		response.ErrorCode, s.refusal = code.Code, tcp.Dropf("sasl_handshake", "%s", message)
		return response, nil
	}
	exchange := guard.Begin(request.Mechanism)
	switch {
	case !guard.Required():
		c.server.port.Warn("sasl_off", "a Kafka client asked for SASL, and the server has no users; start it with --users, or take SASL out of the client's security.protocol",
			"from", c.socket.Conn.RemoteAddr().String())
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return response, nil
	case exchange == nil:
		return refuse(kerr.UnsupportedSaslMechanism, fmt.Sprintf("it asked for the SASL mechanism %.20q; use one of %s", request.Mechanism, strings.Join(guard.Mechanisms(), ", ")))
	case s.exchange != nil:
		return refuse(kerr.IllegalSaslState, "it began a SASL exchange in the middle of another")
	case s.settled && request.Mechanism != s.mechanism:
		return refuse(kerr.IllegalSaslState, "it authenticated again by another mechanism; that needs a new connection")
	}
	s.mechanism, s.exchange, s.raw = request.Mechanism, exchange, request.Version == 0
	return response, nil
}

// saslAuthenticate tells a client from version 1 on when to authenticate again.
func (c *connection) saslAuthenticate(ctx context.Context, request *kmsg.SASLAuthenticateRequest) (kmsg.Response, error) {
	s := &c.session
	response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	if s.exchange == nil {
		response.ErrorCode, response.ErrorMessage = kerr.IllegalSaslState.Code, new("send SaslHandshake first")
		return response, nil
	}
	reply, err := c.step(ctx, request.SASLAuthBytes)
	switch {
	case errors.Is(err, auth.ErrUnavailable):
		// Clients retry after a lost connection, but take any error code as final.
		return nil, c.authenticationFailed(err)
	case err != nil:
		s.refusal = c.authenticationFailed(err)
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
	case s.exchange == nil && !c.stream.Principal().Expires().IsZero():
		response.SessionLifetimeMillis = max(1, time.Until(c.stream.Principal().Expires()).Milliseconds())
	}
	response.SASLAuthBytes = reply
	return response, nil
}

// saslRaw handles a frame after handshake version 0, which has no way to refuse but to close.
func (c *connection) saslRaw(ctx context.Context) error {
	prefix, err := c.readUnbudgeted(4)
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size > strangerFrameBytesMax {
		return malformed("it sent a SASL message of more than %d bytes", strangerFrameBytesMax)
	}
	message, err := c.readUnbudgeted(int(size))
	if err != nil {
		return err
	}
	reply, err := c.step(ctx, message)
	if err != nil {
		return c.authenticationFailed(err)
	}
	return c.enqueue(ctx, answer{encoded: append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...)})
}

// step passes on one message, and ends the exchange if it was the last. Renewing
// keeps the stream, and with it the order of the requests around the exchange.
func (c *connection) step(ctx context.Context, message []byte) ([]byte, error) {
	s := &c.session
	ctx, cancel := context.WithTimeout(ctx, c.server.options.authenticationTimeout)
	defer cancel()
	reply, principal, err := s.exchange(ctx, message)
	switch {
	case principal == nil:
		return reply, err
	case !s.settled:
		c.admit(principal)
	case principal.Name() == c.stream.Principal().Name():
		c.stream.Renew(principal)
	default:
		return nil, fmt.Errorf("the connection is that of user %q, and cannot pass to %q; open a new one", c.stream.Principal().Name(), principal.Name())
	}
	s.settled, s.exchange, s.raw = true, nil, false
	return reply, nil
}

func (c *connection) authenticationFailed(err error) error {
	return tcp.Dropf("authentication_failed", "%s authentication failed: %s", c.session.mechanism, auth.Explain(err))
}

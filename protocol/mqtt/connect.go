package mqtt

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/protocol/internal/tcp"
	"lakeward/protocol/mqtt/internal/packet"
	"lakeward/protocol/mqtt/internal/sessions"
)

const (
	clientIDBytesMax = 1024
	// tokenUser says that the password is a token, for clients that send none without a name.
	tokenUser = ":token"
)

// connect lets a client in, and returns its CONNACK. Unless it fails, the session must be closed.
func (c *connection) connect(ctx context.Context) ([]byte, error) {
	o := &c.server.options
	state, err := c.socket.Handshake()
	if err != nil {
		return nil, err
	}
	request, principal, err := c.identify(ctx, state)
	if err != nil {
		return nil, err
	}
	c.socket.Admit()

	welcome := packet.Welcome{ReceiveMax: receiveMax, AliasesMax: aliasesMax, PacketBytesMax: uint32(o.packetBytesMax)}
	switch c.client = string(request.ClientID); {
	case len(c.client) > clientIDBytesMax:
		return nil, packet.Errorf(packet.ClientIDInvalid, "the client id has %d bytes and the limit is %d", len(c.client), clientIDBytesMax)
	case c.client == "" && !request.CleanStart && c.peer.Version == packet.V311:
		return nil, packet.Errorf(packet.ClientIDInvalid, "a session that is kept needs a client id")
	case c.client == "":
		c.client, request.CleanStart = uuid.NewString(), true // No node has a session for it.
		welcome.AssignedClientID = c.client
	}
	c.stream, c.keepAlive = c.server.broker.NewStream(principal).Through("MQTT"), time.Duration(request.KeepAliveSeconds)*time.Second
	if c.will, err = c.newWill(&request); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, o.stallTimeout)
	defer cancel()
	c.session, welcome.SessionPresent, err = c.server.sessions.Open(ctx, sessions.Request{
		User: principal.Name(), Client: c.client, CleanStart: request.CleanStart, ExpirySeconds: request.SessionExpirySeconds,
		Oust: func() { c.socket.End(errTakenOver) },
	})
	if err != nil {
		return nil, fault("overloaded", packet.ServerUnavailable, fmt.Errorf("the session cannot be opened now: %s", err.Error()))
	}
	return c.peer.AppendWelcome(nil, welcome), nil
}

// identify reads the CONNECT, and authenticates its sender.
func (c *connection) identify(ctx context.Context, state *tls.ConnectionState) (request packet.Connect, _ *auth.Principal, err error) {
	h, err := c.readConnectHeader(ctx)
	if err != nil {
		return request, nil, err
	}
	if h.BodyBytes > inputBytes {
		// A client earns its turn by filling the buffer, not by naming a size.
		if _, err := c.peek(ctx, inputBytes); err != nil {
			return request, nil, err
		}
		if err := c.server.strangeBodies.Acquire(ctx, 1); err != nil {
			return request, nil, err
		}
		defer c.server.strangeBodies.Release(1)
	}
	defer c.dropBody()
	body, err := c.readBody(ctx, h.BodyBytes)
	if err != nil {
		return request, nil, err
	}
	request, err = packet.ParseConnect(body)
	if c.peer = request.Peer; err != nil {
		return request, nil, err
	}
	principal, err := authenticate(ctx, c.server.options.Guard, state, &request)
	return request, principal, err
}

func (c *connection) readConnectHeader(ctx context.Context) (h packet.Header, err error) {
	start, err := c.peek(ctx, packet.HeaderBytesMin)
	switch {
	case err != nil:
		return h, err
	case tcp.BeginsTLS(start):
		return h, packet.Errorf(packet.Malformed, "it began a TLS handshake, and this port is plaintext; start the server with --tls-cert, or turn TLS off in the client")
	case start[0] != byte(packet.CONNECT)<<4:
		return h, packet.Errorf(packet.Malformed, "it began with %q, which is not a CONNECT; check the port, and use MQTT over TCP, not WebSocket", start)
	}
	if h, err = c.readHeader(ctx); err != nil {
		return h, err
	}
	if start, err = c.peek(ctx, min(h.BodyBytes, packet.VersionBytes)); err != nil {
		return h, err
	}
	if c.peer.Version, err = packet.ParseVersion(start); err != nil {
		return h, err
	}
	return h, c.checkSize(h)
}

// authenticate lets a password or a token override a certificate, as the other doors do.
func authenticate(ctx context.Context, guard *auth.Guard, state *tls.ConnectionState, r *packet.Connect) (p *auth.Principal, err error) {
	code := packet.BadCredentials
	switch user := string(r.User); {
	case r.AuthMethod != nil:
		code, err = packet.BadAuthMethod, errors.New("authentication methods are not supported; send a user name and a password")
	case !guard.Required():
		return auth.Anonymous, nil
	case len(r.Password) == 0:
		code = packet.NotAuthorized
		if p, err = guard.Certificate(state); errors.Is(err, auth.ErrNoCertificate) {
			return nil, fault("unauthenticated", code, errors.New("this server requires a user name and password, a token or a client certificate"))
		}
	case user == "" || user == tokenUser:
		p, err = guard.Token(ctx, string(r.Password))
	default:
		p, err = guard.Password(ctx, user, string(r.Password))
	}
	if err == nil {
		return p, nil
	}
	if errors.Is(err, auth.ErrUnavailable) {
		code = packet.ServerUnavailable
	}
	return nil, &faultError{
		tcp.Drop{Reason: "authentication_failed", Message: "authentication failed: " + auth.Explain(err)},
		packet.Error{Code: code, Text: err.Error()},
	}
}

func (c *connection) checkCredentials() error {
	if err := c.stream.Principal().Valid(); err != nil {
		return fault("session_ended", packet.NotAuthorized, err)
	}
	return nil
}

func (c *connection) reject(ctx context.Context, err error) {
	told, logged := explain(ctx, err)
	c.socket.Dropped(logged)
	if told == &errShuttingDown {
		told = &packet.Error{Code: packet.ServerUnavailable, Text: told.Text} // A CONNACK has no code for it.
	}
	if told != nil && c.peer.Version != 0 {
		_ = c.socket.Send(c.peer.AppendRejection(nil, told)) // The connection ends either way.
	}
}

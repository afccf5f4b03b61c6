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
	request, err := c.readConnect(ctx)
	if err != nil {
		return nil, err
	}
	principal, err := authenticate(ctx, o.Guard, state, &request)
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

func (c *connection) readConnect(ctx context.Context) (request packet.Connect, err error) {
	start, err := c.peek(ctx, packet.HeaderBytesMin)
	switch {
	case err != nil:
		return request, err
	case tcp.BeginsTLS(start):
		return request, packet.Errorf(packet.Malformed, "it began a TLS handshake, and this port is plaintext; start the server with --tls-cert, or turn TLS off in the client")
	case start[0] != byte(packet.CONNECT)<<4:
		return request, packet.Errorf(packet.Malformed, "it began with %q, which is not a CONNECT; check the port, and use MQTT over TCP, not WebSocket", start)
	}
	h, err := c.readHeader(ctx)
	if err != nil {
		return request, err
	}
	if start, err = c.peek(ctx, min(h.BodyBytes, packet.VersionBytes)); err != nil {
		return request, err
	}
	if c.peer.Version, err = packet.ParseVersion(start); err != nil {
		return request, err
	}
	if err := c.checkSize(h); err != nil {
		return request, err
	}
	body, err := c.readBody(ctx, h.BodyBytes)
	if err != nil {
		return request, err
	}
	request, err = packet.ParseConnect(body)
	c.peer = request.Peer
	return request, err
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

package tcp

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// Handshake does the TLS handshake. The state is nil if the port is plaintext.
func (s *Socket) Handshake() (*tls.ConnectionState, error) {
	if s.port.options.TLS == nil {
		return nil, nil
	}
	secured := tls.Server(&s.wire, s.port.options.TLS)
	if err := secured.HandshakeContext(s.ctx); err != nil {
		return nil, s.handshakeError(err)
	}
	s.Conn = secured
	return new(secured.ConnectionState()), nil
}

func (s *Socket) handshakeError(err error) error {
	if s.ctx.Err() != nil || errors.Is(err, io.EOF) {
		return err // A probe of the port is not worth a line in the log.
	}
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		return Dropf("plaintext", "it sent plaintext, and this port has TLS; %s", s.port.options.PlaintextAdvice)
	}
	if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Op == "remote error" {
		return Dropf("tls", "it broke off the TLS handshake: %v; have it trust the server's authority, and connect by a name in the certificate", remote.Err)
	}
	return Dropf("tls", "the TLS handshake failed: %.300v", err)
}

// BeginsTLS reports whether a client's first two bytes are those of a handshake.
func BeginsTLS(start []byte) bool { return start[0] == 22 && start[1] == 3 }

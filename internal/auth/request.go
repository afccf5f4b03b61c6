package auth

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
)

// ErrNoCredentials is a request that does not say who sent it.
var ErrNoCredentials = errors.New("the server requires a user name and password, a token or a client certificate")

// Request authenticates an HTTP request or a gRPC call. Its Authorization header
// overrides a certificate, as SASL does at the Kafka door. The state may be nil.
func (g *Guard) Request(ctx context.Context, authorization string, state *tls.ConnectionState) (*Principal, error) {
	if name, password, ok := (&http.Request{Header: http.Header{"Authorization": {authorization}}}).BasicAuth(); ok {
		return g.Password(ctx, name, password)
	}
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return g.Token(ctx, strings.TrimSpace(token))
	}
	principal, err := g.Certificate(state)
	if errors.Is(err, ErrNoCertificate) {
		err = ErrNoCredentials
	}
	return principal, err
}

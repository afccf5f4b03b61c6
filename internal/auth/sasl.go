package auth

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// The SASL mechanisms.
const (
	plain       = "PLAIN"
	scram256    = "SCRAM-SHA-256"
	scram512    = "SCRAM-SHA-512"
	oauthBearer = "OAUTHBEARER"
)

var errOtherIdentity = errors.New("acting as another user is not supported; leave the authorization id empty")

// Exchange is the server's side of one SASL conversation. It takes each of the
// client's messages and returns the reply, and with the last also the principal.
// After that, or an error, it must not be called again.
type Exchange func(ctx context.Context, message []byte) (reply []byte, p *Principal, err error)

// Mechanisms names the SASL mechanisms on offer.
func (g *Guard) Mechanisms() []string {
	switch {
	case !g.Required():
		return nil
	case g.provider == nil:
		return []string{scram512, scram256, plain}
	}
	return []string{scram512, scram256, plain, oauthBearer}
}

// Begin returns nil for a mechanism that is not on offer.
func (g *Guard) Begin(mechanism string) Exchange {
	if !slices.Contains(g.Mechanisms(), mechanism) {
		return nil
	}
	switch mechanism {
	case plain:
		return g.exchangePlain
	case oauthBearer:
		return g.exchangeBearer
	case scram256:
		return (&scram{guard: g, digest: digest256}).exchange
	}
	return (&scram{guard: g, digest: digest512}).exchange
}

// exchangePlain follows RFC 4616.
func (g *Guard) exchangePlain(ctx context.Context, message []byte) ([]byte, *Principal, error) {
	fields := strings.SplitN(string(message), "\x00", 4)
	if len(fields) != 3 {
		return nil, nil, g.conclude(ctx, ByPassword, errors.New("not a PLAIN message; check the client's SASL mechanism"))
	}
	if fields[0] != "" && fields[0] != fields[1] {
		return nil, nil, g.conclude(ctx, ByPassword, errOtherIdentity)
	}
	p, err := g.Password(ctx, fields[1], fields[2])
	return nil, p, err
}

// exchangeBearer follows RFC 7628, but fails at once rather than after a round
// with a JSON challenge, since clients show the text of a failure to their user.
func (g *Guard) exchangeBearer(ctx context.Context, message []byte) ([]byte, *Principal, error) {
	header, pairs, _ := strings.Cut(string(message), "\x01")
	identity, rest, ok := cutGS2Header(header)
	_, value, _ := strings.Cut("\x01"+pairs, "\x01auth=")
	value, _, _ = strings.Cut(value, "\x01")
	scheme, token, _ := strings.Cut(value, " ")
	if !ok || rest != "" || !strings.EqualFold(scheme, "Bearer") {
		return nil, nil, g.conclude(ctx, ByToken, errors.New("not an OAUTHBEARER message; check the client's SASL mechanism"))
	}
	p, err := g.checkToken(ctx, strings.TrimSpace(token))
	if err == nil && identity != "" && identity != p.name {
		p, err = nil, errOtherIdentity
	}
	return nil, p, g.conclude(ctx, ByToken, err)
}

var unescapeName = strings.NewReplacer("=2C", ",", "=3D", "=").Replace

// cutGS2Header returns the authorization id and what follows the header. It
// refuses channel binding, for which no mechanism is on offer.
func cutGS2Header(message string) (identity, rest string, ok bool) {
	fields := strings.SplitN(message, ",", 3)
	if len(fields) != 3 || fields[0] != "n" && fields[0] != "y" {
		return "", "", false
	}
	identity, named := strings.CutPrefix(fields[1], "a=")
	return unescapeName(identity), fields[2], named || identity == ""
}

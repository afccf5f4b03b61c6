package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	tokenBytesMax = 32 << 10
	// clockSkew is how far the provider's clock may be ahead. Expiry gets no such leeway.
	clockSkew = time.Minute
)

// algorithms leaves out "none", and HMAC, for which a public key would be the secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Token authenticates a JWT of the OIDC provider, or what IssueToken returned.
func (g *Guard) Token(ctx context.Context, token string) (p *Principal, err error) {
	if body, issued := strings.CutPrefix(token, issuedPrefix); issued {
		p, err = g.checkIssued(body, time.Now())
	} else {
		p, err = g.checkToken(ctx, token)
	}
	return p, g.conclude(ctx, ByToken, err)
}

// checkToken passes on no error of the library, which may quote the token.
func (g *Guard) checkToken(ctx context.Context, text string) (*Principal, error) {
	if g.provider == nil {
		return nil, errors.New("this server takes no tokens but its own; get one from /oidc/v1/token, or start it with --oidc-issuer")
	}
	if len(text) > tokenBytesMax {
		return nil, fmt.Errorf("the token has more than %d bytes; have the provider leave out claims", tokenBytesMax)
	}
	var claims jwt.Claims
	var all map[string]any
	token, err := jwt.ParseSigned(text, algorithms)
	if err != nil || token.UnsafeClaimsWithoutVerification(&claims, &all) != nil {
		return nil, errors.New("the token is not a JWT signed with RSA, ECDSA or Ed25519; get one from the OIDC provider")
	}
	// Claims come first, so that another provider's token causes no fetch of keys.
	if err := g.checkClaims(&claims); err != nil {
		return nil, err
	}
	if err := g.checkSignature(ctx, token); err != nil {
		return nil, err
	}
	name, _ := all[g.options.NameClaim].(string)
	if name == "" {
		return nil, fmt.Errorf("the token has no text in its claim %q; name another with --oidc-name-claim", g.options.NameClaim)
	}
	return g.vouchedFor(ByToken, name, g.within(claims.Expiry.Time()))
}

func (g *Guard) checkClaims(c *jwt.Claims) error {
	switch now := time.Now(); {
	case !sameIssuer(c.Issuer, g.options.Issuer):
		return fmt.Errorf("the token's issuer %.255q is not the server's --oidc-issuer", c.Issuer)
	case !c.Audience.Contains(g.options.Audience):
		return errors.New("the token's audience does not include the server's --oidc-audience")
	case c.Expiry == nil:
		return errors.New("the token has no expiry; have the provider set exp")
	case !now.Before(c.Expiry.Time()):
		return fmt.Errorf("the token expired at %s; get a new one", c.Expiry.Time().UTC().Format(time.RFC3339))
	case c.NotBefore != nil && now.Add(clockSkew).Before(c.NotBefore.Time()):
		return errors.New("the token is not valid yet; check the clocks of the server and the provider")
	}
	return nil
}

func (g *Guard) checkSignature(ctx context.Context, token *jwt.JSONWebToken) error {
	header := token.Headers[0]
	signed, err := g.provider.anyKey(ctx, func(key jose.JSONWebKey) bool {
		return (header.KeyID == "" || header.KeyID == key.KeyID) &&
			(key.Algorithm == "" || key.Algorithm == header.Algorithm) && token.Claims(key.Key) == nil
	})
	if err == nil && !signed {
		err = errors.New("the token is not signed by a key of the OIDC provider")
	}
	return err
}

package authtest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// Audience is whom a Provider's tokens are for.
const Audience = "lakeward"

// Claims are a token's. A nil value removes the claim.
type Claims = map[string]any

// Provider is an OIDC provider on loopback. It shares no code with the verifier.
type Provider struct {
	URL string
	// Down makes it answer with errors.
	Down atomic.Bool
	// Fetches counts the requests for its keys.
	Fetches atomic.Int64

	tb  testing.TB
	key atomic.Pointer[rsa.PrivateKey]
}

var encode = base64.RawURLEncoding.EncodeToString

// NewProvider starts a provider. Its route /token grants client credentials to
// any client, with the client's id as the subject.
func NewProvider(tb testing.TB) *Provider {
	p := &Provider{tb: tb}
	p.Rotate()
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	tb.Cleanup(server.Close)
	return p
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	var body any
	switch key := p.key.Load(); {
	case p.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		body = Claims{"issuer": p.URL, "jwks_uri": p.URL + "/keys"}
	case r.URL.Path == "/keys":
		p.Fetches.Add(1)
		body = Claims{"keys": []Claims{
			{"kty": "of the future"},
			{"kty": "RSA", "use": "sig", "alg": "RS256", "kid": keyID(key), "n": encode(key.N.Bytes()), "e": "AQAB"},
		}}
	case r.URL.Path == "/token":
		client, _, _ := r.BasicAuth()
		body = Claims{"access_token": p.Token(client, nil), "token_type": "Bearer", "expires_in": 3600}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

// Rotate replaces the signing key.
func (p *Provider) Rotate() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(p.tb, err)
	p.key.Store(key)
}

func keyID(key *rsa.PrivateKey) string { return encode(key.N.Bytes()[:9]) }

// Token signs a token that is good for an hour, unless changes say otherwise.
func (p *Provider) Token(subject string, changes Claims) string {
	claims := Claims{"iss": p.URL, "aud": Audience, "sub": subject, "iat": time.Now().Unix() - 7200, "exp": time.Now().Unix() + 3600}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	key := p.key.Load()
	payload, err := json.Marshal(claims)
	must(p.tb, err)
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT","kid":"`+keyID(key)+`"}`)) + "." + encode(payload)
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	must(p.tb, err)
	return signed + "." + encode(signature)
}

package auth

import (
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
)

// An issued token is a prefix and then, in base64:
//
//	| proof 32 | expiry in Unix milliseconds 8 | name |
//
// The proof is made like SCRAM's: the password's client key, masked with a digest
// of the rest that is keyed by the users file. So the server keeps nothing, a new
// password ends the token, and the file alone is not enough to make one.
const (
	issuedPrefix   = "lakeward1_"
	issuedLifetime = time.Hour
	expiryBytes    = 8
)

// ErrNoPassword is a request for a token by a client that did not show a password.
var ErrNoPassword = errors.New("a token is issued only for a user name and password; send them by HTTP Basic")

var issuedEncoding = base64.RawURLEncoding.Strict()

// IssueToken returns a token that stands for the password which p has just shown.
// If nothing is required, anybody gets one, and it is never looked at.
func (g *Guard) IssueToken(p *Principal) (token string, lifetime time.Duration, err error) {
	switch {
	case !g.Required():
		return issuedPrefix + "anonymous", issuedLifetime, nil
	case p.clientKey == nil:
		return "", 0, ErrNoPassword
	}
	lifetime = issuedLifetime
	if session := g.options.SessionLifetime; session > 0 {
		lifetime = min(lifetime, session)
	}
	claims := append(binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(lifetime).UnixMilli())), p.name...)
	proof := g.roster.Load().mask(p.member.hashText, claims, p.clientKey)
	return issuedPrefix + issuedEncoding.EncodeToString(slices.Concat(proof, claims)), lifetime, nil
}

// mask is its own inverse.
func (r *roster) mask(hashText string, claims, key []byte) []byte {
	masked := digest256.mac([]byte(r.secret+hashText), issuedPrefix+string(claims))
	subtle.XORBytes(masked, masked, key)
	return masked
}

func (g *Guard) checkIssued(body string, now time.Time) (*Principal, error) {
	data, err := issuedEncoding.DecodeString(body)
	if err != nil || len(data) < digest256.size+expiryBytes {
		return nil, errors.New("the token is cut short or damaged; get a new one from /oidc/v1/token")
	}
	proof, claims := data[:digest256.size], data[digest256.size:]
	r := g.roster.Load()
	m, hash := r.passwordOf(string(claims[expiryBytes:]))
	var hashText string
	if m != nil {
		hashText = m.hashText
	}
	if !hash.fits(r.mask(hashText, claims, proof)) || m == nil {
		return nil, errors.New("the token is not this server's, or its user was removed or has a new password; get a new one from /oidc/v1/token")
	}
	expires := time.UnixMilli(int64(binary.BigEndian.Uint64(claims)))
	if !now.Before(expires) {
		return nil, fmt.Errorf("the token expired at %s; get a new one", expires.UTC().Format(time.RFC3339))
	}
	return m.principal(g.within(expires)), nil
}

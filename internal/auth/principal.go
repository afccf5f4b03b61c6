package auth

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

var (
	// ErrForbidden is the lack of a right.
	ErrForbidden = errors.New("not allowed")
	// ErrRateLimited is a request beyond its principal's rate.
	ErrRateLimited = errors.New("over the rate limit")
)

// account is what all sessions of one name share. It outlives reloads of the
// users file, which is how a change reaches connections that are open.
type account struct {
	grants atomic.Pointer[Grants] // never nil, and never changed in place
	pace   pace
}

func newAccount(grants Grants) *account {
	a := &account{}
	a.grants.Store(&grants)
	return a
}

// Principal is an authenticated client. It is safe for concurrent use.
type Principal struct {
	name    string
	account *account
	member  *member   // nil if it belongs to no users file
	expires time.Time // zero if never
	// clientKey is nil unless the client has just shown its password.
	clientKey []byte
}

var (
	// Anonymous is every client of a server without authentication. It has all rights.
	Anonymous = NewPrincipal("", Grants{Admin: []string{everyTopic}})
	// Nobody is a client that has yet to authenticate. It has no rights.
	Nobody = NewPrincipal("", Grants{})
)

// NewPrincipal returns a principal that belongs to no users file.
func NewPrincipal(name string, grants Grants) *Principal {
	return &Principal{name: name, account: newAccount(grants)}
}

// Name is empty for Anonymous.
func (p *Principal) Name() string { return p.name }

// Expires is when the client must have authenticated again, or the zero time.
func (p *Principal) Expires() time.Time { return p.expires }

// Valid returns nil while the credentials hold. A door that keeps a principal
// for more than one request asks before each.
func (p *Principal) Valid() error {
	if err := p.Revoked(); err != nil {
		return err
	}
	if !p.expires.IsZero() && !time.Now().Before(p.expires) {
		return fmt.Errorf("the session of user %q ran out before it authenticated again", p.name)
	}
	return nil
}

// Revoked is the part of Valid that authenticating again does not mend.
func (p *Principal) Revoked() error {
	if p.member != nil && p.member.ended.Load() {
		return fmt.Errorf("user %q was removed, or its password was changed", p.name)
	}
	return nil
}

// Check returns nil, or an ErrForbidden whose text is fit for the client. When
// it allows, it neither allocates nor locks.
func (p *Principal) Check(right Right, topic string) error {
	if p.account.grants.Load().allows(right, topic) {
		return nil
	}
	return p.forbidden(right, fmt.Sprintf("topic %.249q", topic))
}

// CheckAny is Check for at least one topic.
func (p *Principal) CheckAny(right Right) error {
	if p.account.grants.Load().allowsAny(right) {
		return nil
	}
	return p.forbidden(right, "any topic")
}

// CheckAll is Check for every topic that could exist.
func (p *Principal) CheckAll(right Right) error {
	if p.account.grants.Load().allowsAll(right) {
		return nil
	}
	return p.forbidden(right, `all topics ("*")`)
}

func (p *Principal) forbidden(right Right, what string) error {
	return fmt.Errorf("%w: user %q has no %s right on %s; 'lakeward user grant' gives it", ErrForbidden, p.name, right, what)
}

// Throttle waits until the principal's rate allows a request of that size. If
// that is after the deadline, it charges nothing and fails with ErrRateLimited.
func (p *Principal) Throttle(ctx context.Context, deadline time.Time, size int) error {
	rate := p.account.grants.Load().BytesPerSecond
	if rate == 0 || p.account.pace.wait(ctx, deadline, size, rate) {
		return nil
	}
	return fmt.Errorf("%w: user %q may send %d bytes a second; send it again", ErrRateLimited, p.name, rate)
}

// Charge counts bytes against the principal's rate without waiting. Its next request waits for them.
func (p *Principal) Charge(size int) {
	if rate := p.account.grants.Load().BytesPerSecond; rate != 0 {
		p.account.pace.book(time.Now().AddDate(100, 0, 0), size, rate)
	}
}

type principalKey struct{}

// NewContext returns a context that carries p.
func NewContext(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// FromContext returns the principal that ctx carries, or Nobody.
func FromContext(ctx context.Context) *Principal {
	if p, ok := ctx.Value(principalKey{}).(*Principal); ok {
		return p
	}
	return Nobody
}

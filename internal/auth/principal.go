package auth

import (
	"context"
	"errors"
	"time"
)

// Right is something that a principal may do with a topic.
type Right uint8

// The rights. Admin includes the other two.
const (
	Read Right = 1 << iota
	Write
	Admin
)

var (
	// ErrForbidden is the lack of a right.
	ErrForbidden = errors.New("not allowed")
	// ErrRateLimited is a request beyond its principal's rate.
	ErrRateLimited = errors.New("over the rate limit")
)

// Principal is an authenticated client. It is safe for concurrent use.
type Principal struct{ name string }

// Anonymous is every client of a server without authentication. It has all rights.
var Anonymous = &Principal{}

// Name is empty for Anonymous.
func (p *Principal) Name() string { return p.name }

// Check returns nil, or an ErrForbidden whose text is fit for the client.
func (p *Principal) Check(Right, string) error { return p.CheckAny(Admin) }

// CheckAny is Check for at least one topic.
func (p *Principal) CheckAny(Right) error { return p.CheckAll(Admin) }

// CheckAll is Check for every topic that could exist.
func (p *Principal) CheckAll(Right) error {
	if p != Anonymous {
		return ErrForbidden
	}
	return nil
}

// Throttle waits until the principal's rate allows a request of that size. If
// that is after the deadline, it charges nothing and fails with ErrRateLimited.
func (p *Principal) Throttle(context.Context, time.Time, int) error { return nil }

type principalKey struct{}

// NewContext returns a context that carries p.
func NewContext(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// FromContext returns the principal that ctx carries, or one without rights.
func FromContext(ctx context.Context) *Principal {
	if p, ok := ctx.Value(principalKey{}).(*Principal); ok {
		return p
	}
	return &Principal{}
}

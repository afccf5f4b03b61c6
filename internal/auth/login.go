package auth

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"time"
)

// refusalDelay slows down guessing, and drowns what difference in time is left
// between an unknown name and a wrong password.
const refusalDelay = 100 * time.Millisecond

// ErrUnavailable means that credentials could not be judged. They may be right,
// so a door must not answer in a way that makes a client give up.
var ErrUnavailable = errors.New("the credentials cannot be checked right now")

// refusal is an error whose text is for the client, and that tells the log more.
type refusal struct{ text, detail string }

func (r *refusal) Error() string { return r.text }

// Explain returns an authentication error's text for the server's log. The
// error's own text is for the client, and does not say which names exist.
func Explain(err error) string {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.detail
	}
	return err.Error()
}

// wrongPassword leaves an unknown name out of the log: it may be a password that
// was typed in the wrong place.
func wrongPassword(m *member) error {
	r := &refusal{"wrong user name or password", "it gave a name that no user with a password has"}
	if m != nil {
		r.detail = fmt.Sprintf("it gave a wrong password for user %q", m.name)
	}
	return r
}

// Password authenticates a name and a password.
func (g *Guard) Password(ctx context.Context, name, password string) (*Principal, error) {
	p, err := g.checkPassword(ctx, name, password)
	return p, g.conclude(ctx, ByPassword, err)
}

func (g *Guard) checkPassword(ctx context.Context, name, password string) (*Principal, error) {
	m, hash := g.roster.Load().passwordOf(name)
	if len(password) > PasswordBytesMax {
		return nil, wrongPassword(m)
	}
	quick := digest256.mac(g.provenKey, password)
	key := m.provenKey(quick)
	if key == nil {
		if g.hashers.Acquire(ctx, 1) != nil {
			return nil, fmt.Errorf("%w: too many passwords wait to be hashed; try again", ErrUnavailable)
		}
		defer g.hashers.Release(1)
		// Of a crowd that shares a password, only the first need hash it.
		if key = m.provenKey(quick); key == nil {
			key = hash.clientKey(password)
		}
		if key == nil || m == nil {
			return nil, wrongPassword(m)
		}
		m.proven.Store(&provenPassword{quick, key})
	}
	p := m.principal(g.sessionEnd())
	p.clientKey = key
	return p, nil
}

// provenKey returns the client key of the password that last matched, if this is it.
func (m *member) provenKey(quick []byte) []byte {
	if m == nil {
		return nil
	}
	if proven := m.proven.Load(); proven != nil && hmac.Equal(proven.digest, quick) {
		return proven.clientKey
	}
	return nil
}

func (m *member) principal(expires time.Time) *Principal {
	return &Principal{name: m.name, account: m.account, member: m, expires: expires}
}

// vouchedFor returns the user whom a valid certificate or token names.
func (g *Guard) vouchedFor(login Login, name string, expires time.Time) (*Principal, error) {
	m := g.roster.Load().members[name]
	if m != nil && m.login == login {
		return m.principal(expires), nil
	}
	return nil, fmt.Errorf("the %s is for %.255q, and no user of that name logs in by %[1]s; 'lakeward user add --login %[1]s' adds one", login, name)
}

func (g *Guard) sessionEnd() time.Time {
	if g.options.SessionLifetime == 0 {
		return time.Time{}
	}
	return time.Now().Add(g.options.SessionLifetime)
}

// within cuts the time for which credentials hold to that of a session.
func (g *Guard) within(expires time.Time) time.Time {
	if end := g.sessionEnd(); !end.IsZero() && end.Before(expires) {
		return end
	}
	return expires
}

// conclude counts an attempt, and holds back its refusal.
func (g *Guard) conclude(ctx context.Context, login Login, err error) error {
	g.metrics.attempted(login, err)
	if err != nil {
		sleep(ctx, refusalDelay)
	}
	return err
}

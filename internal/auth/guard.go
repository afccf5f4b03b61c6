package auth

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"lakeward/internal/cores"
)

// coresPerHasher leaves most of the machine to clients that have authenticated.
const coresPerHasher = 4

// Options configures Open. What is empty is off.
type Options struct {
	// UsersFile turns authentication on.
	UsersFile string
	// CertificateFile and KeyFile turn TLS on. With ClientCAFile, a client's
	// certificate can authenticate it.
	CertificateFile, KeyFile, ClientCAFile string
	// Issuer is the URL of an OIDC provider. Its tokens must be for Audience,
	// and name their user in NameClaim, which is "sub" by default.
	Issuer, Audience, NameClaim string
	// SessionLifetime is the longest that a password or a token is good for
	// before it must be shown again.
	SessionLifetime time.Duration

	Logger     *slog.Logger
	Registerer prometheus.Registerer
	// Loaded is told whether the latest "users", "tls" or "oidc" could be loaded.
	Loaded func(subject string, ok bool)
}

// Guard authenticates the clients of all doors. It is safe for concurrent use.
// A nil Guard has no TLS and requires nothing.
//
// Each reload builds a whole new value and swaps it in, so a bad file changes
// nothing and readers take no lock.
type Guard struct {
	options  Options
	roster   atomic.Pointer[roster]
	tls      atomic.Pointer[tls.Config]
	provider *provider // nil without an issuer
	hashers  *semaphore.Weighted
	// provenKey keys the digests of proven passwords, and never leaves memory.
	provenKey []byte
	metrics   *metrics
	watches   []*watch

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open reads the files and then follows their changes. It does not wait for the
// OIDC provider.
func Open(o Options) (*Guard, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.NameClaim = cmp.Or(o.NameClaim, "sub")
	if o.Loaded == nil {
		o.Loaded = func(string, bool) {}
	}
	g := &Guard{
		options:   o,
		hashers:   semaphore.NewWeighted(int64(max(1, cores.Count()/coresPerHasher))),
		provenKey: randomBytes(32),
		metrics:   newMetrics(),
	}
	g.roster.Store(&roster{})
	if o.UsersFile != "" {
		g.watches = append(g.watches, &watch{subject: "users", paths: []string{o.UsersFile}, load: g.loadUsers})
	}
	if o.CertificateFile != "" {
		g.watches = append(g.watches, &watch{subject: "tls", paths: []string{o.CertificateFile, o.KeyFile, o.ClientCAFile}, load: g.loadTLS})
	}
	for _, w := range g.watches {
		if err := w.attempt(w.stamp()); err != nil {
			return nil, err
		}
	}
	if o.Issuer != "" {
		var err error
		if g.provider, err = newProvider(o.Issuer); err != nil {
			return nil, err
		}
	}
	if err := g.metrics.register(o.Registerer); err != nil {
		return nil, fmt.Errorf("registering the security metrics: %w", err)
	}

	ctx, cancel := context.WithCancel(context.Background())
	g.stop = cancel
	for _, w := range g.watches {
		report := g.reporter(w.subject)
		g.workers.Go(func() { w.run(ctx, report) })
	}
	if g.provider != nil {
		g.workers.Go(func() { g.provider.run(ctx, g.reporter("oidc")) })
	}
	return g, nil
}

// Close stops following changes.
func (g *Guard) Close() {
	g.stop()
	g.workers.Wait()
}

// Reload reads the files now, changed or not, and returns the subjects that it has loaded.
// Telling the operator is left to the caller.
func (g *Guard) Reload() (loaded []string, err error) {
	for _, w := range g.watches {
		w.mu.Lock()
		failure := w.attempt(w.stamp())
		g.options.Loaded(w.subject, failure == nil)
		w.mu.Unlock()
		if failure == nil {
			loaded = append(loaded, w.subject)
		}
		err = errors.Join(err, failure)
	}
	return loaded, err
}

// Required reports whether clients must authenticate. If not, each is Anonymous.
func (g *Guard) Required() bool { return g != nil && g.options.UsersFile != "" }

func (g *Guard) loadUsers() error {
	users, err := ReadUsers(g.options.UsersFile)
	if err == nil {
		g.roster.Store(g.roster.Load().next(users))
	}
	return err
}

// reporter returns what one goroutine tells of each reload. It logs a failure
// once, however often it repeats.
func (g *Guard) reporter(subject string) func(changed bool, err error) {
	g.options.Loaded(subject, true)
	last := ""
	return func(changed bool, err error) {
		if errors.Is(err, context.Canceled) {
			return
		}
		g.options.Loaded(subject, err == nil)
		switch {
		case err == nil:
			if changed || last != "" {
				g.options.Logger.Info("loaded security settings", "subject", subject)
			}
			last = ""
		case changed || err.Error() != last:
			last = err.Error()
			g.options.Logger.Error("cannot load security settings; any earlier ones stay in force", "subject", subject, "error", err)
		}
	}
}

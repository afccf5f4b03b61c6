package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// Keys are fetched every fetchIntervalCeiling, so that a withdrawn one stops
	// working, and sooner for a token that none of them fits.
	fetchIntervalFloor   = 5 * time.Second
	fetchIntervalCeiling = 5 * time.Minute
	fetchTimeout         = 10 * time.Second
	documentBytesMax     = 1 << 20
	redirectsMax         = 5
)

// provider holds an OIDC provider's signing keys. Only run fetches them, so no
// crowd of clients can raise the rate at which the provider is asked.
type provider struct {
	issuer string
	client *http.Client
	wanted chan struct{}

	mu   sync.Mutex
	keys []jose.JSONWebKey
	// upcoming is the fetch that has yet to start.
	upcoming *fetch
	// running is the one under way, or the last.
	running *fetch
}

type fetch struct {
	done chan struct{}
	err  error
}

func newProvider(issuer string) (*provider, error) {
	if err := checkProviderURL(issuer); err != nil {
		return nil, fmt.Errorf("OIDC issuer: %w", err)
	}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(r *http.Request, via []*http.Request) error {
			if len(via) > redirectsMax {
				return errors.New("too many redirects")
			}
			return checkProviderURL(r.URL.String())
		},
	}
	first := &fetch{done: make(chan struct{})}
	return &provider{issuer: issuer, client: client, wanted: make(chan struct{}, 1), upcoming: first, running: first}, nil
}

// checkProviderURL insists on TLS, since whoever can swap the keys can be any token user.
func checkProviderURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !IsLoopback(u.Hostname())) {
		return errors.New("not an https:// URL without a user name; http:// will do only on loopback")
	}
	return nil
}

// IsLoopback reports whether a host is certainly this machine, without asking DNS.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (p *provider) run(ctx context.Context, report func(changed bool, err error)) {
	for {
		p.mu.Lock()
		current := p.upcoming
		p.running, p.upcoming = current, &fetch{done: make(chan struct{})}
		p.mu.Unlock()

		keys, err := p.download(ctx)
		if current.err = err; err == nil {
			p.mu.Lock()
			p.keys = keys
			p.mu.Unlock()
		}
		close(current.done)
		report(false, err)

		if !sleep(ctx, fetchIntervalFloor) {
			return
		}
		if err == nil {
			select {
			case <-ctx.Done():
				return
			case <-p.wanted:
			case <-time.After(fetchIntervalCeiling - fetchIntervalFloor):
			}
		}
	}
}

// anyKey reports whether one of the provider's keys fits. It says no only on the
// word of a fetch that began after the call: the token may be the first of a new key.
func (p *provider) anyKey(ctx context.Context, fits func(jose.JSONWebKey) bool) (bool, error) {
	p.mu.Lock()
	keys, running, upcoming := p.keys, p.running, p.upcoming
	p.mu.Unlock()
	if slices.ContainsFunc(keys, fits) {
		return true, nil
	}
	for _, f := range []*fetch{running, upcoming} {
		if f != running {
			select {
			case p.wanted <- struct{}{}:
			default:
			}
		}
		select {
		case <-f.done:
		case <-ctx.Done():
			return false, errNoKeys
		}
		p.mu.Lock()
		keys = p.keys
		p.mu.Unlock()
		if slices.ContainsFunc(keys, fits) {
			return true, nil
		}
	}
	if upcoming.err != nil {
		return false, errNoKeys
	}
	return false, nil
}

var errNoKeys = fmt.Errorf("%w: the OIDC provider's keys cannot be fetched; try again", ErrUnavailable)

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func (p *provider) download(ctx context.Context) ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var discovery struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	if err := p.get(ctx, strings.TrimSuffix(p.issuer, "/")+"/.well-known/openid-configuration", &discovery); err != nil {
		return nil, err
	}
	if !sameIssuer(discovery.Issuer, p.issuer) {
		return nil, fmt.Errorf("the OIDC provider calls itself %.255q; give that as the issuer", discovery.Issuer)
	}
	if err := checkProviderURL(discovery.Keys); err != nil {
		return nil, fmt.Errorf("the OIDC provider's jwks_uri: %w", err)
	}
	var set struct{ Keys []json.RawMessage }
	if err := p.get(ctx, discovery.Keys, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s is not a set of keys", discovery.Keys)
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		// A key of an unknown kind must not take the others with it.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (p *provider) get(ctx context.Context, address string, document any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered with status %d", address, response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, documentBytesMax)).Decode(document); err != nil {
		return fmt.Errorf("%s is not a JSON document of up to %d bytes: %w", address, documentBytesMax, err)
	}
	return nil
}

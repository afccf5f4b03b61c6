package status

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"lakeward/internal/auth"
	"lakeward/internal/warn"
)

// authenticationTimeout bounds the wait for a password's hash or a provider's keys.
const authenticationTimeout = 10 * time.Second

// Access is who may use the routes. The zero value admits everybody but web pages.
type Access struct {
	Guard *auth.Guard
	// OpenMetrics serves /metrics without credentials.
	OpenMetrics bool
	// Hosts are the server's domain names.
	Hosts []string
}

// refuser is a route whose clients expect errors of their own protocol's shape.
type refuser interface {
	Refuse(w http.ResponseWriter, status int, err error)
}

// gate stands before every route, and gives each request its principal.
type gate struct {
	Access
	routes   *http.ServeMux
	origins  http.CrossOriginProtection
	warnings *warn.Limiter
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.fromAnotherOrigin(r) {
		g.answer(w, r, http.StatusForbidden, errors.New("a web page from another origin may not call this server"))
		return
	}
	principal := auth.Anonymous
	if g.needsCredentials(r) {
		var err error
		if principal, err = g.authenticate(r); err != nil {
			g.refuse(w, r, err)
			return
		}
	} else if host := hostOf(r); r.TLS == nil && !g.knows(host) {
		g.answer(w, r, http.StatusForbidden, fmt.Errorf("the server is not known as %.255q; call it by its IP address, or start it with that name in --http-hosts", host))
		return
	}
	g.routes.ServeHTTP(w, r.WithContext(auth.NewContext(r.Context(), principal)))
}

// fromAnotherOrigin holds a page's reads to the rule for its writes. Only a link
// that the visitor follows may cross origins.
func (g *gate) fromAnotherOrigin(r *http.Request) bool {
	if r.Header.Get("Sec-Fetch-Dest") != "document" {
		r = &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	}
	return g.origins.Check(r) != nil
}

func (g *gate) needsCredentials(r *http.Request) bool {
	open := r.URL.Path == healthPath || r.URL.Path == readyPath || (r.URL.Path == metricsPath || r.URL.Path == LoadPath) && g.OpenMetrics
	return g.Guard.Required() && !open
}

func hostOf(r *http.Request) string {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	return strings.ToLower(host)
}

// knows stops DNS rebinding, in which a page's own domain comes to point here, so
// that its requests count as from the same origin. That takes a public domain: an
// address or a name without dots is safe. So is TLS, by the certificate's names.
func (g *gate) knows(host string) bool {
	address, _, _ := strings.Cut(host, "%")
	if !strings.Contains(host, ".") || net.ParseIP(address) != nil {
		return true
	}
	host = strings.TrimSuffix(host, ".")
	return strings.HasSuffix("."+host, ".localhost") ||
		slices.ContainsFunc(g.Hosts, func(known string) bool { return strings.EqualFold(strings.TrimSuffix(known, "."), host) })
}

func (g *gate) authenticate(r *http.Request) (*auth.Principal, error) {
	ctx, cancel := context.WithTimeout(r.Context(), authenticationTimeout)
	defer cancel()
	return g.Guard.Request(ctx, r.Header.Get("Authorization"), r.TLS)
}

func (g *gate) refuse(w http.ResponseWriter, r *http.Request, err error) {
	// Many clients send their credentials only once they are asked for them.
	if !errors.Is(err, auth.ErrNoCredentials) {
		g.warnings.Warn("authentication", "refused an HTTP request", "from", r.RemoteAddr, "error", auth.Explain(err))
	}
	// A stranger does not get to keep one of the few connections.
	w.Header().Set("Connection", "close")
	if errors.Is(err, auth.ErrUnavailable) {
		g.answer(w, r, http.StatusServiceUnavailable, err)
		return
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="lakeward", charset="UTF-8"`)
	g.answer(w, r, http.StatusUnauthorized, err)
}

func (g *gate) answer(w http.ResponseWriter, r *http.Request, status int, err error) {
	handler, _ := g.routes.Handler(r)
	if route, ok := handler.(refuser); ok {
		route.Refuse(w, status, err)
	} else {
		answer(w, status, errorBody{err.Error()})
	}
}

// serverLog limits net/http's own lines, as any client can fail a TLS handshake.
type serverLog struct{ warnings *warn.Limiter }

func (l serverLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	switch {
	case !strings.Contains(text, "TLS handshake error"):
		l.warnings.Warn("http", "an HTTP connection has failed", "error", text)
	case !strings.HasSuffix(text, ": EOF"): // which is a probe of the port
		l.warnings.Warn("tls", "closed an HTTP connection", "error", text)
	}
	return len(line), nil
}

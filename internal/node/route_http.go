package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"time"

	"lakeward/internal/cluster/load"
	"lakeward/internal/status"
	"lakeward/protocol/rest"
)

// A dismissed HTTP connection is told so in its next answer. Closing one that is
// idle can cross with a request, so that is the last resort.
const (
	idleBeforeDismissal = 1500 * time.Millisecond
	idleCheckInterval   = 300 * time.Millisecond
)

type placeKey struct{}

func placeOf(conn net.Conn) *placedConn {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return conn.(*placedConn)
}

func connContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(rest.ConnContext(ctx, conn), placeKey{}, placeOf(conn))
}

// steer comes before every request.
func (n *Node) steer(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(placeKey{}).(*placedConn)
	if c.inReserve() && !c.admitToReserve(r) {
		panic(http.ErrAbortHandler) // which closes the connection without an answer
	}
	if c.inReserve() || c.dismissed.Load() || n.routing.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/tail") {
		c.listed.Remove() // A tail has no end for which a drain could wait.
	}
}

func (c *placedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.listed.Count(n)
	return n, err
}

// dismiss takes the places' mu.
func (c *placedConn) dismiss() {
	c.dismissed.Store(true)
	c.places.mu.Lock()
	defer c.places.mu.Unlock()
	switch {
	case c.left:
	case c.idle != nil && time.Since(c.idleSince) >= idleBeforeDismissal:
		_ = c.leave() // It is owed no answer.
	default:
		time.AfterFunc(idleCheckInterval, c.dismiss)
	}
}

func (n *Node) loadRoutes(mux *http.ServeMux) {
	mux.HandleFunc("GET "+status.LoadPath, func(w http.ResponseWriter, _ *http.Request) {
		report := n.report()
		w.Header().Set("Content-Type", "application/json")
		if report.State != load.Ready {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(report) // A failed write means that the client left.
	})
}

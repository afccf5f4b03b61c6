package node

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestProbesAreAnsweredWhileAllConnectionsAreBusy(t *testing.T) {
	n, _, _ := run(t, settings(t), on(vfs.NewMem()))
	locked := func(do func()) {
		n.places.mu.Lock()
		defer n.places.mu.Unlock()
		do()
	}
	locked(func() { n.places.limit = 0 })
	begin := func(text string) net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", n.HTTPAddress())
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, text)
		must(t, err)
		return conn
	}
	ask := func(request string) string {
		answer, _ := io.ReadAll(begin(request + " HTTP/1.1\r\nHost: localhost\r\n\r\n")) // A refusal may be a reset.
		return string(answer)
	}
	expectAnswer := func(route string) {
		t.Helper()
		if got := ask("GET " + route); !strings.HasPrefix(got, "HTTP/1.1 200") || !strings.Contains(got, "Connection: close") {
			t.Errorf("%s got %.200q", route, got)
		}
	}
	for _, route := range []string{"/healthz", "/readyz", "/metrics", "/v1/load"} {
		expectAnswer(route)
	}
	for _, request := range []string{"GET /v1/tables", "POST /v1/tables/t", "POST /healthz"} {
		if got := ask(request); got != "" {
			t.Errorf("%s got %.200q", request, got)
		}
	}

	// These scrapes wait for a body that never comes, and the others say nothing.
	await(t, "an empty reserve", func() (empty bool) { locked(func() { empty = len(n.places.reserve) == 0 }); return empty })
	for i := range reserveScrapesMax {
		begin("GET /v1/load HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\n")
		await(t, "a scrape", func() (begun bool) {
			locked(func() { begun = len(n.places.reserve) > i && n.places.reserve[i].scraping })
			return begun
		})
	}
	if got := ask("GET /metrics"); got != "" {
		t.Errorf("one scrape too many got %.200q", got)
	}
	for range reserveMax - reserveScrapesMax + 1 {
		begin("")
	}
	expectAnswer("/healthz")
	locked(func() {
		if r := n.places.reserve; len(r) > reserveMax || len(r) <= reserveScrapesMax || !r[0].scraping {
			t.Errorf("the reserve has %d connections, or a scrape has made way", len(r))
		}
	})
}

package status

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
)

func newServer(tables []Table) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "lakeward_sample_total"}))
	return NewServer(Source{
		Healthy: func() error { return nil },
		Ready:   func() error { return errors.New("starting") },
		Tables:  func() []Table { return tables },
		Metrics: registry,
	}, slog.New(slog.DiscardHandler))
}

func TestRoutes(t *testing.T) {
	for _, c := range []struct {
		method, path string
		code         int
		body         string
	}{
		{"GET", "/healthz", 200, "ok\n"},
		{"GET", "/readyz", 503, "starting\n"},
		{"GET", "/metrics", 200, "lakeward_sample_total 0\n"},
		{"GET", "/v1/tables", 200, `{"tables":[]}`},
		{"POST", "/v1/tables", 405, ""},
		{"GET", "/v1/other", 404, ""},
		{"POST", "/v1/tables/a/pause", 503, `{"error":"the server is not ready: starting"}`},
		{"GET", "/v1/tables/a/resume", 405, ""},
	} {
		w := httptest.NewRecorder()
		newServer(nil).Handler.ServeHTTP(w, httptest.NewRequest(c.method, "http://localhost"+c.path, nil))
		if w.Code != c.code || !strings.Contains(w.Body.String(), c.body) {
			t.Errorf("%s %s: got %d %q, want %d %q", c.method, c.path, w.Code, w.Body, c.code, c.body)
		}
	}
}

func TestClientReadsWhatTheServerReports(t *testing.T) {
	want := []Table{
		{
			Name: "a", Location: "/lake/a", State: "ok", Version: 1<<53 + 1, LastCommit: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC),
			Watermark: time.UnixMilli(7).UTC(), WatermarkHeldBy: "stream", RejectedRecords: 1, RejectedReason: "torn", CatalogEntry: "raw.a",
		},
		{
			Name: "b", Location: "/lake/b", State: "retrying", Reason: "disk <full>", Version: -1, PendingRecords: 2, PendingBytes: 30, PendingAgeSeconds: 1.5,
			WatermarkNotice: "no such column", CatalogEntry: "raw.b", CatalogTrouble: "it points elsewhere",
		},
	}
	server := httptest.NewServer(newServer(want).Handler)
	defer server.Close()
	got, err := Client{server.URL, server.Client()}.Tables(t.Context())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, difference:\n%s", err, diff)
	}
}

func TestClientRefusesOtherServers(t *testing.T) {
	for _, c := range []struct {
		handler http.HandlerFunc
		want    string
	}{
		{http.NotFound, "answered 404 Not Found"},
		{func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }, "list of tables"},
		{func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }, "list of tables"},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "no answer from"},
	} {
		server := httptest.NewServer(c.handler)
		_, err := Client{strings.Replace(server.URL, "//", "//user:secret@", 1), server.Client()}.Tables(t.Context())
		server.Close()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q and no password", err, c.want)
		}
	}
}

// pipeListener hands out in-memory connections, whose deadlines follow synctest's clock.
type pipeListener struct {
	conns chan net.Conn
	once  sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l *pipeListener) Close() error   { l.once.Do(func() { close(l.conns) }); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestStalledClientIsDisconnected(t *testing.T) {
	for _, sent := range []string{"GET /healthz HTTP/1.1\r\n", "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"} {
		synctest.Test(t, func(t *testing.T) {
			server, listener := newServer(nil), &pipeListener{conns: make(chan net.Conn)}
			go func() { _ = server.Serve(listener) }()
			defer func() { _ = server.Close() }()
			client, accepted := net.Pipe()
			listener.conns <- accepted
			_ = client.SetDeadline(time.Now().Add(time.Hour))
			if _, err := io.WriteString(client, sent); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadAll(client); err != nil {
				t.Errorf("after %q the connection stayed open: %v", sent, err)
			}
		})
	}
}

package status

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
)

// gated hands a request to the routes in memory, so a URL's host is only a header.
func gated(access Access, request string, change func(*http.Request)) *httptest.ResponseRecorder {
	fine, act := func() error { return nil }, func(context.Context, string) error { return nil }
	method, target, _ := strings.Cut(request, " ")
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, "http://localhost:8081"+target, nil)
	change(r)
	NewServer(Source{
		Healthy: fine, Ready: fine, Pause: act, Resume: act, Metrics: prometheus.NewRegistry(), Access: access,
		Tables: func() []Table { return []Table{{Name: "a"}, {Name: "b"}} },
		Routes: func(mux *http.ServeMux) {
			mux.HandleFunc("GET /who", func(w http.ResponseWriter, r *http.Request) {
				answer(w, http.StatusOK, auth.FromContext(r.Context()).Name())
			})
		},
	}, slog.New(slog.DiscardHandler)).Handler.ServeHTTP(w, r)
	return w
}

func TestRoutesNeedRights(t *testing.T) {
	access := Access{Guard: authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t,
		auth.User{Name: "reader", Read: []string{"*"}, Write: []string{"*"}}, auth.User{Name: "owner", Admin: []string{"b"}})})}
	for _, c := range []struct {
		user, request string
		openMetrics   bool
		code          int
		body          string
	}{
		{"", "GET /healthz", false, 200, "ok"},
		{"", "GET /readyz", false, 200, "ok"},
		{"", "GET /metrics", false, 401, "requires a user name"},
		{"", "GET /metrics", true, 200, ""},
		{"", "GET /v1/tables", true, 401, ""},
		{"", "GET /healthz/../v1/tables", true, 401, ""},
		{"", "POST /v1/tables/b/pause", true, 401, ""},
		{"", "GET /who", true, 401, ""},
		{"stranger", "GET /v1/tables", false, 401, "wrong user name or password"},
		{"owner", "GET /who", false, 200, `"owner"`},
		{"reader", "GET /metrics", false, 200, ""},
		{"owner", "GET /metrics", false, 403, "no read right on all topics"},
		{"reader", "GET /v1/tables", false, 200, `[{"name":"a"`},
		{"owner", "GET /v1/tables", false, 200, `[{"name":"b"`},
		{"reader", "POST /v1/tables/b/pause", false, 403, "no admin right"},
		{"owner", "POST /v1/tables/a/resume", false, 403, "no admin right"},
		{"owner", "POST /v1/tables/b/pause", false, 204, ""},
		{"owner", "POST /v1/tables/b/resume", false, 204, ""},
	} {
		access.OpenMetrics = c.openMetrics
		w := gated(access, c.request, func(r *http.Request) {
			if c.user != "" {
				r.SetBasicAuth(c.user, authtest.Password(c.user))
			}
		})
		if w.Code != c.code || !strings.Contains(w.Body.String(), c.body) || (w.Code == 401) != (w.Header().Get("WWW-Authenticate") != "") {
			t.Errorf("%+v: got %d %s", c, w.Code, w.Body)
		}
	}
}

func TestWebPagesCannotReachTheRoutes(t *testing.T) {
	for _, c := range []struct {
		request, host, headers string
		code                   int
	}{
		{"POST /v1/tables/a/pause", "localhost:8081", "Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document", 403},
		{"POST /v1/tables/a/pause", "localhost:8081", "Origin=http://localhost:3000", 403},
		{"GET /v1/tables", "localhost:8081", "Sec-Fetch-Site=cross-site Sec-Fetch-Dest=script", 403},
		{"GET /v1/tables", "localhost:8081", "Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document", 200},
		{"POST /v1/tables/a/pause", "rebound.example:8081", "Sec-Fetch-Site=same-origin", 403},
		{"GET /v1/tables", "rebound.example:8081", "", 403},
		{"GET /v1/tables", "localhost.rebound.example", "", 403},
		{"GET /v1/tables", "127.0.0.1.rebound.example.", "", 403},
		{"GET /v1/tables", "127.0.0.1:8081", "", 200},
		{"GET /v1/tables", "[::1]", "", 200},
		{"GET /v1/tables", "LOCALHOST.:8081", "", 200},
		{"GET /v1/tables", "lakeward:8081", "", 200},
		{"GET /v1/tables", "Lake.example:8081", "", 200},
	} {
		w := gated(Access{Hosts: []string{"lake.example", ""}}, c.request, func(r *http.Request) {
			r.Host = c.host
			for pair := range strings.FieldsSeq(c.headers) {
				name, value, _ := strings.Cut(pair, "=")
				r.Header.Set(name, value)
			}
		})
		if w.Code != c.code {
			t.Errorf("%+v: got %d %s", c, w.Code, w.Body)
		}
	}
}

package status

import (
	"compress/gzip"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
)

func TestProfiles(t *testing.T) {
	t.Parallel()
	guard := authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t,
		auth.User{Name: "reader", Read: []string{"*"}, Admin: []string{"b"}}, auth.User{Name: "root", Admin: []string{"*"}})})
	s := httptest.NewUnstartedServer(nil)
	s.Config = NewServer(Source{Metrics: prometheus.NewRegistry(), Routes: ProfileRoutes, Access: Access{Guard: guard, OpenMetrics: true}}, slog.New(slog.DiscardHandler))
	// The CPU profile outlasts both.
	s.Config.ReadTimeout, s.Config.WriteTimeout = 2*time.Second, 2*time.Second
	s.Start()
	defer s.Close()

	for _, c := range []struct {
		user, path string
		code       int
		lasts      time.Duration
	}{
		{"", "heap", 401, 0},
		{"reader", "heap", 403, 0},
		{"reader", "profile?seconds=1", 403, 0},
		{"reader", "trace", 403, 0},
		{"root", "cmdline", 404, 0},
		{"root", "profile?seconds=301", 400, 0},
		{"root", "heap?seconds=soon", 400, 0},
		{"root", "heap", 200, 0},
		{"root", "profile?seconds=3", 200, 3 * time.Second},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/debug/pprof/"+c.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		if c.user != "" {
			request.SetBasicAuth(c.user, authtest.Password(c.user))
		}
		began := time.Now()
		response, err := s.Client().Do(request)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if c.code == http.StatusOK {
			var profile io.Reader
			if profile, err = gzip.NewReader(response.Body); err == nil {
				_, err = io.Copy(io.Discard, profile)
			}
		}
		_ = response.Body.Close()
		if took := time.Since(began); response.StatusCode != c.code || err != nil || took < c.lasts {
			t.Errorf("%+v: %s after %v, %v", c, response.Status, took, err)
		}
	}
}

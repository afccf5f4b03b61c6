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
	"lakeward/internal/repair"
)

func repairServer(t *testing.T, access Access, run RepairFunc) *httptest.Server {
	routes := func(mux *http.ServeMux) { MountRepair(mux, func() error { return nil }, run) }
	server := httptest.NewServer(NewServer(Source{Metrics: prometheus.NewRegistry(), Access: access, Routes: routes}, slog.New(slog.DiscardHandler)).Handler)
	t.Cleanup(server.Close)
	return server
}

func TestRepairNeedsTheAdminRightAndAKnownBody(t *testing.T) {
	access := Access{Guard: authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t,
		auth.User{Name: "writer", Read: []string{"*"}, Write: []string{"*"}}, auth.User{Name: "owner", Admin: []string{"b"}})})}
	server := repairServer(t, access, func(context.Context, string, repair.Request, func(repair.Progress)) (repair.Report, error) {
		return repair.Report{}, nil
	})
	for _, c := range []struct {
		user, table, body string
		want              int
	}{{"owner", "b", "{}", 200}, {"owner", "a", "{}", 403}, {"writer", "b", "{}", 403}, {"owner", "b", `{"dryrun":true}`, 400}, {"owner", "b", "", 400}} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/tables/"+c.table+"/repair", strings.NewReader(c.body))
		request.SetBasicAuth(c.user, authtest.Password(c.user))
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%+v: %s", c, response.Status)
		}
	}
}

func TestRepairShowsProgressAndEndsWithItsClient(t *testing.T) {
	ended := make(chan struct{})
	server := repairServer(t, Access{}, func(ctx context.Context, _ string, _ repair.Request, show func(repair.Progress)) (repair.Report, error) {
		defer close(ended)
		show(repair.Progress{Step: "rewriting"})
		<-ctx.Done()
		return repair.Report{}, ctx.Err()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Client{server.URL, server.Client()}.Repair(ctx, "t", repair.Request{}, func(p repair.Progress) {
		if p.Step == "rewriting" {
			cancel()
		}
	})
	if <-ended; err == nil {
		t.Error("a stopped repair succeeded")
	}
}

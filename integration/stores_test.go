package integration

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakeward/internal/readers"
	"lakeward/internal/status"
	"lakeward/internal/store/cloudtest"
)

// cloudLake is a lake in an object store, which Lakeward reaches through a proxy.
type cloudLake struct {
	t        *testing.T
	store    *cloudtest.Server
	proxy    *cloudtest.Proxy
	dir, url string
}

func newCloudLake(t *testing.T, store *cloudtest.Server) *cloudLake {
	return &cloudLake{t: t, store: store, proxy: store.Proxy(t), dir: t.TempDir(), url: store.Lake + "/raw/lake"}
}

func (l *cloudLake) launch(args ...string) *server {
	return launch(l.t, l.dir, "env", slices.Concat(l.proxy.Env(), []string{binary}, args)...)
}

func (l *cloudLake) serve(flags ...string) *server {
	l.t.Helper()
	return l.launch(append([]string{"serve", "--lake", l.url + "/", "--commit-interval", "20ms"}, flags...)...).ready()
}

// run fails unless a command ends with the code, and prints the text.
func (l *cloudLake) run(code int, text string, args ...string) {
	l.t.Helper()
	s := l.launch(args...)
	if got, out := s.exitCode(), s.stdout.String()+s.stderr.String(); got != code || !strings.Contains(out, text) {
		l.t.Errorf("%s exited with %d, want %d and %q:\n%s", args, got, code, text, out)
	}
}

// outside has delta-rs take steps on a table, past the proxy.
func (l *cloudLake) outside(table string, steps ...string) *exec.Cmd {
	cmd := readers.Command(patient(l.t), l.t, "testdata/stores.py", append([]string{strings.Replace(l.url, "azblob:", "az:", 1) + "/" + table}, steps...)...)
	cmd.Env, cmd.Stderr = l.store.Env(), l.t.Output()
	return cmd
}

func (l *cloudLake) wantIDs(table string, want []int) {
	l.t.Helper()
	slices.Sort(want)
	out, err := l.outside(table, "ids").Output()
	must(l.t, err)
	if got := decodeAll[[]int](l.t, out)[0]; !slices.Equal(got, want) {
		l.t.Fatalf("delta-rs finds %d rows, want %d:\n%v\n%v", len(got), len(want), got, want)
	}
}

func (s *server) cloudStatus(table string) status.Table {
	s.t.Helper()
	tables, err := status.Client{Server: s.http, HTTP: http.DefaultClient}.Tables(patient(s.t))
	must(s.t, err)
	if i := slices.IndexFunc(tables, func(t status.Table) bool { return t.Name == table }); i >= 0 {
		return tables[i]
	}
	return status.Table{PendingRecords: -1}
}

func (s *server) awaitNoBacklog(table string) {
	s.t.Helper()
	s.await(table+" to be committed", func() bool { return s.cloudStatus(table).PendingRecords == 0 })
}

func isCommitPut(r *http.Request) bool {
	return cloudtest.Conditional(r) && strings.Contains(r.URL.Path+r.URL.Query().Get("name"), "/events/_delta_log/0")
}

func testCloudLake(t *testing.T, store *cloudtest.Server) {
	l := newCloudLake(t, store)
	var sent []int
	send := func(s *server) {
		var records []string
		for range 100 {
			records, sent = append(records, fmt.Sprintf(`{"id":%d}`, len(sent))), append(sent, len(sent))
		}
		s.produce("events", records...)
	}
	s := l.serve()
	send(s)
	s.produce("events", `{"id":`)
	s.awaitNoBacklog("events")
	if !strings.Contains(s.stdout.String(), "Tables:  "+l.url+"/<topic>\n") || !strings.Contains(s.get("/metrics"), `lakeward_store_requests_total{kind="put"}`) {
		t.Errorf("the banner or the metrics lack the store:\n%s", s.stdout.String())
	}

	// https://github.com/apache/iceberg/issues/16008: a commit lands, its answer is lost, and a new process takes over.
	var landed atomic.Bool
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isCommitPut(r) {
			l.proxy.Set(cloudtest.Down)
			defer landed.Store(true)
			cloudtest.LoseAnswer(w, r, server)
		}
		server.ServeHTTP(w, r)
	})
	send(s)
	s.await("a commit to land", landed.Load)
	send(s)
	s.kill()

	// The store is still down, and the topic takes records all the same.
	s = l.serve()
	send(s)
	s.await("the outage to show", func() bool { return strings.Contains(s.cloudStatus("events").Reason, "check the endpoint") })
	l.proxy.Set(nil)
	s.awaitNoBacklog("events")
	send(s)
	s.stop()
	l.wantIDs("events", sent)

	l.run(0, "events~rejected", "tables", "--lake", l.url)
	l.run(0, `{"id":499,`, "cat", "--lake", l.url, "events")
	l.run(0, "agrees with its log", "check", "--lake", l.url, "events")
	l.run(0, "put-if-absent and delete work", "check", "--lake", l.url)
	l.run(1, "does not exist; create it", "tables", "--lake", store.Lake+"-mistyped")
	l.run(0, `"name":"Edsger"`, "demo", "--keep-lake", store.Lake+"/demo")
	bench := []string{"bench", "--rows", "500", "--commit-interval", "20ms", "--keep-lake", store.Lake + "/bench"}
	l.run(0, "all found in the table", bench...)
	l.run(1, "already exists", bench...)
}

func TestALakeOnS3(t *testing.T) {
	t.Parallel()
	testCloudLake(t, cloudtest.MinIO(t))
}

func TestAStoreThatIgnoresPutIfAbsentGetsNoCommit(t *testing.T) {
	t.Parallel()
	const reason = "does not honour put-if-absent"
	l := newCloudLake(t, cloudtest.MinIO(t))
	l.proxy.Set(cloudtest.StripCondition)
	l.run(1, reason, "serve", "--lake", l.url)
	l.run(5, reason, "check", "--lake", l.url)

	l.proxy.Set(nil)
	s := l.serve()
	s.produce("events", `{"id":1}`)
	s.stop()

	// A store that cannot be asked at the start is probed before the first commit.
	l.proxy.Set(cloudtest.Hang)
	s = l.serve()
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isCommitPut(r) {
			t.Errorf("%s was put", r.URL.Path)
		}
		cloudtest.StripCondition(w, r, server)
	})
	s.produce("events", `{"id":2}`)
	s.await("the refusal to show", func() bool { return strings.Contains(s.cloudStatus("events").Reason, reason) })
	l.proxy.Set(nil)
	s.awaitNoBacklog("events")
	s.stop()
	l.wantIDs("events", []int{1, 2})
}

package node

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/cluster"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/store"
)

func TestANodeThatDoesNotShareATopicsDirectoryDoesNotStart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "lakeward.yaml")
	must(t, os.WriteFile(file, []byte("topics:\n  - match: audit\n    lake: /audit\n"), 0o600))
	shared, etcd := vfs.NewMem(), simulated.New()
	for range 2 {
		run(t, settings(t, "--config", file), inLake(t, shared, etcd.Connect()))
	}
	o := inLake(t, shared, etcd.Connect())
	o.Store = func(lake string) store.Store {
		if lake == "/audit" {
			return store.Local(o.FS, lake)
		}
		return store.Local(shared, lake)
	}
	n, err := Start(settings(t, "--config", file), o)
	if err == nil {
		n.Abort()
		_ = n.Run(t.Context())
	}
	if !errors.Is(err, cluster.ErrOtherLake) || !strings.Contains(err.Error(), `"lakes/audit"`) {
		t.Errorf("Start returned %v", err)
	}
}

func TestALaneIsNotReadWithAnotherRegistry(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	shared, etcd := vfs.NewMem(), simulated.New()
	o := inLake(t, shared, etcd.Connect())
	o.Logger = slog.New(slog.NewTextHandler(log, nil))
	run(t, settings(t, "--registry-url", other.URL), o)

	n, wait, _ := run(t, settings(t, "--commit-interval=1h"), inLake(t, shared, etcd.Connect()))
	await(t, "a schema", func() bool {
		answer, err := http.Post("http://"+n.HTTPAddress()+"/subjects/s/versions", "application/json", strings.NewReader(`{"schema":"\"long\""}`))
		must(t, err)
		defer func() { _ = answer.Body.Close() }()
		return answer.StatusCode == http.StatusOK
	})
	strand(t, n, wait)
	await(t, "the refusal", func() bool {
		text, err := os.ReadFile(log.Name())
		if must(t, err); strings.Contains(string(text), "took a lane over") {
			t.Fatalf("the log is\n%s", text)
		}
		return strings.Contains(string(text), "may mean something else")
	})
	run(t, settings(t), inLake(t, shared, etcd.Connect()))
	awaitStored(t, shared, 2)
}

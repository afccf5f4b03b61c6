package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scripted returns a run whose server is a shell script.
func scripted(t *testing.T, script string) Config {
	t.Helper()
	executable := filepath.Join(t.TempDir(), "server")
	if err := os.WriteFile(executable, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return Config{
		Executable: executable, Dir: t.TempDir(),
		Workload: Event, Rows: 10, Connections: 1, Compression: "none", CommitInterval: time.Second,
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestRunRefusesBadSettings(t *testing.T) {
	lake := t.TempDir()
	if err := os.Mkdir(filepath.Join(lake, "event"), 0o700); err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*Config){
		"cannot be negative":        func(c *Config) { c.Rows = -1 },
		"0 connections":             func(c *Config) { c.Connections = 0 },
		"commit interval 0s":        func(c *Config) { c.CommitInterval = 0 },
		`compression "brotli"`:      func(c *Config) { c.Compression = "brotli" },
		"event already exists":      func(c *Config) { c.Lake = lake },
		"making a temporary folder": func(c *Config) { c.Dir = filepath.Join(lake, "missing") },
	} {
		c := scripted(t, "exit 0")
		change(&c)
		_, err := Run(t.Context(), c)
		wantError(t, err, want)
	}
}

func TestMaxRows(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   int
	}{
		{Config{Workload: Wide}, Wide.DefaultRows},
		{Config{Rows: 7, Duration: time.Hour}, 7},
		{Config{Duration: 1500 * time.Millisecond, RowsPerSecond: 3}, 5},
		{Config{Rows: 2, Duration: time.Second, RowsPerSecond: 3}, 2},
	} {
		if got := c.config.maxRows(); got != c.want {
			t.Errorf("%+v: %d rows, want %d", c.config, got, c.want)
		}
	}
}

func TestServerThatFailsIsQuotedAndSeesNoSettings(t *testing.T) {
	t.Setenv("LAKEWARD_CONFIG", "production.yaml")
	c := scripted(t, `echo "no room; config=[$LAKEWARD_CONFIG]" >&2; exit 3`)
	_, err := Run(t.Context(), c)
	wantError(t, err, "(exit status 3); its log ends:\nno room; config=[]")
	wantEmpty(t, c.Dir)
}

func TestInterruptEndsTheServerAndRemovesItsFiles(t *testing.T) {
	pidPipe := filepath.Join(t.TempDir(), "pid")
	if err := syscall.Mkfifo(pidPipe, 0o600); err != nil {
		t.Fatal(err)
	}
	c := scripted(t, fmt.Sprintf(`mkdir "$3"; printf $$ > %q; exec sleep 600`, pidPipe))
	ctx, interrupt := context.WithCancel(t.Context())
	pid := make(chan int, 1)
	go func() {
		text, _ := os.ReadFile(pidPipe)
		n, _ := strconv.Atoi(string(text))
		pid <- n
		interrupt()
	}()
	if _, err := Run(ctx, c); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if n := <-pid; n == 0 || !errors.Is(syscall.Kill(n, 0), syscall.ESRCH) {
		t.Errorf("process %d is still there", n)
	}
	wantEmpty(t, c.Dir)
}

func TestStopReportsAnUncleanExit(t *testing.T) {
	c := scripted(t, `printf 'Kafka:   k:1\nHTTP:    http://h:2\n'; exec sleep 600`)
	s, err := startServer(t.Context(), &c, c.Dir)
	if err != nil {
		t.Fatal(err)
	}
	if s.kafkaAddress != "k:1" || s.httpURL != "http://h:2" {
		t.Errorf("addresses are %q and %q", s.kafkaAddress, s.httpURL)
	}
	wantError(t, s.stop(), "did not stop cleanly (signal: terminated)")
}

func TestCPUSeconds(t *testing.T) {
	metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			_, _ = fmt.Fprint(w, "# HELP process_cpu_seconds_total Time.\nprocess_cpu_seconds_total 1.25\n")
		}
	}))
	defer metrics.Close()
	if got, err := (&server{httpURL: metrics.URL}).cpuSeconds(t.Context()); got != 1.25 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := (&server{httpURL: metrics.URL + "/other"}).cpuSeconds(t.Context())
	wantError(t, err, "has no process_cpu_seconds_total")
}

func TestRowsAreMatchedWithTheirCommits(t *testing.T) {
	const ms = time.Millisecond
	var samples []sample
	for i := range time.Duration(100) {
		samples = append(samples, sample{offset: int64(i), sent: 10 * ms, acknowledged: (110 - i) * ms})
	}
	r := Result{Rows: 100, JSONBytes: 8e6, ServerCPUSeconds: 0.5}
	// The 50th row by latency is the last of the second commit.
	r.derive(samples, []commit{{49, 500 * ms}, {50, 1010 * ms}, {98, 1500 * ms}, {100, 2000 * ms}})
	want := Result{
		Rows: 100, JSONBytes: 8e6, ServerCPUSeconds: 0.5, Commits: 4,
		Seconds: 2, MBPerSecond: 4, RowsPerSecond: 50, RowsPerCPUSecond: 200,
		Acknowledgement: Latency{50, 99}, SendToCommit: Latency{1000, 1990},
	}
	if r != want {
		t.Errorf("got %+v\nwant %+v", r, want)
	}
}

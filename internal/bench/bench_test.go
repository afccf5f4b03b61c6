package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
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
		Data: Data{Workload: Event}, Load: Load{Count: 10, Connections: 1}, CommitInterval: time.Second,
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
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
		"rate cannot be negative":   func(c *Config) { c.Load.Count = -1 },
		"linger and partitions":     func(c *Config) { c.Load.Linger = -1 },
		"0 connections":             func(c *Config) { c.Load.Connections = 0 },
		"4097 connections":          func(c *Config) { c.Load.Connections = 4097 },
		"6 requests in flight":      func(c *Config) { c.Load.InFlight = 6 },
		"use 1 byte to 8 MiB":       func(c *Config) { c.Load.BatchBytes = 8<<20 + 1 },
		"commit interval 0s":        func(c *Config) { c.CommitInterval = 0 },
		`compression "brotli"`:      func(c *Config) { c.Load.Compression = "brotli" },
		`format "xml"`:              func(c *Config) { c.Data.Format = "xml" },
		`variant "odd"`:             func(c *Config) { c.Data.Variant = "odd" },
		"long exists only as JSON":  func(c *Config) { c.Data.Format, c.Data.Variant = Avro, Long },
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
	for load, want := range map[Load]int{
		{}:                              Wide.DefaultRows,
		{Count: 7, Duration: time.Hour}: 7,
		{Duration: time.Hour}:           math.MaxInt,
		{Duration: 1500 * time.Millisecond, RowsPerSecond: 3}: 5,
		{Count: 2, Duration: time.Second, RowsPerSecond: 3}:   2,
	} {
		if got := load.maxRows(Wide); got != want {
			t.Errorf("%+v: %d rows, want %d", load, got, want)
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
	s, err := StartServer(t.Context(), ServerConfig{Executable: c.Executable, Dir: c.Dir})
	if err != nil {
		t.Fatal(err)
	}
	if s.KafkaAddress != "k:1" || s.HTTPURL != "http://h:2" {
		t.Errorf("addresses are %q and %q", s.KafkaAddress, s.HTTPURL)
	}
	wantError(t, s.Stop(), "did not stop cleanly (signal: terminated)")
}

func startMetrics(t *testing.T) (url string) {
	metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			_, _ = fmt.Fprint(w, "# HELP process_cpu_seconds_total Time.\nprocess_cpu_seconds_total 1.25\n")
		}
	}))
	t.Cleanup(metrics.Close)
	return metrics.URL
}

func TestCPUSeconds(t *testing.T) {
	url := startMetrics(t)
	if got, err := (&Server{HTTPURL: url}).cpuSeconds(t.Context()); got != 1.25 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := (&Server{HTTPURL: url + "/other"}).cpuSeconds(t.Context())
	wantError(t, err, "has no process_cpu_seconds_total")
}

func TestRowsAreMatchedWithTheirCommits(t *testing.T) {
	const ms = time.Millisecond
	at := firstEvent.Add
	sent := Sent{Start: at(0), End: at(250 * ms), Rows: 100, ValueBytes: 8e6}
	for i := range time.Duration(100) {
		sent.Samples = append(sent.Samples, Sample{Offset: int64(i), Due: at(10 * ms), Acknowledged: at((110 - i) * ms)})
	}
	r := Result{ServerCPUSeconds: 0.5}
	// The 50th row by latency is the last of the second commit.
	r.derive(sent, []Commit{{0, at(500 * ms), 49}, {1, at(1010 * ms), 50}, {2, at(1500 * ms), 98}, {3, at(2000 * ms), 100}})
	want := Result{
		Rows: 100, JSONBytes: 8e6, ServerCPUSeconds: 0.5, Commits: 4,
		Seconds: 2, AcknowledgedSeconds: 0.25, MBPerSecond: 4, RowsPerSecond: 50, RowsPerCPUSecond: 200,
		Acknowledgement: Latency{50, 99}, SendToCommit: Latency{1000, 1990},
	}
	if r != want {
		t.Errorf("got %+v\nwant %+v", r, want)
	}
}

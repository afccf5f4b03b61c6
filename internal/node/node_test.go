package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"lakeward/internal/config"
	"lakeward/internal/lakereader"
	"lakeward/internal/store"
)

func TestMain(m *testing.M) {
	// sarama's metrics start a goroutine that nothing ends.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick"))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func settings(t *testing.T, flags ...string) *config.Config {
	t.Helper()
	c, err := config.FromArgs(append([]string{
		"--data=/data", "--lake=/lake", "--kafka=localhost:0", "--http=localhost:0", "--memory=64MiB",
	}, flags...)...)
	must(t, err)
	return c
}

func on(fs vfs.FS) Options { return Options{FS: fs, Logger: slog.New(slog.DiscardHandler)} }

// run starts a node. Its wait gives Run's result, and its stop ends it first.
func run(t *testing.T, c *config.Config, o Options) (n *Node, wait, stop func() error) {
	t.Helper()
	n, err := Start(c, o)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	result := make(chan error, 1)
	go func() { result <- n.Run(ctx) }()
	wait = sync.OnceValue(func() error { return <-result })
	stop = func() error { cancel(); return wait() }
	t.Cleanup(func() { _ = stop() })
	return n, wait, stop
}

func client(t *testing.T, address string) *kgo.Client {
	t.Helper()
	c, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic("t"))
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func stored(t *testing.T, fs vfs.FS) (rows []string) {
	t.Helper()
	table, err := lakereader.Open(t.Context(), store.Local(fs, "/lake"), "t")
	must(t, err)
	must(t, table.Rows(t.Context(), lakereader.Options{OmitMeta: true}, func(row []byte) error {
		rows = append(rows, string(row))
		return nil
	}))
	return rows
}

func get(t *testing.T, address, route string) string {
	t.Helper()
	response, err := http.Get("http://" + address + route)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.Status[:4] + strings.TrimSpace(string(body))
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("gave up waiting for %s", what)
			return
		}
	}
}

// gate is a file system that holds its callers while it is shut.
type gate struct {
	shut    atomic.Bool
	reached chan struct{}
	open    chan struct{}
}

func newGate(fs vfs.FS, prefix string) (*gate, vfs.FS) {
	g := &gate{reached: make(chan struct{}), open: make(chan struct{})}
	announce := sync.OnceFunc(func() { close(g.reached) })
	return g, errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if g.shut.Load() && strings.HasPrefix(op.Path, prefix) {
			announce()
			<-g.open
		}
		return nil
	}))
}

func TestStopCommitsWhatIsHeldAndIsNotReadyMeanwhile(t *testing.T) {
	g, fs := newGate(vfs.NewMem(), "/lake/t")
	n, wait, stop := run(t, settings(t, "--commit-interval=1h"), on(fs))
	producer := client(t, n.KafkaAddress())
	// A quiet table commits its first record at once; only the stop can commit the second.
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"n":1}`)).FirstErr())
	await(t, "the first commit", func() bool { return n.Tables()[0].PendingRecords == 0 })
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"n":2}`)).FirstErr())
	if got := get(t, n.HTTPAddress(), "/readyz"); got != "200 ok" {
		t.Errorf("while serving: %s", got)
	}
	g.shut.Store(true)
	go func() { _ = stop() }()
	await(t, "readiness to fail", func() bool { return get(t, n.HTTPAddress(), "/readyz") == "503 stopping" })
	close(g.open)
	must(t, wait())
	if got := stored(t, fs); !slices.Equal(got, []string{`{"n":1,"_rescued":null}`, `{"n":2,"_rescued":null}`}) {
		t.Errorf("the table holds %q", got)
	}
}

func TestHealthyButNotReadyDuringRecovery(t *testing.T) {
	probe, err := listen("http", "localhost:0")
	must(t, err)
	address := probe[0].Addr().String()
	for _, l := range probe {
		must(t, l.Close())
	}
	g, fs := newGate(vfs.NewMem(), "/data")
	g.shut.Store(true)
	answers := make(chan [2]string, 1)
	go func() {
		defer close(g.open)
		select {
		case <-g.reached:
			answers <- [2]string{get(t, address, "/healthz"), get(t, address, "/readyz")}
		case <-t.Context().Done():
		}
	}()
	run(t, settings(t, "--http", address), on(fs))
	if got := <-answers; got != [2]string{"200 ok", "503 starting"} {
		t.Errorf("got %q", got)
	}
}

func TestFailedWALEndsTheNode(t *testing.T) {
	var broken atomic.Bool
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && strings.HasPrefix(op.Path, "/data") && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			return errors.New("the disk is on fire")
		}
		return nil
	}))
	n, wait, _ := run(t, settings(t), on(fs))
	producer := client(t, n.KafkaAddress())
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("{}")).FirstErr())
	broken.Store(true)
	answer := make(chan error, 1)
	producer.Produce(t.Context(), kgo.StringRecord("{}"), func(_ *kgo.Record, err error) { answer <- err })
	if err := wait(); err == nil || errors.Is(err, ErrUncommitted) || !strings.Contains(err.Error(), "on fire") {
		t.Errorf("Run returned %v", err)
	}
	producer.Close()
	if <-answer == nil {
		t.Error("a record was acknowledged after the failure")
	}
}

func TestRefusedStartReleasesItsPorts(t *testing.T) {
	fs := vfs.NewMem()
	earlier, _, stop := run(t, settings(t), on(fs))
	must(t, stop())
	run(t, settings(t), on(fs))
	c := settings(t, "--kafka", earlier.KafkaAddress(), "--http", earlier.HTTPAddress())
	if _, err := Start(c, on(fs)); err == nil || !strings.Contains(err.Error(), "/data") {
		t.Fatalf("a second node on one data directory: %v", err)
	}
	run(t, c, on(vfs.NewMem()))
}

func TestLocalhostIsBothLoopbacks(t *testing.T) {
	other, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	defer func() { _ = other.Close() }()
	_, port, _ := net.SplitHostPort(other.Addr().String())
	if _, err := listen("kafka", "127.0.0.1:"+port); err == nil || !strings.Contains(err.Error(), port+" is in use") {
		t.Errorf("with [::1] taken: %v", err)
	}

	n, _, _ := run(t, settings(t), on(vfs.NewMem()))
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		address := strings.Replace(n.KafkaAddress(), "127.0.0.1", host, 1)
		producer := client(t, address)
		must(t, producer.Ping(t.Context()))
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("{}")).FirstErr())
	}
}

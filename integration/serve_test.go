package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func numbered(count int) []string {
	records := make([]string, count)
	for i := range records {
		records[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	return records
}

func TestSignalsCommitWhatTheServerHolds(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		s := serve(t, t.TempDir(), "--commit-interval", "1h")
		records := numbered(100)
		s.produce("t", records[0])
		s.awaitRows("t", 1)
		s.produce("t", records[1:]...)
		if tables := s.get("/v1/tables"); !strings.Contains(tables, `"pending_records":99,`) {
			t.Errorf("before the signal: %s", tables)
		}
		must(t, s.cmd.Process.Signal(signal))
		if code := s.exitCode(); code != 0 {
			t.Errorf("%v: exit code %d", signal, code)
		}
		s.verify(claim{"t", records})
	}
}

func TestUnwritableTableNeitherBlocksOthersNorFailsTheStop(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	must(t, os.MkdirAll(s.table(""), 0o750))
	must(t, os.WriteFile(s.table("stuck"), []byte("a file in the table's place"), 0o600))
	records := numbered(3)
	s.produce("stuck", records...)
	s.produce("free", records...)
	s.awaitRows("free", len(records))
	s.await("a reason", func() bool { return strings.Contains(s.get("/v1/tables"), `"reason"`) })
	s.get("/readyz")
	s.stop()
	if !strings.Contains(s.stderr.String(), "stopped with records in the WAL") {
		t.Error("the server did not say that records remain")
	}

	must(t, os.Remove(s.table("stuck")))
	serve(t, s.dir).stop()
	s.verify(claim{"stuck", records})
}

func TestSecondSignalEndsAStopThatHangs(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	// Opening a named pipe blocks, as a hung network file system does.
	commit := filepath.Join(s.table("t"), "_delta_log", fmt.Sprintf("%020d.json", 0))
	must(t, os.MkdirAll(filepath.Dir(commit), 0o750))
	must(t, syscall.Mkfifo(commit, 0o600))
	records := numbered(3)
	s.produce("t", records...)
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.await("the stop to begin", func() bool { return strings.Contains(s.stderr.String(), "signal again") })
	await(t, "a further signal to end the server", func() bool { return s.cmd.Process.Signal(syscall.SIGTERM) != nil })
	if code := s.exitCode(); code != -1 {
		t.Errorf("exit code %d", code)
	}

	must(t, os.Remove(commit))
	serve(t, s.dir).stop()
	s.verify(claim{"t", records})
}

func TestWhatIsInUseIsNamed(t *testing.T) {
	t.Parallel()
	first := serve(t, t.TempDir())
	data, http := filepath.Join(first.dir, "lakeward-data"), strings.TrimPrefix(first.http, "http://")
	for flag, value := range map[string]string{"--kafka": first.kafka, "--http": http, "--data": data} {
		second := launch(t, t.TempDir(), binary, "serve", flag, value)
		code, message := second.exitCode(), second.stderr.String()
		if code != 1 || !strings.Contains(message, value) || !strings.Contains(message, "in use") {
			t.Errorf("%s: exit code %d, message %q", flag, code, message)
		}
		if left, _ := os.ReadDir(second.dir); len(left) > 0 {
			t.Errorf("%s: the refused server left %v", flag, left)
		}
	}
	first.produce("t", "{}")
	first.stop()
}

func TestFailedWALEndsTheServerAndKeepsWhatItAcknowledged(t *testing.T) {
	t.Parallel()
	// A limit on the size of files gives this one process a real write error.
	s := launch(t, t.TempDir(), "sh", "-c", `ulimit -f 1024 && exec "$0" serve`, binary).ready()
	alive, cancel := context.WithCancel(patient(t))
	go func() { <-s.exited; cancel() }()
	client := s.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	context.AfterFunc(alive, client.Close)
	acknowledged := 0
	for ; acknowledged < 100; acknowledged++ {
		value := fmt.Sprintf(`{"n":%d,"padding":"%s"}`, acknowledged, strings.Repeat(rand.Text(), 2000))
		if client.ProduceSync(alive, &kgo.Record{Topic: "t", Value: []byte(value)}).FirstErr() != nil {
			break
		}
	}
	if acknowledged == 0 || acknowledged == 100 {
		t.Fatalf("%d records were acknowledged", acknowledged)
	}
	if code := s.exitCode(); code != 1 || !strings.Contains(s.stderr.String(), "file too large") {
		t.Errorf("exit code %d", code)
	}

	serve(t, s.dir).stop()
	rows := read[struct{ N int }](s, "n", "t")[0]
	if len(rows) < acknowledged || rows[acknowledged-1].N != acknowledged-1 {
		t.Errorf("%d records were acknowledged, and the table holds %v", acknowledged, rows)
	}
}

func TestProbesAndMetrics(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--memory", "256MiB", "--log-format", "json")
	for _, route := range []string{"/healthz", "/readyz"} {
		if body := s.get(route); body != "ok\n" {
			t.Errorf("%s: %q", route, body)
		}
	}
	want := float64(224 << 20)
	if racing() {
		// That build has cgo, so the WAL's share is outside the runtime.
		want -= 96 << 20
	}
	if limit := s.metric("go_gc_gomemlimit_bytes"); limit != want {
		t.Errorf("the runtime's memory limit is %.0f", limit)
	}
	if s.metric("process_start_time_seconds") == 0 {
		t.Error("the process has no start time")
	}
	s.stop()
	if lines := decodeAll[map[string]any](t, []byte(s.stderr.String())); len(lines) == 0 {
		t.Error("the log is empty")
	}
}

func TestClientsAreSentToTheAdvertisedAddress(t *testing.T) {
	t.Parallel()
	front, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = front.Close() }()
	s := serve(t, t.TempDir(), "--advertise", front.Addr().String())
	context.AfterFunc(patient(t), func() { _ = front.Close() })
	s.client().Produce(t.Context(), &kgo.Record{Topic: "t"}, nil)
	conn, err := front.Accept()
	must(t, err)
	must(t, conn.Close())
	if !strings.Contains(s.stdout.String(), "-b "+front.Addr().String()) {
		t.Errorf("the suggested line uses another address:\n%s", &s.stdout)
	}
}

package integration

import (
	"net"
	"slices"
	"strings"
	"testing"
)

func serveWithFiles(t *testing.T, limit string) *server {
	return launch(t, t.TempDir(), "sh", "-c", `ulimit -n "$1" && exec "$0" serve --commit-interval=50ms`, binary, limit)
}

func TestOpenFileLimit(t *testing.T) {
	t.Parallel()
	const files = 256
	s, tr := serveWithFiles(t, "256").ready(), newTraffic(t)
	s.get("/healthz") // Its connection stays open for the calls below.

	var wires []*wire
	for range files {
		w, err := dial(s.kafka)
		if err != nil {
			break
		}
		t.Cleanup(func() { _ = w.Close() })
		wires = append(wires, w)
	}
	if len(wires) < files/4 || s.metric(`lakeward_kafka_connections_dropped_total{reason="connection_limit"}`) != 1 {
		t.Fatalf("%d connections were served", len(wires))
	}
	for range files {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.http, "http://"))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
	}

	// More tables than there are files commit at once, each with a rejected table.
	b := newBatch(2, func(i int) []byte { return []byte(`{"id":1}`)[:8-i] })
	topics := topicNames(files)
	for i, some := range slices.Collect(slices.Chunk(topics, 4)) {
		tr.run(wires[i], b, 1, 0, some...)
	}
	tr.wait()
	for _, topic := range topics {
		s.awaitRows(topic, 1)
		s.awaitRows(topic+"~rejected", 1)
	}
	s.stop()
	if log := s.stderr.String(); strings.Contains(log, "too many open files") {
		t.Error("the server ran out of files")
	}
}

func TestTooFewFilesToStart(t *testing.T) {
	t.Parallel()
	s := serveWithFiles(t, "100")
	if code, log := s.exitCode(), s.stderr.String(); code != 1 || !strings.Contains(log, "ulimit -n") {
		t.Errorf("exit code %d: %s", code, log)
	}
}

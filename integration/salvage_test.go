package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestSalvageOfADamagedWAL(t *testing.T) {
	t.Parallel()
	const records, victim = 12, 5
	dir := t.TempDir()
	s := serve(t, dir)
	s.produce("events", `{"n":0}`)
	s.awaitRows("events", 1)
	s.shell(`"$LAKEWARD" pause events`)
	client := s.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for n := 1; n < records; n++ {
		value := fmt.Appendf(nil, `{"n":%d,"padding":"%s"}`, n, strings.Repeat("x", 100<<10))
		must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "events", Value: value}).FirstErr())
	}
	s.stop()

	files, err := filepath.Glob(filepath.Join(dir, "lakeward-data", "wal", "0*"))
	must(t, err)
	for _, name := range files {
		data, err := os.ReadFile(name)
		must(t, err)
		must(t, os.WriteFile(name, bytes.ReplaceAll(data, fmt.Appendf(nil, `{"n":%d,`, victim), []byte(`{"n":0,`)), 0o600))
	}
	s = serve(t, dir)
	// The server may stop before it answers.
	_ = command(patient(t), dir, binary, "resume", "events", "--server", s.http).Run()
	if code := s.exitCode(); code != 1 || !strings.Contains(s.stderr.String(), "lakeward: the WAL") || !strings.HasSuffix(s.stderr.String(), "how to keep the rest\n") {
		t.Fatalf("on a damaged WAL the server exited with %d", code)
	}

	out, err := command(patient(t), dir, binary, "check").Output()
	if err == nil || !strings.Contains(string(out), fmt.Sprintf("offsets %d to %[1]d are damaged", victim)) {
		t.Fatalf("check: %v\n%s", err, out)
	}
	s.shell(`"$LAKEWARD" check --salvage salvaged`)
	s = serve(t, dir, "--data", "salvaged")
	s.shell(`"$LAKEWARD" resume events`)
	s.produce("events", fmt.Sprintf(`{"n":%d}`, records))
	s.stop()
	s.shell(`"$LAKEWARD" check events`)

	type row struct {
		Reason string
		N      int
		Meta   struct {
			Offset int
			Client string
		} `json:"_meta"`
	}
	tables := read[row](s, "", "events", "events~rejected")
	if len(tables[0]) != records {
		t.Fatalf("%d rows, want %d", len(tables[0]), records)
	}
	for n, r := range tables[0] {
		if n >= victim {
			n++
		}
		if r.N != n || r.Meta.Offset != n {
			t.Errorf("got %+v, want record and offset %d", r, n)
		}
	}
	if lost := tables[1]; len(lost) != 1 || lost[0].Meta.Offset != victim || lost[0].Meta.Client != "lakeward-salvage" ||
		!strings.Contains(lost[0].Reason, "lost with a damaged WAL; it was acknowledged") {
		t.Errorf("the rejected rows are %+v", lost)
	}
}

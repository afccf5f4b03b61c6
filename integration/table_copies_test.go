package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// produceBatch sends values as one batch, which one commit takes whole.
func (s *server) produceBatch(topic string, values ...string) {
	s.t.Helper()
	w, err := dial(s.kafka)
	must(s.t, err)
	defer func() { _ = w.Close() }()
	answer, err := w.produce(topic, newBatch(len(values), func(i int) []byte { return []byte(values[i]) }))
	if err != nil || answer.ErrorCode != 0 {
		s.t.Fatalf("producing to %s: error code %d, %v", topic, answer.ErrorCode, err)
	}
}

func copyTable(t *testing.T, from, name string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), name)
	must(t, os.CopyFS(to, os.DirFS(from)))
	return to
}

// newestCheckpoint returns -1 if a table has no checkpoint of one Parquet file.
func newestCheckpoint(t *testing.T, table string) int64 {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(table, "_delta_log", strings.Repeat("[0-9]", 20)+".checkpoint.parquet"))
	if must(t, err); len(names) == 0 {
		return -1
	}
	version, err := strconv.ParseInt(filepath.Base(names[len(names)-1])[:20], 10, 64)
	must(t, err)
	return version
}

// leaveOnlyCheckpoint deletes all of a table's log below its newest checkpoint, so that readers depend on that.
func leaveOnlyCheckpoint(t *testing.T, table string) {
	t.Helper()
	newest, log := newestCheckpoint(t, table), filepath.Join(table, "_delta_log")
	entries, err := os.ReadDir(log)
	must(t, err)
	for _, entry := range entries {
		number, _, _ := strings.Cut(entry.Name(), ".")
		if version, err := strconv.ParseInt(number, 10, 64); err == nil && version < newest {
			must(t, os.Remove(filepath.Join(log, entry.Name())))
		}
	}
}

// commandLines runs a command that must succeed, and returns what it printed.
func commandLines(t *testing.T, dir string, args ...string) []string {
	t.Helper()
	cmd := command(patient(t), dir, binary, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("lakeward %q: %v\n%.3000s%s", args, err, out, &stderr)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

// tableListing is a line of `lakeward tables --lake`.
type tableListing struct {
	Name  string
	Files int
	Rows  *int
}

func listedTable(t *testing.T, dir, table string) tableListing {
	t.Helper()
	lines := commandLines(t, dir, "tables", "--lake", "lake", "--json")
	for _, listing := range decodeAll[tableListing](t, []byte(strings.Join(lines, ""))) {
		if listing.Name == table {
			return listing
		}
	}
	t.Fatalf("%s is not among %q", table, lines)
	return tableListing{}
}

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/readers"
)

func (s *server) table(name string) string { return filepath.Join(s.dir, "lake", name) }

func (s *server) logFiles(table, pattern string) []string {
	s.t.Helper()
	names, err := filepath.Glob(filepath.Join(s.table(table), "_delta_log", pattern))
	must(s.t, err)
	return names
}

// awaitRows waits, with the server running, until a table's log counts that many rows.
func (s *server) awaitRows(table string, want int) {
	s.t.Helper()
	version, rows := 0, 0
	s.await(fmt.Sprintf("%d rows in %s", want, table), func() bool {
		for ; ; version++ {
			commit, err := os.ReadFile(filepath.Join(s.table(table), "_delta_log", fmt.Sprintf("%020d.json", version)))
			if os.IsNotExist(err) {
				return rows >= want
			}
			must(s.t, err)
			for _, action := range decodeAll[struct {
				Add *struct {
					Stats      string
					DataChange bool
				}
			}](s.t, commit) {
				if action.Add != nil && action.Add.DataChange {
					rows += decodeAll[struct{ NumRecords int }](s.t, []byte(action.Add.Stats))[0].NumRecords
				}
			}
		}
	})
}

func decodeAll[T any](t testing.TB, stream []byte) []T {
	t.Helper()
	var values []T
	for decoder := json.NewDecoder(bytes.NewReader(stream)); decoder.More(); {
		var value T
		must(t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// read returns the rows of each table, on which delta-rs, DuckDB and Polars agree,
// in the order of _meta. Columns is a list like "a,b", or empty for all.
func read[Row any](s *server, columns string, tables ...string) [][]Row {
	s.t.Helper()
	args := []string{columns}
	for _, name := range tables {
		args = append(args, s.table(name))
	}
	return decodeAll[[]Row](s.t, readers.Run(s.t, "testdata/read.py", args...))
}

// verdict is what testdata/verify.py found.
type verdict struct {
	Failure            string
	InColumns, Rescued int
	Types              map[string]string
}

// claim says that a table holds exactly these JSON records, in order.
type claim struct {
	table   string
	records []string
}

func (s *server) judge(claims ...claim) []verdict {
	s.t.Helper()
	var args []string
	for _, c := range claims {
		args = append(args, s.table(c.table), writeFile(s.t, "input.jsonl", strings.Join(c.records, "\n")))
	}
	verdicts := decodeAll[verdict](s.t, readers.Run(s.t, "testdata/verify.py", args...))
	if len(verdicts) != len(claims) {
		s.t.Fatalf("%d verdicts on %d claims", len(verdicts), len(claims))
	}
	return verdicts
}

// verify fails unless all three readers find every value, in a column or in _rescued.
func (s *server) verify(claims ...claim) []verdict {
	s.t.Helper()
	verdicts := s.judge(claims...)
	for i, v := range verdicts {
		if v.Failure != "" {
			s.t.Errorf("%s: %s", claims[i].table, v.Failure)
		}
	}
	return verdicts
}

func (s *server) client(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.localhost()))...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

// produce sends values with franz-go, and returns once they are acknowledged.
func (s *server) produce(topic string, values ...string) {
	s.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Value: []byte(value)}
	}
	client := s.client(kgo.AllowAutoTopicCreation())
	defer client.Close()
	must(s.t, client.ProduceSync(patient(s.t), records...).FirstErr())
}

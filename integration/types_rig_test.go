//go:build interop

package integration

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakeward/internal/readers"
	"lakeward/internal/spark"
)

// sparkMade is the table of the topic t, which Spark created, and the server that appends to it.
type sparkMade struct {
	*server
	spark *spark.Spark
}

// newSparkMade runs statements before the server's first look at the table.
func newSparkMade(t *testing.T, flags []string, statements ...string) sparkMade {
	t.Helper()
	m := sparkMade{serve(t, t.TempDir(), append(flags, "--commit-interval", "1ms")...), spark.Shared(t)}
	if len(statements) > 0 {
		m.sql(statements...)
	}
	return m
}

// sql takes $t for the table, and ~ for a backquote.
func (m sparkMade) sql(statements ...string) []string {
	m.t.Helper()
	spelled := make([]string, len(statements))
	for i, statement := range statements {
		spelled[i] = strings.NewReplacer("$t", spark.Path(m.table("t")), "~", "`").Replace(statement)
	}
	return m.spark.SQL(m.t, spelled...)
}

// send commits records. A table that is stuck fails the test with the reason.
func (m sparkMade) send(records ...string) {
	m.t.Helper()
	m.produce("t", records...)
	m.await("the commit", func() bool {
		tables := m.get("/v1/tables")
		if strings.Contains(tables, `"parked"`) {
			m.t.Fatal(tables)
		}
		return strings.Count(tables, `"pending_bytes":0`) == strings.Count(tables, `"pending_bytes"`)
	})
}

func (m sparkMade) wantRows(query string, want ...string) {
	m.t.Helper()
	if diff := cmp.Diff(want, m.sql(query)); diff != "" {
		m.t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

// skipping is what a filter finds, and in how many files Spark has to look.
type skipping struct {
	Filter string
	IDs    []int
	Files  int
}

func (m sparkMade) wantSkipping(want ...skipping) {
	m.t.Helper()
	args := []string{m.table("t")}
	for _, w := range want {
		args = append(args, strings.ReplaceAll(w.Filter, "~", "`"))
	}
	got := decodeAll[[]skipping](m.t, []byte(m.spark.Script(m.t, "testdata/types/skipping.py", args...)))[0]
	for i := range got {
		got[i].Filter = want[i].Filter
	}
	if diff := cmp.Diff(want, got); diff != "" {
		m.t.Errorf("filters (-want +got):\n%s", diff)
	}
}

// wantElsewhere runs one query on the table t in other engines.
func (m sparkMade) wantElsewhere(query, want string, engines ...string) {
	m.t.Helper()
	var args []string
	for _, engine := range engines {
		args = append(args, engine, m.table("t"), query)
	}
	got := strings.Split(strings.TrimSpace(string(readers.Run(m.t, "testdata/types/query.py", args...))), "\n")
	for i, engine := range engines {
		if got[i] != want {
			m.t.Errorf("%s: %s\n got %s\nwant %s", engine, query, got[i], want)
		}
	}
}

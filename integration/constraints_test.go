package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/readers"
)

// wantReasons takes a part of each rejected record's reason.
func (s *server) wantReasons(table string, parts ...string) {
	s.t.Helper()
	s.awaitRows(table+"~rejected", len(parts))
	rows := read[struct{ Reason string }](s, "reason", table+"~rejected")[0]
	if !slices.EqualFunc(rows, parts, func(row struct{ Reason string }, part string) bool { return strings.Contains(row.Reason, part) }) {
		s.t.Errorf("the reasons are %q, want %q", rows, parts)
	}
}

func TestRulesAsDeltaRSStoresThem(t *testing.T) {
	s := serve(t, t.TempDir())
	readers.Run(t, "testdata/constraints/create.py", s.table("t"))
	const good = `{"id":1,"name":"a","price":1.5,"at":"2020-01-01T00:00:00.000001Z","s":{"x":0}}`
	but := func(old, changed string) string { return strings.Replace(good, old, changed, 1) }
	s.produce("t", good, but(":1,", ":4,"), but(`"a"`, `"it's"`), but("1.5", "1.49"), but(".000001", ""), but("2020", "2030"), but(":0}", ":-1}"))
	s.awaitRows("t", 1)
	s.wantReasons("t", `"listed"`, `"named"`, `"priced"`, `"recent"`, `"recent"`, `"nested"`)
	if rows := fmt.Sprint(read[struct {
		Day  string
		Year int
	}](s, "", "t")[0]); rows != "[{2020-01-01 2020}]" {
		t.Errorf("the rows are %s", rows)
	}
}

package integration

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakeward/internal/readers"
)

// expectColumnLines compares a table with lines of a column's name, its type and its values.
func (s *server) expectColumnLines(table, want string) {
	s.t.Helper()
	got := readers.Run(s.t, "testdata/contract/columns.py", s.table(table))
	// The order of columns depends on which records share a commit.
	lines := func(text string) []string { return slices.Sorted(strings.SplitSeq(strings.TrimSpace(text), "\n")) }
	if diff := cmp.Diff(lines(want), lines(string(got))); diff != "" {
		s.t.Errorf("%s: %s", table, diff)
	}
	if rejected := s.logFiles(table+"~rejected", "*.json"); len(rejected) > 0 {
		s.t.Errorf("%s has rejected records", table)
	}
}

func TestConfluentJSONSerializer(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	refusal := string(readers.Run(t, "testdata/contract/json_serializer.py", s.kafka, s.http))
	if !strings.HasPrefix(refusal, "409 ") || !strings.Contains(refusal, "#/id: the writer's schema allows an integer") {
		t.Errorf("a changed type got %q", refusal)
	}
	s.stop()
	s.expectColumnLines("orders", `
id | int64 | 9007199254740993 | 2 | 3
price | double | 10.0 | 10.5 | None
paid | bool | True | None | None
at | timestamp[us, tz=UTC] | 2024-01-31 10:00:00.500000+00:00 | None | None
day | date32[day] | 2024-01-31 | None | None
tags | list<element: string> | [] | None | ['old']
counts | map<string, int64> | [('a b', 1)] | None | None
address | struct<zip: string, floor: int64> | {'zip': '007', 'floor': 3} | None | None
parent | string | {"id":1} | None | None
anything | double | 1.5 | None | None
note | string | None | new | None
_rescued | string | None | None | None
`)
}

func TestTheManualsEnvelope(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/json-schemas.md")
	must(t, err)
	envelope := regexp.MustCompile("(?s)```json\n(\\{\"schema\".*?)```").FindSubmatch(page)[1]
	s := serve(t, t.TempDir())
	s.produce("orders", string(envelope), strings.Replace(string(envelope), `"MDk="`, `"no price"`, 1), `{"schema":"v2","payload":{"a":1}}`)
	s.stop()
	s.expectColumnLines("orders", `
id | int32 | 1 | 1 | None
price | decimal128(38, 2) | 123.45 | None | None
at | timestamp[us, tz=UTC] | 2024-01-31 12:00:00+00:00 | 2024-01-31 12:00:00+00:00 | None
schema | string | None | None | v2
payload | struct<a: int64> | None | None | {'a': 1}
_rescued | string | None | {"/price":"no price"} | None
`)
}

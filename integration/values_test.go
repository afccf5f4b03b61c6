package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/readers"
)

func TestSchemaEvolvesCommitByCommit(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "10ms")
	records := []string{
		`{"id":9007199254740993,"at":"2026-01-31T09:30:00.123456+01:00","user":{"name":"Ada"},"later":null,"none":[]}`,
		`{"id":-9223372036854775808,"user":{"name":"Zoë 😀\u0000","address":{"city":"Paris"}},"score":0.1,"ok":true}`,
		`{"ID":3,"items":[{"sku":"007"},null],"later":"now","big":123456789012345678901234567890}`,
		`{"items":[{"sku":"a","sizes":[[1,2],[],null]}],"a b":1,"a_b":2,"a.b":3,"mixed":[1,"two",{"three":3}]}`,
		`{"id":"four","score":[1],"user":{"address":7},"_meta":{"mine":true},"a/b~":{}}`,
	}
	for i, record := range records {
		s.produce("events", record)
		s.awaitRows("events", i+1)
	}
	s.stop()
	got := s.verify(claim{"events", records})[0]
	want := map[string]string{
		"id": "long", "at": "timestamp", "user": "struct", "score": "double", "ok": "boolean", "items": "array", "later": "string",
		"big": "decimal(38,0)", "a_b": "long", "a_b_2": "long", "a.b": "long", "mixed": "array", "_rescued": "string", "_meta": "struct",
	}
	if diff := cmp.Diff(want, got.Types); diff != "" || got.Rescued != 6 {
		t.Errorf("%d values were rescued, want 6; columns (-want +got):\n%s", got.Rescued, diff)
	}
}

func TestCheckerNoticesEveryKindOfDifference(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	const stored = `{"n":9007199254740993,"ok":true,"list":[1,2],"empty":{}}`
	s.produce("t", stored)
	s.stop()
	claims := []claim{{"t", []string{stored}}, {"t", []string{stored, stored}}}
	for _, edit := range [][2]string{
		{"993", "992"}, {"true", "1"}, {"1,2", "2,1"}, {"{}", "[]"}, {`"ok":true,`, ""}, {`,"empty":{}`, ""}, {`"ok"`, `"lost":1,"ok"`},
	} {
		claims = append(claims, claim{"t", []string{strings.Replace(stored, edit[0], edit[1], 1)}})
	}
	for i, v := range s.judge(claims...) {
		if (v.Failure == "") != (i == 0) {
			t.Errorf("%s: the verdict is %+v", claims[i].records, v)
		}
	}
}

type rejectedRow struct {
	Value  []byte
	Reason string
	Meta   struct{ Offset int } `json:"_meta"`
}

func TestBrokenRecordsAreRejectedAndTheirNeighboursStored(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	good := []string{`{"n":0}`}
	broken := []string{`{"n":`, `{"n":1} trailing`, "{\"n\":\"\xff\"}", "", nested(`{"a":`, "}", 65)}
	sent := []string{good[0]}
	for i, value := range broken {
		good = append(good, fmt.Sprintf(`{"n":%d}`, i+1))
		sent = append(sent, value, good[i+1])
	}
	s.produce("mixed", sent...)
	s.stop()
	s.verify(claim{"mixed", good})
	rows := read[rejectedRow](s, "", "mixed~rejected")[0]
	if len(rows) != len(broken) {
		t.Fatalf("%d rejected rows, want %d: %+v", len(rows), len(broken), rows)
	}
	for i, r := range rows {
		if string(r.Value) != broken[i] || r.Reason == "" || r.Meta.Offset != 2*i+1 {
			t.Errorf("%q was rejected as %+v", broken[i], r)
		}
	}
}

func nested(open, end string, times int) string {
	return strings.Repeat(open, times) + "1" + strings.Repeat(end, times)
}

func TestDeepestNestingStaysReadable(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	// Each record has 64 levels, its own braces included.
	claims := []claim{
		{"objects", []string{nested(`{"a":`, "}", 64)}},
		{"arrays", []string{`{"a":` + nested("[", "]", 63) + "}"}},
		{"both", []string{nested(`{"a":[`, "]}", 32)}},
	}
	for _, c := range claims {
		s.produce(c.table, c.records...)
	}
	s.stop()
	s.verify(claims...)
}

func TestTableIsReadableFromItsCheckpointAlone(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "1ms")
	client := s.client()
	var records []string
	for len(s.logFiles("t", "*.checkpoint.parquet")) == 0 {
		if len(records) == 500 {
			t.Fatal("500 commits made no checkpoint")
		}
		records = append(records, fmt.Sprintf(`{"n":%d,"column%d":"x"}`, len(records), len(records)%5))
		must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "t", Value: []byte(records[len(records)-1])}).FirstErr())
		s.awaitRows("t", len(records))
	}
	s.stop()

	// The checkpoint is written in the background, so later commits may exist.
	// Cutting the log back to it leaves the checkpoint as the only source of rows.
	checkpoints := s.logFiles("t", "*.checkpoint.parquet")
	version, _, _ := strings.Cut(filepath.Base(checkpoints[len(checkpoints)-1]), ".")
	covered, aside := 0, t.TempDir()
	for _, name := range s.logFiles("t", "*.json") {
		if filepath.Base(name) <= version+".json" {
			commit, err := os.ReadFile(name)
			must(t, err)
			covered += strings.Count(string(commit), `"dataChange":true`) // Compaction adds no rows.
		}
		must(t, os.Rename(name, filepath.Join(aside, filepath.Base(name))))
	}
	if covered < 2 {
		t.Fatalf("the checkpoint covers only %d files", covered)
	}
	s.verify(claim{"t", records[:covered]})

	// Lakeward goes on without the commits below the checkpoint, and commits nothing twice.
	entries, err := os.ReadDir(aside)
	must(t, err)
	for _, entry := range entries {
		if name := entry.Name(); name >= version+".json" {
			must(t, os.Rename(filepath.Join(aside, name), filepath.Join(s.table("t"), "_delta_log", name)))
		}
	}
	s = serve(t, s.dir)
	s.produce("t", `{"n":-1}`)
	s.stop()
	s.verify(claim{"t", append(records, `{"n":-1}`)})
}

func TestAppendsToATableThatDeltaRSCreated(t *testing.T) {
	t.Parallel()
	settings := writeFile(t, "settings.yaml", "commit_interval: 10ms\ntopics:\n  - match: evolv*\n    evolve: true\n")
	s := serve(t, t.TempDir(), "--config", settings)
	readers.Run(t, "testdata/foreign.py", "create", s.table("fixed"), s.table("evolving"))
	const fits, extra, noID = `{"id":2,"price":19.99,"day":"2024-02-29"}`, `{"id":5,"note":"new"}`, `{"price":1}`
	s.produce("fixed", fits, extra, noID)
	s.produce("evolving", extra)
	s.awaitRows("fixed", 2)
	readers.Run(t, "testdata/foreign.py", "append", s.table("fixed"))
	s.produce("fixed", `{"id":4}`)
	s.stop()

	tables := read[map[string]any](s, "", "fixed", "evolving", "fixed~rejected")
	want := `[{"day":"2024-01-31","id":1,"price":"0.10"},{"day":"2024-02-29","id":2,"price":"19.99"},` +
		`{"day":"2024-01-31","id":3,"price":"0.10"},{"day":null,"id":4,"price":null}]`
	if got := asJSON(t, tables[0]); got != want {
		t.Errorf("fixed holds %s", got)
	}
	if rows := tables[1]; len(rows) != 2 || rows[0]["note"] != "new" || rows[0]["_meta"] == nil || rows[1]["id"] != 1.0 {
		t.Errorf("evolving holds %v", rows)
	}
	if rows := tables[2]; len(rows) != 2 {
		t.Errorf("fixed~rejected holds %v", rows)
	}
}

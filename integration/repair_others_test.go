package integration

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"lakeward/internal/readers"
)

func TestRepairKeepsTheValuesOfOtherWritersFiles(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "1ms")
	readers.Run(t, "testdata/foreign_table.py", s.table("t"))
	readers.Run(t, "testdata/foreign_table.py", s.table("frozen"), "append-only")
	s.healSend("t", `{"id":5000}`)
	s.healSend("frozen", `{"id":5000}`)

	files, _ := os.ReadDir(s.table("t"))
	for line, want := range map[string]string{"t --column n --type byte": "no _rescued column", "frozen --column n --type double": "appendOnly"} {
		if out, err := s.healCommand("lakeward repair " + line); err == nil || !strings.Contains(out, want) {
			t.Errorf("repair %s: %v, and no %q in: %s", line, err, want, out)
		}
	}
	if after, _ := os.ReadDir(s.table("t")); len(after) != len(files) {
		t.Errorf("a refused repair left %d files", len(after)-len(files))
	}
	s.healRun("lakeward repair t --column n --type double --column items.x --type long --column counts.value --type short", "Rewrote 4 files")
	s.stop()
	if counts := string(readers.Run(t, "testdata/same_rows.py", s.table("t"), s.table("frozen"))); counts != "901\n901\n901\n" {
		t.Errorf("the readers count %q rows", counts)
	}
}

// healRegister returns what starts an Avro record of one field.
func (s *server) healRegister(fieldType string) string {
	s.t.Helper()
	client, err := sr.NewClient(sr.URLs(s.http), sr.HTTPClient(&http.Client{}))
	must(s.t, err)
	registered, err := client.CreateSchema(patient(s.t), "t-value", sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"n","type":` + strconv.Quote(fieldType) + `}]}`})
	must(s.t, err)
	prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, registered.ID, nil)
	must(s.t, err)
	return string(prefix)
}

func TestRepairFollowsSchemas(t *testing.T) {
	t.Parallel()
	// An id follows from its schema, so another server's is the one that this one will give.
	other := serve(t, t.TempDir())
	narrow := other.healRegister("int")
	other.stop()

	s := serve(t, t.TempDir(), "--commit-interval", "1ms")
	s.healSend("t", narrow+"\x02")
	s.healRun("lakeward repair t --rejected", "Nothing to change", "STILL REJECTED")
	s.healRegister("int")
	s.healRun("lakeward repair t --rejected", "Added column n (integer)", "Moved 1 record ")
	s.healSend("t", s.healRegister("long")+"\x80\x80\x80\x80\x40")
	s.stop()
	if got := fmt.Sprint(read[healRow](s, "n,_rescued", "t")); got != "[[map[_rescued:<nil> n:1] map[_rescued:<nil> n:8.589934592e+09]]]" {
		t.Error(got)
	}
}

func TestRepairPageShowsCommandsThatRun(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.healSend("orders", `{"id":"1","price":1,"items":[{"at":"2026-01-31"}]}`)
	ran := 0
	for _, block := range blocks(t, "../docs/repair.md", "console") {
		for line := range strings.Lines(block) {
			if line, ok := strings.CutPrefix(line, "$ "); ok {
				s.healRun(line)
				ran++
			}
		}
	}
	if s.stop(); ran == 0 {
		t.Error("the page has no commands")
	}
}

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// healCommand runs a shell line against the server, as an operator who pastes it would.
func (s *server) healCommand(line string) (string, error) {
	cmd := command(patient(s.t), s.dir, "sh", "-c", line)
	cmd.Env = append(cmd.Env, "LAKEWARD_SERVER="+s.http, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *server) healRun(line string, want ...string) string {
	s.t.Helper()
	out, err := s.healCommand(line)
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", line, err, out)
	}
	for _, part := range want {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), part) {
			s.t.Fatalf("%s does not print %q:\n%s", line, part, out)
		}
	}
	return out
}

// healSend returns once the records are committed, and any rejected ones rolled forward.
func (s *server) healSend(topic string, values ...string) {
	s.t.Helper()
	s.produce(topic, values...)
	s.healSettle()
}

func (s *server) healSettle() {
	s.t.Helper()
	s.await("the commits", func() bool {
		tables := s.get("/v1/tables")
		return strings.Count(tables, `"pending_bytes":0`) == strings.Count(tables, `"pending_bytes"`)
	})
}

type healRow = map[string]any

// healEqual fails unless the three readers find the same rows in both tables, _meta aside.
func (s *server) healEqual(got, want string, rows int) {
	s.t.Helper()
	tables := read[healRow](s, "", got, want)
	if len(tables[0]) != rows || len(tables[1]) != rows {
		s.t.Fatalf("%s has %d rows and %s %d, not %d", got, len(tables[0]), want, len(tables[1]), rows)
	}
	for i := range rows {
		delete(tables[0][i], "_meta")
		delete(tables[1][i], "_meta")
		if !reflect.DeepEqual(tables[0][i], tables[1][i]) {
			s.t.Fatalf("row %d is\n%v in %s, and\n%v in %s", i, tables[0][i], got, tables[1][i], want)
		}
	}
}

func TestRepairGivesTheTableOfCleanInput(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "1ms", "--widen=false")
	const shape = `{"id":%s,"at":%s,"it's a.b":%s,"items":[{"price":1},{"price":%s,"tags":["x",null]}],"ok":true}`
	var clean []string
	send := func(id, at, odd, price string) {
		s.healSend("orders", fmt.Sprintf(shape, id, at, odd, price))
	}
	// The bad deploy comes first, so it chooses the types. Enough commits follow for a checkpoint.
	send(`"1"`, `"2026-01-31 10:00:00"`, "1", "2")
	clean = append(clean, fmt.Sprintf(shape, "1", `"2026-01-31T10:00:00Z"`, `"1"`, "2"))
	client := s.client()
	for i := 2; len(s.logFiles("orders", "*.checkpoint.parquet")) == 0; i++ {
		record := fmt.Sprintf(shape, fmt.Sprint(i), `"2026-01-31T10:00:01.5Z"`, fmt.Sprintf(`"n%d"`, i), fmt.Sprint(i, ".25"))
		must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "orders", Value: []byte(record)}).FirstErr())
		s.healSettle()
		clean = append(clean, record)
	}
	s.healSend("clean", clean...)
	rescued := len(clean) - 1

	if n := strings.Count(s.stderr.String(), "values do not fit their column"); n != 2 {
		t.Errorf("the log tells of the two columns %d times", n)
	}
	s.stop()
	s = serve(t, s.dir, "--commit-interval", "1ms", "--widen=false")
	metric := fmt.Sprintf(`lakeward_column_rescued_values{column="items.element.price",table="orders"} %d`, rescued)
	if !strings.Contains(s.get("/metrics"), metric) {
		t.Errorf("the metrics lack %s", metric)
	}
	var commands []string
	for line := range strings.Lines(s.healRun("lakeward tables")) {
		if _, mend, ok := strings.Cut(line, "mend it with: "); ok {
			commands = append(commands, strings.TrimSpace(mend))
		}
	}
	if len(commands) != 2 {
		t.Fatalf("lakeward tables gives the commands %q", commands)
	}

	versions := len(s.logFiles("orders", "*.json"))
	s.healRun("lakeward repair orders --column items.price --type double --dry-run",
		"Would change column items.element.price to double", fmt.Sprintf("Would move %d values", rescued), fmt.Sprintf(`%d "it's_a.b" "n2"`, rescued))
	if len(s.logFiles("orders", "*.json")) != versions {
		t.Error("a dry run made a commit")
	}
	for _, line := range commands {
		s.healRun(line, fmt.Sprintf("Moved %d values", rescued))
	}
	const last = "lakeward repair orders --column ID --type long --column at --type timestamp"
	s.healRun(last, "Changed column id to long", "Changed column at to timestamp")
	s.healRun(last, "Nothing to change")
	if out := s.healRun("lakeward tables") + s.get("/metrics"); strings.Contains(out, "mend it") || strings.Contains(out, "column_rescued_values{") {
		t.Errorf("a repaired column still shows:\n%s", out)
	}
	s.healEqual("orders", "clean", len(clean))

	// Readers that start from a later checkpoint must not see the replaced files.
	client = s.client()
	for len(s.logFiles("orders", "*.checkpoint.parquet")) < 2 {
		must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "orders", Value: []byte(clean[1])}, &kgo.Record{Topic: "clean", Value: []byte(clean[1])}).FirstErr())
		s.healSettle()
		clean = append(clean, clean[1])
	}
	s.stop()
	s.healEqual("orders", "clean", len(clean))
}

func TestRepairWidensSmallTablesByItself(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "1ms")
	records := []string{`{"n":10,"deep":{"list":[[1,2],[]]},"big":9007199254740993}`, `{"n":10.5,"deep":{"list":[[2.5]]},"big":0.5}`, `{"n":3,"big":1.5}`}
	for _, record := range records {
		s.healSend("t", record)
	}
	if n := strings.Count(s.stderr.String(), "a column was not widened"); n != 1 {
		t.Errorf("the widening that cannot succeed was tried %d times", n)
	}
	s.healRun("lakeward tables", "lakeward repair t --column big --type double")
	s.stop()
	got := read[struct {
		N, Deep any
		Rescued any `json:"_rescued"`
	}](s, "", "t")[0]
	const want = `[{10 map[list:[[1 2] []]] <nil>} {10.5 map[list:[[2.5]]] {"/big":0.5}} {3 <nil> {"/big":1.5}}]`
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}

	// Asked for, the same change keeps the integer in _rescued.
	s = serve(t, s.dir, "--widen-limit", "1")
	s.healRun("lakeward repair t --column big --type double", "Moved 2 values", "Moved 1 stored value", "1 big 9007199254740993")
	s.healSend("large", `{"n":1}`)
	s.healSend("large", `{"n":1.5}`)
	if log := s.stderr.String(); !strings.Contains(log, "widen_limit") || !strings.Contains(log, "lakeward repair large --column n --type double") {
		t.Errorf("the log does not say how to mend a large table:\n%s", log)
	}
	s.stop()
	if v := s.verify(claim{"t", records}, claim{"large", []string{`{"n":1}`, `{"n":1.5}`}}); v[0].Rescued != 1 || v[1].Rescued != 1 {
		t.Errorf("found %+v", v)
	}
}

func TestRepairRunsBesideIngestAndSurvivesKills(t *testing.T) {
	t.Parallel()
	flags := []string{"--commit-interval", "50ms", "--widen=false"}
	s := serve(t, t.TempDir(), flags...)
	record := func(i int) string { return fmt.Sprintf(`{"i":%d,"price":%d.5,"f%d":"%0100d"}`, i, i, i/20_000, i*7919) }
	s.healSend("t", `{"i":0,"price":0}`)
	sent := 1
	// ingest sends until stopped. All that it has sent is acknowledged by then.
	ingest := func(batch int) (stop func()) {
		var stopping atomic.Bool
		var running sync.WaitGroup
		client := s.client()
		running.Go(func() {
			defer client.Close()
			for more := true; more; more = !stopping.Load() {
				records := make([]*kgo.Record, batch)
				for i := range records {
					records[i] = &kgo.Record{Topic: "t", Value: []byte(record(sent + i))}
				}
				if err := client.ProduceSync(patient(t), records...).FirstErr(); err != nil {
					t.Error(err)
					return
				}
				sent += batch
			}
		})
		return func() { stopping.Store(true); running.Wait() }
	}
	ingest(60_000)()
	s.healSettle()

	// Each is killed once the repair has begun a file.
	begin := func() *server {
		files := func() int { names, _ := os.ReadDir(s.table("t")); return len(names) }
		before := files()
		client := launch(t, s.dir, binary, "repair", "t", "--column", "price", "--type", "double", "--server", s.http)
		await(t, "the repair to write", func() bool { return files() > before || !client.running() })
		return client
	}
	client := begin()
	_ = client.cmd.Process.Kill() // On a fast machine it may be done.
	client.exitCode()
	client = begin()
	s.kill()
	if client.exitCode() != 0 && !strings.Contains(client.stderr.String(), "repeat the command") && !strings.Contains(client.stderr.String(), "no answer") {
		t.Errorf("the command says: %s", &client.stderr)
	}

	// Each commit makes a file for the next repair, so a slow machine must not get too many.
	s = serve(t, s.dir, "--commit-interval", "300ms", "--widen=false")
	stop := ingest(20)
	defer stop()
	s.healRun("lakeward repair t --column price --type double")
	s.healRun("lakeward repair t --column i --type 'decimal(12,1)'", "Changed column i")
	s.healRun("lakeward repair t --column i --type long", "Changed column i")
	stop()
	s.stop()

	rows := read[struct {
		I       int
		Price   float64
		Rescued *string `json:"_rescued"`
	}](s, "i,price,_rescued", "t")[0]
	if len(rows) != sent {
		t.Fatalf("%d rows of %d records", len(rows), sent)
	}
	for i, row := range rows[1:] {
		if row.I != i+1 || row.Price != float64(i+1)+0.5 || row.Rescued != nil {
			t.Fatalf("row %d is %+v", i+1, row)
		}
	}
}

func TestRepairSendsRejectedRecordsAgain(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--format", "json", "--commit-interval", "1ms")
	send := func(values ...string) {
		client := s.client(kgo.AllowAutoTopicCreation())
		defer client.Close()
		for _, value := range values {
			r := &kgo.Record{Topic: "logs", Key: []byte("k" + value), Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{}}, {Key: ""}}}
			must(t, client.ProduceSync(patient(t), r).FirstErr())
		}
		s.healSettle()
	}
	send(`{"n":1}`, "first line", "\xff")
	between := time.Now().UTC().Format(time.RFC3339Nano)
	send("second line")
	s.healRun("lakeward repair logs --rejected", "Nothing to change", "3 expected a JSON object")
	s.stop()
	before := read[healRow](s, "", "logs~rejected")[0]

	s = serve(t, s.dir, "--format", "text")
	s.healRun("lakeward repair logs --rejected --dry-run", "Would move 2 records", "1 invalid UTF-8")
	s.healRun("lakeward repair logs --rejected --since "+between, "Added column _text", "Moved 1 record ")
	s.healRun("lakeward repair logs --rejected", "Moved 1 record ")
	s.healRun("lakeward repair logs --rejected", "Nothing to change")
	send("third line", "\xfe")
	s.stop()

	tables := read[healRow](s, "", "logs", "logs~rejected")
	rows, rejected := tables[0], tables[1]
	if len(rows) != 4 || rows[1]["_text"] != "first line" || rows[2]["_text"] != "second line" || rows[3]["_text"] != "third line" {
		t.Fatalf("the table has %v", rows)
	}
	if !reflect.DeepEqual([]any{rows[1]["_meta"], rows[2]["_meta"]}, []any{before[0]["_meta"], before[2]["_meta"]}) {
		t.Errorf("_meta has changed:\n%v\n%v", rows, before)
	}
	if len(rejected) != 2 || !reflect.DeepEqual(rejected[0], before[1]) {
		t.Errorf("the rejected table has %v", rejected)
	}
}

func TestRepairRefusesWithTheWayOut(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.healSend("t", `{"n":1}`)
	for _, c := range [][2]string{
		{"nothing", "no such table"},
		{"t --column n", "go together"},
		{"t --column m --type long", "no column m"},
		{"t --column _meta.offset --type string", "Lakeward's own"},
		{"t --column n --type duble", "duble"},
		{"t --column n --type double --column N --type string", "twice"},
		{"t --column n --type double --rejected", "not both"},
		{"t --since yesterday", "not a time"},
		{"t --since 1h --until 2h", "period is empty"},
		{"t --dry-run >/dev/null && lakeward pause t && lakeward repair t", "lakeward resume t"},
	} {
		if out, err := s.healCommand("lakeward repair " + c[0]); err == nil || !strings.Contains(out, c[1]) {
			t.Errorf("repair %s: %v, and no %q in: %s", c[0], err, c[1], out)
		}
	}
	s.stop()
	if n := len(s.logFiles("t", "*.json")); n != 1 {
		t.Errorf("the table has %d commits", n)
	}
}

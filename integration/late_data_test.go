//go:build interop

package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/delta"
	"lakeward/internal/readers"
	"lakeward/internal/spark"
	"lakeward/internal/store/lakes"
)

const latePage = "../docs/late-data.md"

func TestInteropLateData(t *testing.T) {
	t.Parallel()
	s := serveForPage(t, latePage, "--idle-after", "1ms")
	client, rows := s.client(kgo.AllowAutoTopicCreation()), 0
	// Each record gets a commit of its own.
	send := func(values ...string) {
		t.Helper()
		for _, value := range values {
			must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "clicks", Value: []byte(value)}).FirstErr())
			rows++
			s.awaitRows("clicks", rows)
		}
		s.awaitDrained()
	}
	at := func(day string) string { return `{"sent":{"at":"` + day + `T10:00:30.250Z"}}` }
	expectIn := func(what, text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s lacks %q:\n%s", what, part, text)
			}
		}
	}
	tables := func(flags ...string) string {
		return strings.Join(commandLines(t, s.dir, append([]string{"tables"}, flags...)...), "\n")
	}

	send(`{"n":1}`, `{"n":2}`)
	notice := strings.TrimSpace(strings.TrimPrefix(blocks(t, latePage, "")[1], "clicks:"))
	expectIn("the list", tables("--server", s.http), notice)
	if times := strings.Count(s.stderr.String(), notice); times != 1 {
		t.Errorf("the log has the notice %d times", times)
	}
	send(at("2026-01-31"), at("2026-01-30"), at("9026-01-31"))
	const watermark, millis = "2026-01-31T10:00:00.25Z", "1769853600250"
	for _, flags := range [][]string{{"--server", s.http}, {"--lake", "lake"}} {
		expectIn("the list", tables(flags...), "WATERMARK", watermark)
		if got := s.listedWatermark("clicks", flags...); got != watermark {
			t.Errorf("with %s, the watermark is %q", flags[0], got)
		}
	}
	s.await("the metrics", func() bool {
		return strings.Contains(s.get("/metrics"), `lakeward_rows_future_total{table="clicks"} 1`)
	})
	expectIn("/metrics", s.get("/metrics"), `lakeward_rows_late_total{table="clicks"} 1`, `lakeward_watermark_timestamp_seconds{table="clicks"} 1.76985360025e+09`)

	engine, table := spark.Shared(t), spark.Path(s.table("clicks"))
	var history []string
	for _, counts := range [][3]int{{4, 0, 1}, {3, 1, 0}, {2, 0, 0}} {
		history = append(history, fmt.Sprintf(`{"version":%d,"watermark":"2026-01-31T10:00:00.250000Z","late_rows":%d,"future_rows":%d}`, counts[0], counts[1], counts[2]))
	}
	examples := s.examples(latePage, "py", 2)
	shown := engine.Script(t, writeFile(t, "describe.py", examples[0]+"result = rows(watermarks)"))
	if got := decodeAll[[]string](t, []byte(shown))[0]; !slices.Equal(got, history) {
		t.Errorf("Spark's history is %q, want %q", got, history)
	}
	script := writeFile(t, "history.py", examples[1])
	expectIn("delta-rs's history", string(readers.Run(t, script)), millis+"\n4 2026-01-31T10:00:00.250Z 0\n3 2026-01-31T10:00:00.250Z 1\n2 ")

	// Spark's checkpoint drops every txn that can expire, and then it is all that is left of the log.
	engine.SQL(t, "ALTER TABLE "+table+" SET TBLPROPERTIES ('delta.setTransactionRetentionDuration' = '0 seconds', 'delta.checkpointInterval' = 1)")
	for _, commit := range s.logFiles("clicks", "*.json")[:5] {
		must(t, os.Remove(commit))
	}
	if log, err := delta.Open(t.Context(), lakes.Open(s.table("")), "clicks"); err != nil || len(log.Holds()) > 0 {
		t.Fatalf("Spark let no txn expire, or the table cannot be read: %v", err)
	}
	expectIn("delta-rs's watermark", string(readers.Run(t, script)), millis)
	changes := []kadm.AlterConfig{{Name: "lakeward.allowed.lateness", Value: new("2d")}}
	answers, err := s.admin().AlterTopicConfigs(patient(t), changes, "clicks")
	must(t, err)
	must(t, answers[0].Err)
	for day, want := range []string{watermark, "2026-02-01T10:00:30.25Z"} {
		must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "clicks", Value: []byte(at(fmt.Sprint("2026-02-0", 1+2*day)))}).FirstErr())
		s.awaitDrained()
		if got := s.listedWatermark("clicks", "--lake", "lake"); got != want {
			t.Errorf("with more lateness allowed, the watermark is %q, want %q", got, want)
		}
	}
}

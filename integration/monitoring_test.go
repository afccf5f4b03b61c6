package integration

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// series returns the lines of Lakeward's own metrics that have a text, without their values.
func (s *server) series(text string) (found []string) {
	for line := range strings.Lines(s.get("/metrics")) {
		if strings.HasPrefix(line, "lakeward_") && strings.Contains(line, text) {
			found = append(found, line[:strings.LastIndex(line, " ")])
		}
	}
	return found
}

func TestMonitoringSeriesAreBounded(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--auto-create-topics=false", "--commit-interval", "10ms", "--widen=false")
	s.createTopic("t", 1, nil)
	s.createTopic("kept", 1, nil)
	s.produce("kept", firstRecord)
	record := func(value string) string {
		var fields []string
		for i := range 100 {
			fields = append(fields, fmt.Sprintf(`"c%d":%s`, i, value))
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	s.produce("t", record("1"))
	s.awaitRows("t", 1)
	s.produce("t", record(`"text"`))
	s.await("rescued columns", func() bool { return len(s.series("column=")) >= 20 })
	if columns, all := len(s.series("column=")), len(s.series(`table="t"`)); columns != 20 || all > 20+28 {
		t.Errorf("the table has %d series, %d of them for columns", all, columns)
	}

	// Clients choose these names.
	w := newTraffic(t).connect(s)
	for i := range 20 {
		name := fmt.Sprint("invented", i)
		if answer, err := w.produce(name, events(1)); err != nil || answer.ErrorCode == 0 {
			t.Fatalf("an unknown topic gave %+v, %v", answer, err)
		}
		request, err := http.NewRequestWithContext(patient(t), http.MethodPost, s.http+"/v1/tables/"+name, strings.NewReader("{}"))
		must(t, err)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
		client := s.client(kgo.ClientID(name), kgo.TransactionalID(name))
		_, _, err = client.ProducerID(patient(t))
		must(t, err)
		client.Close()
	}
	if found := s.series("invented"); len(found) > 0 || s.metric(`lakeward_batches_refused_total{reason="unknown_partition",table=""}`) < 20 {
		t.Errorf("clients have made the series %q", found)
	}

	_, err := s.admin().DeleteTopic(patient(t), "t")
	must(t, err)
	gone := func() {
		t.Helper()
		s.await("only the deleted topic's series to go", func() bool { return len(s.series(`table="t"`)) == 0 && len(s.series(`table="kept"`)) > 0 })
	}
	gone()
	s.stop()
	s = serve(t, s.dir)
	gone()
	s.createTopic("t", 1, nil)
	s.produce("t", record("2"))
	if got := s.metric(`lakeward_records_acknowledged_total{table="t"}`); got != 1 {
		t.Errorf("the topic is back with %v records", got)
	}
}

func TestMonitoringPendingAgeGrowsWithoutCommits(t *testing.T) {
	t.Parallel()
	const age = `lakeward_pending_age_seconds{table="t"}`
	s := serve(t, t.TempDir(), "--quota", "2MiB", "--disk", "32MiB")
	s.produce("t", firstRecord)
	s.awaitRows("t", 1)
	s.shell(`"$LAKEWARD" pause t`)
	began := time.Now()
	s.produce("t", firstRecord)
	s.await("the age to grow", func() bool { return s.metric(age) > 0.2 })
	for series, want := range map[string]float64{
		`lakeward_table_state{state="paused",table="t"}`: 1, `lakeward_pending_records{table="t"}`: 1, "lakeward_ready": 1, "lakeward_topics": 1,
		`lakeward_wal_quota_bytes{table="t"}`: 2 << 20, "lakeward_wal_budget_bytes": 32 << 20, `lakeward_commit_interval_seconds{table="t"}`: 1,
	} {
		if got := s.metric(series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	if got := s.metric(age); got > time.Since(began).Seconds() {
		t.Errorf("the age is %v s, after %v", got, time.Since(began))
	}
	s.shell(`"$LAKEWARD" resume t`)
	s.await("the age to end", func() bool { return s.metric(age) == 0 })
}

func TestMonitoringHealthyServerLogsNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "5ms")
	tr := newTraffic(t)
	tr.start(s, events(2), 1<<30, 2*time.Millisecond, "a", "b")
	s.produce("c", numbered(10)...)
	consumer := s.client(kgo.ConsumeTopics("c"), kgo.ConsumerGroup("g"))
	must(t, consumer.PollFetches(patient(t)).Err())
	must(t, consumer.CommitUncommittedOffsets(patient(t)))
	consumer.Close()
	s.awaitRows("a", 1)
	s.await("a compaction", func() bool {
		time.Sleep(50 * time.Millisecond)
		return s.metric(`lakeward_compacted_files_total{table="a"}`) > 0
	})
	tr.end()
	s.get("/readyz")
	s.await("consumers' memory to come back", func() bool { return s.metric("lakeward_consumer_memory_bytes") == 0 })
	s.kill()
	if log := s.stderr.String(); log != "" {
		t.Errorf("it has logged:\n%s", log)
	}
}

func TestMonitoringFailingTablesDoNotFloodTheLog(t *testing.T) {
	t.Parallel()
	const tables = 200
	began, s := time.Now(), serve(t, t.TempDir(), "--log-format", "json")
	must(t, os.MkdirAll(s.table(""), 0o750))
	var records []*kgo.Record
	for i := range tables {
		records = append(records, &kgo.Record{Topic: fmt.Sprint("t", i), Value: []byte(firstRecord)})
		must(t, os.WriteFile(s.table(records[i].Topic), []byte("a file in the table's place"), 0o600))
	}
	must(t, s.client(kgo.AllowAutoTopicCreation()).ProduceSync(patient(t), records...).FirstErr())
	s.await("all tables to fail", func() bool { return strings.Count(s.get("/v1/tables"), `"reason"`) == tables })
	if failing := slices.DeleteFunc(s.series("lakeward_table_state"), regexp.MustCompile(`"ok"`).MatchString); len(failing) != tables {
		t.Errorf("the metrics show %d failing tables", len(failing))
	}
	s.kill()
	lines := decodeAll[struct{ Msg, Table string }](t, []byte(s.stderr.String()))
	if minutes := 1 + int(time.Since(began).Minutes()); len(lines) < 10 || len(lines) > 11*minutes || lines[0].Table == "" {
		t.Errorf("the log has %d lines", len(lines))
	}
}

func TestMonitoringProfilesAreOptIn(t *testing.T) {
	t.Parallel()
	const route = "/debug/pprof/goroutine?debug=1"
	if profile := serve(t, t.TempDir(), "--pprof").get(route); !strings.Contains(profile, "lakeward/broker") {
		t.Errorf("the profile is %.200q", profile)
	}
	request, err := http.NewRequestWithContext(patient(t), http.MethodGet, serve(t, t.TempDir()).http+route, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	if must(t, response.Body.Close()); response.StatusCode != http.StatusNotFound {
		t.Errorf("without --pprof: %s", response.Status)
	}
}

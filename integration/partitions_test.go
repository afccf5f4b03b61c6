package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/readers"
)

// fillPartitionedTables has delta-rs create a table for each type of partition column,
// and sends it awkward values. It returns each table's records.
func fillPartitionedTables(s *server) map[string][]string {
	records := decodeAll[map[string][]string](s.t, readers.Run(s.t, "testdata/partitions.py", "create", s.table("")))[0]
	for topic, values := range records {
		s.produce(topic, values...)
	}
	s.stop()
	return records
}

// Values are not escaped, and paths are (https://github.com/delta-io/delta-rs/issues/1591).
// A null value is JSON's null (https://github.com/delta-io/kafka-delta-ingest/issues/52).
func TestReadersFindEveryTypeOfPartitionValue(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	fillPartitionedTables(s)
	if wrong := readers.Run(t, "testdata/partitions.py", "check", s.table("")); len(wrong) > 0 {
		t.Errorf("read wrongly:\n%s", wrong)
	}
}

const byRegionAndHour = "--partition-by=region, hour(sent.at)"

// sendRegionalEvents begins with a record that has neither field, and ends with a widening.
func sendRegionalEvents(s *server) {
	s.produce("events", `{"id":0,"price":1}`)
	s.awaitRows("events", 1)
	s.produce("events",
		`{"id":1,"region":"eu/west","sent":{"at":1706745599}}`,
		`{"id":2,"region":"eu/west","sent":{"at":1706745600000}}`,
		`{"id":3,"region":"us","sent":{"at":"2024-01-31T23:30:00Z"}}`,
		`{"id":4,"region":"","sent":{"at":"yesterday"}}`)
	s.awaitRows("events", 5)
	s.produce("events", `{"id":5,"region":"eu/west","sent":{"at":"2024-02-01T04:30:00+05:30"},"price":1.5}`)
	s.stop()
}

func TestReadersFilterOnPartitionsThatWeMake(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), byRegionAndHour, "--timezone=Asia/Kolkata")
	sendRegionalEvents(s)
	want := strings.Repeat("[1, 5]\n", 4) + strings.Repeat("[0, 4]\n", 4)
	if got := string(readers.Run(t, "testdata/partition_filters.py", s.table("events"))); got != want {
		t.Errorf("delta-rs's two engines, DuckDB and Polars found\n%s", got)
	}
	rows := read[map[string]any](s, "", "events")[0]
	if got := fmt.Sprintln(rows[4]["region"], rows[4]["_rescued"], rows[5]["price"]); got != `<nil> {"/region":"","/sent/at":"yesterday"} 1.5`+"\n" {
		t.Errorf("the last rows have %s", got)
	}
	if files, _ := filepath.Glob(s.table("events") + "/region=eu_west/sent_at_hour=2024-02-01T00-00-00/*.parquet"); len(files) == 0 {
		t.Error("a partition's folder is missing")
	}

	s = serve(t, s.dir, "--partition-by=id")
	s.produce("events", `{"id":6}`)
	s.stop()
	if log := s.stderr.String(); strings.Count(log, `partition_by=id partitioned_by="region, sent_at_hour"`) != 1 {
		t.Errorf("the log does not say once that the table's partitioning wins:\n%s", log)
	}
}

func TestPartitioningByTheTimesOfMeta(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--partition-by=date(_meta.timestamp),hour(_meta.ingested_at)")
	record := &kgo.Record{Topic: "lines", Value: []byte("plain text"), Timestamp: time.Date(2024, 2, 29, 23, 59, 59, 0, time.UTC)}
	must(t, s.client(kgo.AllowAutoTopicCreation()).ProduceSync(patient(t), record).FirstErr())
	s.stop()
	row := read[struct {
		Text string    `json:"_text"`
		Date string    `json:"timestamp_date"`
		Hour time.Time `json:"ingested_hour"`
		Meta struct {
			Ingested time.Time `json:"ingested_at"`
		} `json:"_meta"`
	}](s, "", "lines")[0][0]
	if row.Text != "plain text" || row.Date != "2024-02-29" || row.Hour.IsZero() || !row.Hour.Equal(row.Meta.Ingested.Truncate(time.Hour)) {
		t.Errorf("%+v", row)
	}
}

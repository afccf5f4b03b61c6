//go:build interop

package integration

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/readers"
	"lakeward/internal/spark"
)

// trickle makes a commit of each id from one to before another, and returns them as JSON.
func (s *server) trickle(table string, from, to int) string {
	client := s.client(kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0))
	var ids []int
	for id := from; id < to; id++ {
		must(s.t, client.ProduceSync(patient(s.t), &kgo.Record{Topic: table, Value: fmt.Appendf(nil, `{"id":%d}`, id)}).FirstErr())
		s.await("the commit", func() bool { return s.states()[table].PendingBytes == 0 })
		ids = append(ids, id)
	}
	text, _ := json.Marshal(ids)
	return string(text)
}

func versionOfCommit(name string) int {
	version, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(name), ".json"))
	return version
}

func (s *server) lastVersion(table string) int {
	return versionOfCommit(slices.Max(s.logFiles(table, "*.json")))
}

// merges returns the versions that compaction has committed.
func (s *server) merges(table string) (versions []int) {
	for _, name := range s.logFiles(table, "*.json") {
		if commit, err := os.ReadFile(name); err == nil && strings.Contains(string(commit), `"OPTIMIZE"`) {
			versions = append(versions, versionOfCommit(name))
		}
	}
	return versions
}

func TestInteropSparkStreamsEachRowOnceThroughCompaction(t *testing.T) {
	t.Parallel()
	s, state := serve(t, t.TempDir(), "--commit-interval=1ms"), t.TempDir()
	for round, ids := range [][2]int{{0, 45}, {45, 130}} {
		want := s.trickle("events", ids[0], ids[1])
		s.await("compaction", func() bool { return len(s.merges("events")) > 2*round })
		got := spark.Shared(t).Script(t, "testdata/upkeep_stream.py", s.table("events"), state)
		if strings.ReplaceAll(got, " ", "") != want {
			t.Fatalf("the stream read %s, want %s", got, want)
		}
	}
}

func TestInteropReadersTravelAfterCleanUpAndVacuum(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, dir, "--commit-interval=1ms", "--file-retention=4s", "--log-retention=4s")
	s.trickle("events", 0, 120)
	table := s.table("events")
	s.await("clean-up and vacuum", func() bool {
		files, err := fs.Glob(os.DirFS(table), "part-*")
		return err == nil && len(files) < 40 && len(s.logFiles("events", "*0090.json")) == 0
	})
	s.stop()

	// The versions from here on must stay for as long as the readers take.
	spark.Shared(t).SQL(t, "ALTER TABLE "+spark.Path(table)+
		" SET TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval 3 days', 'delta.logRetentionDuration' = 'interval 3 days')")
	s = serve(t, dir, "--commit-interval=1ms")
	first, before := versionOfCommit(s.logFiles("events", "*.json")[0]), s.lastVersion("events")
	s.trickle("events", 120, 125)
	s.stop()
	got := strings.Fields(string(readers.Run(t, "testdata/upkeep_travel.py", table, "50", fmt.Sprint(before), fmt.Sprint(s.lastVersion("events")))))
	if !slices.Equal(got, []string{"gone", "120", "125"}) {
		t.Errorf("delta-rs found %v", got)
	}
	count := "SELECT count(id) AS n, count(DISTINCT id) AS ids FROM " + spark.Path(table)
	got = append(spark.Shared(t).SQL(t, fmt.Sprint(count, " VERSION AS OF ", before)), spark.Shared(t).SQL(t, count)...)
	if !slices.Equal(got, []string{`{"n":120,"ids":120}`, `{"n":125,"ids":125}`}) {
		t.Errorf("Spark found %v", got)
	}
	if _, err := spark.Shared(t).Try(t.Context(), count+" VERSION AS OF 50"); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("Available versions: [%d,", first)) {
		t.Errorf("Spark's travel to a version that is gone: %v", err)
	}
}

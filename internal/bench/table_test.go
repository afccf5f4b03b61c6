package bench

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakeward/internal/delta"
	"lakeward/internal/store/lakes"
)

// commitTo adds to the table "event" a commit of one 100-byte file for each count of rows.
func commitTo(t *testing.T, lake string, counts ...int64) {
	t.Helper()
	log, err := delta.Open(t.Context(), lakes.Open(lake), "event")
	if err != nil {
		t.Fatal(err)
	}
	schema := &delta.Type{Kind: delta.Struct, Fields: []delta.Field{{Name: "id", Type: &delta.Type{Kind: delta.Long}, Nullable: true}}}
	for _, rows := range counts {
		end := max(0, log.Txn("wal")) + rows
		_, err := log.Commit(t.Context(), delta.Range{
			Source: "wal", From: log.Txn("wal"), To: end,
			TableID: "00000000-0000-4000-8000-000000000000", Base: log.Schema(), Schema: schema,
			Files: []delta.File{{Path: fmt.Sprint(end, ".parquet"), Size: 100, Stats: delta.Layout{}.Stats(nil, rows, nil)}},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestWatcherSeesLaterCommitsAndGivesUpOnAStall(t *testing.T) {
	lake := t.TempDir()
	commitTo(t, lake, 1)
	w, err := WatchTable(t.Context(), lake, "event")
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	before := time.Now()
	commitTo(t, lake, 2, 4, 1)
	commits, err := w.Wait(t.Context(), func(c Commit) bool { return c.Txn >= 7 })
	if err != nil || len(commits) != 2 || commits[0].Txn != 3 || commits[1].Version != 2 || commits[0].Seen.Before(before) {
		t.Errorf("got %v, %v", commits, err)
	}
	w.MaxStall = 20 * time.Millisecond
	_, err = w.Wait(t.Context(), func(c Commit) bool { return c.Txn >= 9 })
	wantError(t, err, "has had none for 20ms")
}

func TestCountTable(t *testing.T) {
	lake := t.TempDir()
	commitTo(t, lake, 3, 4)
	for table, want := range map[string]TableSize{"event": {Rows: 7, Files: 2, Bytes: 200}, "absent": {}} {
		if got, err := CountTable(t.Context(), lake, table); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", table, got, err)
		}
	}
}

// A broker that acknowledges ten rows has a table that gains nine, or eleven.
func TestMeasureWantsExactlyTheRowsSent(t *testing.T) {
	for _, rows := range []int64{9, 11} {
		lake := t.TempDir()
		commitTo(t, lake, 5)
		broker := startBroker(t, func(int) *kerr.Error {
			commitTo(t, lake, rows)
			return nil
		})
		metrics := startMetrics(t)
		s := &Server{KafkaAddress: broker.address, HTTPURL: metrics, Lake: lake, running: t.Context(), cmd: &exec.Cmd{Process: &os.Process{Pid: os.Getpid()}}}
		_, err := s.Measure(t.Context(), Load{Rows: mustGenerate(t, Data{Workload: Event}, 10), Topic: "event", Count: 10, Connections: 1})
		wantError(t, err, fmt.Sprintf("gained %d rows, but 10 were acknowledged", rows))
	}
}

package bench

import (
	"fmt"
	"testing"
	"time"

	"lakeward/internal/delta"
)

// tableOf returns a table with a commit of one 100-byte file for each count of rows.
func tableOf(t *testing.T, counts ...int64) *table {
	t.Helper()
	result := newTable(&Config{Lake: t.TempDir(), Workload: Event})
	log, err := delta.Open(t.Context(), result.lake, result.name)
	if err != nil {
		t.Fatal(err)
	}
	schema := &delta.Type{Kind: delta.Struct, Fields: []delta.Field{{Name: "id", Type: &delta.Type{Kind: delta.Long}, Nullable: true}}}
	var end int64
	for i, rows := range counts {
		end += rows
		_, err := log.Commit(t.Context(), delta.Range{
			Source: "wal", From: log.Txn("wal"), To: end,
			TableID: "00000000-0000-4000-8000-000000000000", Base: log.Schema(), Schema: schema,
			Files: []delta.File{{Path: fmt.Sprint(i, ".parquet"), Size: 100, Stats: delta.Layout{}.Stats(nil, rows, nil)}},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return result
}

func TestWatchEndsWhenAllIsCommittedOrNothingMoves(t *testing.T) {
	table, p := tableOf(t, 3, 4), &progress{start: time.Now()}
	table.maxStall = 20 * time.Millisecond
	p.acknowledged.Store(8)
	for _, end := range []int64{0, 8} {
		p.endOffset.Store(end)
		_, err := table.watch(t.Context(), p)
		wantError(t, err, "no progress for 20ms, with 8 rows acknowledged and 7 committed")
	}
	p.endOffset.Store(7)
	if commits, err := table.watch(t.Context(), p); err != nil || len(commits) != 2 || commits[0].end != 3 || commits[1].end != 7 {
		t.Errorf("got %v, %v", commits, err)
	}
}

func TestCheckWantsExactlyTheRowsSent(t *testing.T) {
	table := tableOf(t, 3, 4)
	if files, size, err := table.check(t.Context(), 7); files != 2 || size != 200 || err != nil {
		t.Errorf("got %d files of %d bytes, %v", files, size, err)
	}
	for _, sent := range []int{6, 8} {
		_, _, err := table.check(t.Context(), sent)
		wantError(t, err, fmt.Sprintf("has 7 rows, but %d were acknowledged", sent))
	}
}

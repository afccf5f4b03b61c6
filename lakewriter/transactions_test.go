package lakewriter

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/internal/entry"
	"lakeward/wal"
)

func (r *rig) hold(owner int64, values ...string) {
	r.must(r.log.Append(func(tx *wal.Tx) {
		for _, value := range values {
			var batch entry.Builder
			batch.Add(-1, nil, []byte(value))
			tx.Hold("t", owner, 1, batch.Entry(entry.Header{}))
		}
	}).Wait(r.Context()))
}

func (r *rig) release(owner int64) {
	r.must(r.log.Append(func(tx *wal.Tx) { tx.Release("t", owner) }).Wait(r.Context()))
}

func TestOthersDoNotWaitForAnOpenTransaction(t *testing.T) {
	r := newRig(t).start()
	r.hold(1, `{"n":1}`, `{"n":`)
	r.hold(2, `{"aborted":true}`)
	r.land("t", `{"n":2}`)
	r.expect("t", "n", "2")
	r.kill()

	r.start()
	r.must(r.log.Append(func(tx *wal.Tx) { tx.Drop("t", 2) }).Wait(r.Context()))
	r.hold(1, `{"n":3}`)
	r.release(1)
	r.land("t")
	r.expect("t", "n", "2 1 3")
	r.expect("t~rejected", "value", `{"n":`)
	if table := r.table("t"); table.Version() != 1 || strings.Contains(fmt.Sprint(table.Schema().Fields), "aborted") {
		t.Errorf("version %d, fields %v", table.Version(), table.Schema().Fields)
	}
}

// Each record is a row group of 900 columns, so that ranges and files reach their limits.
func TestATransactionIsOneCommitHoweverLarge(t *testing.T) {
	const records = 3 * columnChunksMax / 900
	var fields strings.Builder
	for i := range 900 {
		fmt.Fprintf(&fields, `"f%d":1,`, i)
	}
	r := newRig(t)
	r.openLog()
	for owner := range int64(2) {
		for i := range records {
			r.hold(owner, fmt.Sprintf(`{%s"n":%d}`, &fields, i))
		}
	}
	r.release(0)
	r.release(1)
	r.chunkBytes = 1
	r.start().land("t")

	table := r.table("t")
	files, err := table.Files(t.Context())
	r.must(err)
	if rows := len(r.column("t", "n")); table.Version() != 1 || len(files) != 4 || rows != 2*records {
		t.Errorf("version %d has %d files and %d rows; want 1, 4 and %d", table.Version(), len(files), rows, 2*records)
	}
}

func TestRepeatedFlushesLetASlowCommitFinish(t *testing.T) {
	r := newRig(t)
	r.settings.CommitInterval = time.Hour
	r.start().land("t", `{"n":0}`)
	var creations atomic.Int32
	slow := make(chan struct{})
	r.setHook(func(ctx context.Context, op, _ string, call func() error) error {
		if op == "create" {
			creations.Add(1)
			select {
			case <-slow:
			case <-ctx.Done():
			}
		}
		return call()
	})
	r.hold(1, `{"n":1}`)
	r.release(1)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for range 5 {
		_ = r.writer.Flush(impatient, "t")
		r.await("t", "began its file", func(TableStatus) bool { return creations.Load() > 0 })
	}
	close(slow)
	r.must(r.writer.Flush(t.Context(), "t"))
	if r.expect("t", "n", "0 1"); creations.Load() != 1 {
		t.Errorf("the file was begun %d times", creations.Load())
	}
}

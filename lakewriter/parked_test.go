package lakewriter

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/delta"
	"lakeward/wal"
)

const secondCommit = "/lake/t/_delta_log/00000000000000000001.json"

// A txn below the start of the WAL stops the table: https://github.com/apache/iceberg/issues/17551
func TestTableThatLostOurCommitsIsParkedUntilResumed(t *testing.T) {
	for _, c := range []struct {
		reason string
		damage func(*rig)
		want   string
	}{
		{"was dropped", func(r *rig) { r.must(r.lake.RemoveAll("/lake/t")) }, "3 4"},
		{"was replaced", func(r *rig) {
			r.must(r.lake.RemoveAll("/lake/t"))
			r.commitOutside("t", field("n", delta.Long))
		}, "3 4"},
		{"was rolled back", func(r *rig) { r.must(r.lake.Remove(secondCommit)) }, "1 3 4"},
		{"lake setting now puts it at /other/t", func(r *rig) {
			r.kill()
			r.settings.Lake = "/other"
			r.start()
		}, "3 4"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			r := newRig(t).start()
			r.land("t", `{"n":1}`)
			r.land("t", `{"n":2}`)
			c.damage(r)
			version := r.table("t").Version()
			r.send("t", `{"n":3}`)
			r.awaitState("t", stateParked, c.reason)

			r.kill()
			r.start().send("t", `{"n":4}`)
			r.awaitState("t", stateParked, "`lakeward resume t`")
			if now := r.table("t").Version(); now != version {
				t.Errorf("a parked table went from version %d to %d", version, now)
			}
			r.must(r.writer.Resume(t.Context(), "t"))
			r.land("t")
			r.expect("t", "n", c.want)
		})
	}
}

func TestTableThatIsPutBackOrMovedGoesOnUnaided(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	r.must(r.lake.Rename("/lake/t", "/lake/away"))
	r.send("t", `{"n":2}`)
	r.awaitState("t", stateParked, "was dropped")
	r.must(r.lake.RemoveAll("/lake/t"))
	r.must(r.lake.Rename("/lake/away", "/lake/t"))
	r.land("t")

	r.kill()
	r.must(r.lake.Rename("/lake", "/moved"))
	r.settings.Lake = "/moved"
	r.start().land("t", `{"n":3}`)
	r.expect("t", "n", "1 2 3")
}

func TestRestoredDataDirectorySkipsAndRepeatsNothing(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	r.fail("create", "")
	r.send("t", `{"n":2}`, `{bad`)
	backup := r.data.CrashClone(vfs.CrashCloneCfg{})
	r.hook.Store(nil)
	r.land("t", `{"n":3}`, `{"n":4}`)
	r.kill()

	// The restored log overtakes the table's txn before it has seen the table.
	r.data = backup.CrashClone(vfs.CrashCloneCfg{})
	r.fail("get", "")
	r.start().send("t", `{"n":5}`, `{"n":6}`)
	r.send("t", `{"n":7}`)
	r.kill()
	r.hook.Store(nil)
	r.start().land("t")
	r.expect("t", "n", "1 2 3 4 5 6 7")
	r.kill()

	r.data = backup
	r.start().land("t", `{"n":8}`)
	r.expect("t", "n", "1 2 3 4 5 6 7 8")
	r.expect("t~rejected", "value", "{bad")
}

func TestDeletedStagedFileParksTheTable(t *testing.T) {
	r := newRig(t).start()
	r.fail("settle", "")
	r.send("t", `{"n":1}`, `{bad`)
	r.awaitState("t", stateRetrying, "injected fault")
	r.must(r.lake.RemoveAll("/lake/t/" + stagingDir))
	r.hook.Store(nil)
	r.awaitState("t", stateParked, "holds rejected records, was deleted")
	r.must(r.writer.Resume(t.Context(), "t"))
	r.land("t", `{"n":2}`)
	r.expect("t", "n", "1 2")
}

func TestUnwritableTableIsParkedByName(t *testing.T) {
	r := newRig(t)
	r.commitOutside("t", field("_meta", delta.Long))
	r.commitOutside("future", field("n", delta.Long))
	r.must(r.store().PutIfAbsent(t.Context(), "future/_delta_log/00000000000000000001.json",
		[]byte(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["timeMachine"]}}`)))
	r.start().send("t", `{"n":1}`)
	r.send("future", `{"n":1}`)
	r.awaitState("t", stateParked, `column "_meta"`)
	r.awaitState("future", stateParked, "timeMachine")
}

func TestPauseHoldsAcrossARestart(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	r.must(r.writer.Pause(t.Context(), "t"))
	r.send("t", `{"n":2}`)
	r.must(r.drain())
	r.start().land("other", `{"n":1}`)
	r.awaitState("t", statePaused, "lakeward resume t")
	r.expect("t", "n", "1")

	r.must(r.writer.Resume(t.Context(), "t"))
	r.land("t")
	r.expect("t", "n", "1 2")
	if err := r.writer.Pause(t.Context(), "missing"); !errors.Is(err, ErrUnknownTable) {
		t.Errorf("got %v", err)
	}
}

func TestEndingAPauseAcceptsNoLoss(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	r.must(r.writer.Pause(t.Context(), "t"))
	r.must(r.lake.RemoveAll("/lake/t"))
	r.must(r.writer.Resume(t.Context(), "t"))
	r.awaitState("t", stateParked, "was dropped")
}

func TestTroubleMetWhileDecodingIsNotClearedByReopening(t *testing.T) {
	r := newRig(t).start()
	r.must(r.log.Append(func(tx *wal.Tx) { tx.Add("t", 1, []byte("\x01 cut short")) }).Wait(t.Context()))
	r.awaitState("t", stateParked, "offsets 0 to 0 is damaged")
	table := r.writer.tables()[0]
	reported := func() time.Time {
		table.mu.Lock()
		defer table.mu.Unlock()
		return table.health.reported
	}
	first := reported()
	var reads atomic.Int64
	r.setHook(func(_ context.Context, _, _ string, call func() error) error { reads.Add(1); return call() })
	r.await("t", "was reopened", func(TableStatus) bool { return reads.Load() > 10 })
	if reported() != first {
		t.Error("the same trouble was logged again")
	}
}

package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/store"
)

func commitPath(dir string, version int64) string {
	return fmt.Sprintf("%s/_delta_log/%020d.json", dir, version)
}

func (r *rig) overwrite(dir string, version int64) {
	r.must(r.store().Put(r.Context(), commitPath(dir, version), []byte(`{"commitInfo":{}}`+"\n")))
}

// commitOnly sends values and waits for their commit, but not for its confirmation.
func (r *rig) commitOnly(values ...string) {
	r.Helper()
	r.send("t", values...)
	r.await("t", "committed", func(s TableStatus) bool { return s.PendingRecords == 0 })
}

// stallConfirmation keeps the commits from now on unconfirmed, until the writer is killed.
func (r *rig) stallConfirmation() {
	r.setHook(func(ctx context.Context, op, _ string, call func() error) error {
		if op == "settle" {
			<-ctx.Done()
		}
		return call()
	})
}

func (r *rig) reboot() *rig {
	r.kill()
	r.hook.Store(nil)
	return r.start()
}

func (r *rig) expectInAnyOrder(dir, name, want string) {
	r.Helper()
	if got := strings.Join(slices.Sorted(slices.Values(r.column(dir, name))), " "); got != want {
		r.Fatalf("%s.%s is %q, want %q", dir, name, got, want)
	}
}

// setProperty is another writer that sets a property of a table whose schema is that of version 0.
func (r *rig) setProperty(name, value string) {
	first, err := r.store().Get(r.Context(), commitPath("t", 0))
	r.must(err)
	for line := range strings.Lines(string(first)) {
		if strings.HasPrefix(line, `{"metaData"`) {
			line = strings.Replace(line, `"lakeward.evolve":"true"`, fmt.Sprintf(`"lakeward.evolve":"true",%q:%q`, name, value), 1)
			r.must(r.store().PutIfAbsent(r.Context(), commitPath("t", r.table("t").Version()+1), []byte(line)))
		}
	}
}

// The txn stands for all that lies below it: https://github.com/delta-io/connectors/issues/467
// A restart finds the same application id: https://github.com/apache/iceberg/issues/16008
func TestOverwrittenCommitsAreWrittenAgainBehindLaterOnes(t *testing.T) {
	for _, versions := range [][]int64{{1}, {2}, {4}, {1, 2}, {1, 3}, {2, 4}} {
		t.Run(fmt.Sprint(versions), func(t *testing.T) {
			r := newRig(t).start()
			r.land("t", `{"n":0}`)
			r.stallConfirmation()
			for n := 1; n <= 4; n++ {
				r.commitOnly(fmt.Sprintf(`{"n":%d}`, n), fmt.Sprint("{bad", n))
			}
			r.kill()
			for _, version := range versions {
				r.overwrite("t", version)
			}
			r.reboot().land("t", `{"n":5}`)
			r.reboot().land("t")
			r.expectInAnyOrder("t", "n", "0 1 2 3 4 5")
			r.expect("t~rejected", "value", "{bad1 {bad2 {bad3 {bad4")
		})
	}
}

// onS3 makes the table hold its commits as long as it would there.
type onS3 struct{ hookedStore }

func (onS3) Location(name string) string { return "s3://bucket/" + name }

func TestACommitIsHeldBeforeItIsConfirmedOrCheckpointed(t *testing.T) {
	r := newRig(t).start()
	plain := r.writer.options.Store
	r.writer.options.Store = func(lake string) store.Store { return onS3{plain(lake).(hookedStore)} }
	r.commitOnly(`{"n":0}`)
	r.setProperty("delta.checkpointInterval", "1")
	sent := time.Now()
	var checkpointed atomic.Int64
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		if op == "create" && strings.Contains(name, ".checkpoint.") {
			checkpointed.Store(int64(time.Since(sent)))
		}
		return call()
	})
	r.land("t", `{"n":1}`)
	trimmed := time.Since(sent)
	r.await("t", "got a checkpoint", func(TableStatus) bool { return checkpointed.Load() > 0 })
	if checkpointed := time.Duration(checkpointed.Load()); min(trimmed, checkpointed) < s3Hold {
		t.Errorf("the WAL was trimmed after %v, and a checkpoint written after %v", trimmed, checkpointed)
	}
}

func TestAnOverwrittenCommitsColumnsComeBack(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":0}`)
	r.fail("settle", "")
	r.commitOnly(`{"n":1,"new":1}`)
	r.commitOnly(`{"n":2,"new":2}`)
	r.commitOnly(`{"n":3}`)
	// No confirmation that has read the commit as it was may succeed.
	var mended atomic.Bool
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "get" && name == commitPath("t", 1) && !mended.Swap(true) {
			return errors.Join(r.store().Put(ctx, name, []byte(`{"commitInfo":{}}`)), call())
		} else if op == "settle" && !mended.Load() {
			return errors.New("injected fault")
		}
		return call()
	})
	r.land("t")
	r.expect("t", "n", "0 2 3 1")
	r.expect("t", "new", "null 2 null 1")
}

func TestTheSecondCommitOfARangeCanBeOverwrittenToo(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":0}`)
	r.stallConfirmation()
	r.commitOnly(`{"n":1}`, `{bad`)
	r.commitOnly(`{"n":2}`)
	r.kill()
	r.overwrite("t", 1)
	var overwritten atomic.Int64
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		err := call()
		if op == "put" && (name == commitPath("t", 3) || name == commitPath("t~rejected", 1)) {
			overwritten.Add(1)
			return errors.Join(err, r.store().Put(r.Context(), name, []byte(`{"commitInfo":{}}`)))
		}
		return err
	})
	r.start().land("t")
	r.land("t", `{worse`)
	r.expect("t", "n", "0 2 1")
	r.expect("t~rejected", "value", "{bad {worse")
	if overwritten.Load() != 2 {
		t.Errorf("%d commits were overwritten", overwritten.Load())
	}
}

func TestACommitThatWasCleanedUpIsNotWrittenAgain(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":0}`)
	r.stallConfirmation()
	r.commitOnly(`{"n":1}`)
	r.commitOnly(`{"n":2}`)
	r.kill()
	r.must(r.table("t").Checkpoint(t.Context(), 2))
	r.must(r.store().Delete(t.Context(), commitPath("t", 1)))
	r.reboot().awaitState("t", stateParked, "left the table's log")
	r.must(r.writer.Resume(t.Context(), "t"))
	r.land("t", `{"n":3}`)
	r.expect("t", "n", "0 1 2 3")
}

func TestFilesThatVacuumMayHaveTakenAreWrittenAgain(t *testing.T) {
	r := newRig(t).start()
	var slept atomic.Int64
	r.writer.options.Now = func() time.Time { return time.Now().Add(time.Duration(slept.Load())) }
	r.land("t", `{"n":1}`)
	var file atomic.Pointer[string]
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "create" {
			file.Store(&name)
		} else if op == "get" && file.Load() != nil && slept.CompareAndSwap(0, int64(8*24*time.Hour)) {
			return errors.Join(r.store().Delete(ctx, *file.Load()), call())
		}
		return call()
	})
	r.land("t", `{"n":2}`)
	r.expect("t", "n", "1 2")
	if slept.Load() == 0 {
		t.Error("no time passed")
	}
}

// expireTxns writes a checkpoint without txn actions, and deletes the commits below keptFrom.
func (r *rig) expireTxns(keptFrom int64) {
	ctx, lake, last := r.Context(), r.store(), r.table("t").Version()+1
	r.overwrite("t", last)
	commits := map[int64][]byte{}
	for version := range last {
		data, err := lake.Get(ctx, commitPath("t", version))
		if !errors.Is(err, fs.ErrNotExist) {
			commits[version] = data
			r.must(errors.Join(err, lake.Put(ctx, commitPath("t", version), []byte(strings.ReplaceAll(string(data), `{"txn"`, `{"expired"`)))))
		}
	}
	r.must(r.table("t").Checkpoint(ctx, last))
	for version, data := range commits {
		if r.must(lake.Put(ctx, commitPath("t", version), data)); version < keptFrom {
			r.must(lake.Delete(ctx, commitPath("t", version)))
		}
	}
}

func TestAnExpiredTxnNeitherParksNorRepeats(t *testing.T) {
	const everything = 100
	start := func(t *testing.T) *rig {
		r := newRig(t).start()
		r.land("t", `{"n":1}`)
		r.setProperty("delta.setTransactionRetentionDuration", "interval 1 hour")
		return r
	}
	for _, stopped := range []bool{false, true} {
		t.Run(fmt.Sprint("idle, stopped=", stopped), func(t *testing.T) {
			r := start(t)
			if r.expireTxns(everything); stopped {
				r.reboot()
			}
			r.land("t", `{"n":2}`)
			r.expect("t", "n", "1 2")
		})
	}
	unconfirmed := func(t *testing.T, keptFrom int64) *rig {
		r := start(t)
		r.land("t", `{"n":2}`)
		r.stallConfirmation()
		r.commitOnly(`{"n":3}`, `{bad`)
		r.kill()
		r.expireTxns(keptFrom)
		return r.reboot()
	}
	t.Run("unconfirmed", func(t *testing.T) {
		r := unconfirmed(t, 3)
		r.land("t", `{"n":4}`)
		r.expect("t", "n", "1 2 3 4")
		r.expect("t~rejected", "value", "{bad")
	})
	t.Run("unconfirmed and cleaned up", func(t *testing.T) {
		r := unconfirmed(t, everything)
		r.awaitState("t", stateParked, "may or may not have the records from offset 2")
		r.expect("t", "n", "1 2 3")
	})
}

// https://github.com/apache/iceberg/pull/16360
func TestANewWALIsNotFilteredByTheOldOnesTxn(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`, `{"n":2}`)
	r.kill()
	r.data = vfs.NewCrashableMem()
	r.start().land("t", `{"n":3}`)
	r.expect("t", "n", "1 2 3")
}

// https://github.com/delta-io/kafka-delta-ingest/pull/27
func TestARangeThatAZombieCommittedInPartIsRebuilt(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":0}`)
	r.stallConfirmation()
	r.commitOnly(`{"n":1}`)
	r.kill()
	late, err := r.store().Get(t.Context(), commitPath("t", 1))
	r.must(errors.Join(err, r.store().Delete(t.Context(), commitPath("t", 1))))
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "put" && name == commitPath("t", 1) {
			r.hook.Store(nil)
			return errors.Join(r.store().PutIfAbsent(ctx, name, late), call())
		}
		return call()
	})
	r.openLog()
	r.send("t", `{"n":2}`)
	r.start().land("t")
	r.expect("t", "n", "0 1 2")
}

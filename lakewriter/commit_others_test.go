package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
)

// rejectOne leaves a rejected record that a repair will send again.
func (r *keptRig) rejectOne() *keptRig {
	r.settings.Format = config.FormatJSON
	r.start().land("t", `{"id":0}`, "one")
	r.kill()
	r.settings.Format = config.FormatText
	return r.start()
}

func TestAnOverwrittenResendLosesNoRecord(t *testing.T) {
	r := newKeptRig(t).rejectOne()
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		err := call()
		if op == "put" && name == commitPath("t", 1) {
			r.overwrite("t", 1)
		}
		return err
	})
	if _, err := r.writer.Repair(t.Context(), "t", repair.Request{Rejected: true}, nil); err == nil {
		t.Error("the repair noticed nothing")
	}
	r.expect("t"+rejectedSuffix, "value", "one")
	r.repair(repair.Request{Rejected: true})
	r.expect("t", "_text", "null one")
	r.expect("t"+rejectedSuffix, "value", "")
}

func TestAFailedResendDoesNotEndCompaction(t *testing.T) {
	r := newKeptRig(t).rejectOne()
	r.land("t", "two")
	r.fail("put", rejectedSuffix)
	if _, err := r.writer.Repair(t.Context(), "t", repair.Request{Rejected: true}, nil); err == nil {
		t.Error("the repair did not fail")
	}
	r.unhook()
	r.pass(3 * 7)
	r.expectFiles("t", 1, 1)
	r.expect("t"+rejectedSuffix, "value", "")
}

func TestADeleteThatOverwroteAMergeIsHonoured(t *testing.T) {
	r := newKeptRig(t)
	r.settings.PartitionBy = "p"
	r.start().land("t", `{"id":0,"p":"b"}`)
	deleted := r.liveFiles("t")[0].Path
	for range 2 {
		r.land("t", `{"p":"a"}`)
	}
	r.pass(1)
	for range 8 {
		r.land("t", `{"id":1,"p":"b"}`)
	}
	r.settle()
	r.must(r.store().Put(t.Context(), commitPath("t", 3), fmt.Appendf(nil, `{"remove":{"path":%q,"dataChange":true}}`, deleted)))
	r.pass(2)
	r.pass(1) // The first try fails, and the next reads the table again.
	r.expectInAnyOrder("t", "id", "1 1 1 1 1 1 1 1 null null")
	if files := r.liveFiles("t"); len(files) != 2 {
		t.Errorf("%d files are left", len(files))
	}
}

func TestAMergeIsHeldBeforeItIsCheckpointed(t *testing.T) {
	const hold = 200 * time.Millisecond
	r := newKeptRig(t)
	r.settings.CommitInterval = hold
	r.start().trickle(0, 2)
	r.setProperty("delta.checkpointInterval", "3")
	var merged atomic.Pointer[time.Time]
	var held atomic.Int64
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		if op == "put" {
			merged.Store(new(time.Now()))
		} else if op == "create" && strings.Contains(name, ".checkpoint.") {
			held.Store(int64(time.Since(*merged.Load())))
		}
		return call()
	})
	r.pass(1)
	if after := time.Duration(held.Load()); after < hold {
		t.Errorf("a checkpoint was begun %v after the merge, or never", after)
	}
}

// An idle topic's last confirmed version may be long gone from a table that others write to.
func TestACommitAfterALongLullIsWrittenAgain(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":0}`)
	r.overwrite("t", 1)
	r.overwrite("t", 2)
	r.must(r.table("t").Checkpoint(t.Context(), 2))
	r.must(errors.Join(r.store().Delete(t.Context(), commitPath("t", 0)), r.store().Delete(t.Context(), commitPath("t", 1))))
	var later atomic.Bool
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		if op == "settle" && name == commitPath("t", 3) && !later.Load() {
			return errors.New("injected fault")
		}
		return call()
	})
	r.commitOnly(`{"n":1}`)
	r.commitOnly(`{"n":2}`)
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		if op == "get" && name == commitPath("t", 3) && !later.Swap(true) {
			r.overwrite("t", 3)
		} else if op == "settle" && !later.Load() {
			return errors.New("injected fault")
		}
		return call()
	})
	r.await("t", "went on or parked", func(s TableStatus) bool { return s.PendingBytes == 0 || s.State == stateParked })
	r.expect("t", "n", "0 2 1")
}

func TestOverwrittenColumnsOfAMappedTableKeepTheirPhysicalNames(t *testing.T) {
	r := newRig(t)
	r.must(r.store().Put(t.Context(), commitPath("t", 0), []byte(`{"protocol":{"minReaderVersion":2,"minWriterVersion":5}}
{"metaData":{"id":"x","format":{"provider":"parquet"},"partitionColumns":[],`+
		`"configuration":{"lakeward.evolve":"true","delta.columnMapping.mode":"name","delta.columnMapping.maxColumnId":"1"},`+
		`"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"n\",\"type\":\"long\",\"nullable\":true,`+
		`\"metadata\":{\"delta.columnMapping.id\":1,\"delta.columnMapping.physicalName\":\"n\"}}]}"}}`)))
	r.start().land("t", `{"n":0}`)
	r.stallConfirmation()
	r.commitOnly(`{"n":1,"a":1}`)
	r.commitOnly(`{"n":2,"b":2}`)
	r.commitOnly(`{"n":3,"a":3,"b":3}`)
	r.kill()
	r.overwrite("t", 2)
	r.overwrite("t", 3)
	r.reboot().land("t")
	r.expect("t", "n", "0 3 1 2")
	want := map[string]string{"a": "null 3 1 null", "b": "null 3 null 2"}
	for _, f := range r.table("t").Schema().Fields {
		if values, added := want[f.Name]; added {
			r.expect("t", delta.Layout{Mapped: true}.PhysicalName(f), values)
			delete(want, f.Name)
		}
	}
	if len(want) > 0 {
		t.Errorf("the table lacks %v", want)
	}
}

func TestALongTypeChangeCommitsNoFileThatVacuumHasTaken(t *testing.T) {
	for _, vacuumed := range []bool{false, true} {
		r := newKeptRig(t).start()
		r.land("t", `{"n":1}`)
		var file atomic.Pointer[string]
		r.setHook(func(ctx context.Context, op, name string, call func() error) error {
			if op == "create" {
				file.Store(&name)
			} else if op == "get" && file.Load() != nil {
				r.unhook()
				if r.leap(13); vacuumed {
					return errors.Join(r.store().Delete(ctx, *file.Load()), call())
				}
			}
			return call()
		})
		if _, err := r.writer.Repair(t.Context(), "t", toDouble, nil); (err != nil) != vacuumed {
			t.Errorf("vacuumed: %v, but the repair returned %v", vacuumed, err)
		}
		r.expect("t", "n", "1")
	}
}

func TestARejectedTableIsCheckpointedOnlyUpToWhatWasHeld(t *testing.T) {
	const rejected = "t" + rejectedSuffix
	r := newRig(t).start()
	r.land("t", `{"n":0}`, `{a`)
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		err := call()
		for version := int64(2); op == "put" && name == commitPath(rejected, 1) && version <= 100; version++ {
			r.overwrite(rejected, version)
		}
		return err
	})
	r.land("t", `{b`)
	if _, err := r.store().Get(t.Context(), fmt.Sprintf("%s/_delta_log/%020d.checkpoint.parquet", rejected, 1)); err != nil {
		t.Error(err)
	}
}

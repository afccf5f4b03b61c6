package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"lakeward/internal/delta"
	"lakeward/internal/store"
)

func TestQuietTableCommitsAtOnceAndBusyOneWaitsForItsInterval(t *testing.T) {
	r := newRig(t)
	r.settings.CommitInterval = time.Hour
	r.start().land("t", `{"n":1}`)
	r.send("t", `{"n":2}`)
	r.land("other", `{"n":0}`)
	r.send("t", `{"n":3}`)
	r.expect("t", "n", "1")
	r.must(r.drain())
	r.expect("t", "n", "1 2 3")

	r.start().land("t")
	r.must(r.drain())
	if version := r.table("t").Version(); version != 1 {
		t.Errorf("the table is at version %d after two commits and an idle run", version)
	}
}

func TestInferenceSeesEveryChunkOfACommit(t *testing.T) {
	r := newRig(t)
	r.openLog()
	var want []string
	padding := strings.Repeat("x", 100<<10)
	for n := range 60 {
		r.send("t", fmt.Sprintf(`{"n":%d,"padding":%q}`, n, padding))
		want = append(want, fmt.Sprint(n))
	}
	r.send("t", `{"n":0.5,"last":true}`)
	r.start().land("t")
	r.expect("t", "n", strings.Join(want, " ")+" 0.5")
	table := r.table("t")
	if got := table.Schema().String(); table.Version() != 0 || !strings.HasPrefix(got, "struct<n:double,padding:string,last:boolean,_rescued:string,_meta:") {
		t.Errorf("version %d has %s", table.Version(), got)
	}
	if names, _ := r.store().List(t.Context(), "t", ""); len(names) != 2 {
		t.Errorf("the first pass left files behind: %v", names)
	}
}

func TestRecordLargerThanAChunk(t *testing.T) {
	r := newRig(t).start()
	large := strings.Repeat("x", 12<<20)
	r.land("t", `{"s":"a"}`, `{"s":"`+large+`"}`, `{"s":"b"}`)
	if got := r.column("t", "s"); !slices.Equal(got, []string{"a", large, "b"}) {
		t.Errorf("got %.10s", got)
	}
}

func TestRejectedRecordsAreRolledForwardOnce(t *testing.T) {
	for _, fault := range [][2]string{{"create", "~rejected"}, {"put", "~rejected"}, {"settle", "~rejected"}, {"settle", "t/_delta_log"}} {
		t.Run(fault[0]+" "+fault[1], func(t *testing.T) {
			r := newRig(t).start()
			r.fail(fault[0], fault[1])
			for i, values := range [][]string{{`{"n":1}`, `{bad1`}, {`{bad2`, `{"n":2}`}} {
				r.send("t", values...)
				r.await("t", "committed", func(s TableStatus) bool { return s.Version == int64(i) })
			}
			r.awaitState("t", stateRetrying, "injected fault")
			r.expect("t", "n", "1 2")
			if start := r.log.Extent("t").Start; start != 0 {
				t.Errorf("the WAL was trimmed to %d before the commits were confirmed", start)
			}

			// The commit has judged its records: other settings change nothing.
			r.kill()
			r.hook.Store(nil)
			r.settings.Format = "text"
			r.start().land("t")
			r.must(r.drain())
			r.expect("t", "n", "1 2")
			r.expect("t~rejected", "value", "{bad1 {bad2")
			if staged, _ := r.store().List(t.Context(), "t/"+stagingDir, ""); len(staged) != 0 {
				t.Errorf("staged files are left: %v", staged)
			}
		})
	}
}

func TestCommitOfUnknownOutcomeLandsOnce(t *testing.T) {
	for _, late := range []bool{false, true} {
		t.Run(fmt.Sprint("late=", late), func(t *testing.T) {
			r := newRig(t).start()
			r.land("t", `{"n":1}`)
			// The store is dark from the put until the next file is written; the put
			// lands at once, or only then.
			var delayed atomic.Pointer[func() error]
			r.setHook(func(_ context.Context, op, _ string, call func() error) error {
				switch put := delayed.Load(); {
				case op == "put" && put == nil:
					if delayed.Store(&call); !late {
						_ = call()
					}
					return errors.New("timed out")
				case put != nil && op == "create":
					r.hook.Store(nil)
					_ = (*put)()
				case put != nil && (op == "put" || !late):
					return errors.New("timed out")
				}
				return call()
			})
			r.send("t", `{"n":2}`, `{bad`)
			if !late {
				r.awaitState("t", stateRetrying, "timed out")
				r.hook.Store(nil)
			}
			r.land("t")
			r.land("t", `{"n":3}`)
			r.expect("t", "n", "1 2 3")
			r.expect("t~rejected", "value", "{bad")
		})
	}
}

func TestUnwritableLogGathersNoDataFiles(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	var puts atomic.Int64
	readOnly := store.Local(errorfs.Wrap(r.lake, errorfs.ErrInjected.If(errorfs.Writes)), r.settings.Lake)
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op != "put" {
			return call()
		}
		puts.Add(1)
		return readOnly.PutIfAbsent(ctx, name, nil)
	})
	r.send("t", `{"n":2}`)
	r.await("t", "was retried", func(s TableStatus) bool { return puts.Load() > 10 && s.State == stateRetrying })
	r.hook.Store(nil)
	r.land("t")
	r.expect("t", "n", "1 2")
	if names, _ := r.store().List(t.Context(), "t", ""); len(names) != 3 {
		t.Errorf("want the log and two files, have %v", names)
	}
}

func TestCommitUndoneBeforeItsSecondReadIsMadeAgain(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		err := call()
		if op == "put" {
			r.hook.Store(nil)
			return errors.Join(err, r.store().Put(ctx, name, []byte(`{"commitInfo":{}}`+"\n")))
		}
		return err
	})
	r.land("t", `{"n":2}`)
	r.expect("t", "n", "1 2")
}

func TestHungTableHoldsUpNoOther(t *testing.T) {
	r := newRig(t).start()
	hung := make(chan struct{}, 16)
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "create" && strings.HasPrefix(name, "hung") {
			hung <- struct{}{}
			<-ctx.Done()
		}
		return call()
	})
	for i := range r.writer.workers.size + 1 {
		for range 8 {
			r.send(fmt.Sprint("hung", i), strings.Repeat("x", 1<<19))
		}
		<-hung
	}
	r.land("t", `{"n":1}`)
	r.expect("t", "n", "1")
}

func TestDetachNamesTheTablesThatItLeaves(t *testing.T) {
	r := newRig(t).start()
	r.fail("create", "stuck")
	r.send("stuck", `{"n":1}`)
	r.send("t", `{"n":1}`)
	if err := r.drain(); err == nil || !strings.Contains(err.Error(), `table "stuck"`) || strings.Contains(err.Error(), `table "t"`) {
		t.Errorf("got %v", err)
	}
	r.hook.Store(nil)
	r.start().land("stuck")
	r.expect("stuck", "n", "1")
}

func TestSomeoneElsesTableEvolvesOnlyIfAllowed(t *testing.T) {
	r := newRig(t)
	r.commitOutside("t", field("n", delta.Integer))
	r.start().land("t", `{"n":1}`, `{"n":2,"x":2}`)
	if got := r.table("t").Schema().String(); got != "struct<n:integer>" {
		t.Errorf("the schema became %s", got)
	}
	r.expect("t~rejected", "value", `{"n":2,"x":2}`)

	r.commitOutside("t", field("n", delta.Integer), field("x", delta.Long))
	r.land("t", `{"n":3,"x":3}`)
	r.expect("t", "x", "null 3")

	r.kill()
	r.settings.Evolve = true
	r.start().land("t", `{"n":4.5,"y":4}`)
	r.expect("t", "y", "null null 4")
	r.expect("t", "_rescued", `null null {"/n":4.5}`)
}

func TestSchemaIsFrozenWhileRunning(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	first, err := r.store().Get(t.Context(), "t/_delta_log/00000000000000000000.json")
	r.must(err)
	for line := range strings.Lines(string(first)) {
		if strings.HasPrefix(line, `{"metaData"`) {
			frozen := strings.Replace(line, `"lakeward.evolve":"true"`, `"lakeward.evolve":"false"`, 1)
			r.must(r.store().PutIfAbsent(t.Context(), "t/_delta_log/00000000000000000001.json", []byte(frozen)))
		}
	}
	r.land("t", `{"n":2,"new":2}`)
	r.expect("t", "_rescued", `null {"/new":2}`)
}

func TestCheckpointsAreWritten(t *testing.T) {
	r := newRig(t).start()
	for range 102 {
		r.land("t", `{"n":1}`)
	}
	r.must(r.drain())
	if _, err := r.store().Get(t.Context(), "t/_delta_log/_last_checkpoint"); err != nil {
		t.Error(err)
	}
}

func TestOneWriterServesSeveralLogs(t *testing.T) {
	r, second := newRig(t).start(), newRig(t)
	second.openLog()
	r.must(r.writer.Attach(second.log, 1))
	var want []string
	for n := range 20 {
		r.send("t", fmt.Sprintf(`{"n":"a%d","a%d":1}`, n, n))
		second.send("t", fmt.Sprintf(`{"n":"b%d","b%d":1}`, n, n))
		want = append(want, fmt.Sprint("a", n), fmt.Sprint("b", n))
	}
	r.must(r.writer.Detach(t.Context(), second.log))
	r.must(r.drain())
	if got := r.column("t", "n"); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %v", got)
	}
}

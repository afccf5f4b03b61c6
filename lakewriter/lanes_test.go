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

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/internal/store"
)

func TestLanesCreateATableAndItsRejectedTableAtOnce(t *testing.T) {
	r := newLanesRig(t)
	a, b := r.join(0, nil), r.join(1, nil)
	reached, release := holdCommit(a, "t")
	a.send("t", `{"id":1}`)
	<-reached
	b.land("t", `{"id":2}`)
	release()
	a.land("t")

	reached, release = holdCommit(a, "t~rejected")
	a.send("t", `{"id":`)
	<-reached
	b.land("t", `{"id"`)
	release()
	a.land("t")
	r.expect("t", "id", "2 1")
	r.expect("t~rejected", "value", `{"id" {"id":`)
	r.expectFiles("t", 2, 2)
	r.expectFiles("t~rejected", 2, 2)
	if h := a.writer.tables()[0].health; !h.reported.IsZero() {
		t.Error("a lost race was reported as trouble")
	}
}

func TestLanesInferDifferentTypes(t *testing.T) {
	for _, c := range []struct{ first, second, want, rescued string }{
		{`1.5`, `2`, "1.5 2", "null null"},
		{`1`, `2.5`, "1 2.5", "null null"},
		{`true`, `{"a":1}`, "true null", `null {"/v":{"a":1}}`},
	} {
		r := newLanesRig(t)
		r.settings.Widen, r.settings.WidenLimitBytes = c.first == `1`, 1<<20
		a, b := r.join(0, nil), r.join(1, nil)
		a.land("t", `{"id":0}`)
		reached, release := holdCommit(b, "t")
		b.send("t", `{"v":`+c.second+`}`)
		<-reached
		a.land("t", `{"v":`+c.first+`}`)
		release()
		b.land("t")
		r.expect("t", "v", "null "+c.want)
		r.expect("t", "_rescued", "null "+c.rescued)
	}
}

func TestLostRacesCostNoEncoding(t *testing.T) {
	r := newLanesRig(t)
	a, b := r.join(0, nil), r.join(1, nil)
	a.land("t", `{"id":0}`)
	b.land("t", `{"id":1}`)
	// Each time that a is about to put, b is first, and now and then with a new column.
	const races = 40
	lost := 0
	a.setHook(func(_ context.Context, op, _ string, call func() error) error {
		if op == "put" && lost < races {
			lost++
			b.land("t", fmt.Sprintf(`{"id":1,"c%d":1}`, lost/16))
		}
		return call()
	})
	files := countFiles(a)
	a.land("t", `{"id":2}`)
	if lost != races || files.Load() != 1 {
		t.Errorf("%d lost races took %d files", lost, files.Load())
	}
	// Its plan still lacks the column, and must not rescue a value for it.
	a.land("t", `{"id":3,"c1":7}`)
	if got := r.column("t", "c1"); len(got) != races+4 || got[len(got)-1] != "7" {
		t.Errorf("c1 is %v", got)
	}
}

func TestRangeWithRescuedValuesIsDecodedAgainForANewColumn(t *testing.T) {
	r := newLanesRig(t)
	r.commitOutside("t", field("id", delta.Long), field("_rescued", delta.String))
	a := r.join(0, nil)
	reached, release := holdCommit(a, "t")
	a.send("t", `{"id":1,"v":2}`)
	<-reached
	r.commitOutside("t", field("id", delta.Long), field("_rescued", delta.String), field("v", delta.Long))
	release()
	a.land("t")
	r.expect("t", "v", "2")
}

func TestOldOwnerCommitsBesideItsTaker(t *testing.T) {
	for _, oldFirst := range []bool{true, false} {
		r := newLanesRig(t)
		old := r.join(0, nil)
		old.land("t", `{"id":0}`)
		oldReached, releaseOld := holdCommit(old, "t")
		old.send("t", `{"id":1}`, `bad`)
		<-oldReached
		taker := r.join(1, old.data.CrashClone(vfs.CrashCloneCfg{}))
		if oldFirst {
			releaseOld()
		}
		taker.land("t")
		if !oldFirst {
			releaseOld()
		}
		old.land("t")
		taker.land("t", `{"id":2}`)
		r.expect("t", "id", "0 1 2")
		r.expect("t~rejected", "value", "bad")
	}
}

func TestUpkeepStaysBehindADeadLane(t *testing.T) {
	r := newLanesRig(t)
	busy, dying, leader := r.join(0, nil), r.join(1, nil), r.join(2, nil)
	r.leader.Store(2)
	busy.land("t", `{"id":0}`)
	dying.fail("create", "~rejected")
	dying.send("t", `{"id":1}`, `bad`)
	dying.awaitState("t", stateRetrying, "injected")
	data := r.die(dying)
	ids := []string{"0", "1"}
	for id := 2; id < 104; id++ {
		busy.land("t", fmt.Sprintf(`{"id":%d}`, id))
		ids = append(ids, fmt.Sprint(id))
	}
	r.until("a checkpoint", func() bool { _, err := r.store().Get(t.Context(), "t/_delta_log/_last_checkpoint"); return err == nil })
	r.pass(leader, 60)
	const deadCommit = "t/_delta_log/00000000000000000001.json"
	r.expectThere(true, deadCommit)
	r.expectFiles("t", len(ids), len(ids))

	r.until("the lane is roused", func() bool { r.pass(leader, 7); return r.roused.Load() == 1 })

	// The leader never gets a record, and the others never lead.
	taker := r.join(1, data)
	taker.land("t")
	r.expect("t~rejected", "value", "bad")
	r.until("clean-up", func() bool {
		r.pass(leader, 7)
		_, err := r.store().Get(t.Context(), deadCommit)
		return err != nil && len(r.liveFiles("t")) < 10
	})
	r.expectIDs(ids...)
	if busy.writer.tables()[0].keeper.ownCommits[0].Load() != 0 {
		t.Error("a lane that does not lead has compacted")
	}
}

func TestUpkeepLeavesATableWithANewerMark(t *testing.T) {
	r := newLanesRig(t)
	leader := r.join(0, nil)
	r.leader.Store(-1)
	for id := range 20 {
		leader.land("t", fmt.Sprintf(`{"id":%d}`, id))
	}
	newer := r.plant("t/" + marksDir + "/v2.1.unknown")
	r.plant("t/" + marksDir + "/.DS_Store")
	r.leader.Store(0)
	leader.land("t", `{"id":20}`)
	r.pass(leader, 60)
	r.until("upkeep to fail", func() bool {
		r.leap(7)
		return testutil.ToFloat64(leader.writer.tables()[0].metrics.upkeepFailures) > 0
	})
	r.expectFiles("t", 21, 21)

	r.expectThere(true, newer)
	r.must(r.store().Delete(t.Context(), newer))
	r.until("compaction", func() bool { r.leap(7); return len(r.liveFiles("t")) < 10 })
}

func TestIdleLanePassesOverTheOthersCommits(t *testing.T) {
	r := newLanesRig(t)
	busy, idle := r.join(0, nil), r.join(1, nil)
	idle.land("t", `{"id":0}`)
	for range passedMin + 2 {
		busy.land("t", `{"id":1}`)
	}
	time.Sleep(idlePeriods * markPeriod(r.settings.CommitInterval))
	reached, release := holdCommit(idle, "t")
	defer release()
	idle.send("t", `{"id":2}`)
	<-reached
	marks, _, err := idle.writer.tables()[0].listMarks(t.Context())
	if err != nil || !slices.ContainsFunc(marks, func(m mark) bool { return m.lane == 1 && m.offset == 1 && m.version == passedMin+2 }) {
		t.Errorf("the marks are %+v: %v", marks, err)
	}
}

// allLead is a cluster in the midst of a change.
type allLead struct{ *lanesRig }

func (allLead) Leads(int32, string) bool { return true }

func TestTwoLeadersAtOnce(t *testing.T) {
	r := newLanesRig(t)
	r.as = allLead{r}
	nodes := []*rig{r.join(0, nil), r.join(1, nil)}
	var ids []string
	for id := range 40 {
		nodes[id%2].land("t", fmt.Sprintf(`{"id":%d}`, id))
		if ids = append(ids, fmt.Sprint(id)); id%10 == 9 {
			r.leap(7)
		}
	}
	r.until("vacuum", func() bool {
		r.leap(7)
		r.settle(nodes[0])
		r.settle(nodes[1])
		names, err := r.store().List(t.Context(), "t", "")
		return err == nil && len(names) < 12
	})
	r.expectIDs(ids...)
}

func TestUpkeepLeavesATableThatLacksAnotherLanesRows(t *testing.T) {
	r := newLanesRig(t)
	a, leader := r.join(0, nil), r.join(1, nil)
	a.land("t", `{"id":0}`)
	a.land("t", `{"id":1}`)
	r.forget(a)
	r.must(a.drain())
	r.must(r.store().Delete(t.Context(), "t/_delta_log/00000000000000000001.json"))
	r.leader.Store(1)
	leader.writer.Tend(leader.log, "t", News{Version: 1})
	r.until("the leader has the table", func() bool { return leader.writer.Tables()[0].Version == 0 })
	r.pass(leader, 100)
	r.expectFiles("t", 1, 2)

	// One resume holds for a lane that nobody had at the time, and the lost row's file is no orphan.
	r.order(Orders{Accepted: 1})
	r.leader.Store(-1)
	r.join(0, a.data).land("t", `{"id":2}`)
	r.leader.Store(1)
	r.expect("t", "id", "0 2")
	r.leap(1)
	orphan := r.plant("t/" + dataFileName())
	before, err := r.store().List(t.Context(), "t", "")
	r.must(err)
	lost := slices.DeleteFunc(before, func(name string) bool {
		return !strings.HasPrefix(name, "part-") || "t/"+name == orphan ||
			slices.Contains(pathsOf(r.liveFiles("t")), name)
	})
	r.until("a sweep", func() bool {
		r.pass(leader, 7)
		_, err := r.store().Get(t.Context(), orphan)
		return err != nil
	})
	r.expectThere(true, "t/"+lost[0])
}

func TestPauseHoldsForEveryLane(t *testing.T) {
	r := newLanesRig(t)
	a, dying := r.join(0, nil), r.join(1, nil)
	a.land("t", `{"id":0}`)
	dying.land("t", `{"id":1}`)
	r.order(Orders{Paused: true})
	r.must(errors.Join(a.writer.Pause(t.Context(), "t"), dying.writer.Pause(t.Context(), "t")))
	a.send("t", `{"id":2}`)
	dying.send("t", `{"id":3}`)
	taker := r.join(1, r.die(dying))
	r.forget(taker)
	if err := taker.drain(); err == nil || !strings.Contains(err.Error(), "lakeward resume t") {
		t.Fatalf("a paused lane counts as drained: %v", err)
	}

	// A node that joins knows of no pause until it has read the orders.
	r.as = uninformed{r}
	taker = r.join(1, taker.data)
	r.forget(taker)
	if err := taker.drain(); err == nil {
		t.Fatal("it drained without the orders")
	}
	r.expect("t", "id", "0 1")

	r.as = nil
	taker = r.join(1, taker.data)
	r.order(Orders{})
	a.land("t")
	taker.land("t")
	r.expectIDs("0", "1", "2", "3")
}

type uninformed struct{ *lanesRig }

func (uninformed) Informed() <-chan struct{} { return nil }
func (uninformed) Orders(string) Orders      { return Orders{} }

func TestRetypingBesideABusyLane(t *testing.T) {
	r := newLanesRig(t)
	a, b := r.join(0, nil), r.join(1, nil)
	a.land("t", `{"id":0}`)
	b.land("t", `{"id":0}`)
	// b gets a commit in before each of a's, unless it has been asked not to.
	var sent atomic.Int64
	a.setHook(func(_ context.Context, op, _ string, call func() error) error {
		if op == "put" {
			sent.Add(1)
			if b.send("t", `{"id":0}`); !b.writer.tables()[0].hushed() {
				b.land("t")
			}
		}
		return call()
	})
	_, err := a.writer.Repair(t.Context(), "t", repair.Request{Changes: []repair.Change{{Column: "id", Type: "string"}}}, nil)
	r.must(err)
	b.land("t")
	r.expectIDs(slices.Repeat([]string{"0"}, 2+int(sent.Load()))...)
	if got := r.table("t").Schema().Fields[0].Type.String(); got != "string" {
		t.Errorf("id is a %s", got)
	}
}

func TestRetypingDoesNotRaceAnotherLanesSweep(t *testing.T) {
	r := newLanesRig(t)
	a := r.join(0, nil)
	a.land("t", `{"id":0}`)
	a.setHook(func(_ context.Context, op, _ string, call func() error) error {
		if op == "create" {
			r.leap(10)
		}
		return call()
	})
	_, err := a.writer.Repair(t.Context(), "t", repair.Request{Changes: []repair.Change{{Column: "id", Type: "string"}}}, nil)
	if err == nil || !strings.Contains(err.Error(), "orphans") {
		t.Errorf("the repair returned %v", err)
	}
	r.expectFiles("t", 1, 1)
}

func TestLanesPromiseDifferentTypes(t *testing.T) {
	r := newLanesRig(t)
	a, b := r.join(0, nil), r.join(1, nil)
	reached, release := holdCommit(b, "t")
	b.expectVerdict("", `{"v":"x"}`)
	<-reached
	a.expectVerdict("", `{"v":true}`)
	a.land("t")
	release()
	b.land("t")
	r.expect("t", "_rescued", `null {"/v":"x"}`)
	b.expectVerdict("does not fit", `{"v":"x"}`)
}

func TestFlushReachesALaneThatIsBeingGivenUp(t *testing.T) {
	r := newLanesRig(t)
	n := r.join(0, nil)
	reached, release := holdCommit(n, "t")
	n.send("t", `{"id":0}`)
	<-reached
	draining, detached := n.writer.tables()[0].draining, make(chan error, 1)
	go func() { detached <- n.writer.Detach(t.Context(), n.log) }()
	<-draining
	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if n.writer.Flush(brief, "t") == nil {
		t.Error("the flush has passed over its record")
	}
	release()
	r.must(<-detached)
	r.forget(n)
	n.writer = nil
	r.expect("t", "id", "0")
}

func TestAnotherLaneHoldsTheWatermarkForARound(t *testing.T) {
	one, other := newTimedRig(t), newTimedRig(t)
	other.lake, other.elapsed = one.lake, one.elapsed
	other.start().from("slow", 100).gives(90, 0)
	one.start().from("fast", 1000).gives(90, 0)
	one.writer.tables()[0].slot.Store(&slot{round: 30 * time.Second})
	one.elapsed.Add(62)
	one.from("fast", 1001)
	one.must(one.writer.Flush(t.Context(), "t"))
	one.gives(90, 0)
}

func TestLanesShareTheRoundAndTheCheckpoints(t *testing.T) {
	r := newLanesRig(t)
	r.settings.CommitInterval = 2 * time.Millisecond
	nodes := []*rig{r.join(0, nil), r.join(1, nil), r.join(2, nil)}
	var checkpoints atomic.Int64
	release := make(chan struct{})
	for _, n := range nodes {
		n.setHook(func(ctx context.Context, op, name string, call func() error) error {
			if op == "create" && strings.Contains(name, ".checkpoint.") {
				checkpoints.Add(1)
				_ = awaitClose(ctx, release)
			}
			return call()
		})
	}
	for id := range 112 {
		nodes[id%3].land("t", `{"id":0}`)
	}
	close(release)
	starts := map[time.Duration]bool{}
	for _, n := range nodes {
		r.forget(n)
		s := n.writer.tables()[0].currentSlot()
		if starts[s.start/s.length] = true; s.round != 3*s.length {
			t.Errorf("a round takes %v, and a slot %v", s.round, s.length)
		}
		r.must(n.drain())
	}
	if len(starts) != 3 || checkpoints.Load() != 1 {
		t.Errorf("the lanes have the slots %v, and wrote %d checkpoints", starts, checkpoints.Load())
	}
}

func TestSlotIsNeverMuchOverARoundAway(t *testing.T) {
	s := slot{round: 6400 * time.Millisecond, start: 1200 * time.Millisecond, length: 100 * time.Millisecond}
	for now := time.Unix(64_000, 0); now.Unix() < 64_013; now = now.Add(7 * time.Millisecond) {
		due := s.next(now, time.Second)
		if wait := due.Sub(now); wait <= s.length/2 || wait > s.round+s.length/2 || due.UnixMilli()%6400 != 1200 {
			t.Fatalf("after %v comes %v", now, due)
		}
	}
}

func TestGaugesJoinTheLogsOfAWriter(t *testing.T) {
	r, other, registry := newRig(t), newRig(t), prometheus.NewRegistry()
	r.openLog()
	other.openLog()
	r.writer = New(Options{
		Store:    func(string) store.Store { return hookedStore{r.store(), &r.hook} },
		Settings: func(string) config.Topic { return r.settings }, MemoryBytes: 16 << 20, Registerer: registry,
	})
	r.must(errors.Join(r.writer.Attach(r.log, 0), r.writer.Attach(other.log, 1)))
	expect := func(want string) {
		t.Helper()
		families, err := registry.Gather()
		r.must(err)
		got := ""
		for _, f := range families {
			switch m := f.GetMetric()[0]; f.GetName() {
			case "lakeward_column_rescued_values":
				got += fmt.Sprint(m.GetGauge().GetValue(), " ")
			case "lakeward_table_state":
				got += m.GetLabel()[0].GetValue()
			}
		}
		if got != want {
			t.Errorf("rescued values and state are %q, want %q", got, want)
		}
	}
	r.land("t", `{"id":0}`)
	r.fail("create", "~rejected")
	other.send("t", `{"id":"a"}`, `{"id":"b"}`, `bad`)
	for len(r.writer.TablesOf(other.log)) == 0 || r.writer.TablesOf(other.log)[0].State != stateRetrying {
		time.Sleep(time.Millisecond)
	}
	r.send("t", `{"id":"c"}`)
	for r.writer.TablesOf(r.log)[0].PendingBytes > 0 {
		time.Sleep(time.Millisecond)
	}
	expect("3 retrying")
	_ = r.writer.Detach(t.Context(), other.log)
	expect("1 ok")
}

func FuzzParseMark(f *testing.F) {
	f.Add(mark{"6f1c", "1f0c9a2e", 1200, -1, 0, 0, 3}.name())
	f.Fuzz(func(t *testing.T, name string) {
		if m, ok := parseMark(name); ok && (m.name() != name || strings.Count(name, ".") != 6) {
			t.Errorf("%q is read as %+v", name, m)
		}
	})
}

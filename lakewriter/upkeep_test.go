package lakewriter

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
)

func TestATableIsKeptFromItsFirstFilesToItsLastTombstone(t *testing.T) {
	r := newKeptRig(t).start()
	want := r.trickle(0, 110)
	r.settle()
	if files := r.liveFiles("t"); len(files) > 45 {
		t.Fatalf("%d files have gathered", len(files))
	}
	r.pass(1)
	r.expect("t", "id", want)
	r.expectThere(true, "t/_delta_log/00000000000000000000.json")
	r.pass(40)
	r.expectFiles("t", 1, 1)
	r.expectThere(false, "t/_delta_log/00000000000000000099.json")
	r.must(r.table("t").Verify(t.Context()))

	// From now on it is asked once a day whether it has changed, across a restart too.
	r.pass(72)
	r.must(r.drain())
	r.start().await("t", "opened", func(s TableStatus) bool { return s.Version > 0 })
	r.pass(14)
	before := r.calls.Load()
	if r.pass(10 * 24); r.calls.Load()-before > 20 {
		t.Errorf("an idle table took %d requests in ten days", r.calls.Load()-before)
	}
	table := r.table("t")
	_, err := table.Replace(t.Context(), delta.Replacement{TableID: table.ID(), Base: table.Schema(), Schema: table.Schema(), Remove: pathsOf(r.liveFiles("t"))})
	r.must(err)
	r.pass(48)
	r.expectFiles("t", 0, 0)
}

func TestOthersTablesAreKeptOnlyIfAsked(t *testing.T) {
	r := newKeptRig(t)
	r.commitOutside("t", field("id", delta.Long))
	r.start().trickle(0, 3)
	r.pass(9 * 24)
	r.expectFiles("t", 3, 3)
	r.must(r.drain())
	r.settings.Upkeep.Scope = config.UpkeepAll
	r.start().trickle(3, 4)
	r.pass(6 * 24)
	r.expectFiles("t", 1, 5) // Delta's default is a week.
	r.pass(3 * 24)
	r.expectFiles("t", 1, 1)
	r.expect("t", "id", "0 1 2 3")
}

func TestEachPartitionIsMergedApart(t *testing.T) {
	r := newKeptRig(t)
	r.settings.PartitionBy = "p"
	r.start()
	for id := range 4 {
		r.land("t", fmt.Sprintf(`{"id":%d,"p":"a/b"}`, id), fmt.Sprintf(`{"id":1%d}`, id))
	}
	r.pass(24)
	r.expectFiles("t", 2, 2)
	got := map[string]bool{}
	for _, f := range r.liveFiles("t") {
		got[fmt.Sprint(f.PartitionValues["p"] == nil, f.Rows, strings.HasPrefix(f.Path, "p="))] = true
	}
	if ids := strings.Join(r.column("t", "id"), " "); !got["true 4 true"] || !got["false 4 true"] || !strings.Contains(ids, "0 1 2 3") || !strings.Contains(ids, "10 11 12 13") {
		t.Errorf("the files are %v, with the ids %s", got, ids)
	}
}

func TestAFileThatCannotBeReadExactlyIsLeftAlone(t *testing.T) {
	r := newKeptRig(t).start()
	r.trickle(0, 3)
	r.land("t", `{"id":3}`, `{"id":4}`)
	files := r.liveFiles("t")
	r.plant("t/" + files[0].Path)
	other, err := r.store().Get(t.Context(), "t/"+files[1].Path)
	r.must(err)
	r.must(r.store().Put(t.Context(), "t/"+files[3].Path, other))
	r.pass(1)
	if after := pathsOf(r.liveFiles("t")); len(after) != 3 || after[0] != files[0].Path || after[1] != files[3].Path {
		t.Errorf("%v became %v", pathsOf(files), after)
	}
}

func TestCompactionGivesWay(t *testing.T) {
	for name, want := range map[string]func(*keptRig){
		"a widening": func(r *keptRig) {
			r.land("t", `{"id":0.5}`)
			r.expect("t", "id", "0 1 2 0.5")
		},
		"a repair": func(r *keptRig) {
			_, err := r.writer.Repair(r.Context(), "t", repair.Request{Changes: []repair.Change{{Column: "id", Type: "string"}}}, nil)
			r.must(err)
		},
		"a stop": func(r *keptRig) { r.must(r.drain()) },
		"a pause": func(r *keptRig) {
			r.must(r.writer.Pause(r.Context(), "t"))
			r.pass(48)
			r.expectFiles("t", 3, 3)
			r.must(r.writer.Resume(r.Context(), "t"))
			r.pass(48)
			r.expectFiles("t", 1, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeptRig(t)
			r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<30
			r.start().trickle(0, 3)
			r.settle()
			stalled := r.stall(func(op, _ string) bool { return op == "create" })
			r.leap(1)
			<-stalled
			r.unhook()
			want(r)
		})
	}
}

func TestATableThatLostItsHistoryKeepsItsFiles(t *testing.T) {
	r := newKeptRig(t).start()
	r.trickle(0, 3)
	r.settle()
	r.must(r.store().Delete(t.Context(), "t/_delta_log/00000000000000000002.json"))
	r.pass(4 * 24)
	r.expectFiles("t", 2, 3)
	r.send("t", `{"id":3}`)
	r.awaitState("t", stateParked, "rolled back")
	r.must(r.writer.Resume(t.Context(), "t"))
	r.land("t")
	r.pass(4 * 24)
	r.expectFiles("t", 1, 2)
}

func TestAHistoryThatWasLostBeforeUpkeepBeganKeepsItsFiles(t *testing.T) {
	r := newKeptRig(t)
	r.settings.Upkeep.Scope = config.UpkeepOff
	r.start().trickle(0, 2)
	r.must(r.store().Delete(t.Context(), commitPath("t", 1)))
	r.send("t", `{"id":2}`)
	r.awaitState("t", stateParked, "rolled back")
	r.must(r.writer.Resume(t.Context(), "t"))
	r.land("t")
	r.must(r.drain())
	r.settings.Upkeep.Scope = config.UpkeepOwn
	r.start().land("t", `{"id":3}`)
	r.pass(4 * 24)
	r.expectFiles("t", 1, 2)
}

func TestATableIsCompactedOnceThatIsAllowedAgain(t *testing.T) {
	r := newKeptRig(t).start()
	r.trickle(0, 2)
	r.must(r.store().Put(t.Context(), commitPath("t", 2),
		[]byte(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["rowTracking","domainMetadata"]}}`)))
	r.setProperty("delta.enableRowTracking", "true")
	r.pass(2)
	r.expectFiles("t", 2, 2)
	r.setProperty("delta.enableRowTracking", "false")
	r.trickle(2, 3)
	r.pass(48)
	r.expectFiles("t", 1, 1)
}

func TestUnconfirmedCommitsAreNeitherMergedNorCleanedUp(t *testing.T) {
	r := newKeptRig(t).start()
	r.trickle(0, 1)
	r.fail("create", rejectedSuffix)
	r.send("t", `{"id":1}`, `{`)
	for id := 2; id < 5; id++ {
		r.await("t", "committed", func(s TableStatus) bool { return s.PendingRecords == 0 })
		r.send("t", fmt.Sprintf(`{"id":%d}`, id))
	}
	r.await("t", "committed", func(s TableStatus) bool { return s.PendingRecords == 0 })
	r.must(r.table("t").Checkpoint(t.Context(), 4))
	r.loseAllPatience()
	r.pass(4 * 24)
	r.expectFiles("t", 5, 5)
	r.unhook()
	r.land("t")
	r.expect("t"+rejectedSuffix, "value", "{")
}

func TestOnlyOurOwnOrphansAreDeleted(t *testing.T) {
	r := newKeptRig(t).start()
	r.trickle(0, 1)
	r.pass(1)
	// Another server has committed rejected records, and not yet rolled them forward.
	theirs, table := stagedFileName(), r.table("t")
	r.plant("t/" + theirs)
	_, err := table.Commit(t.Context(), delta.Range{
		Source: "other", From: delta.NoTxn, To: 1, TableID: table.ID(), Base: table.Schema(), Note: note{Rejected: &delta.File{Path: theirs}}.String(),
	})
	r.must(err)
	id := uuid.NewString()
	ours := []string{
		r.plant("t/" + dataFileName()), r.plant("t/p=1/" + dataFileName()), r.plant("t/" + stagedFileName()),
		r.plant("t/_delta_log/.lakeward-tmp-" + id), r.plant("t/_lakeward/spill-" + id),
	}
	kept := []string{
		"t/" + theirs, r.plant("t/part-00000-" + id + "-c000.snappy.parquet"), r.plant("t/" + id + ".parquet"), r.plant("t/backup/" + dataFileName()),
		r.plant("t/_change_data/" + dataFileName()), r.plant("t/deletion_vector_" + id + ".bin"), r.plant("t/_lakeward/resent-" + id + "-1"),
		r.plant("t/q=1/" + dataFileName()), r.plant("t/q=1/_delta_log/00000000000000000000.json"),
	}
	r.mu.Lock()
	r.skew = 100 * 24 * time.Hour
	r.mu.Unlock()
	r.pass(10)
	r.expectThere(true, ours...)
	r.pass(3 * 24)
	r.expectThere(false, ours...)
	r.expectThere(true, kept...)
	r.expect("t", "id", "0")
}

func TestAFileThatAwaitsItsCommitIsNoOrphan(t *testing.T) {
	r := newKeptRig(t).start()
	r.trickle(0, 1)
	r.pass(1)
	putting, proceed := make(chan struct{}), make(chan struct{})
	r.setHook(func(_ context.Context, op, _ string, call func() error) error {
		if op == "put" {
			r.unhook()
			close(putting)
			<-proceed
		}
		return call()
	})
	r.send("t", `{"id":1}`, `{`)
	<-putting
	r.loseAllPatience()
	r.pass(4 * 24)
	close(proceed)
	r.land("t")
	r.expect("t", "id", "0 1")
	r.expect("t"+rejectedSuffix, "value", "{")
}

func TestAMergeThatWasOverwrittenDoublesNoRow(t *testing.T) {
	r := newKeptRig(t).start()
	r.trickle(0, 2)
	r.pass(1)
	r.trickle(2, 10)
	r.settle()
	r.must(r.store().Put(t.Context(), "t/_delta_log/00000000000000000002.json", []byte(`{"commitInfo":{}}`)))
	r.pass(2)
	r.pass(1) // The first try fails, and the next reads the table again.
	r.expect("t", "id", "0 1 2 3 4 5 6 7 8 9")
}

func TestRejectedRecordsExpireOnlyIfAsked(t *testing.T) {
	const rejected = "t" + rejectedSuffix
	r := newKeptRig(t).start()
	r.land("t", `{"id":0}`, `{a`)
	r.land("t", `{b`)
	r.pass(20 * 24)
	r.expectFiles(rejected, 1, 1)
	r.must(r.drain())

	r.settings.Upkeep.RejectedRetention = 22 * 24 * time.Hour
	r.start().land("t", `{c`)
	r.pass(24)
	r.expect(rejected, "value", "{a {b {c")
	r.pass(2 * 24)
	r.expect(rejected, "value", "{c")
	r.mu.Lock()
	r.skew = 100 * 24 * time.Hour
	r.mu.Unlock()
	r.pass(24)
	r.expect(rejected, "value", "{c")
	r.expectFiles(rejected, 1, 1)
	r.expect("t", "id", "0")
}

func TestUpkeepWaitsWhileATableLags(t *testing.T) {
	r := newKeptRig(t).start()
	r.trickle(0, 1)
	k := r.keeper()
	if k.confirmed(); k.lagging() {
		t.Fatal("a table that keeps up counts as lagging")
	}
	k.mu.Lock()
	k.lag = lagWatch{end: 100, at: time.Now().Add(-time.Minute)}
	k.mu.Unlock()
	began := time.Now()
	k.confirmed()
	r.must(k.inTurn(t.Context(), k.gates.compactions, func() error { return nil }))
	if waited := time.Since(began); waited < lagGrace {
		t.Errorf("a job began after %v", waited)
	}
}

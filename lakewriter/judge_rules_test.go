package lakewriter

import (
	"bytes"
	"testing"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
)

func (r *rig) createWithConstraint(constraint string, fields ...delta.Field) {
	_, err := r.table("t").Commit(r.Context(), delta.Range{
		Source: "outside", From: delta.NoTxn, To: 1, TableID: "outside", Schema: &delta.Type{Kind: delta.Struct, Fields: fields},
		Properties: map[string]string{"delta.constraints.c": constraint},
	})
	r.must(err)
}

func TestJudgeKeepsATablesRules(t *testing.T) {
	r := newRig(t).start()
	r.createWithConstraint("n > 0", field("n", delta.Long), field("_rescued", delta.String),
		naming.With(field("v", delta.String), delta.WidthKey, "varchar(1)"),
		naming.With(field("same", delta.Long), delta.GenerationKey, "n"))
	r.expectVerdict(`0: the row breaks the CHECK constraint "c"`, `{"n":0}`)
	r.expectVerdict("1: the value of /v is longer", `{"n":1}`, `{"n":1,"v":"ab"}`)
	r.expectVerdict("/same is not the one that its column generates", `{"n":1,"same":2}`)
	r.expectVerdict("", `{"n":1,"same":1}`, `{"n":2,"v":"é"}`)
	r.land("t")
	r.expect("t", "same", "1 2")
	r.expect("t", "_rescued", "null null")
}

func TestARuleThatCannotBeKeptParksTheTable(t *testing.T) {
	r := newRig(t).start()
	r.createWithConstraint("hash(n) > 0", field("n", delta.Long))
	if reasons, err := r.verdict(`{"n":1}`); err == nil {
		t.Errorf("a verdict without the rule: %q", reasons)
	}
	r.send("t", `{"n":1}`)
	r.awaitState("t", stateParked, `the CHECK constraint "c" (hash(n) > 0) cannot be enforced`)
	r.expect("t"+rejectedSuffix, "reason", "")
}

func TestJudgeKnowsThePartitionsOfATableToCome(t *testing.T) {
	r := newRig(t)
	r.settings.PartitionBy = "region, date(at)"
	r.start().holdCommits("t")
	r.expectVerdict("/at does not fit", `{"at":"soon"}`)
	r.expectVerdict("/region is empty", `{"region":""}`)
	r.expectVerdict("", `{"region":"eu","at":1700000000000}`)
	r.expectVerdict("", `{"at":"2024-01-01T00:00:00Z","n":1}`)
	r.expectVerdict("/region is empty", `{"region":""}`)
	r.must(r.writer.Resume(r.Context(), "t"))
	r.land("t")
	r.expect("t", "_rescued", "null null")
	if got := r.table("t").Layout().Partitions; len(got) != 2 {
		t.Errorf("the table is partitioned by %q", got)
	}
}

func TestJudgeFollowsAChangedLimit(t *testing.T) {
	r := newRig(t).start()
	r.commitOutside("t", naming.With(field("v", delta.String), delta.WidthKey, "varchar(1)"))
	r.land("t", `{"v":"a"}`)
	r.expectVerdict("is longer", `{"v":"ab"}`)
	first, err := r.store().Get(r.Context(), "t/_delta_log/00000000000000000000.json")
	r.must(err)
	r.must(r.store().PutIfAbsent(r.Context(), "t/_delta_log/00000000000000000002.json", bytes.ReplaceAll(first, []byte("varchar(1)"), []byte("varchar(2)"))))
	r.await("t", "took the wider limit", func(TableStatus) bool {
		reasons, err := r.verdict(`{"v":"ab"}`)
		return err == nil && reasons == nil
	})
	r.land("t")
	r.expect("t", "v", "a ab")
}

package lakewriter

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
)

func retype(column, to string) repair.Request {
	return repair.Request{Changes: []repair.Change{{Column: column, Type: to}}}
}

// retypeOnce also checks that a dry run tells the truth, and that a repeat does nothing.
func (r *rig) retypeOnce(column, to, want string) {
	r.Helper()
	request := retype(column, to)
	request.DryRun = true
	dry := r.repair(request)
	if done := r.repair(retype(column, to)); !reflect.DeepEqual(dry.Changed, done.Changed) || !reflect.DeepEqual(dry.Added, done.Added) || dry.Displaced != done.Displaced {
		r.Errorf("the dry run says %+v, and the repair %+v", dry, done)
	}
	version := r.table("t").Version()
	if r.repair(retype(column, to)); r.table("t").Version() != version {
		r.Error("a repeat made a commit")
	}
	if got := r.table("t").Schema().Fields[0].Type.String(); got != want {
		r.Errorf("the column is %s, not %s", got, want)
	}
}

func TestAStructKeepsTheFieldsThatItsNewTypeLeavesOut(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"s":[{"q":1,"a b":2,"wide":12345678901234567890123}]}`)
	const want = "array<struct<q:long,a_b:double,wide:decimal(38,0),c:date>>"
	r.retypeOnce("s", "array<struct<a_b:double,c:date>>", want)
	r.land("t", `{"s":[{"a b":2.5}]}`)
	r.expect("t", "_rescued", "null null")
	if got := r.table("t").Schema().Fields[0].Type.String(); got != want {
		t.Errorf("the key lost its column: %s", got)
	}
}

func TestKeysThatAChosenStructLacksStayRescued(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"s":"{\"q\":1,\"amount\":1234567.123456789012345678}"}`)
	r.retypeOnce("s", "struct<q:long>", "struct<q:long>")
	r.expect("t", "_rescued", `{"/s/amount":1234567.123456789012345678}`)
}

func TestARecordsFieldNeverReachesAFilledColumn(t *testing.T) {
	r := newRig(t)
	r.settings.Columns = "tenant from header.x-tenant"
	r.start().land("t", `{"n":1,"tenant":"other"}`)
	r.repair(repair.Request{})
	r.repair(retype("tenant", "binary"))
	r.repair(retype("tenant", "string"))
	r.expect("t", "tenant", "null")
	r.expect("t", "_rescued", `{"/tenant":"other"}`)
}

func TestADropSettingDeletesNothingStored(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"card":{"number":4,"exp":12}}`)
	r.kill()
	r.settings.Columns = "card.number drop"
	r.start().repair(retype("card", "string"))
	r.expect("t", "card", `{"number":4,"exp":12}`)
}

func TestNamingATypeThatAColumnHasChoosesIt(t *testing.T) {
	r := newRig(t)
	r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<20
	r.start().land("t", `{"n":1}`)
	r.repair(retype("n", "long"))
	r.land("t", `{"n":2.5}`)
	r.expect("t", "n", "1 null")
}

func TestWideningHasABudget(t *testing.T) {
	r := newRig(t)
	r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<20
	r.start()
	for i := range widenDailyMax + 1 {
		r.land("t", fmt.Sprintf(`{"c%d":1}`, i))
		r.land("t", fmt.Sprintf(`{"c%d":1.5}`, i))
	}
	if schema := r.table("t").Schema().String(); strings.Count(schema, "double") != widenDailyMax {
		t.Error(schema)
	}
	spent := r.writer.tables()[0]
	r.kill()
	if limit := spent.widened.sizeBytes / widenBudget; limit == 0 || !errors.Is((&widenSpent{spent.widened.since, 0, spent.widened.sizeBytes}).allow(limit, limit), errOverBudget) {
		t.Errorf("%+v is within the budget", spent.widened)
	}
}

func TestACommitThatCannotFitIsNotAttempted(t *testing.T) {
	if err := new(retyping).admit(make([]delta.LiveFile, retypedFilesMax+1)); !errors.Is(err, repair.ErrRefused) {
		t.Error(err)
	}
	if overtaken(delta.Conflict, delta.ErrTooLarge) {
		t.Error("a commit that is too large is tried again")
	}
}

func TestALargeRejectedFileIsRewrittenOnce(t *testing.T) {
	const records = 3*resentMax + 1
	r := newRig(t)
	r.settings.Format = config.FormatJSON
	r.start().land("t", slices.Repeat([]string{"x"}, records)...)
	r.kill()
	r.settings.Format = config.FormatText
	var last repair.Progress
	sweeps := map[int64]bool{}
	report, err := r.start().writer.Repair(t.Context(), "t", repair.Request{Rejected: true}, func(p repair.Progress) {
		if p.DoneBytes < last.DoneBytes {
			t.Errorf("the progress fell from %+v to %+v", last, p)
		}
		last, sweeps[p.TotalBytes] = p, true
	})
	r.must(err)
	if report.Resent != records || len(sweeps) > 2 || len(r.column("t~rejected", "value")) != 0 {
		t.Errorf("%d sweeps: %+v", len(sweeps), report)
	}
}

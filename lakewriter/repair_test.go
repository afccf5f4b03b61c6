package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
)

var toDouble = repair.Request{Changes: []repair.Change{{Column: "n", Type: "double"}}}

func (r *rig) repair(request repair.Request) repair.Report {
	r.Helper()
	report, err := r.writer.Repair(r.Context(), "t", request, nil)
	r.must(err)
	return report
}

// dieAt makes every call of the lake fail from the nth on, which itself takes effect.
func (r *rig) dieAt(n int64) (died func() bool) {
	var calls atomic.Int64
	r.setHook(func(_ context.Context, _, _ string, call func() error) error {
		switch made := calls.Add(1); {
		case made < n:
			return call()
		case made == n:
			_ = call()
		}
		return errors.New("the process is dead")
	})
	return func() bool { return calls.Load() >= n }
}

func TestARepairMayDieAtAnyCall(t *testing.T) {
	for _, request := range []repair.Request{toDouble, {Rejected: true}} {
		for n, died := int64(1), true; died; n++ {
			r := newRig(t)
			r.settings.Format = config.FormatJSON
			r.start().land("t", `{"n":1}`, "one", "\xff")
			r.land("t", `{"n":2.5}`, "two")
			r.kill()
			r.settings.Format = config.FormatText
			r.start()
			hasDied := r.dieAt(n)
			_, _ = r.writer.Repair(t.Context(), "t", request, nil)
			died = hasDied()
			r.kill()
			r.hook.Store(nil)

			// The next start alone leaves no record in both tables.
			r.start().await("t", "had each record once", func(TableStatus) bool { return len(r.column("t", "n"))+len(r.column("t~rejected", "value")) == 5 })
			r.repair(request)
			r.land("t", "three")
			if request.Rejected {
				r.expect("t", "_text", "null null one two three")
				r.expect("t~rejected", "value", "\xff")
			} else {
				r.expect("t", "n", "1 2.5 null")
				r.expect("t", "_rescued", "null null null")
			}
			r.kill()
		}
	}
}

func TestCommitsGoOnDuringATypeChange(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	var once sync.Once
	_, err := r.writer.Repair(t.Context(), "t", toDouble, func(repair.Progress) {
		once.Do(func() {
			r.land("t", `{"n":2.5,"new":true}`)
			if _, err := r.writer.Repair(t.Context(), "t", toDouble, nil); !errors.Is(err, repair.ErrRefused) {
				t.Errorf("a second repair got %v", err)
			}
		})
	})
	r.must(err)
	r.land("t", `{"n":3.5}`)
	r.expect("t", "n", "1 2.5 3.5")
	r.expect("t", "new", "null true null")
}

func TestATypeChangeHonoursAnOutsideDelete(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	r.land("t", `{"n":2}`)
	var deleted atomic.Bool
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "put" && strings.HasSuffix(name, ".json") && !deleted.Swap(true) {
			table := r.table("t")
			files, _ := table.Files(ctx)
			if _, err := table.Replace(ctx, delta.Replacement{TableID: table.ID(), Remove: pathsOf(files[:1])}); err != nil {
				t.Error(err)
			}
		}
		return call()
	})
	r.repair(toDouble)
	r.expect("t", "n", "2")
}

func TestFoldingRewritesOnlyTheFilesThatChange(t *testing.T) {
	r := newRig(t).start()
	for _, record := range []string{`{"n":1,"tags":[]}`, `{"n":"x"}`, `{"tags":["a"]}`} {
		r.land("t", record)
	}
	if report := r.repair(repair.Request{}); report.Files != 1 || report.Folded != 1 || fmt.Sprint(report.Left) != `[{n 1 "x"}]` {
		t.Errorf("got %+v", report)
	}
	r.expect("t", "_rescued", `{"/n":"x"} null null`)
	if notices := r.writer.Tables()[0].Rescuing; len(notices) != 1 || notices[0].Command != "lakeward repair t --column n --type string" {
		t.Errorf("a column that is not mended shows as %+v", notices)
	}
}

func TestAChosenTypeIsNotWidened(t *testing.T) {
	r := newRig(t)
	r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<20
	r.start().land("t", `{"n":"1"}`)
	r.repair(repair.Request{Changes: []repair.Change{{Column: "n", Type: "long"}}})
	r.land("t", `{"n":2.5}`)
	r.expect("t", "n", "1 null")
}

func TestAFailingWideningIsNotRetriedAtEachCommit(t *testing.T) {
	r := newRig(t)
	r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<20
	r.start().land("t", `{"n":1}`)
	files, err := r.table("t").Files(t.Context())
	r.must(err)
	name := "t/" + files[0].Path
	whole, err := r.store().Get(t.Context(), name)
	r.must(err)
	r.must(r.store().Put(t.Context(), name, whole[:len(whole)/2]))
	r.land("t", `{"n":2.5}`)
	r.must(r.store().Put(t.Context(), name, whole))
	r.land("t", `{"n":3.5}`)
	r.expect("t", "n", "1 null null")
}

func TestNoticesAreBounded(t *testing.T) {
	r := newRig(t).start()
	for _, value := range []string{"1", `"x"`} {
		var members []string
		for i := range 2 * noticesMax {
			members = append(members, fmt.Sprintf(`"c%d":%s`, i, value))
		}
		r.land("t", "{"+strings.Join(members, ",")+"}")
	}
	if n := len(r.writer.Tables()[0].Rescuing); n != noticesMax {
		t.Errorf("%d notices", n)
	}
}

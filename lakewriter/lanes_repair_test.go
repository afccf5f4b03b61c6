package lakewriter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/repair"
)

// Three lanes commit as fast as they can, and one does the upkeep, while another mends the table.
func TestMendingBesideOtherLanes(t *testing.T) {
	for name, c := range map[string]struct {
		// odd is the value of v in the mender's record, and request is nil for a widening.
		odd, wantType string
		request       *repair.Request
	}{
		"retyping": {`"x"`, "string", &repair.Request{Changes: []repair.Change{{Column: "v", Type: "string"}}}},
		"widening": {`0.5`, "double", nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newLanesRig(t)
			r.settings.Widen, r.settings.WidenLimitBytes = c.request == nil, 1<<30
			mender, others := r.join(0, nil), []*rig{r.join(1, nil), r.join(2, nil), r.join(3, nil)}
			r.join(4, nil)
			r.leader.Store(4)
			mender.land("t", `{"id":0,"v":0}`)

			var sent atomic.Int64
			var producers sync.WaitGroup
			producing, stop := context.WithCancel(t.Context())
			defer producers.Wait()
			defer stop()
			for _, n := range others {
				producers.Go(func() {
					for producing.Err() == nil {
						id := sent.Add(1)
						n.land("t", fmt.Sprintf(`{"id":%d,"v":%[1]d,"c%d":1}`, id, min(id/8, 8)))
					}
				})
			}
			goOn := func() {
				until := sent.Load() + 20
				r.until("more records", func() bool { return sent.Load() >= until })
			}
			goOn()
			mender.land("t", `{"id":-1,"v":`+c.odd+`}`)
			if c.request != nil {
				mender.repair(*c.request)
			}
			goOn()
			stop()
			producers.Wait()
			r.leader.Store(-1)

			want := []string{"-1=" + strings.Trim(c.odd, `"`)}
			for id := range sent.Load() + 1 {
				want = append(want, fmt.Sprintf("%d=%[1]d", id))
			}
			r.stopAll()
			got := r.column("t", "id")
			for i, v := range r.column("t", "v") {
				got[i] += "=" + v
			}
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("the %d rows are %v", len(want), got)
			}
			if got := r.table("t").Schema().Fields[1].Type.String(); got != c.wantType {
				t.Errorf("v is a %s", got)
			}
			if left := slices.DeleteFunc(r.column("t", "_rescued"), func(v string) bool { return v == "null" }); len(left) > 0 {
				t.Errorf("these are rescued: %v", left)
			}
		})
	}
}

func (r *lanesRig) stopAll() {
	var nodes []*rig
	r.each(func(_ int32, n *rig) { nodes = append(nodes, n) })
	for _, n := range nodes {
		r.forget(n)
		r.must(n.drain())
	}
}

// The other lane's whole repair falls before each step of the first's in turn.
func TestTwoLanesResendAtOnce(t *testing.T) {
	for _, at := range []struct{ op, part string }{{"put", "/resent-"}, {"get", "/resent-"}, {"put", "~rejected/_delta_log/"}} {
		r := newLanesRig(t)
		r.settings.Format = config.FormatJSON
		a, b := r.join(0, nil), r.join(1, nil)
		a.land("t", `{"id":0}`, `one`)
		b.land("t", `{"id":1}`, `two`)
		r.stopAll()
		r.settings.Format = config.FormatText
		a, b = r.join(0, a.data), r.join(1, b.data)
		a.land("t")
		b.land("t")
		var once sync.Once
		a.setHook(func(_ context.Context, op, name string, call func() error) error {
			if op == at.op && strings.Contains(name, at.part) {
				once.Do(func() { b.repair(repair.Request{Rejected: true}) })
			}
			return call()
		})
		a.repair(repair.Request{Rejected: true})
		once.Do(func() { t.Errorf("there was no %v", at) })
		r.expect("t", "_text", "null null one two")
		r.expect("t~rejected", "value", "")
	}
}

func TestWideningLeavesATypeThatWasChosenMeanwhile(t *testing.T) {
	for _, chosen := range []string{"string", "long"} {
		r := newLanesRig(t)
		r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<20
		a, b := r.join(0, nil), r.join(1, nil)
		a.land("t", `{"v":1}`)
		reached, release := holdCommit(b, "t")
		b.send("t", `{"v":0.5}`)
		<-reached
		a.repair(repair.Request{Changes: []repair.Change{{Column: "v", Type: chosen}}})
		release()
		b.land("t")
		if got := r.table("t").Schema().Fields[0].Type.String(); got != chosen {
			t.Errorf("v is a %s, though %s was chosen", got, chosen)
		}
	}
}

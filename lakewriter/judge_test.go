package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
)

// verdict judges a batch and, like the broker, stores it if it is clean.
func (r *rig) verdict(values ...string) (reasons []string, err error) {
	const topic = "t"
	var batch entry.Builder
	for _, value := range values {
		batch.Add(-1, nil, []byte(value))
	}
	e, err := entry.Parse(batch.Entry(entry.Header{}))
	if err != nil {
		return nil, err
	}
	bad, err := r.writer.Judge(r.log)(r.Context(), topic, e, func(index int, reason string) {
		reasons = append(reasons, fmt.Sprintf("%d: %s", index, reason))
	})
	if err == nil && bad == 0 {
		r.send(topic, values...)
	}
	return reasons, err
}

// expectVerdict wants a clean batch if want is empty.
func (r *rig) expectVerdict(want string, values ...string) {
	r.Helper()
	reasons, err := r.verdict(values...)
	r.must(err)
	if got := strings.Join(reasons, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
		r.Fatalf("%s: the verdict is %q, want %q", values, got, want)
	}
}

// holdCommits keeps what is accepted from then on out of the table.
func (r *rig) holdCommits(topic string) {
	r.writer.attached[r.log].notify(topic)
	r.must(r.writer.Pause(r.Context(), topic))
}

func TestJudgeNamesEachBadRecord(t *testing.T) {
	r := newRig(t).start()
	r.expectVerdict("", `{"a":1}`)
	r.land("t")
	r.expectVerdict("", `{"a":"2","new":{"deep":true}}`, `{"unknown":null}`)
	reasons, err := r.verdict(`{"a":3,"never":1}`, `{"a":"x"}`, `{"a":`, `{"a":1,"A":2}`, `{"list":[]}`, `text`, `{"new":{"deep":1}}`)
	r.must(err)
	want := []string{"1: the value of /a does not fit", "2: the JSON ends early", "3: the value of /A", "4: the value of /list", "5: ", "6: the value of /new/deep"}
	for i := range max(len(want), len(reasons)) {
		if len(reasons) != len(want) || !strings.HasPrefix(reasons[i], want[i]) {
			t.Fatalf("got %q, want %q", reasons, want)
		}
	}
	// A refused batch has promised nothing.
	r.expectVerdict("", `{"never":"text"}`)
	r.land("t")
	r.expect("t", "never", "null null null text")
	r.expect("t", "_rescued", "null null null null")

	many, err := r.verdict(strings.Fields(strings.Repeat(`{"a":"x"} `, 20_000))...)
	if err != nil || len(many) != reportedMax {
		t.Errorf("%d reasons, %v", len(many), err)
	}
}

// Inference over both batches would make a double, which cannot hold the first value.
func TestPromisedTypesOutliveACrash(t *testing.T) {
	r := newRig(t).start()
	r.holdCommits("t")
	r.expectVerdict("", `{"a":9007199254740993}`)
	r.expectVerdict("", `{"a":5.0}`)
	r.expectVerdict("/a does not fit", `{"a":"x"}`)
	r.kill()
	r.start()
	r.expectVerdict("/a does not fit", `{"a":"x"}`)
	r.must(r.writer.Resume(r.Context(), "t"))
	r.land("t")
	r.expect("t", "a", "9007199254740993 5")
	r.must(r.log.State([]byte(promisePrefix), func(key, _ []byte) error { return fmt.Errorf("%s outlives its commit", key) }))
}

func TestJudgeSaysHowToWiden(t *testing.T) {
	r := newRig(t).start()
	r.expectVerdict("", `{"a":{"b":10}}`)
	r.land("t")
	r.expectVerdict("run: lakeward repair t --column a.b --type double", `{"a":{"b":10.5}}`)
}

func TestJudgeFollowsAnotherWritersTable(t *testing.T) {
	r := newRig(t).start()
	r.commitOutside("t", field("a", delta.Long))
	r.expectVerdict("", `{"a":1}`)
	r.land("t")
	r.expectVerdict("has no column", `{"a":2,"b":"x"}`)
	r.commitOutside("t", field("a", delta.Long), field("b", delta.String))
	r.await("t", "took the new column", func(TableStatus) bool {
		reasons, err := r.verdict(`{"a":2,"b":"x"}`)
		return err == nil && reasons == nil
	})
	r.land("t")
	r.expect("t", "b", "null x")
}

func TestJudgeNeedsTheLakeOnlyOnce(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"a":1}`)
	r.fail("get", "")
	r.kill()
	r.start()
	if reasons, err := r.verdict(`{"a":"x"}`); err == nil {
		t.Fatalf("a verdict without the table: %q", reasons)
	}
	r.fail("", "")
	r.expectVerdict("/a does not fit", `{"a":"x"}`)
	r.fail("get", "")
	r.expectVerdict("", `{"a":2,"b":1}`)
	r.expectVerdict("/b does not fit", `{"b":"x"}`)
}

// moodyRegistry answers every look-up alike.
type moodyRegistry struct{ answer }

func (*moodyRegistry) Known(schemas.Ref) *schemas.Source { return nil }

func (m *moodyRegistry) Resolve(context.Context, []schemas.Ref) ([]*schemas.Source, []error) {
	return []*schemas.Source{m.source}, []error{m.err}
}

func TestAnOutageOfTheRegistryIsNoVerdict(t *testing.T) {
	r := newRig(t).start()
	registry := &moodyRegistry{}
	r.writer.compiler.registry = registry
	const record = "\x00\x00\x00\x00\x07" + `{"a":1}`
	for _, registry.err = range []error{schemas.ErrUnreachable, schemas.ErrLongOutage} {
		if reasons, err := r.verdict(record); !errors.Is(err, schemas.ErrUnreachable) {
			t.Fatalf("%v: got %q, %v", registry.err, reasons, err)
		}
	}
	registry.err = errors.New("no such schema")
	r.expectVerdict("no such schema", record)
	registry.answer = answer{source: &schemas.Source{Kind: schemas.JSON, Text: `{"properties":{"a":{"type":"number"}}}`}}
	r.expectVerdict("", record)
	r.expectVerdict("", `{"a":1.5}`)
	r.land("t")
	r.expect("t", "a", "1 1.5")
}

func TestAcceptedBatchesAreNeverRescued(t *testing.T) {
	r := newRig(t).start()
	values := []string{`1`, `5.0`, `1.5`, `9007199254740993`, `"7"`, `"x"`, `true`, `null`, `[]`, `[1]`, `[0.5]`, `{}`, `{"x":1}`, `{"x":"y","z":[]}`, `{"z":[true]}`, `"2024-01-31T00:00:00Z"`}
	var senders sync.WaitGroup
	var accepted [4]int
	for sender := range accepted {
		senders.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(sender)))
			for i := range 400 {
				reasons, err := r.verdict(fmt.Sprintf(`{"k%d":%s}`, i/5, values[random.IntN(len(values))]))
				if err != nil {
					t.Error(err)
				} else if reasons == nil {
					accepted[sender]++
				}
			}
		})
	}
	senders.Wait()
	r.land("t")
	total := accepted[0] + accepted[1] + accepted[2] + accepted[3]
	if total < 80 || total > 1500 {
		t.Fatalf("%d of 1600 were accepted, which tests little", total)
	}
	r.expect("t", "_rescued", strings.TrimSpace(strings.Repeat("null ", total)))
}

func TestALargeBatchWaitsForTheTablesMemory(t *testing.T) {
	r := newRig(t).start()
	var batch entry.Builder
	batch.Add(-1, nil, []byte(`{"a":"`+strings.Repeat("x", judgeKeptBytes)+`"}`))
	batch.Add(-1, nil, []byte(`{`))
	e, err := entry.Parse(batch.Entry(entry.Header{}))
	r.must(err)
	judge, workers := r.writer.Judge(r.log), r.writer.workers
	if bad, err := judge(r.Context(), "t", e, func(int, string) {}); bad != 1 || err != nil {
		t.Fatalf("%d bad records, %v", bad, err)
	}
	if !workers.memory.TryAcquire(workers.memoryBytes) {
		t.Fatal("the judge has kept memory")
	}
	ctx, cancel := context.WithTimeout(r.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := judge(ctx, "t", e, func(int, string) {}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("without memory: %v", err)
	}
}

func TestAPromisedColumnIsNotTakenForOneWhoseNameIsItsKey(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"a b":1}`)
	r.holdCommits("t")
	r.expectVerdict("", `{"a_b":1.5}`)
	r.expectVerdict("", `{"a_b":"2.50"}`)
	r.must(r.writer.Resume(r.Context(), "t"))
	r.land("t")
	r.expect("t", "a_b_2", "null 1.5 2.5")
}

package homes_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/cluster/coordination"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/homes"
)

var errCut = errors.New("cut off")

func TestAProducerTakesItsWindowAndItsOrderAlong(t *testing.T) {
	p := newPool(t, 3)
	a, b, c := p.lanes[0], p.lanes[1], p.lanes[2]
	id := a.newProducer()
	a.send(id, 0, 1)
	b.send(id, 1) // It stores nothing here, and must still hand the clock on.
	b.crash()
	c.send(id, 0, 1, 2)
	a.send(id, 2, 3)
	expect(t, produce(c.stream(), patience, broker.Batch{Data: numbered(id, 5)}), broker.ErrOutOfOrder)
	// A partition that it has not used must start at 0, wherever its id came from.
	expect(t, produce(c.stream(), patience, broker.Batch{Partition: 1, Data: numbered(id, 1)}), broker.ErrOutOfOrder)
	p.expectStored(0, 1, 2, 3)
}

func TestAProducerAtHomeNeedsNobody(t *testing.T) {
	p := newPool(t, 2)
	a, b := p.lanes[0], p.lanes[1]
	id := a.newProducer()
	b.send(id, 0)
	p.etcd.Stop()
	b.intercept(func(context.Context, func() ([]byte, error)) ([]byte, error) { return nil, errCut })
	b.send(id, 1)
	b.restart()
	b.send(id, 1, 2)
	a.fail(a.stream(), id, 3)
	b.send(id, 3)
	p.etcd.Start()
	a.send(id, 3, 4)
	p.expectStored(0, 1, 2, 3, 4)
}

func TestAMoveMayStopAtAnyStep(t *testing.T) {
	swap := func(fate simulated.Fate) func(*lane, func()) {
		return func(l *lane, reached func()) {
			var once atomic.Bool
			l.etcd.Intercept(func(_ context.Context, call simulated.Call) simulated.Fate {
				if once.Load() {
					return simulated.Lost
				} else if call.Method != "Swap" {
					return simulated.Served
				}
				once.Store(true)
				reached()
				return fate
			})
		}
	}
	steps := map[string]func(l *lane, reached func()){
		"released": func(l *lane, reached func()) {
			l.intercept(func(_ context.Context, serve func() ([]byte, error)) ([]byte, error) {
				_, _ = serve()
				reached()
				return nil, errCut
			})
		},
		"adopted": swap(simulated.Lost), "swapped": swap(simulated.Unanswered), "swapping late": swap(simulated.Late),
	}
	for name, stop := range steps {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 3)
			a, b := p.lanes[0], p.lanes[1]
			id, next := a.newProducer(), 0
			for _, crashed := range []*lane{nil, a, b} {
				for _, l := range p.lanes {
					a.send(id, next)
					var reached atomic.Bool
					stop(b, func() { reached.Store(true) })
					for !reached.Load() {
						b.fail(b.stream(), id, next+1)
					}
					if crashed != nil {
						crashed.crash()
					}
					if b.mend(); crashed == l {
						l.restart()
					}
					l.send(id, next, next+1)
					p.etcd.Deliver()
					if crashed != nil && crashed != l {
						crashed.restart()
					}
					for _, other := range p.lanes {
						other.sweep()
					}
					b.send(id, next+1, next+2)
					next += 3
				}
			}
			p.expectStored(upTo(next)...)
		})
	}
}

func upTo(end int) (numbers []int) {
	for n := range end {
		numbers = append(numbers, n)
	}
	return numbers
}

func TestACopyIsVoidOnceItsOldHomeHasGoneOn(t *testing.T) {
	p := newPool(t, 2)
	a, b := p.lanes[0], p.lanes[1]
	id := a.newProducer()
	a.send(id, 0)
	g := newGate()
	b.intercept(func(_ context.Context, serve func() ([]byte, error)) ([]byte, error) {
		defer g.pass()
		return serve()
	})
	late := make(chan error)
	go func() { late <- produce(b.stream(), patience, broker.Batch{Data: numbered(id, 1)}) }()
	<-g.reached
	a.send(id, 1)
	close(g.opened)
	must(t, <-late)
	p.expectStored(0, 1)
}

// slowSwaps answers a swap only when its gate lets it.
type slowSwaps struct {
	coordination.Client
	gate *gate
}

func (s slowSwaps) Swap(ctx context.Context, key string, revision int64, value []byte, lease coordination.Lease) (coordination.Record, bool, error) {
	defer s.gate.pass()
	return s.Client.Swap(ctx, key, revision, value, lease)
}

func TestAReleaseMayOvertakeItsAdmission(t *testing.T) {
	p := newPool(t, 3)
	a, b, c := p.lanes[0], p.lanes[1], p.lanes[2]
	id := a.newProducer()
	a.send(id, 0)
	g := newGate()
	b.directory = slowSwaps{b.etcd, g}
	b.restart()
	late := make(chan error)
	go func() { late <- produce(b.stream(), patience, broker.Batch{Data: numbered(id, 1)}) }()
	<-g.reached
	c.send(id, 1)
	close(g.opened)
	must(t, <-late)
	p.expectStored(0, 1)
}

func TestALateSwapKeepsItsCopy(t *testing.T) {
	p := newPool(t, 2)
	a, b := p.lanes[0], p.lanes[1]
	id := a.newProducer()
	a.send(id, 0)
	g := newGate()
	var swapped atomic.Bool
	b.onSwap(func() simulated.Fate {
		if swapped.Swap(true) {
			return simulated.Served
		}
		b.intercept(func(_ context.Context, serve func() ([]byte, error)) ([]byte, error) {
			g.pass()
			return serve()
		})
		return simulated.Late
	})
	late := make(chan error)
	go func() { late <- produce(b.stream(), patience, broker.Batch{Data: numbered(id, 0)}) }()
	<-g.reached // The second attempt has read the old home.
	p.ahead.Store(int64(time.Hour))
	b.sweep()
	p.etcd.Deliver()
	if a.sweep(); a.keys("b/producer/") != 0 {
		t.Error("the old lane has kept its copy")
	}
	close(g.opened)
	must(t, <-late)
	p.expectStored(0)
}

func TestARefusalLeavesNoHoleInAForgottenProducer(t *testing.T) {
	p := newPool(t, 1)
	a, forgotten := p.lanes[0], int64(7)
	s := a.stream()
	p.etcd.Stop()
	a.fail(s, forgotten, 40)
	p.etcd.Start()
	expect(t, produce(s, patience, broker.Batch{Data: numbered(forgotten, 41)}), broker.ErrOutOfOrder)
	for sequence := 40; sequence < 42; sequence++ {
		must(t, produce(s, patience, broker.Batch{Data: numbered(forgotten, sequence)}))
	}
	p.expectStored(40, 41)
}

func TestRacingRequestsAreStoredOnceAndInOrder(t *testing.T) {
	const batches = 40
	p := newPool(t, 3)
	id := p.lanes[0].newProducer()
	var clients sync.WaitGroup
	for _, l := range p.lanes {
		fates := []simulated.Fate{simulated.Lost, simulated.Unanswered, simulated.Late}
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, uint64(l.number)))
		l.onSwap(func() simulated.Fate {
			mu.Lock()
			defer mu.Unlock()
			if n := random.IntN(12); n < len(fates) {
				return fates[n]
			}
			return simulated.Served
		})
		clients.Go(func() {
			s := l.stream()
			for sequence := range batches {
				if err := produce(s, patience, broker.Batch{Data: numbered(id, sequence)}); err != nil && !errors.Is(err, broker.ErrAlreadyStored) {
					t.Errorf("lane %d, sequence %d: %v", l.number, sequence, err)
				}
				p.etcd.Deliver()
				_ = l.node.Load().homes.Sweep(t.Context()) // It may meet a fault.
				time.Sleep(time.Millisecond)               // Another lane gets its turn.
			}
		})
	}
	clients.Wait()
	p.expectStored(upTo(batches)...)
}

func TestNoTwoLanesIssueOneID(t *testing.T) {
	p := newPool(t, 2)
	var taken atomic.Pointer[string]
	p.lanes[0].etcd.Intercept(func(ctx context.Context, call simulated.Call) simulated.Fate {
		if call.Method == "Swap" && taken.CompareAndSwap(nil, &call.Key) {
			_, _, _ = p.lanes[1].etcd.Swap(ctx, call.Key, 0, []byte(`{"lane":1,"generation":1}`), coordination.Forever)
		}
		return simulated.Served
	})
	if id := p.lanes[0].newProducer(); strings.HasSuffix(*taken.Load(), fmt.Sprint("/", id)) {
		t.Errorf("lane 0 has issued %d, which lane 1 took first", id)
	}
}

func TestHomesAndCopiesExpire(t *testing.T) {
	p := newPool(t, 3)
	a, b, c := p.lanes[0], p.lanes[1], p.lanes[2]
	idle, busy, orphan := a.newProducer(), a.newProducer(), c.newProducer()
	b.send(idle, 0)
	c.send(orphan, 0)
	c.crash()
	p.ahead.Store(int64(23 * time.Hour))
	a.send(busy, 0)
	for _, want := range []int{3, 1} {
		a.sweep()
		b.sweep()
		must(t, a.node.Load().homes.SweepPool(t.Context()))
		if got := p.entries(); got != want || a.keys("b/home/") != 1 {
			t.Fatalf("etcd has %d homes, want %d; lane 0 has %d records", got, want, a.keys("b/home/"))
		}
		p.ahead.Add(int64(2 * time.Hour))
	}
	if left := b.keys("b/home/") + b.keys("b/producer/") + c.keys("b/home/") + c.keys("b/producer/"); left != 0 {
		t.Errorf("%d keys of expired producers are left", left)
	}
	a.send(idle, 1) // It may go on where it was.
	b.send(busy, 0)
	p.expectStored(0, 0, 0, 1)
}

func TestInventedIDsAreBounded(t *testing.T) {
	p := newPool(t, 1, func(p *pool) { p.unitsMax = 8 })
	a := p.lanes[0]
	for id := range int64(8) {
		a.send(id, 0)
	}
	err := produce(a.stream(), patience, broker.Batch{Data: numbered(8, 0)})
	if a.sweep(); !broker.Retriable(err) || !strings.Contains(err.Error(), homes.ErrFull.Error()) || p.entries() != 8 {
		t.Fatalf("got %v, with %d homes", err, p.entries())
	}
	p.ahead.Store(int64(20 * time.Minute))
	a.send(0, 1)
	eventually(t, "an idle producer makes room", func() bool { return produce(a.stream(), patience, broker.Batch{Data: numbered(8, 0)}) == nil })
	a.send(0, 1)
	if got := len(p.stored()); got != 10 || p.entries() > 8 {
		t.Errorf("%d records, and %d homes", got, p.entries())
	}
}

func TestASingleNodesStateJoinsThePool(t *testing.T) {
	p := newPool(t, 2)
	a, b := p.lanes[0], p.lanes[1]
	a.crash()
	single, err := broker.New(a.log.Load(), a.options())
	must(t, err)
	must(t, produce(single.NewStream(auth.Anonymous), patience, broker.Batch{Data: numbered(7, 0)}))
	must(t, single.Close())
	a.restart()
	eventually(t, "etcd knows the producer", func() bool { return p.entries() == 1 })
	b.send(7, 0, 1)
	p.expectStored(0, 1)
}

func TestAnEmptyEtcdIsFilledFromTheLanes(t *testing.T) {
	p := newPool(t, 4)
	a, b, c, d := p.lanes[0], p.lanes[1], p.lanes[2], p.lanes[3]
	settled, moving := a.newProducer(), a.newProducer()
	for sequence, l := range []*lane{a, c, b} {
		l.send(settled, sequence)
		l.send(moving, sequence)
	}
	var released atomic.Bool
	d.intercept(func(_ context.Context, serve func() ([]byte, error)) ([]byte, error) {
		_, _ = serve()
		released.Store(true)
		return nil, errCut
	})
	for !released.Load() {
		d.fail(d.stream(), moving, 3)
	}
	b.crash()
	d.restart()
	d.mend()

	records, _, err := a.etcd.List(t.Context(), "")
	must(t, err)
	for _, r := range records {
		_, err := a.etcd.Delete(t.Context(), r.Key, r.Revision)
		must(t, err)
	}
	p.ahead.Store(int64(time.Hour))
	a.sweep()
	for _, id := range []int64{settled, moving} {
		d.send(id, 2, 3)
	}
	p.expectStored(0, 0, 1, 1, 2, 2, 3, 3)
}

func TestAWindowWaitsForItsTopicsIncarnation(t *testing.T) {
	p := newPool(t, 2)
	a, b := p.lanes[0], p.lanes[1]
	id := a.newProducer()
	b.send(id, 0)
	admin := a.stream()
	_, _ = admin.EnsureTopics(t.Context(), []string{topic})
	_, errs := admin.DeleteTopics(t.Context(), []broker.Deletion{{Topic: topic}})
	must(t, errs[0])
	a.send(id, 0, 1)
	// Lane 1 knows only the topic's first life, in which it would store sequence 1 again.
	if err := produce(b.stream(), 100*time.Millisecond, broker.Batch{Data: numbered(id, 1)}); err != nil {
		expect(t, err, broker.ErrMoving)
	}
	if end := b.log.Load().Extent(topic).End; end != 1 {
		t.Errorf("lane 1 has %d records", end)
	}
}

func TestASealedLaneDrawsNothingFromItsCopy(t *testing.T) {
	p := newPool(t, 1)
	a := p.lanes[0]
	a.sealable = true
	a.restart()
	id := a.newProducer()
	a.send(id, 0)
	a.sealed.Store(true)
	expect(t, produce(a.stream(), patience, broker.Batch{Data: numbered(id, 9)}), broker.ErrOutcomeUnknown)
}

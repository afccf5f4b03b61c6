package homes_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/store"
	"lakeward/wal"
)

func accept(string, []byte) error { return nil }

func TestAPersistentStreamResumesOnAnyNode(t *testing.T) {
	p := newPool(t, 3)
	a, b, c := p.lanes[0], p.lanes[1], p.lanes[2]
	ctx, first := t.Context(), a.stream()
	hold, err := first.CreateResumable(ctx, topic, []byte("note"))
	must(t, err)
	must(t, produce(first, patience, broker.Batch{Data: plain(0), Cursor: hold.Move(0, 1)}))

	// Neither a stranger nor a refused resume takes it from its connection.
	stranger := b.node.Load().NewStream(auth.NewPrincipal("eve", auth.Grants{Write: []string{topic}}))
	_, err = stranger.Resume(ctx, hold.ID, accept)
	expect(t, err, broker.ErrForbidden)
	expect(t, stranger.Retire(ctx, topic, hold.ID), broker.ErrForbidden)
	_, err = b.stream().Resume(ctx, hold.ID, func(_ string, note []byte) error { return fmt.Errorf("%w: %s", errCut, note) })
	if err == nil || err.Error() != "cut off: note" {
		t.Fatalf("got %v", err)
	}
	must(t, produce(first, patience, broker.Batch{Data: plain(1), Cursor: hold.Move(1, 2)}))

	for i, l := range []*lane{b, c, a} {
		s, position := l.stream(), int64(2+i)
		next, err := s.Resume(ctx, hold.ID, accept)
		if must(t, err); next.Position != position {
			t.Fatalf("lane %d resumes at %d, want %d", l.number, next.Position, position)
		}
		expect(t, produce(first, patience, broker.Batch{Data: plain(99), Cursor: hold.Move(2, 3)}), broker.ErrResumed)
		must(t, produce(s, patience, broker.Batch{Data: plain(2 + i), Cursor: next.Move(position, position+1)}))
		if l == b {
			b.crash()
		}
	}
	p.expectStored(0, 1, 2, 3, 4)

	must(t, c.stream().Retire(ctx, topic, hold.ID))
	for _, id := range []string{hold.ID, "3f2b8f0e-7d1c-4c55-9d0e-0a4f6f1f2a11"} {
		_, err = a.stream().Resume(ctx, id, accept)
		expect(t, err, broker.ErrUnknownStream)
	}
	p.ahead.Store(int64(time.Hour))
	c.sweep()
	if a.sweep(); p.entries()+a.keys("b/stream/")+a.keys("b/home/")+c.keys("b/home/") != 0 {
		t.Error("a retired stream has left traces")
	}
}

func TestCursorsMoveAndWaitForEveryLanesCommit(t *testing.T) {
	p := newPool(t, 3)
	a, b, c := p.lanes[0], p.lanes[1], p.lanes[2]
	ctx := t.Context()
	move := func(l *lane, from int) error {
		return produce(l.stream(), patience, broker.Batch{Data: plain(from), Cursor: &broker.Cursor{Source: "s", From: int64(from), To: int64(from) + 1}})
	}
	if expect(t, move(a, 0), broker.ErrCursorMoved); p.entries() != 0 {
		t.Error("a cursor that does not exist has got a home")
	}
	// More than one page of them.
	starts := []broker.CursorStart{{Source: "s"}}
	for i := range 4500 {
		starts = append(starts, broker.CursorStart{Source: fmt.Sprintf("a%0500d", i)})
	}
	must(t, a.stream().OpenCursors(ctx, topic, starts))
	must(t, move(a, 0))
	expect(t, move(b, 0), broker.ErrCursorMoved)
	if forgotten, err := b.stream().ForgetCursors(ctx, topic, "a"); forgotten != 4500 {
		t.Fatalf("forgot %d: %v", forgotten, err)
	}
	must(t, move(b, 1))
	b.crash()
	must(t, c.stream().OpenCursors(ctx, topic, starts[:1]))
	expect(t, move(a, 1), broker.ErrCursorMoved)
	p.expectStored(0, 1)

	for _, trimmed := range []*lane{a, b} {
		must(t, trimmed.log.Load().Append(func(tx *wal.Tx) { tx.Trim(topic, 1) }).Wait(ctx))
		s := c.stream()
		cursors, err := s.Cursors(ctx, topic)
		must(t, err)
		committed, err := s.CommittedOffset(ctx, topic, cursors, 99)
		if must(t, err); cursors[0].Records != 2 || (committed >= cursors[0].EndOffset) != (trimmed == b) {
			t.Errorf("with lane %d committed: %+v is committed to %d", trimmed.number, cursors[0], committed)
		}
	}
}

func (l *lane) once(key string, batch broker.Batch) (repeat bool, err error) {
	result, repeat := l.stream().ProduceOnce(context.Background(), request(patience, batch), key, time.Now().Add(patience))
	return repeat, result.Err
}

func (l *lane) expectOnce(key string, number int, repeat bool) {
	l.t.Helper()
	if got, err := l.once(key, broker.Batch{Data: plain(number)}); err != nil || got != repeat {
		l.t.Fatalf("lane %d, key %q: repeat is %v, %v", l.number, key, got, err)
	}
}

func TestAKeyHoldsAcrossNodes(t *testing.T) {
	p := newPool(t, 3)
	a, b, c := p.lanes[0], p.lanes[1], p.lanes[2]
	a.expectOnce("k", 0, false)
	b.expectOnce("k", 0, true)
	a.crash()
	c.expectOnce("k", 0, true)
	_, err := b.once("k", broker.Batch{Data: plain(1)})
	expect(t, err, broker.ErrKeyReused)

	// Each refusal leaves the key unused, and lengthens its chain of claims.
	for i := range 9 {
		_, err = p.lanes[1+i%2].once("refused", broker.Batch{Data: plain(1), Refused: errCut})
		expect(t, err, errCut)
	}
	b.crash()
	c.expectOnce("refused", 1, false)
	a.restart()
	b.restart()
	a.expectOnce("refused", 1, true)
	b.expectOnce("refused", 1, true)
	if got := p.stored(); len(got) != 2 || p.entries() != 0 {
		t.Errorf("stored %v, with %d keys in etcd", got, p.entries())
	}
}

// slowClaims lets a lane's claim be overtaken after it was read.
type slowClaims struct {
	store.Store
	gate *atomic.Pointer[gate]
}

func (s slowClaims) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if g := s.gate.Load(); g != nil && name[len(name)-2:] == ".1" {
		g.pass()
	}
	return s.Store.PutIfAbsent(ctx, name, data)
}

func TestAClaimThatWasGivenUpStoresNothing(t *testing.T) {
	var held atomic.Pointer[gate]
	p := newPool(t, 2, func(p *pool) { p.lake = slowClaims{p.lake, &held} })
	a, b := p.lanes[0], p.lanes[1]
	_, err := a.once("k", broker.Batch{Data: plain(0), Refused: errCut})
	expect(t, err, errCut)
	held.Store(newGate())
	late := make(chan error)
	go func() {
		_, err := b.once("k", broker.Batch{Data: plain(0)})
		late <- err
	}()
	<-held.Load().reached
	a.restart()
	a.expectOnce("k", 0, false)
	close(held.Load().opened)
	must(t, <-late)
	p.expectStored(0)
}

func TestConcurrentRetriesOfAKeyAreStoredOnce(t *testing.T) {
	const keys = 50
	p := newPool(t, 3)
	var firsts atomic.Int64
	var clients sync.WaitGroup
	for i := range 6 {
		clients.Go(func() {
			for n := range keys {
				if repeat, err := p.lanes[i%3].once(fmt.Sprint(n), broker.Batch{Data: plain(n)}); err != nil {
					t.Error(err)
				} else if !repeat {
					firsts.Add(1)
				}
			}
		})
	}
	if clients.Wait(); firsts.Load() != keys || len(p.stored()) != keys {
		t.Errorf("%d were told that they came first, and %v are stored", firsts.Load(), p.stored())
	}
}

func TestClaimsAreDeletedOnceTheirKeysHaveExpired(t *testing.T) {
	p := newPool(t, 2)
	a, b := p.lanes[0], p.lanes[1]
	claims := func() (count int) {
		must(t, a.node.Load().homes.SweepPool(t.Context()))
		must(t, p.lake.Walk(t.Context(), "_lakeward/keys", func(store.Object) error { count++; return nil }))
		return count
	}
	a.expectOnce("k", 0, false)
	p.ahead.Store(int64(23 * time.Hour))
	if claims() != 1 {
		t.Fatal("a live key has lost its claim")
	}
	b.expectOnce("k", 0, true)
	// The old claim will soon be deleted, so the key's second use needs a new one.
	p.ahead.Store(int64(25 * time.Hour))
	if a.expectOnce("k", 1, false); claims() != 2 {
		t.Fatal("a key was stored under an old claim")
	}
	if p.ahead.Store(int64(52 * time.Hour)); claims() != 0 {
		t.Error("expired claims are left")
	}
}

func TestAPoolRefusesTransactionsAndConsumersAndRetainsNothing(t *testing.T) {
	a := newPool(t, 1).lanes[0]
	ctx, s := t.Context(), a.stream()
	must(t, produce(s, patience, broker.Batch{Data: plain(0)}))
	_, initErr := s.InitTransactions(ctx, "t", time.Minute, nil)
	_, boundsErr := s.Consumer().Bounds(ctx, topic)
	_, deleteErrs := s.DeleteRecords(ctx, []broker.RecordDeletion{{Topic: topic}})
	for i, err := range []error{initErr, boundsErr, deleteErrs[0], s.Groups().Check("g")} {
		if !errors.Is(err, broker.ErrPooled) || broker.Retriable(err) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	log := a.log.Load()
	must(t, log.Append(func(tx *wal.Tx) { tx.Trim(topic, 1) }).Wait(ctx))
	eventually(t, "the committed record has left", func() bool { return log.Extent(topic).Kept == 1 })
}

func FuzzServe(f *testing.F) {
	for _, seed := range []string{
		`{"verb":"release","unit":"producer/7","generation":1}`, `{"verb":"read","unit":"cursors/a","after":"AA=="}`,
		`{"verb":"release","unit":"stream/"}`, `{"verb":"key","claim":-1}`, `{"verb":"trimmed"}`, `[`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		a := newPool(t, 1).lanes[0]
		_, _ = a.node.Load().homes.Serve(t.Context(), 0, a.log.Load(), request)
		a.restart() // Whatever the call has stored can be read again.
	})
}

func TestAMomentOrdersRequestsOnNodesWhoseClocksDiffer(t *testing.T) {
	p := newPool(t, 3)
	a, b, c := p.lanes[0], p.lanes[1], p.lanes[2]
	await := func(l *lane, moment string) error {
		return l.node.Load().AwaitMoment(t.Context(), moment, time.Now().Add(patience))
	}
	a.expectOnce("first", 0, false)
	moment := a.node.Load().Moment()
	must(t, await(a, moment))
	expect(t, await(b, moment), broker.ErrOverloaded)
	expect(t, await(b, "1-soon"), broker.ErrInvalid)
	p.ahead.Store(int64(time.Minute - 200*time.Millisecond))
	must(t, await(b, moment))
	b.expectOnce("second", 1, false)
	// A repeat's answer stands for its original.
	c.expectOnce("second", 1, true)
	must(t, await(c, c.node.Load().Moment()))
	c.expectOnce("third", 2, false)
	p.expectStored(0, 1, 2)
}

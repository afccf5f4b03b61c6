package broker

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/internal/auth"
	"lakeward/wal"
)

func acceptAny(string, []byte) error { return nil }

func TestOnlyTheLatestHoldMovesAResumable(t *testing.T) {
	b := start(t, wal.Options{}, Options{})
	first, second := b.NewStream(auth.Anonymous), b.NewStream(auth.Anonymous)
	old, err := first.CreateResumable(t.Context(), "a", nil)
	if err := errors.Join(err, produceMoving(t, first, *old.Move(0, 2))); err != nil {
		t.Fatal(err)
	}
	fresh, err := second.Resume(t.Context(), old.ID, acceptAny)
	if err != nil || fresh.Position != 2 {
		t.Fatalf("got %+v, %v", fresh, err)
	}
	old.Release()
	for i, c := range []struct{ got, want error }{
		{produceMoving(t, first, *old.Move(2, 3)), ErrResumed},
		{first.MoveCursor(t.Context(), "a", *old.Move(2, 3)), ErrResumed},
		{produceMoving(t, second, *fresh.Move(3, 4)), ErrCursorMoved},
		{second.MoveCursor(t.Context(), "b", *fresh.Move(2, 3)), ErrCursorMoved},
		{produceMoving(t, second, *fresh.Move(2, 3)), nil},
		{second.Retire(t.Context(), "a", old.ID), nil},
		{produceMoving(t, second, *fresh.Move(3, 4)), ErrUnknownStream},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("step %d: got %v, want %v", i, c.got, c.want)
		}
	}
	if end := b.log.Extent("a").End; end != 2 {
		t.Errorf("%d records are stored", end)
	}
	wantCursors(t, second)
}

func TestAbandonedResumablesMakeWayAtTheLimits(t *testing.T) {
	var elapsed atomic.Int64
	began := time.Now()
	b := start(t, wal.Options{}, Options{Now: func() time.Time { return began.Add(time.Duration(elapsed.Load())) }})
	streamOf := func(user int) *Stream {
		return b.NewStream(auth.NewPrincipal(fmt.Sprint(user), auth.Grants{Write: []string{"a"}}))
	}
	create := func(user int, want error) *Resumable {
		t.Helper()
		r, err := streamOf(user).CreateResumable(t.Context(), "a", nil)
		if !errors.Is(err, want) {
			t.Fatalf("user %d: got %v, want %v", user, err, want)
		}
		return r
	}
	resume := func(r *Resumable, want error) {
		t.Helper()
		if _, err := streamOf(0).Resume(t.Context(), r.ID, acceptAny); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	// fill takes a user's places without the time that storing them would take.
	fill := func(user, places int) {
		b.log.Append(func(*wal.Tx) {
			b.cursors.resumables.remember(&resumable{id: fmt.Sprint(user), owner: fmt.Sprint(user), places: places})
		})
	}

	held, oldest, older := create(0, nil), create(0, nil), create(0, nil)
	oldest.Release()
	older.Release()
	fill(0, placesOfOwnerMax-3)
	create(0, ErrTooManyCursors)
	elapsed.Store(int64(abandonedToOwner))
	create(0, nil)
	resume(oldest, ErrUnknownStream)

	fill(1, placesMax-placesOfOwnerMax)
	create(2, ErrTooManyCursors)
	elapsed.Store(int64(abandonedToAll))
	create(2, nil)
	resume(older, ErrUnknownStream)
	create(2, ErrTooManyCursors)
	resume(held, nil)
}

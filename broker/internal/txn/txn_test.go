package txn

import (
	"errors"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal"
)

type rig struct {
	*testing.T
	*Table
	log *wal.Log
	now time.Time
	ids int64
}

func newRig(t *testing.T, limit int) *rig {
	log, err := wal.Open("data", wal.Options{FS: vfs.NewMem(), MemoryBytes: 24 << 20})
	r := &rig{T: t, log: log, now: time.UnixMilli(1 << 40)}
	r.want(err, nil)
	t.Cleanup(func() { _ = log.Close() })
	r.load(limit)
	return r
}

func (r *rig) load(limit int) {
	r.want(r.log.Append(func(*wal.Tx) {}).Wait(r.Context()), nil)
	var err error
	r.Table, err = Load(r.log, limit, func() time.Time { return r.now }, func(int64, bool) {})
	r.want(err, nil)
}

func (r *rig) want(got, want error) {
	r.Helper()
	if !errors.Is(got, want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) init(c Caller, id string, current *Producer) (p Producer, err error) {
	r.log.Append(func(tx *wal.Tx) {
		p, err = r.Init(tx, r.now, c, id, time.Hour, current, func() int64 { r.ids++; return r.ids })
	})
	return p, err
}

func (r *rig) add(c Caller, id string, p Producer) (err error) {
	r.log.Append(func(tx *wal.Tx) { err = r.Add(tx, r.now, c, id, p, map[string][]int32{"a": {0}}) })
	return err
}

func (r *rig) commit(c Caller, id string, p Producer) (err error) {
	r.log.Append(func(tx *wal.Tx) { _, err = r.End(tx, r.now, c, id, p, true) })
	return err
}

func (r *rig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	r.log.Append(func(tx *wal.Tx) { r.Expire(tx, r.now) })
}

var anyone = Caller{Admin: true}

func TestAnIDBelongsToItsFirstPrincipal(t *testing.T) {
	r := newRig(t, 10)
	ada, bob, admin := Caller{Name: "ada"}, Caller{Name: "bob"}, Caller{Name: "root", Admin: true}
	p, _ := r.init(anyone, "x", nil)
	r.want(r.add(anyone, "x", p), nil)
	r.want(r.commit(ada, "x", p), nil)
	p, _ = r.init(ada, "x", nil)
	r.want(r.add(ada, "x", p), nil)

	r.load(10)
	_, err := r.init(bob, "x", nil)
	r.want(err, ErrOwned)
	r.want(r.add(bob, "x", p), ErrOwned)
	r.want(r.commit(bob, "x", p), ErrOwned)
	r.want(r.Check(bob, p, true, "a", 0), ErrOwned)
	r.want(r.Check(ada, p, true, "a", 0), nil)
	if len(r.List(bob)) != 0 || len(r.List(ada)) != 1 {
		t.Errorf("bob sees %v and ada %v", r.List(bob), r.List(ada))
	}

	_, err = r.init(admin, "x", nil)
	r.want(err, nil)
	r.want(r.commit(ada, "x", p), ErrFenced)
	_, err = r.init(ada, "x", nil)
	r.want(err, nil)
}

func TestEpochsRunOut(t *testing.T) {
	r := newRig(t, 10)
	for _, timedOut := range []bool{false, true} {
		p, _ := r.init(anyone, "x", nil)
		r.byID["x"].Producer.Epoch, p.Epoch = epochMax, epochMax
		if timedOut {
			r.want(r.add(anyone, "x", p), nil)
			r.pass(2 * time.Hour)
			r.want(r.add(anyone, "x", Producer{p.ID, epochMax + 1}), ErrFenced)
		}
		for range 2 {
			if next, err := r.init(anyone, "x", &p); err != nil || next != (Producer{p.ID + 1, 0}) {
				t.Fatalf("after %v came %v, %v", p, next, err)
			}
		}
		r.want(r.commit(anyone, "x", p), ErrFenced)
		r.want(r.Check(anyone, p, true, "a", 0), ErrState)
	}
}

func TestIdleIDsAreForgottenOldestFirst(t *testing.T) {
	r := newRig(t, 3)
	open, _ := r.init(anyone, "open", nil)
	r.want(r.add(anyone, "open", open), nil)
	old, _ := r.init(anyone, "old", nil)
	r.pass(time.Minute)
	recent, _ := r.init(anyone, "a recent one", nil)
	_, err := r.init(anyone, "new", nil)
	r.want(err, ErrFull)

	r.load(3)
	r.pass(evictableAfter + time.Minute)
	_, err = r.init(anyone, "new", nil)
	r.want(err, nil)
	r.want(r.add(anyone, "old", old), ErrUnknown)
	r.want(r.commit(anyone, "a recent one", recent), ErrState)
	r.want(r.commit(anyone, "open", open), nil)

	r.pass(idExpiry - time.Second)
	r.want(r.commit(anyone, "open", open), nil)
	r.pass(time.Minute)
	r.load(3)
	if ids, _ := r.Len(); ids != 0 {
		t.Errorf("%d ids are left", ids)
	}
}

func TestHoldsWithoutATransactionAreDropped(t *testing.T) {
	r := newRig(t, 3)
	p, _ := r.init(anyone, "x", nil)
	r.want(r.add(anyone, "x", p), nil)
	r.log.Append(func(tx *wal.Tx) {
		tx.Hold("a", p.ID, 1, []byte("kept"))
		tx.Hold("b", p.ID, 1, []byte("not in it"))
		tx.Hold("a", 99, 1, []byte("unknown"))
	})
	r.load(3)
	if _, totalBytes := r.log.Backlog(""); totalBytes != 4 {
		t.Errorf("%d bytes are held", totalBytes)
	}
}

package producers

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal"
)

type fixture struct {
	*testing.T
	log   *wal.Log
	table *Table
	now   time.Time
}

func newFixture(t *testing.T) *fixture {
	log, err := wal.Open("data", wal.Options{FS: vfs.NewMem(), MemoryBytes: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	f := &fixture{T: t, log: log, now: time.Unix(1_800_000_000, 0)}
	f.reload()
	return f
}

func (f *fixture) reload() {
	var err error
	if f.table, err = Load(f.log, 3, 24*time.Hour); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) append(build func(*wal.Tx)) {
	if err := f.log.Append(build).Wait(f.Context()); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) newID() (id int64) {
	f.append(func(tx *wal.Tx) { id = f.table.NewID(tx, f.now) })
	return id
}

// step is a batch and what becomes of it: an offset, or -1 and an error.
type step struct {
	epoch        int16
	first, count int32
	offset       int64
	err          error
}

func (f *fixture) send(id int64, s step) {
	f.Helper()
	sequence := Sequence{s.epoch, s.first, s.count}
	offset := int64(-1)
	var err error
	f.append(func(tx *wal.Tx) {
		var state *State
		if state, err = f.table.Acquire(tx, Key{ID: id, Topic: "a"}, sequence, f.now); err != nil {
			return
		}
		if offset, err = state.Check(sequence); offset < 0 && err == nil {
			offset = tx.Add("a", int(s.count))
			f.table.Record(tx, state, sequence, offset)
		}
	})
	if offset != s.offset || !errors.Is(err, s.err) {
		f.Fatalf("%+v: got offset %d, error %v", s, offset, err)
	}
}

func TestSequences(t *testing.T) {
	const top = math.MaxInt32
	for name, steps := range map[string][]step{
		"repeat":            {{0, 0, 2, 0, nil}, {0, 2, 3, 2, nil}, {0, 0, 2, 0, nil}, {0, 2, 3, 2, nil}, {0, 5, 1, 5, nil}},
		"gap":               {{0, 0, 2, 0, nil}, {0, 3, 1, -1, ErrOutOfOrder}, {0, 2, 1, 2, nil}},
		"overlap":           {{0, 0, 2, 0, nil}, {0, 0, 3, -1, ErrOutOfOrder}, {0, 1, 1, -1, ErrAlreadyStored}},
		"foreign start":     {{3, 70, 1, 0, nil}, {3, 69, 1, -1, ErrOutOfOrder}},
		"epochs":            {{1, 0, 2, 0, nil}, {0, 2, 1, -1, ErrStaleEpoch}, {2, 2, 1, -1, ErrOutOfOrder}, {2, 0, 2, 2, nil}, {2, 2, 1, 4, nil}},
		"beyond the window": {{0, 0, 1, 0, nil}, {0, 1, 1, 1, nil}, {0, 2, 1, 2, nil}, {0, 3, 1, 3, nil}, {0, 4, 1, 4, nil}, {0, 5, 1, 5, nil}, {0, 1, 1, 1, nil}, {0, 0, 1, -1, ErrAlreadyStored}},
		"wrap at the end":   {{0, top, 1, 0, nil}, {0, 0, 1, 1, nil}, {0, top, 1, 0, nil}},
		"wrap in a batch":   {{0, top - 1, 5, 0, nil}, {0, 2, 2, -1, ErrOutOfOrder}, {0, 3, 1, 5, nil}},
		"KafkaJS wraps":     {{0, top - 1, 5, 0, nil}, {0, 0, 2, 5, nil}, {0, 0, 2, 5, nil}, {0, 2, 1, 7, nil}},
		"KafkaJS at top":    {{0, top - 2, 2, 0, nil}, {0, 0, 1, 2, nil}},
		"sarama overflows":  {{0, top, 2, 0, nil}, {0, math.MinInt32 + 1, 1, 2, nil}, {0, math.MinInt32 + 1, 1, 2, nil}},
		"negative start":    {{0, -1, 1, -1, ErrBadSequence}, {0, 0, 1, 0, nil}, {1, -5, 1, -1, ErrBadSequence}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, s := range steps {
				f.send(42, s)
				f.reload()
			}
		})
	}
}

func TestOurOwnIDMustStartAtZeroUntilItExpires(t *testing.T) {
	f := newFixture(t)
	id := f.newID()
	f.reload()
	f.send(id, step{0, 5, 1, -1, ErrOutOfOrder})
	f.send(id, step{0, 0, 5, 0, nil})

	f.now = f.now.Add(25 * time.Hour)
	f.send(42, step{0, 0, 1, 5, nil}) // Anyone's batch clears expired state.
	if f.reload(); f.table.Len() != 1 {
		t.Errorf("%d states are stored, want 1", f.table.Len())
	}
	f.send(id, step{0, 7, 1, 6, nil})
	f.send(f.newID(), step{0, 7, 1, -1, ErrOutOfOrder})
}

func TestFullTableForgetsOnlyTheIdle(t *testing.T) {
	f := newFixture(t)
	for id := range int64(3) {
		f.send(id, step{0, 0, 1, id, nil})
	}
	f.send(9, step{0, 0, 1, -1, ErrTooMany})
	f.now = f.now.Add(evictableAfter + time.Second)
	f.send(0, step{0, 1, 1, 3, nil})
	f.send(9, step{0, 0, 1, 4, nil})
	f.send(0, step{0, 0, 1, 0, nil})
	if f.table.Len() != 3 {
		t.Errorf("%d states", f.table.Len())
	}
}

func TestIDsAreNeverReused(t *testing.T) {
	f := newFixture(t)
	var last int64
	for range 2 * runsMax {
		id := f.newID()
		if id <= last {
			t.Fatalf("id %d after %d", id, last)
		}
		last, f.now = id, f.now.Add(-time.Millisecond)
		f.reload()
	}
	restored := newFixture(t) // As a backup from before any id was issued.
	restored.now = restored.now.Add(time.Second)
	if id := restored.newID(); id <= last {
		t.Errorf("id %d after %d", id, last)
	}
	restored.send(last, step{0, 500, 1, 0, nil})
}

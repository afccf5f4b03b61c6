package homes

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"lakeward/internal/idempotency"
	"lakeward/wal"
)

// docs/storage-format.md has the diagrams.
const (
	recordPrefix = "b/home/"
	recordBytes  = 1 + 3*8

	// usedPrecision is how far a record's time in the WAL may lag.
	usedPrecision = time.Minute
)

// record is what a lane knows of a unit whose keys it has.
type record struct {
	// resident says that the unit is in use here. Otherwise its keys are a frozen copy.
	resident bool
	// fence is the highest generation that was released. None up to it is admitted.
	fence int64
	// generation is the one whose state the keys are: the last that was adopted or admitted.
	generation int64
	usedMillis int64

	// These are not stored. changes counts the steps of moves.
	changes  int
	admitted time.Time
}

// lane is the units of one log, with or without a broker on it. Its records and
// its keeper are used only under the log's sequencer.
type lane struct {
	number int
	log    *wal.Log
	now    func() time.Time
	keys   *idempotency.Table

	records map[Unit]*record
	counts  map[Kind]int
	keeper  Keeper // nil unless a broker is on the log
}

func loadLane(number int, log *wal.Log, o *Options) (_ *lane, err error) {
	l := &lane{number: number, log: log, now: o.Now, records: map[Unit]*record{}, counts: map[Kind]int{}}
	if l.keys, err = idempotency.Load(log, o.KeysMax, o.Now); err != nil {
		return nil, err
	}
	err = log.State([]byte(recordPrefix), func(key, value []byte) error {
		u, ok := parseUnit(string(key[len(recordPrefix):]))
		if !ok || len(value) != recordBytes {
			return fmt.Errorf("lane %d: the record %q is malformed", number, key)
		}
		field := func(i int) int64 { return int64(binary.BigEndian.Uint64(value[1+8*i:])) }
		*l.record(u) = record{resident: value[0] == 1, fence: field(0), generation: field(1), usedMillis: field(2)}
		return nil
	})
	return l, err
}

// record returns a unit's record, which it makes if need be.
func (l *lane) record(u Unit) *record {
	r := l.records[u]
	if r == nil {
		r = &record{usedMillis: l.now().UnixMilli()}
		l.records[u] = r
		l.counts[u.Kind]++
	}
	return r
}

func (l *lane) save(tx *wal.Tx, u Unit, r *record) {
	value := make([]byte, 1, recordBytes)
	if r.resident {
		value[0] = 1
	}
	for _, n := range [...]int64{r.fence, r.generation, r.usedMillis} {
		value = binary.BigEndian.AppendUint64(value, uint64(n))
	}
	tx.Set([]byte(recordPrefix+u.String()), value)
}

// sequence runs a step that need not be durable, and fails if the log has.
func (l *lane) sequence(step func(tx *wal.Tx) error) error {
	err := wal.ErrClosed
	l.log.Append(func(tx *wal.Tx) { err = step(tx) })
	if errors.Is(err, wal.ErrClosed) && l.log.Err() != nil {
		return l.log.Err()
	}
	return err
}

// freeze ends a unit's use here. Only a generation above the given one can resume it.
func (l *lane) freeze(tx *wal.Tx, u Unit, generation int64) *record {
	r := l.record(u)
	if r.resident && l.keeper != nil {
		l.keeper.Evict(u)
	}
	r.resident, r.fence = false, max(r.fence, generation)
	r.changes++
	l.save(tx, u, r)
	return r
}

// release freezes a unit, and once that is durable returns its keys after the given one.
func (l *lane) release(ctx context.Context, u Unit, generation int64, after []byte) (a answer, err error) {
	receipt := l.log.Append(func(tx *wal.Tx) {
		l.freeze(tx, u, generation)
		a.ClockMicros = tx.Clock()
	})
	a.Pairs, a.More, err = l.read(ctx, receipt, u, after, pageBytes)
	return a, err
}

var errPageFull = errors.New("the page is full")

func (l *lane) read(ctx context.Context, receipt wal.Receipt, u Unit, after []byte, bytesMax int) (pairs []Pair, more bool, err error) {
	err = l.log.StateAfter(ctx, receipt, u.prefix(), func(key, value []byte) error {
		switch {
		case bytes.Compare(key, after) <= 0:
		case bytesMax <= 0:
			return errPageFull
		default:
			pairs = append(pairs, Pair{bytes.Clone(key), bytes.Clone(value)})
			bytesMax -= len(key) + len(value)
		}
		return nil
	})
	if errors.Is(err, errPageFull) {
		return pairs, true, nil
	}
	return pairs, false, err
}

// adopt durably puts the copy of a generation in place of the lane's own, and returns
// the keys that the lane then has. Generation 0 is a unit that has no home.
func (l *lane) adopt(ctx context.Context, u Unit, generation int64, released answer) ([]Pair, error) {
	// Those of a unit that is not resident were frozen by an append that may still be under way.
	var settled wal.Receipt
	known := false
	if receipt := l.log.Append(func(*wal.Tx) { known = l.records[u] != nil }); known {
		settled = receipt
	}
	stale, _, err := l.read(ctx, settled, u, nil, allBytes)
	if err != nil {
		return nil, err
	}
	pairs, _, err := l.read(ctx, l.log.Append(func(tx *wal.Tx) {
		r := l.record(u)
		// An earlier attempt's swap may have landed since the home was read. The
		// old lane is then free to have dropped its copy, and ours is the true one.
		if generation == 0 || generation != r.generation {
			for _, p := range stale {
				tx.Delete(p.Key)
			}
			for _, p := range released.Pairs {
				tx.Set(p.Key, p.Value)
			}
		}
		r.generation, r.usedMillis = generation, l.now().UnixMilli()
		tx.AdvanceClock(released.ClockMicros)
		r.changes++
		l.save(tx, u, r)
	}), u, nil, allBytes)
	return pairs, err
}

// admit puts a unit to use, unless its generation has been released already. It need
// not be durable: whatever uses the unit comes later in the log.
func (l *lane) admit(u Unit, adopted *record, generation int64, pairs []Pair) error {
	return l.sequence(func(tx *wal.Tx) error {
		r := l.records[u]
		if r != adopted || generation <= r.fence {
			return errRaced
		}
		if err := l.keeper.Install(tx, u, pairs); err != nil {
			return err
		}
		r.resident, r.generation, r.usedMillis, r.admitted = true, generation, l.now().UnixMilli(), time.Now()
		r.changes++
		l.save(tx, u, r)
		return nil
	})
}

// prove makes an append durable only if the lane has not been sealed.
func prove(tx *wal.Tx) { tx.Prove() }

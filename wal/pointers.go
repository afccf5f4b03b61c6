package wal

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

const (
	pointerBytes = 4 + 8 + 8
	// sweptPointersMax bounds the pointers that one append deletes.
	sweptPointersMax = 4096
)

// pointer finds a held entry by its offsets. It follows from the entry, so it can be
// made anew, and it may outlast the entry: then the hold was dropped or trimmed.
type pointer struct {
	offset       int64
	count        int
	hold, number int64
}

func (p pointer) end() int64 { return p.offset + int64(p.count) }

func (p pointer) key(dst []byte, topic string) []byte {
	return appendKey(dst, pointerPrefix, topic, p.end()-1)
}

func (p pointer) append(dst []byte) []byte {
	return appendIntegers(binary.BigEndian.AppendUint32(dst, uint32(p.count)), p.hold, p.number)
}

func pointerAt(iter *pebble.Iterator) (pointer, error) {
	value, err := iter.ValueAndErr()
	if err != nil {
		return pointer{}, err
	}
	if len(value) != pointerBytes || int32(binary.BigEndian.Uint32(value)) < 1 {
		return pointer{}, errDamaged
	}
	key, count := iter.Key(), int(binary.BigEndian.Uint32(value))
	return pointer{integerAt(key[len(key)-8:], 0) - int64(count) + 1, count, integerAt(value[4:], 0), integerAt(value[4:], 1)}, nil
}

func pointersBetween(topic string, from, to int64) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: appendKey(nil, pointerPrefix, topic, from), UpperBound: appendKey(nil, pointerPrefix, topic, to)}
}

// pointerTo returns the pointer to an entry of the named hold.
func pointerTo(name string, e *stored) (pointer, bool) {
	held, ok := e.unwrap()
	return pointer{held.Offset, held.Count, int64(binary.BigEndian.Uint64([]byte(name[len(name)-8:]))), e.Offset}, ok
}

// indexHolds makes the pointers of a store from before there were any. Nothing
// else may be using the log yet.
func (l *Log) indexHolds() error {
	var loan Loan
	defer loan.reader.Rest()
	for topic := range l.topics {
		if err := l.indexHoldsOf(topic, &loan); err != nil {
			return fmt.Errorf("the holds of topic %q: %w", topic, err)
		}
	}
	return l.db.Flush()
}

func (l *Log) indexHoldsOf(topic string, loan *Loan) error {
	iter, err := l.db.NewIter(&pebble.IterOptions{
		LowerBound: appendEntryKey(nil, holdName(topic, 0), 0),
		UpperBound: appendEntryKey(nil, holdName(topic, math.MaxInt64), 0),
	})
	if err != nil {
		return err
	}
	defer iter.Close() //nolint:errcheck // It repeats iter.Error.
	for ok := iter.First(); ok; ok = iter.Next() {
		e, err := storedAt(iter)
		if err != nil {
			return err
		}
		key := iter.Key()
		name := holdName(topic, integerAt(key[len(key)-16:], 0))
		if e.inBulk() {
			if err := l.resolve(&e, name, loan); err != nil {
				return err
			}
		}
		p, sound := pointerTo(name, &e)
		if !sound {
			return errDamaged
		}
		if err := l.db.Set(p.key(nil, topic), p.append(nil), pebble.NoSync); err != nil {
			return err
		}
	}
	return iter.Error()
}

// stalePointers is offsets of a topic at which no entry is held any more.
type stalePointers struct {
	topic    string
	from, to int64
	// swept is the topic's field that remembers how far they are deleted.
	swept *int64
}

// stalePointers returns what is no longer kept, and what dropped holds have left
// beyond the topic's last entry, where no trim may ever come. It requires mu.
func (t *topic) stalePointers(stale []stalePointers) []stalePointers {
	if to := min(t.extent.Kept, t.pointedEnd); t.unpointed < to {
		stale = append(stale, stalePointers{t.name, t.unpointed, to, &t.unpointed})
	}
	if from := max(t.extent.End, t.unpointedTail); from < t.stable() {
		stale = append(stale, stalePointers{t.name, from, t.stable(), &t.unpointedTail})
	}
	return stale
}

// delete works key by key: a range delete for every trim would slow all reads.
func (s stalePointers) delete(ctx context.Context, l *Log) error {
	for s.from < s.to {
		iter, err := l.db.NewIter(pointersBetween(s.topic, s.from, s.to))
		if err != nil {
			return err
		}
		var offsets []int64
		for ok := iter.First(); ok && len(offsets) < sweptPointersMax; ok = iter.Next() {
			offsets = append(offsets, integerAt(iter.Key()[len(iter.Key())-8:], 0))
		}
		if err := iter.Close(); err != nil {
			return err
		}
		if s.from = s.to; len(offsets) == sweptPointersMax {
			s.from = offsets[len(offsets)-1] + 1
		}
		receipt := l.Append(func(tx *Tx) {
			for _, offset := range offsets {
				tx.scratch = appendKey(tx.scratch[:0], pointerPrefix, s.topic, offset)
				l.check(l.group().batch.Delete(tx.scratch, nil))
			}
			*s.swept = s.from
		})
		if s.from < s.to {
			if err := receipt.Wait(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

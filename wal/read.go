package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Extent is the durable part of a topic.
type Extent struct {
	// Start is the first offset that has not been trimmed. End is the durable
	// watermark: the offset after the last durable entry.
	Start, End int64
	// StartPosition and EndPosition count the bytes of all the topic's entries
	// below those offsets.
	StartPosition, EndPosition int64
	// Kept is the first offset that is still stored, and KeptPosition its position.
	// The entries from there up to Start are retained: trimmed, but not expired.
	Kept, KeptPosition int64
	// Floor is the offset below which entries are hidden. It may lie beyond End.
	Floor int64
}

// Entry is one stored batch.
type Entry struct {
	Offset int64
	Count  int
	// Position counts the bytes of the topic's entries in their order, this one included.
	Position int64
	// TimeMicros is when the entry was appended. It never runs backwards.
	TimeMicros int64
	// Data is valid, and must not be changed, during the visit.
	Data []byte
}

// Topics returns the sorted names of all topics that ever had a durable entry or hold.
func (l *Log) Topics() []string {
	l.publishedMu.RLock()
	defer l.publishedMu.RUnlock()
	return slices.Sorted(maps.Keys(l.published))
}

// Extent returns a topic's extent, which is zero for an unknown topic.
func (l *Log) Extent(topic string) Extent {
	l.publishedMu.RLock()
	defer l.publishedMu.RUnlock()
	return l.published[topic]
}

// Cursor is a place in a topic's order. That is the order of the offsets, except
// that a hold's entries stand together at the offset of their release.
type Cursor struct {
	Offset int64
	// Held is how many entries of the release at Offset lie before the cursor.
	Held int64
}

// Read is Loan.ReadAt for a reader that keeps no data, and starts and stops at whole offsets.
func (l *Log) Read(topic string, from, to int64, visit func(Entry) bool) error {
	return new(Loan).ReadAt(l, topic, Cursor{Offset: from}, to, func(e Entry, _ Cursor) bool { return visit(e) })
}

// ReadAt visits, in order, the durable entries that stand at any offset from a
// cursor up to to, until visit returns false. Each comes with the cursor behind
// it, and visit may call Keep. Offsets that are trimmed, missing or damaged are an
// error. A read pins Pebble's memtables, so visit must not wait for long.
func (loan *Loan) ReadAt(l *Log, topic string, from Cursor, to int64, visit func(Entry, Cursor) bool) error {
	if err := l.enter(); err != nil {
		return err
	}
	defer l.users.Done()
	defer loan.reader.Rest()
	extent := l.Extent(topic)
	if to = min(to, extent.End); from.Offset >= to {
		return nil
	}
	if from.Offset < extent.Start {
		return fmt.Errorf("topic %q: offsets %d to %d have been trimmed from the WAL", topic, from.Offset, extent.Start-1)
	}
	var heldErr error
	err := l.read(topic, from.Offset, to, extent.End, loan, func(e *stored) (more bool) {
		switch skipped := from.Held; {
		case !e.own:
			return visit(e.Entry, Cursor{Offset: e.Offset + int64(e.Count)})
		case e.released.entries == 0:
			return true
		default:
			from.Held = 0
			more, heldErr = l.readReleased(topic, e, skipped, loan, visit)
			return more
		}
	})
	if err = cmp.Or(heldErr, err); err != nil {
		return fmt.Errorf("topic %q: %w; stop the server and run 'lakeward check'", topic, err)
	}
	return nil
}

func (l *Log) readReleased(topic string, release *stored, from int64, loan *Loan, visit func(Entry, Cursor) bool) (more bool, err error) {
	h, sound := release.released, true
	err = l.read(holdName(topic, h.id), from, h.entries, h.entries, loan, func(e *stored) bool {
		var held Entry
		if held, sound = e.unwrap(); !sound {
			return false
		}
		held.Position += release.Position - h.sizeBytes
		next := Cursor{release.Offset, e.Offset + 1}
		if next.Held == h.entries {
			next = Cursor{Offset: release.Offset + 1}
		}
		more = visit(held, next)
		return more
	})
	if !sound {
		err = errDamaged
	}
	if err != nil {
		return false, fmt.Errorf("in the entries held for offset %d, counted from 0: %w", release.Offset, err)
	}
	return more, nil
}

// read visits the stored entries with any offset in [from, to), which lie below end.
// Without a loan, it leaves out data that is in bulk files.
func (l *Log) read(topic string, from, to, end int64, loan *Loan, visit func(*stored) bool) error {
	next := from
	unreadable := func(end int64, cause error) error {
		return fmt.Errorf("offsets %d to %d cannot be read from the WAL in %q: %w", next, end-1, l.dir, cause)
	}
	iter, err := l.db.NewIter(&pebble.IterOptions{
		LowerBound: appendEntryKey(nil, topic, from),
		UpperBound: appendEntryKey(nil, topic, end),
	})
	if err != nil {
		return unreadable(to, err)
	}
	defer iter.Close() //nolint:errcheck // It repeats iter.Error.
	var e stored
	var visitedBytes int64
	for ok := iter.First(); ok; ok = iter.Next() {
		switch e, err = storedAt(iter); {
		case err != nil:
			return unreadable(to, err)
		case e.Offset > next:
			return unreadable(e.Offset, errMissing)
		case e.Offset < next && next != from:
			return unreadable(to, errDamaged)
		}
		if loan != nil {
			if loan.inBulk = e.inBulk(); loan.inBulk {
				l.fetch(loan, iter, &e, visitedBytes)
				if err := l.resolve(&e, topic, loan); err != nil {
					return unreadable(e.Offset+int64(e.Count), err)
				}
			}
		}
		visitedBytes += e.sizeBytes()
		if next = e.Offset + int64(e.Count); !visit(&e) || next >= to {
			return nil
		}
	}
	if err := iter.Error(); err != nil {
		return unreadable(to, err)
	}
	return unreadable(to, errMissing)
}

var (
	errMissing = errors.New("they are missing")
	errGone    = errors.New("the file is missing")
)

// State visits, in key order, the durable state under a prefix. Key and value
// are valid during the visit. An error from visit ends it and is returned.
func (l *Log) State(prefix []byte, visit func(key, value []byte) error) error {
	if err := l.enter(); err != nil {
		return err
	}
	defer l.users.Done()
	// Pebble shows writes before they are synced. Once everything appended
	// so far is durable, so is all that an earlier iterator sees.
	settle := func() error { return l.Append(func(*Tx) {}).Wait(context.Background()) }
	return l.scan(append([]byte{statePrefix}, prefix...), settle, visit)
}

// scan visits keys without their first byte. It calls opened, if given,
// between fixing its view and the first visit.
func (l *Log) scan(prefix []byte, opened func() error, visit func(key, value []byte) error) error {
	iter, err := l.db.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: prefixEnd(prefix)})
	if err != nil {
		return err
	}
	defer iter.Close() //nolint:errcheck // It repeats iter.Error.
	if opened != nil {
		if err := opened(); err != nil {
			return err
		}
	}
	for ok := iter.First(); ok; ok = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return err
		}
		if err := visit(iter.Key()[1:], value); err != nil {
			return err
		}
	}
	return iter.Error()
}

package wal

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// holdGrace is how long the entries from a hold's first offset on are retained
	// after it has ended. A reader that waited for it has all of them still to read.
	holdGrace = 30 * time.Second
	// cutStepsMax entries are looked at in turn before a cut is searched by halves.
	cutStepsMax = 64
)

// Retention bounds a topic's retained entries. The zero value retains only what holds need.
type Retention struct {
	Bytes int64
	// Age counts from an entry's append.
	Age time.Duration
	// Force also expires what readers that wait for a hold have yet to read.
	Force bool
}

// Retained is what an expiry has left of a topic's trimmed entries.
type Retained struct {
	Bytes int64
	// Wait is how soon the same retention may expire more without another trim. It is
	// zero if nothing is left.
	Wait time.Duration
}

// First returns the first offset that readers may be shown.
func (e Extent) First() int64 { return max(e.Kept, e.Floor) }

// Trimmed returns the topics that were trimmed or hidden since the last call, once
// that is durable. The first call adds those that were found with retained entries.
func (l *Log) Trimmed(ctx context.Context) (topics []string, err error) {
	l.mu.Lock()
	trimmed := l.trimmed
	if len(trimmed) == 0 {
		l.mu.Unlock()
		return nil, nil
	}
	l.trimmed = map[string]struct{}{}
	l.mu.Unlock()
	return slices.Collect(maps.Keys(trimmed)), l.Append(func(*Tx) {}).Wait(ctx)
}

// Hide raises a topic's floor, at most to the next offset that it will give out.
// The entries below it are not retained, and leave the disk soon after they expire.
func (tx *Tx) Hide(topicName string, before int64) {
	l := tx.log
	if t := l.topics[topicName]; t != nil && min(before, t.next) > t.extent.Floor {
		t.extent.Floor = min(before, t.next)
		l.trimmed[t.name] = struct{}{}
		l.erasureOwed = true // Some may have expired already.
		l.touch(t)
	}
}

// Expire deletes a topic's oldest trimmed entries until the rest are within a
// retention, and all that are hidden. It never touches an entry that is not trimmed.
// It searches outside the sequencer, and does not wait for the sync.
func (l *Log) Expire(topicName string, r Retention) (Retained, error) {
	if err := l.enter(); err != nil {
		return Retained{}, err
	}
	defer l.users.Done()
	extent, now := l.Extent(topicName), l.options.Now()
	if extent.Kept == extent.Start {
		return Retained{}, nil
	}
	pin := pin{offset: math.MaxInt64}
	l.mu.Lock()
	t := l.topics[topicName]
	extent.Kept = t.extent.Kept // An earlier expiry may not be durable yet.
	if !r.Force {
		pin = t.pin(now)
	}
	l.mu.Unlock()
	fits := func(e *stored) bool {
		return r.Bytes > 0 && extent.StartPosition-(e.Position-e.sizeBytes()) <= r.Bytes && now.Sub(time.UnixMicro(e.TimeMicros)) < r.Age
	}
	var first stored
	var found bool
	if r.Bytes > 0 && r.Age > 0 || pin.offset < extent.Start {
		var err error
		first, found, err = l.findFirst(topicName, extent.Kept, extent.Start, func(e *stored) bool {
			end := e.Offset + int64(e.Count)
			return end > extent.Floor && (end > pin.offset || fits(e))
		})
		if err != nil {
			return Retained{}, fmt.Errorf("topic %q: %w", topicName, err)
		}
	}
	kept, position, wait := extent.Start, extent.StartPosition, time.Duration(0)
	if found {
		kept, position, wait = first.Offset, first.Position-first.sizeBytes(), pin.wait
		if fits(&first) {
			wait = r.Age - max(now.Sub(time.UnixMicro(first.TimeMicros)), 0)
		}
	}
	if kept > extent.Kept {
		l.Append(func(*Tx) { l.expire(t, kept, position) })
	}
	return Retained{Bytes: extent.StartPosition - position, Wait: wait}, nil
}

// findFirst returns, without its data, the first entry in [from, to) that passes a
// test which all later ones pass too.
func (l *Log) findFirst(topic string, from, to int64, passes func(*stored) bool) (first stored, found bool, err error) {
	if from >= to {
		return first, false, nil
	}
	iter, err := l.db.NewIter(&pebble.IterOptions{LowerBound: appendEntryKey(nil, topic, from), UpperBound: appendEntryKey(nil, topic, to)})
	if err != nil {
		return first, false, err
	}
	defer iter.Close() //nolint:errcheck // It repeats iter.Error.
	var key []byte
	for step := 0; from < to; step++ {
		probe, ok := from, false
		if step >= cutStepsMax {
			probe += (to - from) / 2
		}
		if step > 0 && step < cutStepsMax {
			ok = iter.Next()
		} else {
			key = appendEntryKey(key[:0], topic, probe)
			ok = iter.SeekGE(key)
		}
		if !ok {
			if to = probe; iter.Error() != nil {
				return first, false, iter.Error()
			}
			continue
		}
		e, err := storedAt(iter)
		if err != nil {
			return first, false, err
		}
		if passes(&e) {
			first, found, to = e, true, min(e.Offset, probe)
		} else {
			from = e.Offset + int64(e.Count)
		}
	}
	first.Data = nil
	return first, found, nil
}

// expire moves a topic's first stored offset to that of an entry. It requires mu.
func (l *Log) expire(t *topic, kept, position int64) {
	if kept <= t.extent.Kept {
		return
	}
	l.erasureOwed = l.erasureOwed || t.extent.Kept < t.extent.Floor
	l.retainedBytes -= position - t.extent.KeptPosition
	l.expiredBytes += position - t.extent.KeptPosition
	t.extent.Kept, t.extent.KeptPosition = kept, position
	l.touch(t)
	l.dropClaims(t.name, func(c *claim) bool { return c.to <= kept })
	if position-t.deletedPosition >= eagerDeleteBytes {
		l.deleteExpired(t)
	}
	if t.swept < t.releasedEnd || t.unpointed < t.pointedEnd {
		l.unswept[t] = struct{}{}
		offer(l.sweeps, struct{}{})
	}
}

// deleteExpired requires mu.
func (l *Log) deleteExpired(t *topic) {
	if t.deleted < t.extent.Kept {
		from, to := appendEntryKey(nil, t.name, t.deleted), appendEntryKey(nil, t.name, t.extent.Kept)
		l.check(l.group().batch.DeleteRange(from, to, nil))
		t.deleted, t.deletedPosition = t.extent.Kept, t.extent.KeptPosition
	}
}

// endedHold keeps the entries from a hold's first offset on until a time.
type endedHold struct{ id, untilMicros int64 }

// noteEnded keeps ids and times rising, and one element for all holds that end within
// a second. It requires mu.
func (t *topic) noteEnded(id, nowMicros int64) {
	second := time.Second.Microseconds()
	until := (nowMicros/second+1)*second + holdGrace.Microseconds()
	t.ended = slices.DeleteFunc(t.ended, func(h endedHold) bool { return h.id >= id || h.untilMicros <= nowMicros })
	if len(t.ended) == 0 || t.ended[len(t.ended)-1].untilMicros < until {
		t.ended = append(t.ended, endedHold{id, until})
	}
}

// pin is the first offset that holds keep from expiring, and how soon that may change.
type pin struct {
	offset int64
	wait   time.Duration
}

// pin requires mu.
func (t *topic) pin(now time.Time) pin {
	p := pin{math.MaxInt64, holdGrace}
	if len(t.holdIDs) > 0 {
		p.offset = t.holdIDs[0]
	}
	for _, h := range t.ended {
		if wait := time.UnixMicro(h.untilMicros).Sub(now); wait > 0 && h.id < p.offset {
			return pin{h.id, wait}
		}
	}
	return p
}

package wal

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// pointDeletesMax is the most entries of a hold that are deleted one by one.
	// A range delete for each of many small holds would slow every read.
	pointDeletesMax = 32
	// sweptHoldsMax bounds the holds that one append deletes.
	sweptHoldsMax = 1024
)

// hold is entries that have their offsets but no place in the topic's order yet.
// They are stored apart, like a small topic that numbers its entries from 0, so
// trimming passes them by. A release is an entry of the topic that stands for all
// of them, and takes them along when it is trimmed.
type hold struct {
	// id is the offset of its first entry.
	id, entries, sizeBytes int64
}

// Hold is Add for an entry that no reader sees until its owner's hold is released.
func (tx *Tx) Hold(topicName string, owner int64, count int, parts ...[]byte) (offset int64) {
	l := tx.log
	t := l.topic(topicName)
	offset = t.take(count)
	h, open := t.holds[owner]
	if !open {
		h.id = offset
		t.holdIDs = append(t.holdIDs, h.id)
	}
	size := sizeOf(parts)
	h.entries++
	h.sizeBytes += size
	t.setHold(owner, h)
	t.heldBytes += size
	l.heldBytes += size
	l.backlogBytes += size
	l.touch(t)

	var place [heldHeaderBytes]byte
	putHeldHeader(place[:], offset, count)
	tx.putEntry(holdName(topicName, h.id), Entry{Offset: h.entries - 1, Count: 1, Position: h.sizeBytes}, place[:], parts)
	l.check(l.group().batch.Set(openKey(topicName, owner), h.append(nil), nil))
	p := pointer{offset, count, h.id, h.entries - 1}
	tx.scratch = p.key(tx.scratch[:0], topicName)
	l.check(l.group().batch.Set(tx.scratch, p.append(nil), nil))
	t.pointedEnd = t.next
	return offset
}

// HasHold reports whether an owner has a hold in a topic.
func (tx *Tx) HasHold(topicName string, owner int64) bool {
	t := tx.log.topics[topicName]
	return t != nil && t.holds[owner].entries > 0
}

// HeldBytes returns the size of the holds of one topic and of all topics.
func (tx *Tx) HeldBytes(topicName string) (topicBytes, totalBytes int64) {
	if t := tx.log.topics[topicName]; t != nil {
		topicBytes = t.heldBytes
	}
	return topicBytes, tx.log.heldBytes
}

// Holds calls visit for each hold. It may drop the one that it is given.
func (tx *Tx) Holds(visit func(topic string, owner int64)) {
	for name, t := range tx.log.topics {
		for owner := range t.holds {
			visit(name, owner)
		}
	}
}

// Release puts the entries of an owner's hold, if it has one, at the end of the
// topic's order. That takes one more offset.
func (tx *Tx) Release(topicName string, owner int64) {
	t, h, ok := tx.endHold(topicName, owner)
	if !ok {
		return
	}
	tx.skipHeld(t)
	t.take(1)
	t.extent.End++
	t.extent.EndPosition += h.sizeBytes
	t.releasedEnd = t.extent.End
	// The second copy outlives the trim, and tells the sweep what to delete.
	for _, prefix := range [...]byte{entryPrefix, releasePrefix} {
		tx.scratch = appendKey(tx.scratch[:0], prefix, topicName, t.extent.End-1)
		tx.put(1|ownEntryBit, t.extent.EndPosition, appendIntegers(h.append(nil), owner), nil)
	}
}

// Drop deletes an owner's hold, if it has one. Its offsets stay unused.
func (tx *Tx) Drop(topicName string, owner int64) {
	if t, h, ok := tx.endHold(topicName, owner); ok {
		tx.log.backlogBytes -= h.sizeBytes
		tx.log.expiredBytes += h.sizeBytes
		tx.log.deleteHold(t, h)
		tx.log.unswept[t] = struct{}{}
	}
}

func (tx *Tx) endHold(topicName string, owner int64) (t *topic, h hold, ok bool) {
	l := tx.log
	if t = l.topics[topicName]; t != nil {
		h, ok = t.holds[owner]
	}
	if ok {
		delete(t.holds, owner)
		i, _ := slices.BinarySearch(t.holdIDs, h.id)
		t.holdIDs = slices.Delete(t.holdIDs, i, i+1)
		t.noteEnded(h.id, tx.timeMicros)
		t.heldBytes -= h.sizeBytes
		l.heldBytes -= h.sizeBytes
		l.touch(t)
		l.check(l.group().batch.Delete(openKey(topicName, owner), nil))
	}
	return t, h, ok
}

func (t *topic) setHold(owner int64, h hold) {
	if t.holds == nil {
		t.holds = map[int64]hold{}
	}
	t.holds[owner] = h
}

// skipHeld fills the offsets that holds have taken since the topic's last entry,
// so that a missing offset always means damage. An entry must follow.
func (tx *Tx) skipHeld(t *topic) {
	for t.extent.End < t.next {
		count := min(t.next-t.extent.End, countMax)
		t.extent.End += count
		tx.scratch = appendEntryKey(tx.scratch[:0], t.name, t.extent.End-1)
		tx.put(uint32(count)|ownEntryBit, t.extent.EndPosition, nil, nil)
	}
}

// deleteHold requires mu.
func (l *Log) deleteHold(t *topic, h hold) {
	t.holdsDeleted++
	name, batch := holdName(t.name, h.id), l.group().batch
	l.dropClaims(name, func(*claim) bool { return true })
	if h.entries > pointDeletesMax {
		l.check(batch.DeleteRange(appendEntryKey(nil, name, 0), appendEntryKey(nil, name, h.entries), nil))
		return
	}
	for i := range h.entries {
		l.check(batch.Delete(appendEntryKey(nil, name, i), nil))
	}
}

// sweep deletes the holds whose releases have expired, and the pointers that lead nowhere.
func (l *Log) sweep(ctx context.Context) error {
	var spans []span
	var stale []stalePointers
	l.Append(func(*Tx) {
		for t := range l.unswept {
			before := len(stale)
			stale = t.stalePointers(stale)
			if end := min(t.extent.Kept, t.releasedEnd); t.swept < end {
				spans = append(spans, span{topic: t, end: end})
			} else if len(stale) == before {
				delete(l.unswept, t)
			}
		}
	})
	for _, s := range stale {
		if err := s.delete(ctx, l); err != nil {
			return err
		}
	}
	for _, s := range spans {
		for t := s.topic; t.swept < s.end; {
			offsets, holds, err := l.readReleases(t.name, t.swept, s.end)
			if err != nil {
				return err
			}
			receipt := l.Append(func(*Tx) {
				for i, h := range holds {
					l.deleteHold(t, h)
					l.check(l.group().batch.Delete(appendKey(nil, releasePrefix, t.name, offsets[i]), nil))
				}
				if t.swept = s.end; len(holds) == sweptHoldsMax {
					t.swept = offsets[len(holds)-1] + 1
				}
			})
			if len(holds) < sweptHoldsMax {
				break
			} else if err := receipt.Wait(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Log) readReleases(topic string, from, to int64) (offsets []int64, holds []hold, err error) {
	iter, err := l.db.NewIter(&pebble.IterOptions{
		LowerBound: appendKey(nil, releasePrefix, topic, from),
		UpperBound: appendKey(nil, releasePrefix, topic, to),
	})
	if err != nil {
		return nil, nil, err
	}
	defer iter.Close() //nolint:errcheck // It repeats iter.Error.
	for ok := iter.First(); ok && len(holds) < sweptHoldsMax; ok = iter.Next() {
		e, err := storedAt(iter)
		if err != nil {
			return nil, nil, err
		}
		offsets, holds = append(offsets, e.Offset), append(holds, e.released)
	}
	return offsets, holds, iter.Error()
}

func (l *Log) loadHolds() error {
	err := l.scan([]byte{openPrefix}, nil, func(key, value []byte) error {
		name, owner, h, ok := parseOpen(key, value)
		t := l.topics[name]
		if !ok || t == nil {
			return fmt.Errorf("a hold of topic %q: %w", name, errDamaged)
		}
		t.setHold(owner, h)
		t.holdIDs = append(t.holdIDs, h.id)
		t.heldBytes += h.sizeBytes
		l.heldBytes += h.sizeBytes
		l.backlogBytes += h.sizeBytes
		return nil
	})
	for name, t := range l.topics {
		slices.Sort(t.holdIDs)
		l.reached[name] = reach{t.stable(), t.next}
	}
	return err
}

func openKey(topic string, owner int64) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{openPrefix}, uint64(owner)), topic...)
}

// parseOpen takes a key without its first byte.
func parseOpen(key, value []byte) (topic string, owner int64, h hold, ok bool) {
	if len(key) < 8 {
		return "", 0, h, false
	}
	h, ok = parseHold(value)
	return string(key[8:]), int64(binary.BigEndian.Uint64(key)), h, ok
}

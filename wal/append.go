package wal

import (
	"context"
	"errors"
	"fmt"
)

// eagerDeleteBytes is how much of a topic must have expired to earn a range
// delete at once. Pebble sorts a memtable's range deletes anew after each one,
// so those of many quiet topics are left to the reclaimer.
const eagerDeleteBytes = 256 << 10

// topic is the sequencer's view, which runs ahead of the published one.
type topic struct {
	name   string
	extent Extent
	// next is the next offset to give out.
	next  int64
	dirty bool // listed in the open group
	// Entries below deleted are covered by a range delete, and those below
	// reclaimed have left the disk. Both start at 0 in each process.
	deleted, deletedPosition, reclaimed int64

	holds     map[int64]hold // by owner
	holdIDs   []int64        // of holds, sorted
	heldBytes int64
	ended     []endedHold
	// No pointer lies at or beyond pointedEnd, below unpointed, or from the extent's end to unpointedTail.
	pointedEnd, unpointed, unpointedTail int64
	// No release lies at or beyond releasedEnd, and the holds of those below swept are deleted.
	releasedEnd, swept int64
	// These differ while deleted holds may still be on the disk.
	holdsDeleted, holdsReclaimed int64
}

// Tx collects the changes of one append. It is valid only inside build.
type Tx struct {
	log        *Log
	timeMicros int64
	scratch    []byte
}

// Receipt tells when an append is durable. The zero value is durable already.
type Receipt struct{ outcome *outcome }

type outcome struct {
	done chan struct{}
	err  error
}

// Wait returns nil once the append and all before it are durable. After an
// error, the append may or may not be found at the next Open.
func (r Receipt) Wait(ctx context.Context) error {
	if r.outcome == nil {
		return nil
	}
	if !r.Done() {
		select {
		case <-r.outcome.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return r.outcome.err
}

// Done reports whether Wait would return at once.
func (r Receipt) Done() bool {
	if r.outcome == nil {
		return true
	}
	select {
	case <-r.outcome.done:
		return true
	default:
		return false
	}
}

// Append runs build under the sequencer and stores all that it did, or after
// a crash none of it. It does not wait for the sync; callers bound how much
// they leave unsynced. A build that does nothing yields a receipt for all
// earlier appends.
//
// build must be quick and must not call the log, except for Extent and Topics.
// It is not run if the log has failed or is closed.
func (l *Log) Append(build func(*Tx)) Receipt {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.unusable(); err != nil {
		failed := &outcome{done: make(chan struct{}), err: err}
		close(failed.done)
		return Receipt{failed}
	}

	finished := false
	defer func() {
		if !finished {
			l.failure.set(errors.New("an append panicked half-way"))
		}
	}()
	l.tx.timeMicros = max(l.clockMicros, l.options.Now().UnixMicro())
	build(&l.tx)
	finished = true

	if l.open == nil {
		return Receipt{l.newest}
	}
	receipt := Receipt{l.open.outcome}
	if batchBytes, bulkBytes := l.open.batch.Len(), l.open.bulkBytes; l.options.Replica == nil {
		if batchBytes >= groupBytesTarget || bulkBytes >= groupBulkBytesTarget {
			l.seal()
		}
	} else if batchBytes+bulkBytes >= l.groupBytesMax {
		l.seal()
		offer(l.pressed, struct{}{})
	}
	l.work.Signal()
	return receipt
}

// Add appends one entry that takes count offsets, at least one, and returns
// the first. The entry's data is a copy of the parts, concatenated. A topic's
// name has no zero byte.
func (tx *Tx) Add(topicName string, count int, parts ...[]byte) (offset int64) {
	l := tx.log
	t := l.topic(topicName)
	tx.skipHeld(t)
	offset = t.take(count)
	size := sizeOf(parts)
	t.extent.End = t.next
	t.extent.EndPosition += size
	l.backlogBytes += size
	l.touch(t)
	tx.putEntry(topicName, Entry{Offset: offset, Count: count, Position: t.extent.EndPosition}, nil, parts)
	return offset
}

// Clock returns a time, in Unix microseconds, that no entry's is beyond.
func (tx *Tx) Clock() int64 { return tx.log.clockMicros }

// AdvanceClock makes the times of all later entries lie beyond the given one.
func (tx *Tx) AdvanceClock(micros int64) {
	if l := tx.log; micros >= l.clockMicros {
		l.clockMicros, tx.timeMicros = micros+1, max(tx.timeMicros, micros+1)
		l.group().forced = true
	}
}

// topic requires mu.
func (l *Log) topic(name string) *topic {
	t := l.topics[name]
	if t == nil {
		t = &topic{name: name}
		l.topics[name] = t
	}
	return t
}

func (t *topic) take(count int) (offset int64) {
	if count < 1 || count > countMax {
		panic(fmt.Sprintf("wal: an entry cannot take %d offsets", count))
	}
	t.next += int64(count)
	return t.next - int64(count)
}

func sizeOf(parts [][]byte) (sizeBytes int64) {
	for _, part := range parts {
		sizeBytes += int64(len(part))
	}
	return sizeBytes
}

// putEntry stores an entry of a topic or a hold. Its data is head and then the parts.
func (tx *Tx) putEntry(name string, e Entry, head []byte, parts [][]byte) {
	l := tx.log
	tx.scratch = appendEntryKey(tx.scratch[:0], name, e.Offset+int64(e.Count)-1)
	dataBytes := len(head) + int(sizeOf(parts))
	if dataBytes < l.options.bulkEntryBytes {
		tx.put(uint32(e.Count), e.Position, head, parts)
		return
	}
	e.TimeMicros = tx.timeMicros
	value := l.putBulk(name, &e, tx.scratch, entryHeaderBytes+dataBytes, func(value []byte) { tx.fill(value, uint32(e.Count), e.Position, head, parts) })
	if values := l.open.values; len(values) > 0 {
		values[len(values)-1] = value
	}
}

// put stores an entry in Pebble, under the key in scratch.
func (tx *Tx) put(count uint32, position int64, head []byte, parts [][]byte) {
	l := tx.log
	op := l.group().batch.SetDeferred(len(tx.scratch), entryHeaderBytes+len(head)+int(sizeOf(parts)))
	copy(op.Key, tx.scratch)
	tx.fill(op.Value, count, position, head, parts)
	l.check(op.Finish())
}

// fill writes the value of a new entry.
func (tx *Tx) fill(value []byte, count uint32, position int64, head []byte, parts [][]byte) {
	tx.log.entriesAdded++
	tx.log.clockMicros = tx.timeMicros
	putEntryHeader(value, count, position, tx.timeMicros)
	rest := value[entryHeaderBytes:]
	rest = rest[copy(rest, head):]
	for _, part := range parts {
		rest = rest[copy(rest, part):]
	}
}

// Set stores a copy of value under key in the state.
func (tx *Tx) Set(key, value []byte) {
	tx.log.check(tx.log.group().batch.Set(tx.stateKey(key), value, nil))
}

// Delete removes key from the state.
func (tx *Tx) Delete(key []byte) {
	tx.log.check(tx.log.group().batch.Delete(tx.stateKey(key), nil))
}

func (tx *Tx) stateKey(key []byte) []byte {
	tx.scratch = append(append(tx.scratch[:0], statePrefix), key...)
	return tx.scratch
}

// Trim takes the durable entries that lie wholly below the given offset out of
// the backlog. They are retained until they expire. Holds go with their release.
func (tx *Tx) Trim(topicName string, before int64) {
	l := tx.log
	t := l.topics[topicName]
	durable := l.Extent(topicName)
	if t == nil || min(before, durable.End) <= t.extent.Start {
		return
	}
	start, position := durable.End, durable.EndPosition
	if before < durable.End {
		err := l.read(topicName, before, before+1, durable.End, nil, func(kept *stored) bool {
			start, position = kept.Offset, kept.Position-kept.sizeBytes()
			return false
		})
		if err != nil {
			l.failure.set(fmt.Errorf("topic %q: %w", topicName, err))
			l.group() // The receipt must report the failure.
			return
		}
	}
	l.backlogBytes -= position - t.extent.StartPosition
	l.retainedBytes += position - t.extent.StartPosition
	t.extent.Start, t.extent.StartPosition = start, position
	l.trimmed[t.name] = struct{}{}
	l.touch(t)
}

// Backlog returns the untrimmed bytes of one topic and of all topics. Unlike
// Extent, it counts holds, and appends that are not yet durable.
func (l *Log) Backlog(topicName string) (topicBytes, totalBytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.topics[topicName]; t != nil {
		topicBytes = t.extent.EndPosition - t.extent.StartPosition + t.heldBytes
	}
	return topicBytes, l.backlogBytes
}

func (l *Log) check(err error) {
	if err != nil {
		l.failure.set(err)
	}
}

package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"lakeward/broker"
	"lakeward/internal/consume"
	"lakeward/internal/entry"
	"lakeward/internal/tail"
)

const (
	// loadBytes is the memory of a load, unless its one batch needs more.
	loadBytes  = 1 << 20
	pieceBytes = 32 << 10
	// A load lasts for shortestLife, or loadLifeFactor times as long as its first piece took to make.
	shortestLife   = 100 * time.Millisecond
	loadLifeFactor = 4
)

// load is some batches on their way to a client, within the readers' memory. No client can
// make it last: a timer gives it up, and the tail later reads again from where it stands,
// even within a record. So one that stalls holds its piece and nothing else.
type load struct {
	// mu is never held during a write to the client.
	mu    sync.Mutex
	lease *broker.ReadLease
	// cargo is nil once the load has been given up.
	*cargo
	// end is the offset after it.
	end int64
}

type cargo struct {
	data    []byte
	batches []consume.Batch
	// reader is within batches[taken-1], before the record at offset.
	reader entry.Reader
	taken  int
	offset int64
	// event is the current record's, or empty, and after is the position that it leads to.
	event []byte
	after tail.Position
	// large says that its buffers are not worth keeping.
	large bool
}

var cargoes = sync.Pool{New: func() any { return new(cargo) }}

// begun is the start of an event, which must go on the same if it is made again.
type begun struct {
	sentBytes int
	sum       uint32
}

func (l *load) giveUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.cargo; c != nil && !c.large && cap(c.event) <= loadBytes {
		clear(c.batches)
		*c = cargo{data: c.data[:0], batches: c.batches[:0], reader: c.reader, event: c.event[:0]}
		cargoes.Put(c)
	}
	l.cargo = nil
	l.lease.Release()
}

// weightBytes is a batch as it is stored, inflated, decoded and as events, were it one record.
func weightBytes(b *consume.Batch) int {
	const batchBytes = 256
	return batchBytes + len(b.Entry.Batch) + 3*b.Entry.InflatedBytes
}

// sendLoad sends some of the records from the tail's position on, if there are any.
func (t *tailer) sendLoad() error {
	l := new(load)
	defer l.giveUp()
	if err := t.read(l); err != nil || l.cargo == nil {
		return err
	}
	var life *time.Timer
	for {
		if err := t.turns.Acquire(t.Context(), 1); err != nil {
			return err
		}
		began := time.Now()
		more, err := t.fill(l)
		t.turns.Release(1)
		if errors.Is(err, errSchemaMissing) {
			l.giveUp()
			return t.resolve(l.end)
		} else if err != nil || !more {
			return err
		}
		if life == nil {
			life = time.AfterFunc(max(shortestLife, loadLifeFactor*time.Since(began)), l.giveUp)
			defer life.Stop()
		}
		if err := t.flush(); err != nil {
			return err
		}
	}
}

// read leaves the load without cargo if there is nothing to read, or no memory for now.
func (t *tailer) read(l *load) error {
	if err := t.stream.Principal().Valid(); err != nil {
		return fmt.Errorf("%w: %w", errUnauthenticated, err)
	}
	bounds, err := t.consumer.Bounds(t.Context(), t.topic)
	if err == nil && t.at.Next < bounds.Stable {
		for roomBytes := loadBytes; err == nil && roomBytes > 0; {
			l.giveUp()
			roomBytes, err = t.readWithin(l, roomBytes)
		}
	}
	// Only now is it sure that the batches were not a successor's.
	origin, findErr := t.topicOrigin(t.Context())
	if errors.Is(findErr, broker.ErrUnknownTopic) || findErr == nil && origin != t.at.Topic {
		return fmt.Errorf("%w: topic %q was deleted", errReplaced, t.topic)
	}
	return cmp.Or(findErr, err)
}

// readWithin returns the room that the first batch needs, if that is more.
func (t *tailer) readWithin(l *load, roomBytes int) (neededBytes int, err error) {
	// The wait is bounded, so that the client keeps hearing from the server.
	ctx, cancel := context.WithTimeout(t.Context(), t.keepAlive/2)
	defer cancel()
	if l.lease, err = t.consumer.Reserve(ctx, roomBytes); err != nil {
		return 0, t.Context().Err()
	}
	c, usedBytes := cargoes.Get().(*cargo), 0
	l.cargo, c.large = c, roomBytes > loadBytes
	places := []consume.Place{{Label: consume.AllLabels, From: t.at.Next}}
	read := consume.Read{Topic: t.topic, Committed: true, Places: places, BytesMax: roomBytes / 4}
	bounds, err := t.consumer.Read(t.Context(), read, func(_ int, b *consume.Batch) bool {
		if b.Marker || b.Offset >= t.until {
			return b.Offset < t.until
		}
		if usedBytes+weightBytes(b) > roomBytes {
			if usedBytes == 0 {
				neededBytes = weightBytes(b)
			}
			return false
		}
		usedBytes += weightBytes(b)
		c.data, c.batches = append(c.data, b.Entry.Batch...), append(c.batches, *b)
		c.batches[len(c.batches)-1].Entry.Batch = c.data[len(c.data)-len(b.Entry.Batch):]
		return true
	})
	l.lease.Shrink(usedBytes)
	if l.end = min(places[0].Next, t.until); errors.Is(places[0].Err, consume.ErrOutOfRange) {
		if now, err := t.consumer.Bounds(t.Context(), t.topic); err == nil {
			bounds = now
		}
		return 0, t.expired(bounds)
	} else if err = errors.Join(err, places[0].Err); err != nil && !errors.Is(err, broker.ErrForbidden) {
		err = fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return neededBytes, err
}

var errSchemaMissing = errors.New("a record's schema is not at hand")

// fill adds events to the piece. It reports whether the load has more once that is sent.
func (t *tailer) fill(l *load) (more bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cargo == nil {
		return false, nil
	}
	records := 0
	defer func() { t.records.Add(float64(records)) }()
	for len(t.piece) < pieceBytes {
		if len(l.event) == 0 {
			if found, err := t.nextEvent(l); err != nil {
				return false, err
			} else if !found {
				if l.end > t.at.Next {
					t.at.Next, t.at.IngestedMicros = l.end, 0
				}
				return false, nil
			}
		}
		rest := l.event[t.begun.sentBytes:]
		if room := pieceBytes - len(t.piece); len(rest) > room {
			// Only an event that no piece can hold is split.
			if len(l.event) <= pieceBytes {
				break
			}
			t.piece = append(t.piece, rest[:room]...)
			t.begun = begun{t.begun.sentBytes + room, crc32.Update(t.begun.sum, crc32.IEEETable, rest[:room])}
			break
		}
		t.piece, l.event, t.begun = append(t.piece, rest...), l.event[:0], begun{}
		t.at, t.told = l.after, l.after
		records++
	}
	return true, nil
}

// nextEvent makes the event of the load's next record, if it has one.
func (t *tailer) nextEvent(l *load) (found bool, err error) {
	var record entry.Record
	if found, err = t.nextRecord(l, &record); !found {
		return false, err
	}
	if t.forgetAt > 0 && l.offset > t.forgetAt {
		t.decoder.Forget()
		t.forgetAt = 0
	}
	decoded, ok := t.decoder.Decode(&record)
	if !ok {
		// One look-up serves all of the load.
		for found {
			if found, _ = t.nextRecord(l, &record); found {
				t.decoder.Decode(&record)
			}
		}
		return false, errSchemaMissing
	}
	b := &l.batches[l.taken-1]
	l.after = tail.Position{Log: t.at.Log, Topic: t.at.Topic, Next: l.offset, IngestedMicros: b.IngestedMicros}
	l.event = tail.AppendRecord(l.event[:0], &tail.Record{After: l.after, Partition: b.Entry.Partition, Sent: &record, Decoded: decoded})
	if sent := t.begun.sentBytes; sent > 0 && (sent >= len(l.event) || crc32.ChecksumIEEE(l.event[:sent]) != t.begun.sum) {
		return false, errors.New("the topic's settings changed within a record")
	}
	return true, nil
}

func (t *tailer) nextRecord(l *load, record *entry.Record) (found bool, _ error) {
	for {
		for l.taken > 0 && l.offset < l.end && l.reader.Next(record) {
			if l.offset++; l.offset > t.at.Next {
				return true, nil
			}
		}
		if l.taken > 0 && l.reader.Err() != nil {
			return false, fmt.Errorf("%w: offset %d: %w", errUnreadable, l.offset, l.reader.Err())
		} else if l.taken == len(l.batches) {
			return false, nil
		}
		b := &l.batches[l.taken]
		l.taken, l.offset = l.taken+1, b.Offset
		if err := errors.Join(l.reader.Reset(b.Entry), t.decoder.Begin(b.Entry.Reading)); err != nil {
			return false, fmt.Errorf("%w: offset %d: %w", errUnreadable, l.offset, err)
		}
	}
}

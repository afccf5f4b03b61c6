package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/consume"
	"lakeward/internal/entry"
	"lakeward/wal"
)

// sight is what a consumer was shown at one offset: a record of a send, or a marker.
type sight struct {
	send, key string
	marker    bool
}

// consumer models an application that reads a topic. It outlives the server, and
// remembers all that it was ever told.
type consumer struct {
	name, topic string
	committed   bool
	dice        *dice
	tally       *tally
	// bookmark, if there is one, is where it starts in each life.
	bookmark *bookmark

	next   int64
	bounds consume.Bounds
	seen   map[int64]sight
	// expired has the offsets that it passed over when told that they are out of range.
	expired map[int64]bool
	fatal   error
}

func (r *run) addConsumers(d *dice) {
	r.retainsAll, r.expiry = d.chance(50), d.fork()
	for i := range 3 {
		c := &consumer{
			name: fmt.Sprint("c", i), topic: pick(d, r.topics...), committed: d.chance(50), dice: d.fork(), tally: r.tally,
			seen: map[int64]sight{}, expired: map[int64]bool{},
		}
		if i == 0 {
			c.bookmark = &bookmark{}
		}
		r.consumers = append(r.consumers, c)
	}
}

// consume runs the consumers until finish is called. In the last life they then read to the end.
func (r *run) consume(ctx context.Context, b *broker.Broker, log *wal.Log, p *process, last bool) (finish func()) {
	tailing, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, c := range r.consumers {
		if !last && c.dice.chance(25) {
			continue // It falls behind.
		}
		running.Go(func() {
			err := c.live(ctx, tailing, b, last)
			// The process's death excuses a call that failed, and no wrong answer.
			if _, wrong := errors.AsType[wrongAnswer](err); wrong || err != nil && (last || tailing.Err() == nil && !p.isDead() && log.Err() == nil) {
				c.fatal = cmp.Or(c.fatal, err)
			}
		})
	}
	// Lives are too short for the broker's own expiry to race with many reads.
	running.Go(func() {
		for d := r.expiry; !r.retainsAll && tailing.Err() == nil; time.Sleep(time.Duration(d.below(8000)) * time.Microsecond) {
			_, _ = log.Expire(pick(d, r.topics...), wal.Retention{Bytes: pick[int64](d, 0, 1000, 50_000), Age: time.Hour, Force: d.chance(50)})
		}
	})
	return func() { stop(); running.Wait() }
}

type wrongAnswer struct{ error }

func wrong(format string, args ...any) error { return wrongAnswer{fmt.Errorf(format, args...)} }

func (c *consumer) live(ctx, tailing context.Context, b *broker.Broker, last bool) error {
	stream := b.NewStream(auth.Anonymous)
	if !last {
		ctx = tailing
	}
	reader, resumed := stream.Consumer(), c.bookmark == nil
	for ctx.Err() == nil {
		draining := tailing.Err() != nil
		bounds, err := reader.Bounds(ctx, c.topic)
		switch {
		case errors.Is(err, broker.ErrUnknownTopic) && c.bounds.End > 0:
			return wrong("lost: the topic is unknown after it had %+v", c.bounds)
		case errors.Is(err, broker.ErrUnknownTopic) && draining:
			return nil //nolint:nilerr // Nothing was ever sent to it.
		case errors.Is(err, broker.ErrUnknownTopic):
			time.Sleep(time.Millisecond)
			continue
		case err == nil && !resumed:
			resumed, err = true, c.resume(ctx, stream)
		}
		if err := cmp.Or(err, c.note(bounds)); err != nil || draining && c.next == bounds.End {
			return err
		}
		if err := c.read(ctx, reader); err != nil {
			return err
		}
		if c.bookmark != nil && c.dice.chance(20) {
			if err := c.commit(ctx, stream); err != nil {
				return err
			}
		}
		// It also looks when nothing has woken it, as while a sync hangs.
		brief, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
		_ = reader.Wait(brief, c.committed, []consume.Position{{Topic: c.topic, Next: c.next}})
		if cancel(); c.dice.chance(5) {
			time.Sleep(5 * time.Millisecond)
		}
	}
	return ctx.Err()
}

func (c *consumer) note(bounds consume.Bounds) error {
	if bounds.Start < c.bounds.Start || bounds.Stable < c.bounds.Stable || bounds.End < max(c.bounds.End, c.next) {
		return wrong("taken back: the bounds are %+v after %+v, and it stands at %d", bounds, c.bounds, c.next)
	}
	c.bounds = bounds
	return nil
}

func (c *consumer) read(ctx context.Context, reader broker.Consumer) error {
	r := consume.Read{Topic: c.topic, Committed: c.committed, Places: []consume.Place{{From: c.next}}, BytesMax: pick(c.dice, 0, 1<<20)}
	var fault error
	bounds, err := reader.Read(ctx, r, func(_ int, b *consume.Batch) bool {
		fault = cmp.Or(fault, c.see(b))
		return true
	})
	if fault != nil || err != nil {
		return cmp.Or(fault, err)
	}
	place := r.Places[0]
	if c.next = max(c.next, place.Next); !errors.Is(place.Err, consume.ErrOutOfRange) {
		return cmp.Or(place.Err, c.note(bounds))
	}
	c.tally.add("consumer: out of range")
	if bounds, err = reader.Bounds(ctx, c.topic); err != nil {
		return err
	} else if bounds.Start <= c.next {
		return wrong("skipped: offset %d is said to be out of range of %+v", c.next, bounds)
	}
	for ; c.next < bounds.Start; c.next++ {
		c.expired[c.next] = true
	}
	return c.note(bounds)
}

func (c *consumer) see(b *consume.Batch) error {
	if b.Offset < c.next {
		return wrong("reordered: offset %d came when it stood at %d", b.Offset, c.next)
	}
	sights := []sight{{marker: true}}
	if !b.Marker {
		var reader entry.Reader
		var record entry.Record
		_ = reader.Reset(b.Entry) // Err repeats it.
		for sights = nil; reader.Next(&record); {
			sights = append(sights, sight{send: b.Entry.Client, key: string(record.Key)})
		}
		if _, err := entry.CheckHeader(b.Entry.Batch); err != nil || reader.Err() != nil || len(sights) != b.Count {
			return wrong("changed: the batch at offset %d: %v, %v", b.Offset, err, reader.Err())
		}
	}
	for i, s := range sights {
		offset := b.Offset + int64(i)
		if before, ok := c.seen[offset]; ok && before != s {
			return wrong("taken back: offset %d was %+v and is %+v", offset, before, s)
		}
		c.seen[offset] = s
	}
	c.next = b.Offset + int64(b.Count)
	return nil
}

// check holds what the consumer saw against the topic's rows, which are known to be right.
func (c *consumer) check(rows []row, sends map[string]*send, retainsAll bool) error {
	if retainsAll && len(c.expired) > 0 {
		return fmt.Errorf("skipped: %d offsets were out of range, though all are within the retention", len(c.expired))
	}
	stored, commits := map[int64]sight{}, map[*transaction]bool{}
	for _, row := range rows {
		offset := row.Meta.Offset
		stored[offset] = sight{send: row.Meta.Client, key: row.Meta.Key}
		if t := sends[row.Meta.Client].batch.transaction; t != nil {
			commits[t] = true
		}
		if s, ok := c.seen[offset]; !ok && !c.expired[offset] {
			return fmt.Errorf("skipped: %s at offset %d", row.Meta.Key, offset)
		} else if ok && s != stored[offset] {
			return fmt.Errorf("taken back: offset %d was %+v and is %+v", offset, s, stored[offset])
		}
	}
	markers := 0
	for offset, s := range c.seen {
		switch from := sends[s.send]; {
		case stored[offset] == s:
		case s.marker:
			markers++
			c.tally.add("consumer: marker")
		case from.batch.transaction == nil || from.batch.transaction.committed:
			return fmt.Errorf("taken back: %s was at offset %d, and no row is", s.key, offset)
		case c.committed:
			return fmt.Errorf("invented: %s is from a transaction that was not committed", s.key)
		case from.result.Err == nil && c.seen[from.result.Offset].key != from.batch.records[0].key:
			return fmt.Errorf("reordered: %s was shown at offset %d, and its batch acknowledged at %d", s.key, offset, from.result.Offset)
		default:
			c.tally.add("consumer: record of an open transaction that aborted")
		}
	}
	if markers > len(commits) || markers < len(commits) && len(c.expired) == 0 {
		return fmt.Errorf("invented: %d markers for %d commits", markers, len(commits))
	}
	return nil
}

package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lakeward/internal/consume"
	"lakeward/internal/entry"
	"lakeward/wal"
)

const (
	// offersMax ends a read whose markers are many, and its places too.
	offersMax = 1 << 16
	// aheadBytesSpare is how much all scans of a read may read ahead beyond its BytesMax.
	// A place that declines its first batch wastes all that was read ahead for it.
	aheadBytesSpare = 16 << 20
)

// Read offers visit, in the order of the offsets, each batch that belongs to one of
// the places. A place ends at the first that visit does not take. The batch is valid
// during the visit, which must not wait for anything. The work of a call is bounded,
// so it may end early; each place's Next says how far it got.
//
// The bounds that it returns are those up to which it read. After an error, what
// was visited is still good.
func (c Consumer) Read(ctx context.Context, r consume.Read, visit func(place int, b *consume.Batch) (taken bool)) (consume.Bounds, error) {
	for i := range r.Places {
		r.Places[i].Next, r.Places[i].Err = r.Places[i].From, nil
	}
	t, err := c.find(ctx, r.Topic)
	if err != nil {
		return consume.Bounds{}, err
	}
	b := c.broker
	p := pass{Read: r, visit: visit}
	bounds := b.bounds(r.Topic)
	for i := range r.Places {
		switch place := &r.Places[i]; {
		case checkLabel(t, place.Label) != nil:
			place.Err = checkLabel(t, place.Label)
		case place.From < bounds.Start || place.From > bounds.End:
			place.Err = outOfRange(r.Topic, place.From, bounds)
		case place.From < bounds.Limit(r.Committed):
			p.waiting = append(p.waiting, i)
		}
	}
	if len(p.waiting) == 0 {
		return bounds, nil
	}
	if err := b.readers.scans.Acquire(ctx, 1); err != nil {
		return bounds, err
	}
	defer b.readers.scans.Release(1)
	return bounds, p.run(ctx, b, bounds.Limit(r.Committed))
}

func outOfRange(topic string, offset int64, b consume.Bounds) error {
	return fmt.Errorf("topic %q: %w: got %d, and it can be read from %d to %d; older records are in its table", topic, consume.ErrOutOfRange, offset, b.Start, b.End)
}

// pass is one Read. A place waits until the pass reaches it, and is then open until it ends.
type pass struct {
	consume.Read
	visit func(int, *consume.Batch) bool

	waiting []int           // by From
	open    map[int32][]int // by label
	// earliest is each label's lowest From, so that its batches can be read ahead.
	earliest map[int32]int64

	takenBytes, offers int
	batch              consume.Batch
	err                error
}

// run scans once for each run of places that follow closely on one another.
func (p *pass) run(ctx context.Context, b *Broker, limit int64) error {
	slices.SortStableFunc(p.waiting, func(i, j int) int { return cmp.Compare(p.Places[i].From, p.Places[j].From) })
	p.open, p.earliest = map[int32][]int{}, map[int32]int64{}
	for _, i := range slices.Backward(p.waiting) {
		p.earliest[p.Places[i].Label] = p.Places[i].From
	}
	spareBytes := aheadBytesSpare
	for first := true; len(p.waiting) > 0 && len(p.open) == 0 && !p.full(); first = false {
		aheadBytes := max(p.BytesMax-p.takenBytes, 0)
		if !first {
			aheadBytes = min(aheadBytes, spareBytes)
			spareBytes -= aheadBytes
		}
		from := p.Places[p.waiting[0]].From
		p.reach(from + 1)
		scan := wal.Scan{Topic: p.Topic, From: from, To: limit, AheadBytes: int64(aheadBytes), Wanted: p.wants}
		next, err := b.log.Scan(ctx, scan, p.offer)
		if p.err != nil {
			return p.err
		}
		p.reach(next)
		lost := errors.Is(err, wal.ErrNotKept)
		for _, places := range p.open {
			for _, i := range places {
				place := &p.Places[i]
				// One that has moved keeps what it got, and hears of the loss at its next read.
				if place.Next = max(next, place.From); lost && place.Next == place.From {
					place.Err = outOfRange(p.Topic, place.From, b.bounds(p.Topic))
				}
			}
		}
		if lost {
			clear(p.open)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) full() bool {
	return p.takenBytes > 0 && p.takenBytes >= p.BytesMax || p.offers >= offersMax
}

// reach opens the places that stand below an offset.
func (p *pass) reach(end int64) {
	for ; len(p.waiting) > 0 && p.Places[p.waiting[0]].From < end; p.waiting = p.waiting[1:] {
		place := &p.Places[p.waiting[0]]
		p.open[place.Label] = append(p.open[place.Label], p.waiting[0])
	}
}

func (p *pass) wants(end int64, head []byte) bool {
	for _, label := range [...]int32{entry.PartitionOf(head), consume.AllLabels} {
		if from, ok := p.earliest[label]; ok && from < end {
			return true
		}
	}
	return false
}

func (p *pass) offer(e *wal.Scanned) bool {
	p.reach(e.Offset + int64(e.Count))
	p.batch = consume.Batch{Offset: e.Offset, Count: e.Count, IngestedMicros: e.TimeMicros, Marker: e.Release, ProducerID: e.Owner}
	if e.Release {
		for label := range p.open {
			p.offerTo(label)
		}
	} else {
		if p.batch.Entry, p.err = entry.Parse(e.Data); p.err != nil {
			p.err = fmt.Errorf("topic %q, offset %d: %w", p.Topic, e.Offset, p.err)
			return false
		}
		if label := p.batch.Entry.Partition; label != consume.AllLabels {
			p.offerTo(label)
		}
		p.offerTo(consume.AllLabels)
	}
	return len(p.open) > 0 && !p.full()
}

func (p *pass) offerTo(label int32) {
	places, ok := p.open[label]
	if !ok {
		return
	}
	left := slices.DeleteFunc(places, func(i int) bool {
		p.offers++
		place := &p.Places[i]
		if !p.visit(i, &p.batch) {
			place.Next = max(place.From, p.batch.Offset)
			return true
		}
		place.Next = p.batch.Offset + int64(p.batch.Count)
		p.takenBytes += len(p.batch.Entry.Batch)
		return false
	})
	if len(left) > 0 {
		p.open[label] = left
		return
	}
	delete(p.open, label)
	delete(p.earliest, label)
	// Should a request name a label twice, the later place must not miss a batch.
	if i := slices.IndexFunc(p.waiting, func(i int) bool { return p.Places[i].Label == label }); i >= 0 {
		p.earliest[label] = p.Places[p.waiting[i]].From
	}
}

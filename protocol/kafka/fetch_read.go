package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"lakeward/internal/consume"
	"lakeward/internal/entry"
)

// poll reads until there is something to tell the client, or its time is up. It holds
// no batch while it waits.
func (f *fetchAnswer) poll(ctx context.Context, turns []*fetchTopic) {
	// A read's work is bounded, and a fetch that a shutdown cuts short still gets its answer.
	reading := context.WithoutCancel(ctx)
	if f.bytesMin > 1 {
		f.awaitBytes(reading)
	}
	for last := f.bytesMin != 1; ; {
		for _, t := range turns {
			f.read(reading, t)
		}
		switch {
		case f.found:
			return
		case f.memory.lacking > 0:
			f.release() // Or it might wait for its own memory.
			if !f.memory.await(ctx) {
				return
			}
			continue
		case last || f.failed():
			return
		}
		var positions []consume.Position
		for _, t := range turns {
			for i := range t.places {
				place := &t.places[i]
				if place.From = place.Next; f.markers && place.Next > t.partitions[i].asked && time.Until(f.deadline) > gapWait {
					f.deadline = time.Now().Add(gapWait)
				}
			}
			positions = appendPosition(positions, t.Name, t.places)
		}
		last = !f.wait(positions)
	}
}

// awaitBytes counts what arrives, each batch once, until it amounts to bytesMin.
func (f *fetchAnswer) awaitBytes(ctx context.Context) {
	counted := make([][]consume.Place, len(f.topics))
	for i := range f.topics {
		counted[i] = slices.Clone(f.topics[i].places)
	}
	for missing := f.bytesMin; ; {
		var positions []consume.Position
		for i, places := range counted {
			t := &f.topics[i]
			read := consume.Read{Topic: t.Name, Committed: f.committed, Places: places, BytesMax: missing}
			before := missing
			_, err := f.consumer.Read(ctx, read, func(_ int, b *consume.Batch) bool {
				missing -= len(b.Entry.Batch)
				return true
			})
			for j := range places {
				if missing <= 0 || cmp.Or(err, places[j].Err, t.partitions[j].err) != nil {
					return
				}
				if missing == before && t.places[j].From == places[j].From {
					t.places[j].From = places[j].Next
				}
				places[j].From = places[j].Next
			}
			positions = appendPosition(positions, t.Name, places)
		}
		if !f.wait(positions) {
			return
		}
	}
}

func appendPosition(positions []consume.Position, topic string, places []consume.Place) []consume.Position {
	if len(places) == 0 {
		return positions
	}
	hindmost := slices.MinFunc(places, func(a, b consume.Place) int { return cmp.Compare(a.Next, b.Next) })
	return append(positions, consume.Position{Topic: topic, Next: hindmost.Next})
}

// wait reports false once the fetch's time is up.
func (f *fetchAnswer) wait(positions []consume.Position) bool {
	ctx, cancel := context.WithDeadline(f.waits, f.deadline)
	defer cancel()
	return len(positions) > 0 && ctx.Err() == nil && f.consumer.Wait(ctx, f.committed, positions) == nil
}

func (f *fetchAnswer) failed() bool {
	return slices.ContainsFunc(f.topics, func(t fetchTopic) bool {
		return slices.ContainsFunc(t.partitions, func(p fetchPartition) bool { return p.err != nil })
	})
}

// read takes what the limits allow of one topic.
func (f *fetchAnswer) read(ctx context.Context, t *fetchTopic) {
	read := consume.Read{Topic: t.Name, Committed: f.committed, Places: t.places, BytesMax: max(f.bytesMax-f.bytes, 0)}
	var err error
	t.bounds, err = f.consumer.Read(ctx, read, func(i int, b *consume.Batch) bool { return f.take(&t.partitions[i], b) })
	for i := range t.partitions {
		p := &t.partitions[i]
		p.err = cmp.Or(err, p.err, t.places[i].Err)
	}
}

// take copies a batch into the answer, which is its only copy on the way to the socket.
// As in Kafka, the answer's first batch goes whatever its size, and no other beyond a limit.
func (f *fetchAnswer) take(p *fetchPartition, b *consume.Batch) bool {
	size := len(b.Entry.Batch)
	if b.Marker {
		// Every label shows every marker. One that follows no records is left to the gap.
		if size = entry.MarkerBytes; !f.markers || p.bytes == 0 {
			return true
		}
	}
	if p.err != nil || f.found && (p.bytes+size > p.bytesMax || f.bytes+size > f.bytesMax) {
		return false
	}
	if described, _ := entry.Describe(b.Entry.Batch); described.Codec == entry.Zstd && !f.zstd {
		if p.bytes == 0 {
			p.err = errZstdFetchVersion
		}
		return false
	}
	batch := f.memory.take(size)
	if batch == nil {
		return false
	}
	if b.Marker {
		entry.PutMarker(batch, b.Offset, b.ProducerID, b.IngestedMicros/1000)
	} else {
		copy(batch, b.Entry.Batch)
		entry.Serve(batch, b.Offset, b.IngestedMicros/1000)
	}
	p.parts = appendPart(p.parts, batch)
	p.last, p.end, p.bytes = batch, b.Offset+int64(b.Count), p.bytes+size
	f.bytes, f.found = f.bytes+size, true
	return true
}

// appendPart joins parts that lie side by side.
func appendPart(parts [][]byte, part []byte) [][]byte {
	if n := len(parts) - 1; n >= 0 {
		if last := parts[n]; cap(last) > len(last) && &last[:len(last)+1][len(last)] == &part[0] {
			parts[n] = last[:len(last)+len(part)]
			return parts
		}
	}
	return append(parts, part)
}

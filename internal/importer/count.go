package importer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Every format starts with an offset and a length, and has its magic byte here.
	batchPrefixBytes, atMagic    = 12, 16
	transactionalBit, controlBit = 0x10, 0x20
)

// tally counts a partition's committed records at the source. It shares little
// with the copy: it has its own fetches, adds up batch headers instead of
// decoding records, and judges transactions itself. It follows close behind the
// copy, before retention or compaction can change the range.
type tally struct {
	position int64
	// resumed is the cursor as this run found it. What lies before its position
	// is counted apart, since the source has had time to remove some of it.
	resumed          cursor
	earlier, current stretch
}

// stretch is a range's records, and those of its offsets that the source no
// longer has, each of which may or may not have held one.
type stretch struct{ records, goneOffsets int64 }

func newTally(c cursor) tally { return tally{position: c.Start, resumed: c} }

// ahead returns the stretch that is being counted, and where it ends.
func (t *tally) ahead(copied int64) (*stretch, int64) {
	if t.position < t.resumed.Position {
		return &t.earlier, t.resumed.Position
	}
	return &t.current, copied
}

func (r *run) countFetched(ctx context.Context, p *partition, f *fetched) error {
	t := &p.tally
	s, end := t.ahead(p.Position)
	switch err := kerr.ErrorForCode(f.ErrorCode); {
	case errors.Is(err, kerr.OffsetOutOfRange):
		first, err := r.firstAfter(ctx, p, t.position)
		if err == nil {
			s.goneOffsets += min(first, end) - t.position
			t.position = min(first, end)
		}
		return err
	case err != nil:
		return sourceError(p.String(), err)
	}
	counted, next, err := countCommitted(f, t.position, end, r.source.decompressor)
	if err != nil {
		return fmt.Errorf("%s: counting from offset %d: %w", p, t.position, err)
	}
	t.position, s.records, s.goneOffsets = next, s.records+counted.records, s.goneOffsets+counted.goneOffsets
	return nil
}

// countCommitted counts the part of [from, to) that a fetch has, and returns where that ends.
func countCommitted(f *fetched, from, to int64, decompressor kgo.Decompressor) (s stretch, next int64, err error) {
	aborted := aborts{}
	for _, a := range f.AbortedTransactions {
		aborted[a.ProducerID] = append(aborted[a.ProducerID], a.FirstOffset)
	}
	next = from
	for batch := range batches(f.RecordBatches) {
		if next >= to {
			break
		}
		end, committed := min(batch.next, to), aborted.pass(batch)
		if end <= next {
			continue
		}
		present, err := batch.recordsWithin(next, end, decompressor)
		if err != nil {
			return s, next, err
		}
		s.goneOffsets, next = s.goneOffsets+end-next-present, end
		if committed {
			s.records += present
		}
	}
	return s, next, nil
}

// aborts holds the first offsets of each producer's aborted transactions, until
// their markers are passed.
type aborts map[int64][]int64

// pass reports whether a batch is committed data. It must see each batch, in order.
func (a aborts) pass(batch rawBatch) bool {
	h := batch.header
	if h == nil || h.Attributes&(transactionalBit|controlBit) == 0 {
		return true
	}
	begun := func(first int64) bool { return first < batch.next }
	if h.Attributes&controlBit != 0 {
		a[h.ProducerID] = slices.DeleteFunc(a[h.ProducerID], begun)
		return false
	}
	return !slices.ContainsFunc(a[h.ProducerID], begun)
}

// rawBatch is a batch as the source stores it. One from before Kafka 0.11 has no header.
type rawBatch struct {
	data   []byte
	header *kmsg.RecordBatch
	next   int64
}

// batches yields the whole batches in a fetch, which may end in part of one.
func batches(data []byte) iter.Seq[rawBatch] {
	return func(yield func(rawBatch) bool) {
		for len(data) > atMagic {
			size := batchPrefixBytes + int64(binary.BigEndian.Uint32(data[8:]))
			if size <= atMagic || size > int64(len(data)) {
				return
			}
			// An old compressed set has the offset of its last message.
			batch := rawBatch{data: data[:size], next: int64(binary.BigEndian.Uint64(data)) + 1}
			if header := new(kmsg.RecordBatch); data[atMagic] >= 2 && header.ReadFrom(batch.data) == nil {
				batch.header, batch.next = header, batch.next+int64(header.LastOffsetDelta)
			}
			if data = data[size:]; !yield(batch) {
				return
			}
		}
	}
}

// recordsWithin decodes a batch only if its header cannot tell: it has none, or
// compaction has left gaps in a batch that the range cuts through.
func (b rawBatch) recordsWithin(from, to int64, decompressor kgo.Decompressor) (count int64, err error) {
	if h := b.header; h != nil && from <= h.FirstOffset && b.next <= to {
		return int64(h.NumRecords), nil
	} else if h != nil && h.NumRecords == h.LastOffsetDelta+1 {
		return max(0, to-max(from, h.FirstOffset)), nil
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: from, KeepControlRecords: true}
	decoded, _ := kgo.ProcessFetchPartition(options, &fetched{RecordBatches: b.data}, decompressor, nil)
	for _, record := range decoded.Records {
		if record.Offset < to {
			count++
		}
	}
	return count, decoded.Err
}

package broker

import (
	"context"

	"lakeward/internal/entry"
)

// checkLegacySets checks the outside of a request's message sets, and leases
// the memory for their batches in one go, before any is converted. It returns
// them by their place in the request.
func (s *Stream) checkLegacySets(ctx context.Context, r *Request, items []item) (sets map[int]entry.LegacySet) {
	roomBytes := 0
	for i, batch := range r.Batches {
		it := &items[i]
		if it.Err != nil || !entry.IsLegacy(batch.Data) {
			continue
		}
		set, err := entry.CheckLegacy(batch.Data)
		if it.Err = err; err != nil {
			continue
		}
		if sets == nil {
			sets = map[int]entry.LegacySet{}
		}
		sets[i] = set
		roomBytes += set.RoomBytes()
	}
	if sets == nil {
		return nil
	}
	if err := r.Lease.Extend(ctx, r.Deadline, roomBytes); err != nil {
		for i := range sets {
			items[i].Err = err
		}
	}
	return sets
}

// convert replaces a message set with a record batch, and returns how much
// inflating that may have taken.
func (s *Stream) convert(ctx context.Context, r *Request, set entry.LegacySet, batch *Batch, it *item) (spentBytes int) {
	o := &s.broker.options
	c := entry.Conversion{Set: set, BatchBytesMax: o.BatchBytesMax, RecordsMax: o.BatchRecordsMax, Grow: r.Lease.Grow}
	if set.Codec == entry.Uncompressed {
		spentBytes, it.Err = s.reader.Convert(&c, o.InflatedBytesMax)
	} else if spentBytes, it.Err = s.broker.inflation.Convert(ctx, r.Deadline, r.Lease, &c); it.Err != nil {
		spentBytes = o.InflatedBytesMax // It may have failed at the very end.
	}
	if it.Err == nil {
		batch.Data, it.size, it.inflatedBytes = c.Batch, len(c.Batch), c.InflatedBytes
		it.batch, _ = entry.Describe(c.Batch)
	}
	return spentBytes
}

package broker

import (
	"context"
	"errors"
	"fmt"

	"lakeward/internal/entry"
)

// requestInflationFactor times the limit for a batch bounds the inflating that
// one request can ask for.
const requestInflationFactor = 16

// checkBatches makes sure that the table path can read whatever is stored.
func (s *Stream) checkBatches(ctx context.Context, r *Request, items []item) {
	type label struct {
		topic     string
		partition int32
	}
	seen := map[label]bool{}
	inflatedBytesMax := int64(s.broker.options.InflatedBytesMax)
	allowanceBytes := requestInflationFactor * inflatedBytesMax
	for i, batch := range r.Batches {
		if size, limit := len(batch.Data), s.broker.options.BatchBytesMax; size > limit && items[i].Err == nil {
			items[i].Err = fmt.Errorf("%w: it has %d bytes and the limit is %d; send smaller batches", ErrTooLarge, size, limit)
		}
	}
	legacySets := s.checkLegacySets(ctx, r, items)
	for i, batch := range r.Batches {
		it := &items[i]
		set, legacy := legacySets[i]
		switch {
		case it.Err != nil:
		case it.idempotent && seen[label{batch.Topic, batch.Partition}]:
			// Two batches of a producer would be checked against the same state.
			it.Err = fmt.Errorf("%w: the request names its partition twice", ErrInvalid)
			it.idempotent = false
		case allowanceBytes <= 0 && anyRefused(items[:i]):
			it.Err = ErrWithheld
		case allowanceBytes <= 0:
			it.Err = fmt.Errorf("%w: its request inflates to more than %d bytes; send smaller requests", ErrTooLarge, requestInflationFactor*inflatedBytesMax)
		case legacy:
			seen[label{batch.Topic, batch.Partition}] = true
			allowanceBytes -= int64(s.convert(ctx, r, set, &r.Batches[i], it))
		default:
			seen[label{batch.Topic, batch.Partition}] = true
			it.Err = s.checkBatch(ctx, r, &r.Batches[i], it)
			allowanceBytes -= int64(it.inflatedBytes)
			if it.batch.Codec != entry.Uncompressed && (errors.Is(it.Err, ErrTooLarge) || errors.Is(it.Err, ErrInvalid)) {
				allowanceBytes -= inflatedBytesMax // It may have failed at the very end.
			}
		}
	}
}

func (s *Stream) checkBatch(ctx context.Context, r *Request, b *Batch, it *item) (err error) {
	o, data, batch := &s.broker.options, b.Data, it.batch
	built := b.Built && batch.Count > 0 && batch.Codec == entry.Uncompressed && entry.RecordsBytes(data) <= o.InflatedBytesMax
	if !built {
		batch, err = entry.CheckHeader(data)
	}
	switch {
	case err != nil:
	case batch.Count > o.BatchRecordsMax:
		err = fmt.Errorf("%w: it has %d records and the limit is %d; send smaller batches", ErrTooLarge, batch.Count, o.BatchRecordsMax)
	case built:
		it.inflatedBytes = entry.RecordsBytes(data)
	case batch.Codec == entry.Uncompressed:
		it.inflatedBytes, err = s.reader.CheckRecords(data, o.InflatedBytesMax)
	default:
		it.inflatedBytes, it.ticket, err = s.broker.inflation.Check(ctx, r.Deadline, r.Lease, data)
	}
	return err
}

// checkReadings also leases the memory of the schemas, of which the WAL takes a copy for each batch.
func checkReadings(ctx context.Context, r *Request, items []item) {
	for i := range items {
		it, reading := &items[i], &r.Batches[i].Reading
		if it.Err == nil {
			it.Err = reading.Check()
		}
		if it.Err == nil && reading.Schema != "" {
			it.Err = r.Lease.Extend(ctx, r.Deadline, len(reading.Schema))
		}
	}
}

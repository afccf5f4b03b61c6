package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/entry"
)

// offsetHeader holds a record's offset at the source, in decimal.
const offsetHeader = "lakeward.source.offset"

const (
	batchBytesTarget = 1 << 20
	// recordBytesMax is what the server inflates at most. It judges smaller records itself.
	recordBytesMax = 64 << 20
	// inflatedBytesTarget ends the decoding of a fetch. The rest is fetched again.
	inflatedBytesTarget = 8 << 20
)

// copyFetched sends the server what the source has answered for a partition.
func (r *run) copyFetched(ctx context.Context, p *partition, f *fetched) (err error) {
	defer func() {
		if errors.Is(err, errMoved) {
			err = passing{fmt.Errorf("%s: the server has these records already; another import may be running, which does no harm", p), true}
		}
	}()
	switch err := kerr.ErrorForCode(f.ErrorCode); {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return r.skipLost(ctx, p)
	case err != nil:
		return sourceError(p.String(), err)
	case f.DivergingEpoch.EndOffset >= 0:
		return truncated(p, f.DivergingEpoch.EndOffset)
	}
	if p.probed = true; r.following {
		p.end = max(p.end, f.HighWatermark)
	}
	if f.LastStableOffset <= p.Position && p.Position < min(p.end, f.HighWatermark) && !r.following {
		r.remind("open "+p.Source, "Waiting: %s has an open transaction at offset %d, which hides what follows until its producer or its time-out ends it.", p, f.LastStableOffset)
	}
	// The source may have lost records that were there at the start and were not copied.
	if f.HighWatermark >= p.Position && f.HighWatermark < p.end {
		return passing{error: fmt.Errorf("%s: the source's end has gone back from offset %d to %d", p, p.end, f.HighWatermark)}
	}

	options := kgo.ProcessFetchPartitionOpts{Offset: p.Position, IsolationLevel: kgo.ReadCommitted()}
	decoded, next := kgo.ProcessFetchPartition(options, f, &rationed{Decompressor: r.source.decompressor}, nil)
	if decoded.Err != nil && !errors.Is(decoded.Err, errRationed) {
		return fmt.Errorf("%s: the batch at offset %d cannot be read: %w; check it with kafka-dump-log", p, next, decoded.Err)
	}
	next = min(next, p.end)
	records := slices.DeleteFunc(decoded.Records, func(record *kgo.Record) bool { return record.Offset >= next })
	for p.Position < next {
		count, sizeBytes := batchable(records)
		to := next
		if count < len(records) {
			to = records[count].Offset
		}
		if err := r.send(ctx, p, records[:count], sizeBytes, to, markBefore(f.RecordBatches, to)); err != nil {
			return err
		}
		records = records[count:]
	}
	return nil
}

// batchable returns how many records make the next batch. A large one goes alone.
func batchable(records []*kgo.Record) (count, sizeBytes int) {
	for _, record := range records {
		size := len(record.Key) + len(record.Value) + 2*len(offsetHeader)
		for _, h := range record.Headers {
			size += len(h.Key) + len(h.Value) + 2
		}
		if count > 0 && sizeBytes+size > batchBytesTarget {
			break
		}
		count, sizeBytes = count+1, sizeBytes+size
	}
	return count, sizeBytes
}

func (r *run) send(ctx context.Context, p *partition, records []*kgo.Record, sizeBytes int, to int64, mark string) error {
	err := errTooLarge
	if sizeBytes <= recordBytesMax {
		err = r.Server.store(ctx, p, to, mark, encode(records))
	}
	if errors.Is(err, errTooLarge) && len(records) == 1 {
		if !r.SkipOversized {
			return fmt.Errorf("%s: the record at offset %d has about %d bytes, which is %w; add --skip-oversized to go on without it", p, records[0].Offset, sizeBytes, err)
		}
		r.notice("Skipping: %s, offset %d has about %d bytes, which is beyond the server's limits.", p, records[0].Offset, sizeBytes)
		records, err = nil, r.Server.store(ctx, p, to, mark, nil)
	}
	if err != nil {
		return err
	}
	p.Position, p.Mark, p.Records = to, mark, p.Records+int64(len(records))
	return nil
}

func (r *run) skipLost(ctx context.Context, p *partition) error {
	first, err := r.firstAfter(ctx, p, p.Position)
	if err != nil {
		return err
	}
	if !r.SkipLost {
		return lost(p, p.Position, first)
	}
	r.notice("Skipping: the source has removed offsets %d to %d of %s.", p.Position, first-1, p)
	return r.send(ctx, p, nil, 0, first, "")
}

func encode(records []*kgo.Record) []byte {
	var builder entry.Builder
	var headers []entry.RecordHeader
	var digits []byte
	for _, record := range records {
		headers = headers[:0]
		for _, h := range record.Headers {
			headers = append(headers, entry.RecordHeader{Key: h.Key, Value: h.Value})
		}
		digits = strconv.AppendInt(digits[:0], record.Offset, 10)
		headers = append(headers, entry.RecordHeader{Key: offsetHeader, Value: digits})
		builder.Add(timestampMillis(record), record.Key, record.Value, headers...)
	}
	return builder.Compressed()
}

// timestampMillis undoes franz-go's conversion to nanoseconds, which overflows
// after the year 2262, as when a producer has sent microseconds. A million is 2^6
// times an odd number, and that has an inverse modulo 2^64, so 58 bits survive.
func timestampMillis(record *kgo.Record) int64 {
	if record.Attrs.TimestampType() < 0 {
		return -1
	}
	const inverseOf15625 = 0x790fb65668c26139
	return record.Timestamp.UnixNano() * inverseOf15625 >> 6
}

// markBefore returns the leader epoch of the offset before the given one. With
// it, the source can tell later whether its log is still the one that was read.
func markBefore(data []byte, offset int64) string {
	for batch := range batches(data) {
		if batch.header != nil && batch.header.FirstOffset < offset && offset <= batch.next && batch.header.PartitionLeaderEpoch >= 0 {
			return strconv.Itoa(int(batch.header.PartitionLeaderEpoch))
		}
	}
	return ""
}

var errRationed = errors.New("enough is inflated for now")

// rationed inflates batches until their sum passes inflatedBytesTarget.
type rationed struct {
	kgo.Decompressor
	inflatedBytes int
}

func (d *rationed) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if d.inflatedBytes >= inflatedBytesTarget {
		return nil, errRationed
	}
	data, err := d.Decompressor.Decompress(src, codec)
	d.inflatedBytes += len(data)
	return data, err
}

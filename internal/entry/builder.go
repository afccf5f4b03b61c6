package entry

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// LostHeader marks a record with an empty value as standing for one that a
// damaged WAL lost. Its value says when that one was acknowledged.
const LostHeader = "lakeward.lost"

// RecordHeader is one of a record's headers. A nil Value is null.
type RecordHeader struct {
	Key   string
	Value []byte
}

// Builder makes an uncompressed batch from records, for doors whose clients
// send no Kafka batches. The zero value is empty and ready.
type Builder struct {
	batch, record                []byte
	count                        int
	firstTimestamp, maxTimestamp int64
}

// Add appends a copy of a record. A nil key or value is null, and a timestamp
// of -1 is none.
func (b *Builder) Add(timestampMillis int64, key, value []byte, headers ...RecordHeader) {
	if b.count == 0 {
		b.batch = append(b.batch[:0], make([]byte, batchHeaderBytes)...)
		b.firstTimestamp, b.maxTimestamp = timestampMillis, timestampMillis
	}
	b.maxTimestamp = max(b.maxTimestamp, timestampMillis)
	r := b.record[:0]
	r = append(r, 0) // The attributes are unused.
	r = binary.AppendVarint(r, timestampMillis-b.firstTimestamp)
	r = binary.AppendVarint(r, int64(b.count))
	r = appendNullable(appendNullable(r, key), value)
	r = binary.AppendVarint(r, int64(len(headers)))
	for _, h := range headers {
		r = append(binary.AppendVarint(r, int64(len(h.Key))), h.Key...)
		r = appendNullable(r, h.Value)
	}
	b.record = r
	b.batch = appendNullable(b.batch, r)
	b.count++
}

func appendNullable(dst, field []byte) []byte { return append(appendLength(dst, field), field...) }

func appendLength(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return binary.AppendVarint(dst, int64(len(field)))
}

// Count returns the number of records added.
func (b *Builder) Count() int { return b.count }

// Reset empties the builder and keeps its memory.
func (b *Builder) Reset() { b.count = 0 }

// Batch returns the records as a batch without a producer id, or nil if there
// are none. It is valid until the next Add.
func (b *Builder) Batch() []byte {
	if b.count == 0 {
		return nil
	}
	seal(b.batch, Uncompressed, b.count, b.firstTimestamp, b.maxTimestamp)
	return b.batch
}

// seal fills in the header of a batch without a producer id.
func seal(data []byte, codec Codec, count int, firstTimestamp, maxTimestamp int64) {
	order := binary.BigEndian
	order.PutUint32(data[atLength:], uint32(len(data)-atLeaderEpoch))
	data[atMagic] = batchMagic
	order.PutUint16(data[atAttributes:], uint16(codec))
	order.PutUint32(data[atLastOffsetDelta:], uint32(count-1))
	order.PutUint64(data[atFirstTimestamp:], uint64(firstTimestamp))
	order.PutUint64(data[atMaxTimestamp:], uint64(maxTimestamp))
	order.PutUint64(data[atProducerID:], math.MaxUint64)
	order.PutUint16(data[atProducerEpoch:], math.MaxUint16)
	order.PutUint32(data[atFirstSequence:], math.MaxUint32)
	order.PutUint32(data[atCount:], uint32(count))
	order.PutUint32(data[atCRC:], crc32.Checksum(data[atAttributes:], castagnoli))
}

// Entry returns a new WAL entry of the records, of which there must be at
// least one. It fills in h.InflatedBytes itself.
func (b *Builder) Entry(h Header) []byte {
	batch := b.Batch()
	h.InflatedBytes = len(batch) - batchHeaderBytes
	return append(h.Append(nil), batch...)
}

package entry

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"

	"lakeward/internal/recycle"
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
	batch                        []byte
	pooled                       *[]byte
	count                        int
	firstTimestamp, maxTimestamp int64
}

var builderBuffers recycle.Buffers

// recordFramingBytesMax covers a record's attributes, timestamp, offset, three lengths and count of no headers.
const recordFramingBytesMax = 1 + binary.MaxVarintLen64 + 4*binary.MaxVarintLen32 + 1

// BatchBytes bounds the size of a batch of records without headers, whose keys and values have dataBytes in all.
func BatchBytes(records, dataBytes int) int {
	return batchHeaderBytes + records*recordFramingBytesMax + dataBytes
}

// Grow makes room for so many more bytes, with memory from a pool that all builders share.
func (b *Builder) Grow(moreBytes int) {
	size := b.Size()
	if size+moreBytes <= cap(b.batch) {
		return
	}
	buffer := builderBuffers.Get(size + moreBytes)
	b.batch = (*buffer)[:copy(*buffer, b.batch[:size])]
	builderBuffers.Put(b.pooled)
	b.pooled = buffer
}

// Release empties the builder and gives its memory back. Its batch must not be used afterwards.
func (b *Builder) Release() {
	builderBuffers.Put(b.pooled)
	*b = Builder{}
}

// Add appends a copy of a record. A nil key or value is null, and a timestamp
// of -1 is none.
func (b *Builder) Add(timestampMillis int64, key, value []byte, headers ...RecordHeader) {
	if b.count == 0 {
		b.batch = append(b.batch[:0], make([]byte, batchHeaderBytes)...)
		b.firstTimestamp, b.maxTimestamp = timestampMillis, timestampMillis
	}
	b.maxTimestamp = max(b.maxTimestamp, timestampMillis)
	delta := timestampMillis - b.firstTimestamp
	size := 1 + varintBytes(delta) + varintBytes(int64(b.count)) + fieldBytes(len(key)) + fieldBytes(len(value)) + varintBytes(int64(len(headers)))
	for _, h := range headers {
		size += fieldBytes(len(h.Key)) + fieldBytes(len(h.Value))
	}
	r := append(binary.AppendVarint(b.batch, int64(size)), 0) // The attributes are unused.
	r = binary.AppendVarint(r, delta)
	r = binary.AppendVarint(r, int64(b.count))
	r = appendNullable(appendNullable(r, key), value)
	r = binary.AppendVarint(r, int64(len(headers)))
	for _, h := range headers {
		r = append(binary.AppendVarint(r, int64(len(h.Key))), h.Key...)
		r = appendNullable(r, h.Value)
	}
	b.batch = r
	b.count++
}

// AddValue is Add for a record that has only a value, which is not null even if nil. It is the doors' hot loop.
func (b *Builder) AddValue(value []byte) {
	at := len(b.batch)
	if b.count == 0 || b.firstTimestamp != -1 || cap(b.batch)-at < len(value)+recordFramingBytesMax {
		if value == nil {
			value = []byte{}
		}
		b.Add(-1, nil, value)
		return
	}
	r := b.batch[:cap(b.batch)]
	at = putLength(r, at, 4+varintBytes(int64(b.count))+fieldBytes(len(value)))
	r[at], r[at+1] = 0, 0 // attributes, timestamp
	at = putLength(r, at+2, b.count)
	r[at] = 1 // a null key
	at = putLength(r, at+1, len(value))
	at += copy(r[at:], value)
	r[at] = 0 // no headers
	b.batch = b.batch[:at+1]
	b.count++
}

// putLength writes a varint that is not negative, and returns its end.
func putLength(dst []byte, at, length int) int {
	zigzag := uint(length) << 1
	for ; zigzag >= 0x80; zigzag >>= 7 {
		dst[at] = byte(zigzag) | 0x80
		at++
	}
	dst[at] = byte(zigzag)
	return at + 1
}

func varintBytes(v int64) int { return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7 }

// fieldBytes holds for a null too, whose length takes one byte as an empty field's does.
func fieldBytes(size int) int { return varintBytes(int64(size)) + size }

func appendNullable(dst, field []byte) []byte { return append(appendLength(dst, field), field...) }

func appendLength(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return binary.AppendVarint(dst, int64(len(field)))
}

// Count returns the number of records added.
func (b *Builder) Count() int { return b.count }

// Size returns the length of Batch.
func (b *Builder) Size() int {
	if b.count == 0 {
		return 0
	}
	return len(b.batch)
}

// Reset empties the builder and keeps its memory.
func (b *Builder) Reset() { b.count = 0 }

// Batch returns the records as a batch without a producer id, or nil if there
// are none. It is valid until the next Add, Grow or Release.
func (b *Builder) Batch() []byte {
	if b.count == 0 {
		return nil
	}
	seal(b.batch, Uncompressed, b.count, b.firstTimestamp, b.maxTimestamp)
	return b.batch
}

// RecordsBytes returns the size of the records in a builder's batch.
func RecordsBytes(batch []byte) int { return len(batch) - batchHeaderBytes }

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
	h.InflatedBytes = RecordsBytes(batch)
	return append(h.Append(nil), batch...)
}

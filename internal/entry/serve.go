package entry

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

const (
	appendTimeBit = 0x08
	// MarkerBytes is the size of a commit marker.
	MarkerBytes = batchHeaderBytes + len(commitRecord)
)

// commitRecord has the key of version 0 and type 1, and the value of version 0 and coordinator epoch 0.
const commitRecord = "\x20\x00\x00\x00" + "\x08\x00\x00\x00\x01" + "\x0c\x00\x00\x00\x00\x00\x00" + "\x00"

// Serve makes a copy of a stored batch fit for a Kafka consumer. It sets the offset
// and leader epoch 0, which the checksum does not cover. A batch without timestamps
// gets its ingest time, marked as the time of its append.
func Serve(batch []byte, offset, ingestedMillis int64) {
	order := binary.BigEndian
	order.PutUint64(batch, uint64(offset))
	order.PutUint32(batch[atLeaderEpoch:], 0)
	if int64(order.Uint64(batch[atFirstTimestamp:])) == -1 && int64(order.Uint64(batch[atMaxTimestamp:])) == -1 {
		batch[atAttributes+1] |= appendTimeBit
		order.PutUint64(batch[atFirstTimestamp:], uint64(ingestedMillis))
		order.PutUint64(batch[atMaxTimestamp:], uint64(ingestedMillis))
		checksum(batch)
	}
}

// Stretch has a served batch claim the offsets below end, as one does whose last
// records were compacted away.
func Stretch(batch []byte, end int64) {
	offset := int64(binary.BigEndian.Uint64(batch))
	binary.BigEndian.PutUint32(batch[atLastOffsetDelta:], uint32(min(end-1-offset, math.MaxInt32)))
	checksum(batch)
}

// PutMarker writes the control batch that commits a producer's transaction into the
// first MarkerBytes of dst. Consumers step over it and show nothing.
func PutMarker(dst []byte, offset, producerID, timestampMillis int64) {
	order, batch := binary.BigEndian, dst[:MarkerBytes]
	clear(batch)
	copy(batch[batchHeaderBytes:], commitRecord)
	seal(batch, Uncompressed, 1, timestampMillis, timestampMillis)
	order.PutUint64(batch, uint64(offset))
	order.PutUint16(batch[atAttributes:], transactionalBit|controlBit)
	order.PutUint64(batch[atProducerID:], uint64(producerID))
	order.PutUint16(batch[atProducerEpoch:], 0)
	checksum(batch)
}

func checksum(batch []byte) {
	binary.BigEndian.PutUint32(batch[atCRC:], crc32.Checksum(batch[atAttributes:], castagnoli))
}

package entry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// The ways in which a batch is refused. Returned errors wrap one of them.
var (
	// ErrCorrupt is damage in transit, which sending again may cure.
	ErrCorrupt = errors.New("corrupt batch")
	// ErrInvalid is a batch that was built wrongly.
	ErrInvalid = errors.New("invalid batch")
	// ErrTooLarge is a batch beyond a limit.
	ErrTooLarge = errors.New("batch too large")
	// ErrUnsupported is a kind of batch that cannot be stored.
	ErrUnsupported = errors.New("unsupported batch")
)

// Where the fields of a Kafka record batch (magic 2) start.
const (
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atFirstTimestamp  = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atFirstSequence   = 53
	atCount           = 57
	batchHeaderBytes  = 61

	batchMagic = 2

	codecMask        = 0x07
	transactionalBit = 0x10
	controlBit       = 0x20
)

// Codec is a batch's compression.
type Codec uint8

// The codecs, numbered as on the wire.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is what a record batch's header says.
type Batch struct {
	Count int
	Codec Codec
	// ProducerID is negative if the producer is not idempotent.
	ProducerID    int64
	ProducerEpoch int16
	FirstSequence int32
	Transactional bool
}

// Describe reads a batch's header and verifies nothing. It reports false if
// there is no header.
func Describe(batch []byte) (Batch, bool) {
	if len(batch) < batchHeaderBytes || batch[atMagic] != batchMagic {
		return Batch{}, false
	}
	return Batch{
		Count:         int(int32At(batch, atCount)),
		Codec:         Codec(batch[atAttributes+1] & codecMask),
		ProducerID:    int64(binary.BigEndian.Uint64(batch[atProducerID:])),
		ProducerEpoch: int16(binary.BigEndian.Uint16(batch[atProducerEpoch:])),
		FirstSequence: int32At(batch, atFirstSequence),
		Transactional: batch[atAttributes+1]&transactionalBit != 0,
	}, true
}

// CheckHeader verifies that data is exactly one undamaged batch of a kind that
// can be stored. Reader.CheckRecords does the rest.
//
// It ignores the leader epoch and the largest timestamp, which sarama leaves
// unset. Whether a negative sequence is valid depends on the producer's state.
func CheckHeader(data []byte) (Batch, error) {
	b, ok := Describe(data)
	switch {
	case len(data) == 0:
		return b, fmt.Errorf("%w: it is empty", ErrInvalid)
	case !ok:
		return b, fmt.Errorf("%w: its %d bytes do not start with a record batch header", ErrCorrupt, len(data))
	}
	size := atLeaderEpoch + int64(int32At(data, atLength))
	if size < batchHeaderBytes || size > int64(len(data)) {
		return b, fmt.Errorf("%w: it announces %d bytes and has %d", ErrCorrupt, size, len(data))
	}
	if crc32.Checksum(data[atAttributes:size], castagnoli) != binary.BigEndian.Uint32(data[atCRC:]) {
		return b, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	}
	if rest := data[size:]; len(rest) > 0 {
		if _, another := Describe(rest); another {
			return b, fmt.Errorf("%w: another batch follows it; send one per partition and request", ErrInvalid)
		}
		return b, fmt.Errorf("%w: it announces %d bytes and has %d", ErrCorrupt, size, len(data))
	}

	switch attributes := data[atAttributes+1]; {
	case binary.BigEndian.Uint64(data) != 0:
		return b, fmt.Errorf("%w: its base offset is not 0", ErrInvalid)
	case b.Count < 1 || b.Count-1 != int(int32At(data, atLastOffsetDelta)):
		return b, fmt.Errorf("%w: it has %d records and a last offset delta of %d", ErrInvalid, b.Count, int32At(data, atLastOffsetDelta))
	case attributes&controlBit != 0:
		return b, fmt.Errorf("%w: producers cannot send control batches", ErrInvalid)
	case b.Transactional && b.ProducerID < 0:
		return b, fmt.Errorf("%w: it is transactional and has no producer id", ErrInvalid)
	case b.Codec > Zstd:
		return b, fmt.Errorf("%w: compression codec %d is unknown", ErrInvalid, b.Codec)
	case b.ProducerID >= 0 && b.ProducerEpoch < 0:
		return b, fmt.Errorf("%w: it has a producer id and no epoch", ErrInvalid)
	}
	return b, nil
}

func int32At(data []byte, at int) int32 { return int32(binary.BigEndian.Uint32(data[at:])) }

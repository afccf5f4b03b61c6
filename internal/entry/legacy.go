package entry

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
)

// Where the fields of a message from before Kafka 0.11 start. A message set is
// messages back to back, and a compressed message wraps a set in its value.
// Magic 1 has a timestamp after the attributes; then come the key and the value.
const (
	atMessageSize       = 8
	atMessageCRC        = 12
	atMessageAttributes = 17
	messageHeaderBytes  = 18
)

// IsLegacy reports whether data starts as a message set of magic 0 or 1.
func IsLegacy(data []byte) bool { return len(data) > atMagic && data[atMagic] < batchMagic }

// message is one message of a set. Its offset is left out: clients fill it in
// in several ways, and a record's place says all.
type message struct {
	codec           Codec
	timestampMillis int64
	key, value      []byte
}

// cutMessage checks the first message of a set, and returns it with the rest.
// damage is the error that a wrong length or checksum wraps.
func cutMessage(set []byte, magic byte, damage error) (m message, rest []byte, err error) {
	if len(set) < messageHeaderBytes {
		return m, nil, fmt.Errorf("%w: its last %d bytes are not a message", damage, len(set))
	}
	size := atMessageCRC + int64(int32At(set, atMessageSize))
	switch {
	case size < messageHeaderBytes || size > int64(len(set)):
		return m, nil, fmt.Errorf("%w: a message announces %d bytes and has %d", damage, size, len(set))
	case set[atMagic] != magic:
		return m, nil, fmt.Errorf("%w: it mixes message formats v%d and v%d", ErrInvalid, magic, set[atMagic])
	case crc32.ChecksumIEEE(set[atMagic:size]) != binary.BigEndian.Uint32(set[atMessageCRC:]):
		return m, nil, fmt.Errorf("%w: a message's checksum does not match", damage)
	}

	m.codec, m.timestampMillis = Codec(set[atMessageAttributes]&codecMask), -1
	c := cursor{rest: set[messageHeaderBytes:size]}
	if magic == 1 {
		if field := c.take(8); field != nil {
			m.timestampMillis = int64(binary.BigEndian.Uint64(field))
		}
	}
	m.key, m.value = c.legacyBytes(), c.legacyBytes()
	switch {
	case c.failed || len(c.rest) > 0:
		return m, nil, fmt.Errorf("%w: a message's key and value do not match its length", ErrInvalid)
	case m.codec == Zstd:
		return m, nil, fmt.Errorf("%w: message format v%d has no zstd; raise the client's protocol version to 2.1 or use another codec", ErrUnsupported, magic)
	case m.codec > Zstd:
		return m, nil, fmt.Errorf("%w: compression codec %d is unknown", ErrInvalid, m.codec)
	}
	return m, set[size:], nil
}

// legacyBytes is bytes with a length of four bytes.
func (c *cursor) legacyBytes() []byte {
	length := c.take(4)
	if length == nil || int32At(length, 0) < 0 {
		return nil
	}
	return c.take(int64(int32At(length, 0)))
}

// LegacySet is a message set whose outer messages have been checked.
type LegacySet struct {
	// Codec is the one of the set's codecs that can compress the most.
	Codec Codec
	data  []byte
}

var compressionRank = [...]int{Uncompressed: 0, Snappy: 1, LZ4: 2, Gzip: 3}

// CheckLegacy verifies all of a message set that needs no inflating.
// Reader.Convert does the rest. IsLegacy must hold for data.
func CheckLegacy(data []byte) (LegacySet, error) {
	set := LegacySet{data: data}
	for rest := data; len(rest) > 0; {
		var m message
		var err error
		if m, rest, err = cutMessage(rest, data[atMagic], ErrCorrupt); err != nil {
			return LegacySet{}, err
		}
		if compressionRank[m.codec] > compressionRank[set.Codec] {
			set.Codec = m.codec
		}
	}
	return set, nil
}

// mendLZ4 splits an lz4 frame into its header, with the checksum made right,
// and the rest. With magic 0, Kafka's own clients let that checksum cover the
// frame's magic number too, and others don't. The message's CRC has covered it.
func mendLZ4(frame []byte) (header, rest []byte) {
	const atFlags, contentSizeFlag = 4, 0x08
	end := atFlags + 2
	if len(frame) > atFlags && frame[atFlags]&contentSizeFlag != 0 {
		end += 8
	}
	if len(frame) <= end {
		return nil, frame
	}
	return append(frame[:end:end], byte(shortXXH32(frame[atFlags:end])>>8)), frame[end+1:]
}

// shortXXH32 is xxHash32 for fewer than 16 bytes. The lz4 package keeps its own private.
func shortXXH32(data []byte) uint32 {
	const prime1, prime2, prime3, prime4, prime5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	hash := prime5 + uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		hash = bits.RotateLeft32(hash+binary.LittleEndian.Uint32(data)*prime3, 17) * prime4
	}
	for _, b := range data {
		hash = bits.RotateLeft32(hash+uint32(b)*prime5, 11) * prime1
	}
	hash = (hash ^ hash>>15) * prime2
	hash = (hash ^ hash>>13) * prime3
	return hash ^ hash>>16
}

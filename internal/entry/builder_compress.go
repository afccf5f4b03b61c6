package entry

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/compress/s2"
)

// Compressed returns a copy of Batch, compressed with snappy if that makes it smaller.
func (b *Builder) Compressed() []byte {
	plain := b.Batch()
	if plain == nil {
		return nil
	}
	records := plain[batchHeaderBytes:]
	data := make([]byte, batchHeaderBytes+s2.MaxEncodedLen(len(records)))
	packed := s2.EncodeSnappy(data[batchHeaderBytes:], records)
	if len(packed) >= len(records) {
		return data[:copy(data, plain)]
	}
	copy(data, plain[:batchHeaderBytes])
	data = data[:batchHeaderBytes+len(packed)]
	data[atAttributes+1] |= byte(Snappy)
	binary.BigEndian.PutUint32(data[atLength:], uint32(len(data)-atLeaderEpoch))
	binary.BigEndian.PutUint32(data[atCRC:], crc32.Checksum(data[atAttributes:], castagnoli))
	return data
}

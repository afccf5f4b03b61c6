package entry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/google/uuid"
)

const (
	// An entry has the second version only if it has a reading.
	plainVersion, readingVersion = 1, 2
	// fixedHeaderBytes covers version, stream, partition and inflated size.
	fixedHeaderBytes = 1 + 16 + 4 + 4
	nameBytesMax     = math.MaxUint16
)

// Header is what the broker knows of a batch beyond its bytes.
type Header struct {
	Stream uuid.UUID
	// Client and Principal are valid UTF-8.
	Client, Principal string
	Partition         int32
	// InflatedBytes is the size of the records once inflated.
	InflatedBytes int
	Reading       Reading
}

// Entry is a parsed WAL entry.
type Entry struct {
	Header
	// Batch is the record batch as it arrived. It points into the parsed data.
	Batch []byte
}

// Append appends the encoded header to dst. An entry is that and then the batch.
func (h *Header) Append(dst []byte) []byte {
	version := byte(plainVersion)
	if h.Reading != (Reading{}) {
		version = readingVersion
	}
	dst = append(append(dst, version), h.Stream[:]...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(h.Partition))
	dst = binary.BigEndian.AppendUint32(dst, uint32(h.InflatedBytes))
	if dst = appendName(appendName(dst, h.Client), h.Principal); version == readingVersion {
		dst = h.Reading.append(dst)
	}
	return dst
}

func appendName(dst []byte, name string) []byte {
	name = strings.ToValidUTF8(name, "\uFFFD")
	if len(name) > nameBytesMax {
		name = strings.ToValidUTF8(name[:nameBytesMax], "")
	}
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(name))), name...)
}

// PartitionOf returns the partition of an entry, of which it needs the first 21 bytes.
func PartitionOf(head []byte) int32 { return int32At(head, 17) }

var errEntryDamaged = errors.New("the WAL entry's header is damaged")

// ErrNewer marks an entry in a later build's format. It is not damaged, and must not be given up.
var ErrNewer = errors.New("run a newer Lakeward")

// Parse splits an entry into its header and its batch. It inflates nothing.
func Parse(data []byte) (Entry, error) {
	if len(data) > 0 && data[0] > readingVersion {
		return Entry{}, fmt.Errorf("a WAL entry has format version %d and this build reads up to %d; %w", data[0], readingVersion, ErrNewer)
	}
	if len(data) < fixedHeaderBytes || data[0] < plainVersion {
		return Entry{}, errEntryDamaged
	}
	var e Entry
	e.Stream = uuid.UUID(data[1:17])
	e.Partition = PartitionOf(data)
	e.InflatedBytes = int(int32(binary.BigEndian.Uint32(data[21:])))
	version, data := data[0], data[fixedHeaderBytes:]
	for _, name := range [...]*string{&e.Client, &e.Principal} {
		if len(data) < 2 {
			return Entry{}, errEntryDamaged
		}
		end := 2 + int(binary.BigEndian.Uint16(data))
		if len(data) < end {
			return Entry{}, errEntryDamaged
		}
		*name, data = string(data[2:end]), data[end:]
	}
	ok := true
	if version == readingVersion {
		e.Reading, data, ok = cutReading(data)
	}
	if !ok || e.InflatedBytes < 0 || len(data) < batchHeaderBytes {
		return Entry{}, errEntryDamaged
	}
	e.Batch = data
	return e, nil
}

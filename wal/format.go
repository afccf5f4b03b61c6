package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"lakeward/wal/internal/bulk"
)

// The key spaces. docs/storage-format.md has the diagrams.
const (
	entryPrefix   = 'e'
	claimPrefix   = 'f'
	headKey       = 'h'
	markKey       = 'm'
	openPrefix    = 'o'
	pointerPrefix = 'p'
	releasePrefix = 'r'
	statePrefix   = 's'
	topicPrefix   = 't'
	memoPrefix    = 'x'

	entryHeaderBytes = 4 + 8 + 8
	heldHeaderBytes  = 8 + 4
	holdBytes        = 3 * 8
	claimBytes       = 3 * 8
	// Before format version 3 the counters ended with the clock, or with the next offset.
	topicValueBytes, topicValueBytesOld = 9 * 8, 5 * 8

	// headBytes of a bulk entry's data are also beside its address, for a reader to choose by.
	headBytes = heldHeaderBytes + 24

	countMax = math.MaxInt32
	// ownEntryBit in a count marks an entry that the log made for itself.
	ownEntryBit = 1 << 31
	// bulkBit in a position marks a value that has an address in place of the data.
	bulkBit = math.MinInt64
)

var errDamaged = errors.New("a stored value is malformed")

// stored is an entry as its key and value have it.
type stored struct {
	Entry
	// own says that it only skips offsets, or releases a hold.
	own      bool
	released hold
	// owner is that of the released hold, or -1 if it was not stored.
	owner int64
	// address is set, and Data is nil until it is read, if the entry is in a bulk file.
	address   bulk.Address
	dataBytes int
	// head is the start of such an entry's data. It may be empty.
	head []byte
}

func (e *stored) inBulk() bool { return e.address.File != 0 }

// sizeBytes is how far the entry moves the position.
func (e *stored) sizeBytes() int64 {
	if e.own {
		return e.released.sizeBytes
	}
	return int64(e.dataBytes)
}

// unwrap returns the entry that a hold stores in e.
func (e *stored) unwrap() (Entry, bool) {
	if e.own || len(e.Data) < heldHeaderBytes {
		return Entry{}, false
	}
	held := e.Entry
	held.Offset, held.Count = int64(binary.BigEndian.Uint64(e.Data)), int(binary.BigEndian.Uint32(e.Data[8:]))
	held.Data = e.Data[heldHeaderBytes:]
	return held, true
}

// appendEntryKey keys an entry by its last offset. A seek to any offset then
// finds the entry that holds it, and a range delete never splits an entry.
func appendEntryKey(dst []byte, topic string, lastOffset int64) []byte {
	return appendKey(dst, entryPrefix, topic, lastOffset)
}

func appendKey(dst []byte, prefix byte, topic string, offset int64) []byte {
	dst = append(dst, prefix)
	dst = binary.AppendUvarint(dst, uint64(len(topic)))
	dst = append(dst, topic...)
	return binary.BigEndian.AppendUint64(dst, uint64(offset))
}

// holdName stands for the topic in the keys of a hold's entries.
func holdName(topic string, id int64) string {
	return string(binary.BigEndian.AppendUint64(append([]byte(topic), 0), uint64(id)))
}

func isHoldName(name string) bool { return len(name) > 8 && name[len(name)-9] == 0 }

func putEntryHeader(dst []byte, count uint32, position, timeMicros int64) {
	binary.BigEndian.PutUint32(dst, count)
	binary.BigEndian.PutUint64(dst[4:], uint64(position))
	binary.BigEndian.PutUint64(dst[12:], uint64(timeMicros))
}

func putHeldHeader(dst []byte, offset int64, count int) {
	binary.BigEndian.PutUint64(dst, uint64(offset))
	binary.BigEndian.PutUint32(dst[8:], uint32(count))
}

// storedAt decodes the entry under an iterator that is bounded to one topic.
func storedAt(iter *pebble.Iterator) (stored, error) {
	value, err := iter.ValueAndErr()
	if err != nil {
		return stored{}, err
	}
	return decodeEntry(iter.Key(), value)
}

// parseEntry reports false for any key and value that are not an entry's, or the
// second copy of a release.
func parseEntry(key, value []byte) (topic string, e stored, ok bool) {
	length, n := binary.Uvarint(key[1:])
	if key[0] != entryPrefix && key[0] != releasePrefix || n <= 0 || len(key) < 1+n+8 || length != uint64(len(key)-1-n-8) {
		return "", e, false
	}
	e, err := decodeEntry(key, value)
	return string(key[1+n : len(key)-8]), e, err == nil
}

func decodeEntry(key, value []byte) (stored, error) {
	if len(value) < entryHeaderBytes || binary.BigEndian.Uint32(value)&countMax == 0 {
		return stored{}, errDamaged
	}
	count := binary.BigEndian.Uint32(value)
	e := stored{own: count&ownEntryBit != 0, Entry: Entry{
		Offset:     int64(binary.BigEndian.Uint64(key[len(key)-8:])) - int64(count&countMax) + 1,
		Count:      int(count & countMax),
		Position:   int64(binary.BigEndian.Uint64(value[4:])),
		TimeMicros: int64(binary.BigEndian.Uint64(value[12:])),
		Data:       value[entryHeaderBytes:len(value):len(value)],
	}}
	ok := true
	switch e.dataBytes = len(e.Data); {
	case e.Position&bulkBit != 0:
		e.head = e.Data[min(bulk.AddressBytes, len(e.Data)):]
		e.address, ok = bulk.ParseAddress(e.Data[:len(e.Data)-len(e.head)])
		e.Position, e.Data, e.dataBytes = e.Position&^bulkBit, nil, e.address.ValueBytes(key)-entryHeaderBytes
		ok = ok && e.inBulk() && e.dataBytes >= 0 && !e.own
	case e.own && len(e.Data) == holdBytes+8:
		e.released, ok = parseHold(e.Data[:holdBytes])
		e.owner = integerAt(e.Data[holdBytes:], 0)
	case e.own && len(e.Data) > 0:
		e.released, ok = parseHold(e.Data)
		e.owner = -1
	}
	if !ok {
		return stored{}, errDamaged
	}
	return e, nil
}

func appendIntegers(dst []byte, integers ...int64) []byte {
	for _, n := range integers {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

func integerAt(value []byte, i int) int64 { return int64(binary.BigEndian.Uint64(value[8*i:])) }

func (h hold) append(dst []byte) []byte { return appendIntegers(dst, h.id, h.entries, h.sizeBytes) }

func parseHold(value []byte) (h hold, ok bool) {
	if len(value) == holdBytes {
		h = hold{integerAt(value, 0), integerAt(value, 1), integerAt(value, 2)}
	}
	return h, h.entries > 0
}

// counters is what is stored of a topic besides its entries.
type counters struct {
	Extent
	clockMicros int64
	// next is beyond the extent's end if holds have taken offsets since.
	next int64
}

func (c counters) append(dst []byte) []byte {
	return appendIntegers(dst, c.Start, c.End, c.StartPosition, c.EndPosition, c.clockMicros, max(c.next, c.End), c.Kept, c.KeptPosition, c.Floor)
}

func parseCounters(value []byte) (c counters, ok bool) {
	if len(value) != topicValueBytes && len(value) != topicValueBytesOld && len(value) != topicValueBytesOld+8 {
		return c, false
	}
	c.Extent = Extent{Start: integerAt(value, 0), End: integerAt(value, 1), StartPosition: integerAt(value, 2), EndPosition: integerAt(value, 3)}
	c.Kept, c.KeptPosition = c.Start, c.StartPosition
	if c.clockMicros, c.next = integerAt(value, 4), c.End; len(value) > topicValueBytesOld {
		c.next = integerAt(value, 5)
	}
	if len(value) == topicValueBytes {
		c.Kept, c.KeptPosition, c.Floor = integerAt(value, 6), integerAt(value, 7), integerAt(value, 8)
	}
	return c, true
}

func (l *Log) loadTopics() error {
	err := l.scan([]byte{topicPrefix}, nil, func(key, value []byte) error {
		name := string(key)
		c, ok := parseCounters(value)
		if !ok {
			return fmt.Errorf("counters of topic %q: %w", name, errDamaged)
		}
		// Any of the entries may be a release, and any hold may have left files behind.
		l.topics[name] = &topic{name: name, extent: c.Extent, next: c.next, releasedEnd: c.End, pointedEnd: c.next, holdsDeleted: 1}
		l.published[name], l.unswept[l.topics[name]] = c.Extent, struct{}{}
		l.backlogBytes += c.EndPosition - c.StartPosition
		l.retainedBytes += c.StartPosition - c.KeptPosition
		if c.Kept < c.Start {
			l.trimmed[name] = struct{}{}
		}
		l.erasureOwed = true
		l.clockMicros = max(l.clockMicros, c.clockMicros)
		return nil
	})
	if err != nil {
		return err
	}
	return l.loadHolds()
}

// prefixEnd returns the least key above all that start with prefix, whose
// first byte is one of the key spaces.
func prefixEnd(prefix []byte) []byte {
	end := append([]byte(nil), prefix...)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

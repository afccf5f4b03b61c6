package wal

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// The key spaces. docs/storage-format.md has the diagrams.
const (
	entryPrefix = 'e'
	markKey     = 'm'
	statePrefix = 's'
	topicPrefix = 't'

	entryHeaderBytes = 4 + 8 + 8
	topicValueBytes  = 5 * 8
)

var errDamaged = errors.New("a stored value is malformed")

// appendEntryKey keys an entry by its last offset. A seek to any offset then
// finds the entry that holds it, and a range delete never splits an entry.
func appendEntryKey(dst []byte, topic string, lastOffset int64) []byte {
	dst = append(dst, entryPrefix)
	dst = binary.AppendUvarint(dst, uint64(len(topic)))
	dst = append(dst, topic...)
	return binary.BigEndian.AppendUint64(dst, uint64(lastOffset))
}

func putEntryHeader(dst []byte, count int, position, timeMicros int64) {
	binary.BigEndian.PutUint32(dst, uint32(count))
	binary.BigEndian.PutUint64(dst[4:], uint64(position))
	binary.BigEndian.PutUint64(dst[12:], uint64(timeMicros))
}

// entryAt decodes the entry under an iterator that is bounded to one topic.
func entryAt(iter *pebble.Iterator) (Entry, error) {
	value, err := iter.ValueAndErr()
	if err != nil {
		return Entry{}, err
	}
	return decodeEntry(iter.Key(), value)
}

// parseEntry reports false for any key and value that are not an entry's.
func parseEntry(key, value []byte) (topic string, e Entry, ok bool) {
	length, n := binary.Uvarint(key[1:])
	if key[0] != entryPrefix || n <= 0 || len(key) < 1+n+8 || length != uint64(len(key)-1-n-8) {
		return "", e, false
	}
	e, err := decodeEntry(key, value)
	return string(key[1+n : len(key)-8]), e, err == nil
}

func decodeEntry(key, value []byte) (Entry, error) {
	if len(value) < entryHeaderBytes || binary.BigEndian.Uint32(value) == 0 {
		return Entry{}, errDamaged
	}
	count := int(binary.BigEndian.Uint32(value))
	return Entry{
		Offset:     int64(binary.BigEndian.Uint64(key[len(key)-8:])) - int64(count) + 1,
		Count:      count,
		Position:   int64(binary.BigEndian.Uint64(value[4:])),
		TimeMicros: int64(binary.BigEndian.Uint64(value[12:])),
		Data:       value[entryHeaderBytes:len(value):len(value)],
	}, nil
}

func appendTopicValue(dst []byte, e Extent, clockMicros int64) []byte {
	for _, n := range [...]int64{e.Start, e.End, e.StartPosition, e.EndPosition, clockMicros} {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

func parseTopicValue(value []byte) (e Extent, clockMicros int64) {
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(value[8*i:])) }
	return Extent{Start: field(0), End: field(1), StartPosition: field(2), EndPosition: field(3)}, field(4)
}

func (l *Log) loadTopics() error {
	return l.scan([]byte{topicPrefix}, nil, func(key, value []byte) error {
		name := string(key)
		if len(value) != topicValueBytes {
			return fmt.Errorf("counters of topic %q: %w", name, errDamaged)
		}
		extent, clockMicros := parseTopicValue(value)
		l.topics[name] = &topic{name: name, extent: extent}
		l.published[name] = extent
		l.backlogBytes += extent.EndPosition - extent.StartPosition
		l.clockMicros = max(l.clockMicros, clockMicros)
		return nil
	})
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

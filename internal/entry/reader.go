package entry

import (
	"encoding/binary"
	"fmt"
	"iter"
)

// Record is one record of a batch. Its slices must not be changed.
type Record struct {
	// TimestampMillis is -1 if the producer sent none.
	TimestampMillis int64
	// Key and Value are nil if null, and empty if empty.
	Key, Value  []byte
	HeaderCount int

	headers []byte // checked by Next
}

// Headers yields the key and value of each header in order, repeated keys
// included, without allocating. A null value is nil. A key need not be UTF-8.
func (r *Record) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		c := cursor{rest: r.headers}
		for len(c.rest) > 0 {
			if !yield(c.bytes(), c.bytes()) {
				return
			}
		}
	}
}

// Reader walks the records of one entry at a time. The zero value is ready,
// holds nothing that needs closing, and is worth reusing: it keeps its codecs
// and a buffer as large as the largest batch that it has inflated.
type Reader struct {
	inflater       inflater
	deflater       deflater
	rest           []byte
	count, read    int
	firstTimestamp int64
	err            error
}

// Reset starts on an entry. Its records are valid until the next Reset, and
// no longer than the entry's data.
func (r *Reader) Reset(e Entry) error {
	r.start(e.Batch, e.InflatedBytes)
	if r.err == nil && len(r.rest) != e.InflatedBytes {
		r.err = errEntryDamaged
	}
	return r.err
}

func (r *Reader) start(batch []byte, inflatedBytesMax int) {
	b, ok := Describe(batch)
	r.rest, r.count, r.read = nil, b.Count, 0
	if !ok {
		r.err = errEntryDamaged
		return
	}
	r.firstTimestamp = int64(binary.BigEndian.Uint64(batch[atFirstTimestamp:]))
	r.rest, r.err = r.inflater.inflate(b.Codec, batch[batchHeaderBytes:], inflatedBytesMax)
}

// Next fills in the next record. It returns false at the end or on an error.
func (r *Reader) Next(record *Record) bool {
	if r.err != nil {
		return false
	}
	if r.read >= r.count {
		if len(r.rest) > 0 {
			r.err = fmt.Errorf("%w: %d bytes follow its %d records", ErrInvalid, len(r.rest), r.count)
		}
		return false
	}
	return r.nextPlain(record) || r.nextAny(record)
}

func (r *Reader) nextAny(record *Record) bool {
	outer := cursor{rest: r.rest}
	c := cursor{rest: outer.bytes()}
	if len(c.rest) == 0 {
		return r.malformed()
	}
	c.rest = c.rest[1:] // The attributes are unused.
	record.TimestampMillis = r.firstTimestamp + c.varint()
	c.varint() // A record's offset follows from its place, whatever its delta says.
	record.Key = c.bytes()
	record.Value = c.bytes()
	headerCount := c.varint()
	if headerCount < 0 || headerCount > int64(len(c.rest)) {
		return r.malformed()
	}
	record.HeaderCount, record.headers = int(headerCount), c.rest
	for range headerCount {
		if c.bytes() == nil {
			return r.malformed()
		}
		c.bytes()
	}
	if c.failed || len(c.rest) > 0 {
		return r.malformed()
	}
	r.rest = outer.rest
	r.read++
	return true
}

// nextPlain reads the next record by whole words if it is well-formed, has no headers and
// is not near the end. It refuses nothing.
func (r *Reader) nextPlain(record *Record) bool {
	const wordBytes = 8 // No varint is looked for further than this beyond the record.
	data := r.rest
	last := len(data) - wordBytes
	if last < 0 {
		return false
	}
	size, at := shortVarint(data, 0)
	end := at + size>>1
	if size&1 != 0 || end > last {
		return false
	}
	delta, at := shortVarint(data, at+1) // The attributes are unused.
	if at >= end {
		return false
	}
	if _, at = shortVarint(data, at); at >= end {
		return false
	}
	var key []byte
	if size, at = shortVarint(data, at); size&1 == 0 && at+size>>1 < end {
		key, at = data[at:at+size>>1:at+size>>1], at+size>>1
	} else if size&1 == 0 || at >= end {
		return false
	}
	if size, at = shortVarint(data, at); size&1 != 0 || at+size>>1 != end-1 || data[end-1] != 0 {
		return false
	}
	record.TimestampMillis = r.firstTimestamp + int64(delta>>1^-(delta&1))
	record.Key, record.Value, record.HeaderCount, record.headers = key, data[at:end-1:end-1], 0, nil
	r.rest = data[end:]
	r.read++
	return true
}

func (r *Reader) malformed() bool {
	r.err = fmt.Errorf("%w: record %d of %d is missing or malformed", ErrInvalid, r.read+1, r.count)
	return false
}

// Err returns the error that ended the records early, if any.
func (r *Reader) Err() error { return r.err }

// cursor reads a record's fields. After a failure it has nothing left.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) varint() int64 {
	if len(c.rest) > 0 && c.rest[0] < 0x80 {
		zigzag := int64(c.rest[0])
		c.rest = c.rest[1:]
		return zigzag>>1 ^ -(zigzag & 1)
	}
	value, size := binary.Varint(c.rest)
	if size <= 0 {
		c.rest, c.failed = nil, true
		return -1
	}
	c.rest = c.rest[size:]
	return value
}

// bytes reads a length and that many bytes. A negative length is null.
func (c *cursor) bytes() []byte {
	size := c.varint()
	if size < 0 {
		return nil
	}
	return c.take(size)
}

func (c *cursor) take(size int64) []byte {
	if size > int64(len(c.rest)) {
		c.rest, c.failed = nil, true
		return nil
	}
	field := c.rest[:size:size]
	c.rest = c.rest[size:]
	return field
}

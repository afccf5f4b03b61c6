package entry

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// CheckRecords inflates a batch that has passed CheckHeader, walks the framing
// of all its records, and returns their inflated size. It passes exactly the
// batches that Next reads without an error.
func (r *Reader) CheckRecords(batch []byte, inflatedBytesMax int) (inflatedBytes int, err error) {
	b, ok := Describe(batch)
	if !ok {
		return 0, errEntryDamaged
	}
	records, err := r.inflater.inflate(b.Codec, batch[batchHeaderBytes:], inflatedBytesMax)
	if err != nil {
		return 0, err
	}
	return len(records), checkFraming(records, b.Count)
}

func checkFraming(records []byte, count int) error {
	for passed := 0; passed < count; passed++ {
		var usual int
		usual, records = skipUsualRecords(records, count-passed-1)
		passed += usual
		var ok bool
		if records, ok = skipRecord(records); !ok {
			return fmt.Errorf("%w: record %d of %d is missing or malformed", ErrInvalid, passed+1, count)
		}
	}
	if len(records) > 0 {
		return fmt.Errorf("%w: %d bytes follow its %d records", ErrInvalid, len(records), count)
	}
	return nil
}

// skipRecord is the judge of what a well-formed record is.
func skipRecord(data []byte) (rest []byte, ok bool) {
	ok = true
	varint := func() int64 {
		value, size := binary.Varint(data)
		data, ok = data[max(size, 0):], ok && size > 0
		return value
	}
	skipField := func() (null bool) {
		size := varint()
		if ok = ok && size <= int64(len(data)); ok && size > 0 {
			data = data[size:]
		}
		return size < 0
	}

	size := varint()
	if size < 1 || size > int64(len(data)) {
		return nil, false
	}
	data, rest = data[1:size], data[size:] // The attributes are unused.
	varint()                               // timestamp
	varint()                               // offset
	skipField()                            // key
	skipField()                            // value
	headers := varint()
	for ; ok && headers > 0; headers-- {
		if nullKey := skipField(); nullKey {
			return nil, false
		}
		skipField()
	}
	return rest, ok && headers == 0 && len(data) == 0
}

// skipUsualRecords passes up to countMax well-formed records by reading whole
// words. It refuses nothing: it stops at a record that is malformed, has a
// length of more than three bytes or lies too near the end of data for a word.
func skipUsualRecords(data []byte, countMax int) (count int, rest []byte) {
	const lastBytes = 0x8080808080808080
	start, last := 0, len(data)-2*8
records:
	for ; count < countMax && start <= last; count++ {
		size, at := shortVarint(data, start)
		end := at + size>>1
		if size&1 != 0 || end > last {
			break
		}
		// After the attributes come the timestamp and the offset, whose values do not matter.
		stops := ^binary.LittleEndian.Uint64(data[at+1:]) & lastBytes
		if stops &= stops - 1; stops == 0 {
			break
		}
		at += 1 + bits.TrailingZeros64(stops)/8 + 1
		for range 2 { // the key and the value
			if at >= end {
				break records
			}
			if size, at = shortVarint(data, at); size&1 == 0 {
				at += size >> 1
			}
		}
		if at >= end || data[at]&0x81 != 0 {
			break
		}
		fields := int(data[at]) // Twice the number of headers.
		for at++; fields > 0; fields-- {
			if at >= end {
				break records
			}
			if size, at = shortVarint(data, at); size&1 == 0 {
				at += size >> 1
			} else if fields&1 == 0 {
				break records
			}
		}
		if at != end {
			break
		}
		start = end
	}
	return count, data[start:]
}

// shortVarint returns a varint still zigzagged, so that an odd one is negative,
// and where it ends. It is branches and not arithmetic so that the processor
// can run ahead. One of more than three bytes ends beyond data.
func shortVarint(data []byte, at int) (zigzag, next int) {
	word := int(binary.LittleEndian.Uint32(data[at:]))
	switch {
	case word&0x80 == 0:
		return word & 0x7f, at + 1
	case word&0x8000 == 0:
		return word&0x7f | word>>1&0x3f80, at + 2
	case word&0x800000 == 0:
		return word&0x7f | word>>1&0x3f80 | word>>2&0x1fc000, at + 3
	}
	return 0, len(data)
}

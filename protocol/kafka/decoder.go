package kafka

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/protocol/internal/tcp"
)

const (
	// skimmedBatchBytes covers a batch's header.
	skimmedBatchBytes = 64
	// skimmedBytesMax bounds what is kept of a request that has no memory.
	skimmedBytesMax = 64 << 10
)

var errTruncated = malformed("a request's fields do not match its length")

// decoder reads request headers and Produce requests, for two things that kmsg
// cannot do: bound an array before allocating it, and skim a request as it
// streams past, so that one which gets no memory still gets a proper refusal.
// After an error it yields zeros.
type decoder struct {
	data     []byte
	skimming *bufio.Reader // read instead of data if set
	// discard, if set, drops bytes from under skimming once that has none buffered.
	discard  func(size int) error
	left     int
	kept     int
	flexible bool
	err      error
}

func decodeBytes(data []byte) decoder { return decoder{data: data, left: len(data)} }

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err, d.left = err, 0
	}
}

// take returns the next size bytes. When skimming, they are valid until the
// next call unless keep is set.
func (d *decoder) take(size int, keep bool) (field []byte) {
	if size < 0 || size > d.left {
		d.fail(errTruncated)
		return nil
	}
	d.left -= size
	if d.skimming == nil {
		field, d.data = d.data[:size:size], d.data[size:]
		return field
	}
	var err error
	switch {
	case !keep && d.discard != nil && size > d.skimming.Size():
		buffered, _ := d.skimming.Discard(d.skimming.Buffered())
		err = d.discard(size - buffered)
	case !keep:
		field, _ = d.skimming.Peek(min(size, 8)) // Discard fails if this does.
		_, err = d.skimming.Discard(size)
	case d.kept+size > skimmedBytesMax:
		err = tcp.Dropf("overloaded", "a refused request has too many partitions to be answered")
	default:
		d.kept += size
		field = make([]byte, size)
		_, err = io.ReadFull(d.skimming, field)
	}
	if err != nil {
		d.fail(err)
		return nil
	}
	return field
}

func (d *decoder) skip(size int) { d.take(size, false) }

func (d *decoder) int16() int16 {
	if field := d.take(2, false); len(field) == 2 {
		return int16(binary.BigEndian.Uint16(field))
	}
	return 0
}

func (d *decoder) int32() int32 {
	if field := d.take(4, false); len(field) == 4 {
		return int32(binary.BigEndian.Uint32(field))
	}
	return 0
}

func (d *decoder) uvarint() int {
	var value uint64
	for shift := 0; shift < 35; shift += 7 {
		field := d.take(1, false)
		if len(field) == 0 {
			break
		}
		if value |= uint64(field[0]&0x7f) << shift; field[0] < 0x80 {
			return int(min(value, frameBytesMax+1))
		}
	}
	d.fail(errTruncated)
	return 0
}

// length reads the length of an array or of bytes. Null is 0.
func (d *decoder) length() int {
	if d.flexible {
		return max(d.uvarint()-1, 0)
	}
	return max(int(d.int32()), 0)
}

func (d *decoder) text() []byte {
	if d.flexible {
		return d.take(d.length(), true)
	}
	return d.take(max(int(d.int16()), 0), true)
}

// records returns a partition's records, or only their start when skimming.
func (d *decoder) records() []byte {
	size := d.length()
	if d.skimming == nil {
		return d.take(size, true)
	}
	start := d.take(min(size, skimmedBatchBytes), true)
	d.skip(size - len(start))
	return start
}

func (d *decoder) skipTags() {
	if !d.flexible {
		return
	}
	for count := d.uvarint(); count > 0 && d.err == nil; count-- {
		d.uvarint()
		d.skip(d.uvarint())
	}
}

func (d *decoder) header() (h header, client []byte) {
	h.key, h.version, h.correlation = kmsg.Key(d.int16()), d.int16(), d.int32()
	api, _ := findAPI(h.key)
	if !api.serves(h.version) {
		return h, nil // The rest may have a layout that we don't know.
	}
	client = d.text() // It keeps its two-byte length in flexible versions.
	h.flexible = h.version >= api.flexibleFrom
	d.flexible = h.flexible
	d.skipTags()
	return h, client
}

package packet

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// TopicBytesMax bounds a topic, which aliases and wills keep in memory.
const TopicBytesMax = 1024

// decoder keeps its first error, and yields zeros after it.
type decoder struct {
	kind Type
	data []byte
	err  error
}

func (d *decoder) fail(code Code, fault string) {
	if d.err == nil {
		d.err = Errorf(code, "the %v %s", d.kind, fault)
	}
	d.data = nil
}

func (d *decoder) take(size int) []byte {
	if size > len(d.data) {
		d.fail(Malformed, "ends in the middle of a field")
		return nil
	}
	field := d.data[:size:size]
	d.data = d.data[size:]
	return field
}

func (d *decoder) number(size int) (n uint32) {
	for _, b := range d.take(size) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (d *decoder) varint() int {
	n, size := binary.Uvarint(d.data[:min(len(d.data), 4)])
	if size <= 0 {
		d.fail(Malformed, "lacks a length, or has one of more than 4 bytes")
		return 0
	}
	d.take(size)
	return int(n)
}

func (d *decoder) binary() []byte { return d.take(int(d.number(2))) }

func (d *decoder) text() []byte {
	text := d.binary()
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		d.fail(Malformed, "has a string that is not UTF-8, or holds U+0000")
	}
	return text
}

func (d *decoder) topic() []byte {
	topic := d.text()
	if len(topic) > TopicBytesMax {
		d.fail(TopicInvalid, "has a topic of more than 1,024 bytes")
	} else if bytes.IndexByte(topic, '+') >= 0 || bytes.IndexByte(topic, '#') >= 0 {
		d.fail(TopicInvalid, "has a wildcard, + or #, in its topic")
	}
	return topic
}

func (d *decoder) id() uint16 {
	id := uint16(d.number(2))
	if id == 0 {
		d.fail(ProtocolError, "has the packet id 0")
	}
	return id
}

func (d *decoder) end() error {
	if len(d.data) > 0 {
		d.fail(Malformed, "goes on after its last field")
	}
	return d.err
}

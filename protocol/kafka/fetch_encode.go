package kafka

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakeward/broker"
	"lakeward/internal/consume"
)

// encode returns the answer in parts. kmsg would copy each batch twice more.
func (f *fetchAnswer) encode() [][]byte {
	order, version := binary.BigEndian, f.header.version
	e := fetchEncoder{flexible: f.header.flexible, fields: make([]byte, 4, 64+48*f.weight)}
	e.fields = order.AppendUint32(e.fields, uint32(f.header.correlation))
	e.tags()
	e.fields = order.AppendUint32(e.fields, 0) // throttle time
	if version >= 7 {
		e.fields = order.AppendUint32(order.AppendUint16(e.fields, uint16(f.code)), 0) // no session
	}
	e.length(len(f.topics))
	for _, t := range f.topics {
		e.text(t.Name)
		e.length(len(t.partitions))
		for i := range t.partitions {
			p, bounds := &t.partitions[i], t.bounds
			if p.err == nil {
				f.fillGap(p, t.places[i].Next)
			} else if p.parts, p.bytes = nil, 0; !errors.Is(p.err, consume.ErrOutOfRange) {
				bounds = consume.Bounds{Start: -1, Stable: -1, End: -1}
			}
			e.fields = order.AppendUint16(order.AppendUint32(e.fields, uint32(t.places[i].Label)), uint16(readCodeOf(p.err)))
			e.fields = order.AppendUint64(order.AppendUint64(e.fields, uint64(bounds.End)), uint64(bounds.Stable))
			if version >= 5 {
				e.fields = order.AppendUint64(e.fields, uint64(bounds.Start))
			}
			e.length(0) // Aborted batches are gaps, so no client needs their list.
			if version >= 11 {
				e.fields = order.AppendUint32(e.fields, 1<<32-1) // no preferred replica
			}
			e.length(p.bytes)
			e.insert(p.parts)
			e.tags()
		}
		e.tags()
	}
	e.tags()

	e.parts = append(e.parts, e.fields)
	size := 0
	for _, part := range e.parts {
		size += len(part)
	}
	order.PutUint32(e.parts[0], uint32(size-4))
	return e.parts
}

type fetchEncoder struct {
	flexible bool
	// fields follows parts.
	parts  [][]byte
	fields []byte
}

func (e *fetchEncoder) length(n int) {
	if e.flexible {
		e.fields = binary.AppendUvarint(e.fields, uint64(n)+1)
	} else {
		e.fields = binary.BigEndian.AppendUint32(e.fields, uint32(n))
	}
}

func (e *fetchEncoder) text(s string) {
	if e.flexible {
		e.length(len(s))
	} else {
		e.fields = binary.BigEndian.AppendUint16(e.fields, uint16(len(s)))
	}
	e.fields = append(e.fields, s...)
}

func (e *fetchEncoder) tags() {
	if e.flexible {
		e.fields = append(e.fields, 0)
	}
}

func (e *fetchEncoder) insert(parts [][]byte) {
	if len(parts) > 0 {
		e.parts, e.fields = append(append(e.parts, e.fields), parts...), e.fields[len(e.fields):]
	}
}

// readCodeOf is codeOf for Fetch and ListOffsets.
func readCodeOf(err error) int16 {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, consume.ErrOutOfRange):
		return kerr.OffsetOutOfRange.Code
	case errors.Is(err, errZstdFetchVersion):
		return kerr.UnsupportedCompressionType.Code
	case errors.Is(err, broker.ErrUnknownTopic), errors.Is(err, broker.ErrTopicName):
		return kerr.UnknownTopicOrPartition.Code
	case errors.Is(err, broker.ErrTopicUnavailable):
		// Java's consumer fails on LEADER_NOT_AVAILABLE in a fetch.
		return kerr.NotLeaderForPartition.Code
	}
	return codeOf(err)
}

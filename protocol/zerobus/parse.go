package zerobus

import (
	"google.golang.org/protobuf/encoding/protowire"

	"lakeward/internal/entry"
)

const (
	offsetField  protowire.Number = 1
	recordsField protowire.Number = 1
)

// formatOfField is the same for one record and for a batch.
var formatOfField = [...]entry.Format{2: entry.Protobuf, 3: entry.JSON, 4: entry.Avro}

var (
	errMalformed = invalid("a message is not valid Protobuf of the method's request type; generate the client from zerobus.proto")
	errNotIngest = invalid("a message after the first must have exactly one ingest_record or ingest_record_batch")
	errNoRecord  = invalid("an ingest message must have exactly one record or batch")
	errNoOffset  = invalid("an ingest message has no offset_id; number the messages from 0")
)

// ingest is a message that brings records. It points into the message's bytes.
type ingest struct {
	offset int64
	format entry.Format
	// body is the record, or else a batch message.
	body    []byte
	batched bool
	// count is known once it has been walked.
	count int
}

// parseIngest reads a request, but not a batch in it, without allocating. Where Protobuf
// lets a later member of a oneof replace an earlier one, it refuses: that would drop records.
func parseIngest(m method, data []byte) (in ingest, err error) {
	var request []byte
	for f := (fields{rest: data}); f.next(&err); {
		switch {
		case f.number > m.batchField:
		case f.number < m.recordField || f.kind != protowire.BytesType || request != nil:
			return in, errNotIngest
		default:
			request, in.batched = f.bytes, f.number == m.batchField
		}
	}
	if err != nil {
		return in, err
	}
	if request == nil {
		return in, errNotIngest
	}

	hasOffset := false
	for f := (fields{rest: request}); f.next(&err); {
		switch {
		case int(f.number) >= len(formatOfField):
		case f.number == offsetField && f.kind == protowire.VarintType:
			in.offset, hasOffset = int64(f.varint), true
		case f.number == offsetField || f.kind != protowire.BytesType:
			return in, errMalformed
		case in.body != nil:
			return in, errNoRecord
		default:
			in.body, in.format = f.bytes, formatOfField[f.number]
		}
	}
	switch {
	case err != nil:
	case in.body == nil:
		err = errNoRecord
	case !hasOffset:
		err = errNoOffset
	}
	return in, err
}

// bringsRecords says whether a request has an ingest message, however bad.
func bringsRecords(m method, data []byte) bool {
	for f := (fields{rest: data}); f.next(new(error)); {
		if f.number == m.recordField || f.number == m.batchField {
			return true
		}
	}
	return false
}

// walk counts the records, and stops at the first error. visit gets no nil slice.
func (in *ingest) walk(visit func(record []byte) error) (err error) {
	if in.count = 0; !in.batched {
		in.count = 1
		return visit(in.body)
	}
	for f := (fields{rest: in.body}); err == nil && (f.nextShortRecord() || f.next(&err)); {
		switch {
		case f.number != recordsField:
		case f.kind != protowire.BytesType:
			err = errMalformed
		default:
			in.count++
			err = visit(f.bytes)
		}
	}
	return err
}

// fields walks through one message.
type fields struct {
	rest   []byte
	number protowire.Number
	kind   protowire.Type
	varint uint64
	bytes  []byte
}

func (f *fields) next(err *error) bool {
	if len(f.rest) == 0 {
		return false
	}
	var n int
	if f.number, f.kind, n = protowire.ConsumeTag(f.rest); n >= 0 {
		switch f.rest = f.rest[n:]; f.kind {
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(f.rest)
		case protowire.VarintType:
			f.varint, n = protowire.ConsumeVarint(f.rest)
		default:
			n = protowire.ConsumeFieldValue(f.number, f.kind, f.rest)
		}
	}
	if n < 0 || !f.number.IsValid() {
		*err = errMalformed
		return false
	}
	f.rest = f.rest[n:]
	return true
}

// nextShortRecord is next for a batch's record of under 16 KiB. It refuses nothing.
func (f *fields) nextShortRecord() bool {
	rest := f.rest
	if len(rest) < 3 || rest[0] != byte(recordsField)<<3|byte(protowire.BytesType) || rest[1]&rest[2] >= 0x80 {
		return false
	}
	start, end := 2, 2+int(rest[1])
	if rest[1] >= 0x80 {
		start, end = 3, 3+int(rest[1]&0x7f)+int(rest[2])<<7
	}
	if end > len(rest) {
		return false
	}
	f.number, f.kind, f.bytes, f.rest = recordsField, protowire.BytesType, rest[start:end], rest[end:]
	return true
}

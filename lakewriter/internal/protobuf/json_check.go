package protobuf

import (
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"lakeward/lakewriter/internal/jsonscan"
)

// occurrence is one tag and its value, as positions in the record.
type occurrence struct {
	// The tag is at start. The value is from..to, without a length or a group's end.
	start, from, to, end int32
	// rank is the field's index, or past those by its number if it is unknown.
	rank int32
	wire protowire.Type
}

// read returns the occurrence at i, which must end within data.
func read(data []byte, i int) (o occurrence, number protowire.Number, err error) {
	number, wire, size := protowire.ConsumeTag(data[i:])
	if size < 0 || number > protowire.MaxValidNumber {
		return o, 0, errors.New("there is no valid tag")
	}
	from := i + size
	value := data[from:]
	var inner []byte
	switch wire {
	case protowire.BytesType:
		inner, size = protowire.ConsumeBytes(value)
	case protowire.StartGroupType:
		inner, size = protowire.ConsumeGroup(number, value)
	default:
		size = protowire.ConsumeFieldValue(number, wire, value)
	}
	if size < 0 {
		if errors.Is(protowire.ParseError(size), io.ErrUnexpectedEOF) {
			return o, 0, fmt.Errorf("field %d is cut short", number)
		}
		return o, 0, fmt.Errorf("field %d has no valid value of wire type %d", number, wire)
	}
	end, to := from+size, from+size
	switch wire {
	case protowire.BytesType:
		from = end - len(inner)
	case protowire.StartGroupType:
		to = from + len(inner)
	}
	return occurrence{start: int32(i), from: int32(from), to: int32(to), end: int32(end), wire: wire}, number, nil
}

// readBits returns the number at the start of data, and a negative size if there is none.
func readBits(wire protowire.Type, data []byte) (bits uint64, size int) {
	switch wire {
	case protowire.Fixed32Type:
		short, size := protowire.ConsumeFixed32(data)
		return uint64(short), size
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	default:
		return protowire.ConsumeVarint(data)
	}
}

// check finds the first fault of the message from i to the end of data, also in the
// values that later ones replace. depth counts the JSON containers around its fields.
func check(m *message, data []byte, i, depth int) error {
	for i < len(data) {
		o, number, err := read(data, i)
		if err != nil {
			return fault(m, i, err)
		}
		if f := m.byNumber[number]; f != nil && f.accepts(o.wire) {
			if err := checkValue(m, f, data, o, depth); err != nil {
				return err
			}
		}
		i = int(o.end)
	}
	return nil
}

func checkValue(m *message, f *field, data []byte, o occurrence, depth int) error {
	value := data[o.from:o.to]
	if f.list {
		depth++
	}
	if f.message != nil && f.message.form == plain && !f.isMap {
		depth++
	}
	switch {
	case depth > jsonscan.DepthMax:
		return fault(m, int(o.start), fmt.Errorf("%s is nested deeper than %d levels", f.key, jsonscan.DepthMax))
	case f.message != nil:
		return check(f.message, data[:o.to], int(o.from), depth)
	case f.kind == protoreflect.StringKind && f.verified && !utf8.Valid(value):
		return fault(m, int(o.from)+jsonscan.InvalidUTF8(value), fmt.Errorf("the string %s is not UTF-8", f.key))
	case o.wire != f.wire:
		for len(value) > 0 {
			_, size := readBits(f.wire, value)
			if size < 0 {
				return fault(m, int(o.to)-len(value), fmt.Errorf("a packed value of %s is cut short or too long", f.key))
			}
			value = value[size:]
		}
	}
	return nil
}

func fault(m *message, at int, cause error) error {
	return fmt.Errorf("invalid Protobuf at byte %d, in %s: %w", at, m.descriptor.FullName(), cause)
}

package protobuf

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/typed"
	"lakeward/lakewriter/internal/values"
)

// value adds any one value. Its tag is at start.
func (b *binding) value(s *step, start, i, end int, rep uint8) int {
	r := recordOf(b.data)
	var number uint64
	switch wire := s.field.wire; {
	case s.op == opText:
		return b.text(s, start, end, rep)
	case wire == protowire.VarintType:
		number, i = r.varint(i)
	case wire == protowire.BytesType:
		return b.delimited(s, i, end, rep)
	case wire == protowire.Fixed64Type:
		number, i = r.word(i), i+8
	case wire == protowire.Fixed32Type:
		number, i = uint64(uint32(r.word(i))), i+4
	default:
		return b.message(s.plan, i, end, rep)
	}
	if !s.addNumber(number, rep) {
		return unusual
	}
	return i
}

func (b *binding) delimited(s *step, i, end int, rep uint8) int {
	r := recordOf(b.data)
	from, to := r.span(i)
	if to > end {
		return unusual
	}
	switch s.op {
	case opMessage:
		return b.message(s.plan, from, to, rep)
	case opTimestamp, opDuration:
		seconds, nanos, ok := r.secondsAndNanos(from, to)
		if !ok || !s.addTime(seconds, nanos, rep) {
			return unusual
		}
	case opDecimalText:
		if !s.addDecimal(b.data[from:to], rep) {
			return unusual
		}
	default:
		text := b.data[from:to]
		if s.op == opString && !utf8.Valid(text) {
			return unusual
		}
		s.leaf.AddBytes(text, rep)
	}
	return to
}

func (r record) secondsAndNanos(i, end int) (seconds, nanos int64, ok bool) {
	for i < end {
		tag := byte(r.word(i))
		var number uint64
		switch number, i = r.varint(i + 1); tag {
		case 1 << 3:
			seconds = int64(number)
		case 2 << 3:
			nanos = int64(int32(number))
		default:
			return 0, 0, false
		}
	}
	return seconds, nanos, i == end
}

func (s *step) addTime(seconds, nanos int64, rep uint8) bool {
	if s.op == opTimestamp {
		s.leaf.AddInt(seconds*1_000_000+nanos/1000, rep)
		return validTimestamp(seconds, nanos)
	}
	// In 128 bits, each term is extended by its sign.
	high, low := bits.Mul64(uint64(seconds), secondNanos)
	low, carry := bits.Add64(low, uint64(nanos), 0)
	addWide(s.leaf, high+uint64(seconds>>63*secondNanos+nanos>>63)+carry, low, rep)
	return validDuration(seconds, nanos)
}

func (s *step) addDecimal(text []byte, rep uint8) bool {
	var number jsonscan.Number
	if number.Scan(text, 0) != len(text) {
		return false
	}
	v, ok := values.Decimal(&number, text, s.leaf.Type.Precision, s.leaf.Type.Scale)
	if s.leaf.Storage == columns.Ints {
		s.leaf.AddInt(int64(v.Low), rep)
	} else {
		addWide(s.leaf, v.High, v.Low, rep)
	}
	return ok
}

func addWide(l *columns.Leaf, high, low uint64, rep uint8) {
	l.Data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(l.Data, high), low)
	l.EndBytes(rep)
}

// addNumber adds a value that is not delimited, given its bits on the wire.
func (s *step) addNumber(number uint64, rep uint8) bool {
	l, f := s.leaf, s.field
	switch {
	case l.Storage == columns.Ints:
		v := integer(f.kind, number)
		l.AddInt(v, rep)
		return v >= s.least && v <= s.most
	case l.Storage == columns.Floats:
		l.AddFloat(float(f.kind, number), rep)
	case f.kind != protoreflect.EnumKind:
		addWide(l, 0, number, rep)
	case number < uint64(len(s.names)):
		l.AddBytes(s.names[number].block[:s.names[number].size], rep)
	default:
		if name := f.enum.names[int32(number)]; name != "" {
			l.Data = append(l.Data, name...)
		} else if f.enum.closed {
			return false
		} else {
			l.Data = strconv.AppendInt(l.Data, int64(int32(number)), 10)
		}
		l.EndBytes(rep)
	}
	return true
}

func (s *step) addDefault(rep uint8) bool {
	switch f := s.field; {
	case f.message != nil: // only in a map, and serializers write even an empty value
		return false
	case f.wire == protowire.BytesType:
		s.leaf.AddBytes(f.defaultText, rep)
		return true
	default:
		return s.addNumber(f.defaultBits, rep)
	}
}

// checked reads the occurrence at start by the rules of the general path.
func (b *binding) checked(s *step, start, end, depth int) (o occurrence, ok bool) {
	o, _, err := read(b.data[:end], start)
	return o, err == nil && checkValue(s.owner, s.field, b.data, o, depth) == nil
}

// text adds a message as its JSON text.
func (b *binding) text(s *step, start, end int, rep uint8) int {
	depth := s.depth
	if s.field.list {
		depth-- // checkValue counts the list again
	}
	o, ok := b.checked(s, start, end, depth)
	if !ok {
		return unusual
	}
	l, w := s.leaf, &b.writer
	from := len(l.Data)
	w.begin(l.Data, b.data)
	w.value(s.field, nil, []occurrence{o})
	data, ok := w.finish()
	text := data[from:]
	if b.slots += len(text) / slotBytes; !ok || w.lossy || b.slots > typed.SlotsMax {
		return unusual
	}
	switch text[0] {
	case 'n':
		if !s.column.Nullable {
			return unusual
		}
		l.Slot(l.MaxDef-1, rep)
	case '"':
		// A Value's string is verified, so it has no half of a surrogate pair.
		b.scratch, _ = jsonscan.Unescape(b.scratch[:0], text[1:len(text)-1])
		l.Data = data[:from]
		l.AddBytes(b.scratch, rep)
	default:
		l.Data = data
		l.EndBytes(rep)
	}
	return int(o.end)
}

// drop passes over a value, unless the general path would reject it or keep its bytes.
func (b *binding) drop(s *step, start, end int) int {
	o, ok := b.checked(s, start, end, s.depth)
	if f, w := s.field, &b.writer; ok && (f.enum != nil || f.isMap || f.message != nil && f.message.form != plain) {
		w.begin(b.scratch[:0], b.data)
		w.field(f, nil, []occurrence{o})
		refused := w.refused(f, o)
		b.scratch, ok = w.finish()
		b.slots += len(b.scratch) / slotBytes
		ok = ok && !refused && !w.lossy && b.slots <= typed.SlotsMax
	}
	if !ok {
		return unusual
	}
	return int(o.end)
}

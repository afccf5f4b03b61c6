package avro

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/typed"
	"lakeward/lakewriter/internal/values"
)

// slotBytes is how much text that comes from the schema counts as one slot, so that the
// limit on slots bounds it as the limit on JSON does.
const slotBytes = typed.JSONBytesMax / typed.SlotsMax

// fillOther takes the steps that run does not.
func (b *binding) fillOther(st *step, i int, rep uint8) int {
	ok := false
	switch s := st.shape; st.op {
	case opEnum:
		var n int
		if n, i = b.index(i, len(s.symbols), noSuchSymbol); i != failed {
			st.leaf.Data = append(st.leaf.Data, s.symbols[n]...)
			st.leaf.EndBytes(rep)
			ok = b.countText(len(s.symbols[n]))
		}
	case opUnion:
		if n, start := b.index(i, len(st.body), ""); start != failed {
			return b.run(st.body[n:n+1], start, rep)
		}
	case opAbsent:
		ok = addNull(st.column, rep)
	case opNull:
		b.hollow--
		ok = b.hollow >= 0 && addNull(st.column, rep)
	case opBinary, opUUID, opDecimal:
		var raw []byte
		raw, i = b.bytes(i, s.size)
		ok = i != failed && addBytes(st, raw, rep)
	case opUnsigned:
		var raw []byte
		if raw, i = b.bytes(i, 4); i != failed {
			st.leaf.AddInt(int64(binary.LittleEndian.Uint32(raw)), rep)
			ok = true
		}
	case opIntegerToFloat:
		var v int64
		v, i = b.long(i)
		st.leaf.AddFloat(float64(v), rep)
		ok = v >= st.least && v <= st.most
	case opClock:
		var v int64
		if v, i = b.long(i); v >= st.least && v <= st.most {
			v, ok = b.micros(s.logical, st.leaf.Type.Kind, v*st.factor)
			st.leaf.AddInt(v, rep)
		}
	case opTimestampText:
		var text []byte
		var v int64
		text, i = b.bytes(i, sizePrefixed)
		v, ok = values.Timestamp(text, b.zone)
		st.leaf.AddInt(v, rep)
	case opText:
		return b.fillText(st, i, rep)
	case opDrop:
		return b.drop(s, i, int(st.depth))
	default:
	}
	if !ok {
		return failed
	}
	return i
}

func (b *binding) countText(size int) bool {
	b.slots += size / slotBytes
	return b.slots <= typed.SlotsMax
}

func addBytes(st *step, raw []byte, rep uint8) bool {
	switch st.op {
	case opDecimal:
		return addDecimal(st, raw, rep)
	case opUUID:
		st.leaf.Data = appendUUID(st.leaf.Data, raw)
		st.leaf.EndBytes(rep)
	default:
		st.leaf.AddBytes(raw, rep)
	}
	return true
}

// micros returns what a column stores for a count of microseconds or, if that is the unit, nanoseconds.
func (b *binding) micros(t logical.Type, column delta.Kind, v int64) (int64, bool) {
	if t.Unit == logical.Nanos {
		part := v % 1000
		if part != 0 && t.Kind == logical.Time {
			return 0, false
		}
		v = v/1000 + part>>63
	}
	if t.Kind != logical.LocalTimestamp || b.zone == time.UTC || column == delta.TimestampNTZ {
		return v, true
	}
	wall := time.UnixMicro(v).UTC()
	year, month, day := wall.Date()
	hour, minute, second := wall.Clock()
	civil := values.Civil{int64(year), int64(month), int64(day), int64(hour), int64(minute), int64(second), int64(wall.Nanosecond())}
	return civil.In(b.zone)
}

// fillText stores a number, object or array in a string column.
func (b *binding) fillText(st *step, i int, rep uint8) int {
	leaf := st.leaf
	start := len(leaf.Data)
	b.limit = start + typed.JSONBytesMax
	text, end := b.value(leaf.Data, st.shape, st.view, i, int(st.depth))
	// A JSON string would have to lose its quotes.
	if end == failed || text[start] == '"' || !b.countText(len(text)-start) {
		return failed
	}
	leaf.Data = text
	leaf.EndBytes(rep)
	return end
}

// drop passes over a value, and finds the same faults in it as AppendJSON.
func (b *binding) drop(s *shape, i, depth int) int {
	if s.kind == kindOptional {
		n, start := b.index(i, len(s.members), "")
		if start == failed || s.members[n].kind == kindNull {
			return start
		}
		s, i = s.element, start
	}
	switch {
	case s.kind == kindString:
		_, i = b.text(i)
	case s.kind == kindBinary && !s.hollow:
		_, i = b.bytes(i, s.size)
	default:
		b.limit = typed.JSONBytesMax
		if b.scratch, i = b.value(b.scratch[:0], s, nil, i, depth); !b.countText(len(b.scratch)) {
			return failed
		}
	}
	return i
}

var keySeed = maphash.MakeSeed()

// repeatsKey says whether two of a leaf's last values may be equal.
func (b *binding) repeatsKey(keys *columns.Leaf, count int) bool {
	const fewKeys = 8
	end := len(keys.Ends)
	if count <= fewKeys {
		for i := end - count + 1; i < end; i++ {
			for j, key := end-count, keys.Value(i); j < i; j++ {
				if bytes.Equal(keys.Value(j), key) {
					return true
				}
			}
		}
		return false
	}
	b.hashes = b.hashes[:0]
	for i := end - count; i < end; i++ {
		b.hashes = append(b.hashes, maphash.Bytes(keySeed, keys.Value(i)))
	}
	slices.Sort(b.hashes)
	return len(slices.Compact(b.hashes)) < count
}

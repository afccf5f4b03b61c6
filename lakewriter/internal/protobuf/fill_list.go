package protobuf

import (
	"bytes"
	"hash/maphash"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/typed"
)

const (
	// fewKeys are compared each with each.
	fewKeys = 12
	// scatteredEntriesMax bounds a map whose entries lie between other fields,
	// since all its keys are compared anew after each run of them.
	scatteredEntriesMax = 256
)

// first begins a list or a dropped field. Its tag is at start.
func (b *binding) first(s *step, start, i, end int, rep uint8) int {
	s.entries = 0
	return b.run(s, start, i, end, rep)
}

// more continues a list after other fields.
func (b *binding) more(s *step, start, i, end int) int {
	if s.op == opDrop {
		return b.drop(s, start, end)
	}
	if s.entries > scatteredEntriesMax {
		return unusual
	}
	return b.run(s, start, i, end, s.column.Rep)
}

// run adds the entries of a list for as long as its tag repeats.
func (b *binding) run(s *step, start, i, end int, rep uint8) int {
	if s.op == opDrop {
		return b.drop(s, start, end)
	}
	r, tagSize := recordOf(b.data), i-start
	if s.op == opList && protowire.Type(b.data[start]&7) != s.field.wire {
		return b.packed(s, i, end, rep)
	}
	if tagSize >= 8 {
		return unusual
	}
	mask := uint64(1)<<(8*tagSize) - 1
	for tag := r.word(start) & mask; ; start, i, rep = i, i+tagSize, s.column.Rep {
		if s.op == opList {
			b.slots += s.element.weight
			l, size := s.element.leaf, int(r.word(i)&0xff)
			if s.element.op == opString && size <= blockBytes && l.HasRoom() && r.block(i+1).IsASCII(size) {
				l.AppendBlock(r.block(i+1), size)
				l.EndBytes(rep)
				i += 1 + size
			} else {
				i = b.value(s.element, start, i, end, rep)
			}
		} else if from, to := r.span(i); to <= end {
			b.slots += s.plan.weight
			s.entries++
			i = b.message(s.plan, from, to, rep)
		} else {
			return unusual
		}
		if i > end || b.slots > typed.SlotsMax {
			return unusual
		}
		if i == end || r.word(i)&mask != tag {
			break
		}
	}
	if s.entries > 1 && !b.distinct(s.column.Leaves[0], s.entries) {
		return unusual
	}
	return i
}

func (b *binding) packed(s *step, i, end int, rep uint8) int {
	r, element := recordOf(b.data), s.element
	i, to := r.span(i)
	// Serializers leave an empty list out; here it would count as begun.
	if to > end || i == to {
		return unusual
	}
	for ; i < to && b.slots <= typed.SlotsMax; rep = s.column.Rep {
		b.slots += element.weight
		i = b.value(element, i, i, to, rep)
	}
	if i != to {
		return unusual
	}
	return i
}

var keySeed = maphash.MakeSeed()

// distinct says whether a leaf's last values all differ. If two hashes collide,
// the record only takes the general path.
func (b *binding) distinct(l *columns.Leaf, count int) bool {
	if l.Storage == columns.Bytes && count <= fewKeys {
		for i, first := len(l.Ends)-1, len(l.Ends)-count; i > first; i-- {
			for j, key := first, l.Value(i); j < i; j++ {
				if bytes.Equal(key, l.Value(j)) {
					return false
				}
			}
		}
		return true
	}
	b.hashes = b.hashes[:0]
	for i := 1; i <= count; i++ {
		if l.Storage == columns.Ints {
			b.hashes = append(b.hashes, uint64(l.Ints[len(l.Ints)-i]))
		} else {
			b.hashes = append(b.hashes, maphash.Bytes(keySeed, l.Value(len(l.Ends)-i)))
		}
	}
	slices.Sort(b.hashes)
	return len(slices.Compact(b.hashes)) == count
}

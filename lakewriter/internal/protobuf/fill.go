package protobuf

import (
	"math"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fill methods take a position in the record and the end of the message around
// it. They return the position after what they read, which is past that end if the
// record is faulty or unusual. rep is the repetition level of the first slot they add.

// message expects each field after the one before it in number,
// which costs one comparison and no record of what was seen; find deals with the rest.
func (b *binding) message(p *plan, i, end int, rep uint8) int {
	r := recordOf(b.data)
	for word, unmet := range p.unmet { //nolint:staticcheck // nearly always one word, for which copy would make a call
		p.missing[word] = unmet
	}
	p.chosen = 0
	next := &p.steps[0]
	for i < end {
		if next.quick {
			if next, i = p.takeQuick(r, next, i, end, b.row); i >= end {
				break
			}
		}
		s, start := next, i
		if uint32(r.word(i))&s.mask == s.tag {
			i, next = i+int(s.tagSize), s.following()
		} else {
			var how finding
			switch s, next, i, how = p.find(r, i, next); how {
			case foundAgain:
				i = b.more(s, start, i, end)
				continue
			case foundEnd:
				if i > end {
					return unusual
				}
				return b.leaveOut(p, next, i, rep)
			case foundUnusual:
				return unusual
			}
		}

		if s.op == opMessage && s.strip != nil && s.plan.groupEnd == 0 {
			from, to := r.span(i)
			if to > end {
				return unusual
			}
			s.strip.Set(b.row, 0)
			i = b.message(s.plan, from, to, rep)
			continue
		}
		if s.strip != nil {
			if i = b.value(s, start, i, end, rep); i <= end {
				s.strip.Take(b.row)
			}
			continue
		}
		l, word := s.leaf, r.word(i)
		stops := ^word & highBits
		switch s.op {
		case opInt64:
			if stops != 0 {
				v, size := shortVarint(word, stops)
				i += size
				l.AddInt(int64(v), rep)
				continue
			}
		case opInt32:
			if stops != 0 {
				v, size := shortVarint(word, stops)
				i += size
				l.AddInt(int64(int32(v)), rep)
				continue
			}
		case opUint32:
			if stops != 0 {
				v, size := shortVarint(word, stops)
				i += size
				l.AddInt(int64(uint32(v)), rep)
				continue
			}
		case opSint64:
			if stops != 0 {
				v, size := shortVarint(word, stops)
				i += size
				l.AddInt(protowire.DecodeZigZag(v), rep)
				continue
			}
		case opBool:
			if word&0xfe == 0 {
				i++
				l.AddInt(int64(word&1), rep)
				continue
			}
		case opEnum:
			if number := int(word & 0xff); number < min(0x80, len(s.names)) && l.HasRoom() {
				i++
				l.AppendBlock(&s.names[number].block, s.names[number].size)
				l.EndBytes(rep)
				continue
			}
		case opDouble:
			i += 8
			l.AddFloat(math.Float64frombits(word), rep)
			continue
		case opFloat:
			i += 4
			l.AddFloat(float64(math.Float32frombits(uint32(word))), rep)
			continue
		case opString, opBytes:
			if size := int(word & 0xff); size <= blockBytes && l.HasRoom() && r.block(i+1).IsASCII(size) {
				l.AppendBlock(r.block(i+1), size)
				i += 1 + size
				l.EndBytes(rep)
				continue
			}
		case opList, opMap, opDrop:
			i = b.first(s, start, i, end, rep)
			continue
		}
		i = b.value(s, start, i, end, rep)
	}
	if i > end || p.groupEnd != 0 {
		return unusual
	}
	// Most small messages lack nothing but idle fields.
	if p.plain && p.missing[0]&^p.idle[0] == 0 && ^p.idle[0]&(1<<p.ordered-1)>>p.indexOf(next) == 0 {
		return i
	}
	return b.leaveOut(p, next, i, rep)
}

type finding uint8

const (
	foundFirst finding = iota
	// foundAgain is a list that has begun already.
	foundAgain
	foundEnd
	foundUnusual
)

// find reads the tag at i, which is not the one that was expected. It returns its
// step, the one to expect next and the position of its value.
func (p *plan) find(r record, i int, expected *step) (s, next *step, at int, how finding) {
	tag, at := r.varint(i)
	var index int
	if number := tag >> 3; number < uint64(len(p.dense)) {
		index = int(p.dense[number]) - 1
	} else if number <= uint64(protowire.MaxValidNumber) {
		index = int(p.sparse[protowire.Number(number)]) - 1
	} else {
		index = -1
	}
	if index < 0 || !p.steps[index].field.accepts(protowire.Type(tag&7)) {
		if tag == p.groupEnd && tag != 0 {
			return nil, expected, at, foundEnd
		}
		return nil, nil, 0, foundUnusual
	}
	s = &p.steps[index]
	if passed := p.indexOf(expected); index >= passed && index < p.ordered {
		p.passOver(passed, index)
		return s, s.following(), at, foundFirst
	}
	word, bit := &p.missing[index>>6], uint64(1)<<(index&63)
	if *word&bit == 0 {
		if s.field.list {
			return s, expected, at, foundAgain
		}
		return nil, nil, 0, foundUnusual
	}
	*word &^= bit
	if index > p.ordered {
		oneof := uint64(1) << s.field.oneof
		if p.chosen&oneof != 0 {
			return nil, nil, 0, foundUnusual
		}
		p.chosen |= oneof
	}
	return s, expected, at, foundFirst
}

func (p *plan) passOver(from, to int) {
	for from < to {
		count := min(to-from, 64-from&63)
		p.missing[from>>6] |= math.MaxUint64 >> ((64 - count) & 63) << (from & 63)
		from += count
	}
}

// leaveOut fills the columns that a message, which ends at i, had no field for.
func (b *binding) leaveOut(p *plan, expected *step, i int, rep uint8) int {
	p.passOver(p.indexOf(expected), p.ordered)
	for word, missing := range p.missing {
		for missing &^= p.idle[word]; missing != 0; missing &= missing - 1 {
			switch s := &p.steps[word<<6+bits.TrailingZeros64(missing)]; s.absence {
			case absentNull:
				s.column.Absent(s.column.Def-1, rep)
			case absentEmpty:
				s.column.Absent(s.column.Def, rep)
			case absentZeroCell:
				s.strip.Set(b.row, uint64(len(s.leaf.Data)))
			case absentZeroInt:
				s.leaf.AddInt(0, rep)
			case absentZeroFloat:
				s.leaf.AddFloat(0, rep)
			case absentZeroBytes:
				s.leaf.EndBytes(rep)
			case absentDefault:
				if !s.addDefault(rep) {
					return unusual
				}
				if s.strip != nil {
					s.strip.Take(b.row)
				}
			case absentUnusual:
				return unusual
			}
		}
	}
	for _, l := range p.others {
		l.Slot(p.def, rep)
	}
	return i
}

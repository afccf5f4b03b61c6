package protobuf

import (
	"math"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"

	"lakeward/lakewriter/internal/columns"
)

// gather gives strips to the steps that can have them.
func (p *plan) gather(above *columns.Strip) {
	count := 1 // takeQuick steps past the last.
	for i := range p.steps {
		if i != p.ordered && p.steps[i].op < opList {
			count++
		}
	}
	p.plain = len(p.steps) < 64 && len(p.others) == 0
	strips := make([]columns.Strip, count)
	for i := range p.steps {
		s := &p.steps[i]
		switch {
		case i == p.ordered, s.op >= opList:
			continue
		case s.op == opMessage && s.field.message.form == wrapper:
			s.plan.gather(above)
			s.column = s.plan.steps[0].column
		default:
			if s.strip, strips = above.Hold(&strips[0], s.column), strips[1:]; s.op == opMessage {
				s.plan.gather(s.strip)
			}
			s.column = s.strip.Rest(s.column)
			s.quick = (s.op <= opBytes || s.op == opTimestamp) && i < p.ordered && s.tagSize > 0 && s.tagSize <= 2
			s.later = uint16(s.field.number+1) << 3
		}
		switch {
		case s.absence == absentNull && len(s.column.Leaves) == 0:
			p.idle[i/64] |= 1 << (i % 64)
		case s.absence == absentZeroInt, s.absence == absentZeroFloat, s.absence == absentZeroBytes:
			s.absence = absentZeroCell
		}
	}
}

// takeQuick takes fields for as long as they are quick, usual and in order, and returns the step
// expected next and its position. It judges nothing, and calls nothing, so its state stays in registers.
func (p *plan) takeQuick(r record, s *step, i, end, row int) (*step, int) {
	for strip := s.strip; s.quick && i < end; s, strip = s.following(), strip.Following() {
		if tag := uint32(r.word(i)); tag&s.mask != s.tag {
			// A wrong guess here only sends the fields that were passed over through find.
			if tag&0x7f|tag>>1&0x7f80&-(tag>>7&1) < uint32(s.later) {
				break
			}
			index := p.indexOf(s)
			p.missing[index>>6] |= 1 << (index & 63)
			continue
		}
		at := i + int(s.tagSize)
		cell := r.word(at)
		switch {
		case s.op == opDouble:
			i = at + 8
		case s.op <= opBool:
			if cell&0x80 == 0 {
				cell, i = cell&0x7f, at+1
			} else if stops := ^cell & highBits; stops != 0 {
				cell, i = squeeze(cell&(stops^(stops-1))), at+bits.TrailingZeros64(stops)>>3+1
			} else {
				return s, i
			}
			switch s.op {
			case opInt64:
			case opInt32:
				cell = uint64(int32(cell))
			case opUint32:
				cell = uint64(uint32(cell))
			case opSint64:
				cell = uint64(protowire.DecodeZigZag(cell))
			default:
				cell = min(cell, 1)
			}
		case s.op == opString, s.op == opBytes:
			size := int(cell & 0xff)
			if size > blockBytes || !s.leaf.HasRoom() || !r.block(at+1).IsASCII(size) {
				return s, i
			}
			cell, i = s.leaf.AppendBlock(r.block(at+1), size), at+1+size
		case s.op == opFloat:
			cell, i = math.Float64bits(float64(math.Float32frombits(uint32(cell)))), at+4
		case s.op == opEnum:
			number := int(cell & 0xff)
			if number >= min(0x80, len(s.names)) || !s.leaf.HasRoom() {
				return s, i
			}
			cell, i = s.leaf.AppendBlock(&s.names[number].block, s.names[number].size), at+1
		default:
			// A timestamp from 1978 to 3058 has its length, a tag and five bytes of seconds, then any nanoseconds.
			size := cell & 0xff
			if cell&0x8080808080ff00 != 0x0080808080<<16|1<<3<<8 {
				return s, i
			}
			var nanos uint64
			if size != 6 {
				word := r.word(at + 8)
				stops := ^word & highBits
				nanos = squeeze(word & (stops ^ (stops - 1)))
				if cell>>56 != 2<<3 || stops == 0 || size != uint64(8+bits.TrailingZeros64(stops)>>3) || nanos >= secondNanos {
					return s, i
				}
			}
			cell, i = squeeze(cell>>16&(1<<40-1))*1_000_000+nanos/1000, at+1+int(size)
		}
		strip.Set(row, cell)
	}
	return s, i
}

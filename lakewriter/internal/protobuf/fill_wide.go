package protobuf

import (
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"

	"lakeward/lakewriter/internal/columns"
)

// minWideFields is the number of plain scalars from which a sheet is faster than steps.
const minWideFields = 16

// sheet fills the plain scalars of a wide message outside any list. Among many fields, some of them
// absent, a processor cannot guess which comes next, and each wrong guess costs more
// than a field does. So note only marks where each value is, by arithmetic that is the
// same for all, and fillSheet then takes them type by type, an absent one like any other.
type sheet struct {
	// byTag has the index of a tag's cell, plus one.
	byTag []uint16
	// cells are these three parts, and then one that belongs to no field.
	cells, integers, floats, strings []cell
	weight                           int
	// dirty says that a message was given up, and has left its positions.
	dirty bool
	// long is the wire type that noteShort last stopped at.
	long protowire.Type
	// touched keeps the compiler from leaving touch out.
	touched int
}

type cell struct {
	leaf *columns.Leaf
	step *step
	// at is the position of the value in the message at hand, or 0.
	at int32
	// def is the leaf's MaxDef, and nullable is 0 or 1.
	def, nullable uint8
	// bits is a float's width, or that of the varints which need no conversion.
	bits           uint8
	zigzag, isEnum bool
}

// newSheet returns a sheet, if it is worth having, and the steps that it leaves.
func newSheet(steps []step) (*sheet, []step) {
	var rest []step
	var byOp [opBytes + 1][]cell
	widths := [len(byOp)]uint8{opInt64: 63, opInt32: 31, opUint32: 32, opSint64: 63, opBool: 1, opFloat: 32}
	for i, s := range steps {
		f := s.field
		if s.op > opBytes || s.leaf.MaxRep > 0 || f.oneof >= 0 || f.number >= denseNumbers || s.absence == absentUnusual ||
			f.implied && (f.defaultBits != 0 || len(f.defaultText) > 0) {
			rest = append(rest, s)
			continue
		}
		c := cell{leaf: s.leaf, step: &steps[i], def: s.leaf.MaxDef, bits: widths[s.op], zigzag: s.op == opSint64, isEnum: s.op == opEnum}
		if !f.implied {
			c.nullable = 1
		}
		byOp[s.op] = append(byOp[s.op], c)
	}
	count := len(steps) - len(rest)
	if count < minWideFields {
		return nil, steps
	}
	h := &sheet{cells: make([]cell, 0, count+1)}
	part := func(from, to op) []cell {
		start := len(h.cells)
		for _, cells := range byOp[from : to+1] {
			h.cells = append(h.cells, cells...)
		}
		return h.cells[start:]
	}
	h.integers, h.floats, h.strings = part(opInt64, opBool), part(opDouble, opFloat), part(opEnum, opBytes)
	for i, c := range h.cells {
		tag := int(protowire.EncodeTag(c.step.field.number, c.step.field.wire))
		h.byTag = append(h.byTag, make([]uint16, max(0, tag+1-len(h.byTag)))...)
		h.byTag[tag] = uint16(i + 1)
		h.weight += c.step.weight
	}
	h.cells = append(h.cells, cell{})
	return h, rest
}

func (h *sheet) begin() {
	if h.dirty {
		for k := range h.cells {
			h.cells[k].at = 0
		}
	}
	h.dirty = true
}

// wireSizes say what a value of each wire type takes: fixed bytes, the bytes before
// a varint's last, and what a length counts.
var wireSizes = [8]struct{ fixed, varint, length, _ uint8 }{
	protowire.VarintType:  {fixed: 1, varint: 0xff},
	protowire.Fixed64Type: {fixed: 8},
	protowire.BytesType:   {fixed: 1, length: 0xff},
	protowire.Fixed32Type: {fixed: 4},
}

// note marks the sheet's fields from i on, and returns the position of the first other one.
func (h *sheet) note(r record, i, end int) int {
	for {
		if i = h.noteShort(r, i, end); i >= 0 {
			return i
		}
		if at := -i; h.long == protowire.BytesType {
			_, i = r.longSpan(at)
		} else {
			_, i = r.varint(at)
		}
	}
}

// noteShort stops with the negated position of a value whose size takes longer to find.
func (h *sheet) noteShort(r record, i, end int) int {
	byTag, cells := h.byTag, h.cells
	// Each position is written a turn late, when no read has to wait for its address.
	last, lastAt := &cells[len(cells)-1], int32(0)
	for i < end {
		first := r.word(i)
		tag, at := uint(first&0xff), i+1
		if tag >= 0x80 {
			// A third byte makes a tag that is beyond all.
			tag, at = tag&0x7f|uint(first>>1)&0x7f80, i+2
		}
		if tag >= uint(len(byTag)) {
			break
		}
		index := uint(byTag[tag]) - 1
		if index >= uint(len(cells)) {
			break
		}
		word, sizes := r.word(at), &wireSizes[first&7]
		// At most 7: the last bit stands for a varint that is longer than the word.
		continued := uint64(bits.TrailingZeros64(^word&highBits|1<<63)>>3) & uint64(sizes.varint)
		length := word & uint64(sizes.length)
		i = at + int(sizes.fixed) + int(length) + int(continued)
		if last.at != 0 {
			return unusual // a field came twice
		}
		last.at = lastAt
		last, lastAt = &cells[index], int32(at)
		if length >= 0x80 || continued == 7 {
			h.long, i = protowire.Type(first&7), -at
			break
		}
	}
	if last.at != 0 {
		return unusual
	}
	last.at = lastAt
	return i
}

// fillSheet adds a value or a null for each cell, and clears its position.
func (b *binding) fillSheet(h *sheet, end int) bool {
	h.dirty = !b.fillCells(h, h.integers, addIntegers, end) || !b.fillCells(h, h.floats, addFloats, end) ||
		!b.fillCells(h, h.strings, addStrings, end)
	return !h.dirty
}

func (b *binding) fillCells(h *sheet, cells []cell, addUsual func(record, []cell) int, end int) bool {
	h.touched = touch(cells)
	for {
		if cells = cells[addUsual(recordOf(b.data), cells):]; len(cells) == 0 {
			return true
		}
		if !b.fillCell(&cells[0], end) {
			return false
		}
		cells[0].at, cells = 0, cells[1:]
	}
}

// fillCell takes any value of a cell, at the speed of a step.
func (b *binding) fillCell(c *cell, end int) bool {
	switch {
	case c.at != 0:
		return b.value(c.step, 0, int(c.at), end, 0) <= end
	case c.nullable != 0:
		c.leaf.Slot(c.def-1, 0)
		return true
	default:
		return c.step.addDefault(0)
	}
}

package decode

import (
	"math"
	"unicode/utf8"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/values"
)

const (
	// sheetRecordBytesMax bounds the copy that a sheet keeps.
	sheetRecordBytesMax = 1 << 20
	// textPadding lets readMembers load a vector at any position of a record. Its first zero ends every token.
	textPadding = 64
	// maxSheets bounds a decoder's sheets: one for its root, and one for each schema with aliases.
	maxSheets = 4
	maxRest   = 256
	// prefetchBytesMin is how far ahead of a short record the next ones are fetched.
	prefetchBytesMin = 1024
)

// stage is where in a member readMembers starts or has stopped.
type stage int

const (
	atKey stage = iota
	atValue
	afterValue
	// atEnd is after the root's closing brace.
	atEnd
	// atFault is at something that only the general path can describe.
	atFault
)

// progress is the state of readMembers. Fields are named by their places.
type progress struct {
	at int
	// current is the field whose value is read, and open the struct around it.
	// link is the place of the next or first that names the field expected next.
	current, open, link uint32
	// high is not 0 if a string may have a byte that is not ASCII.
	high uint32
	// values counts those that the row has in cells.
	values int
}

// sheetFor returns the sheet that is to try a record, if any. Every other one is flushed.
func (d *Decoder) sheetFor(root *node) *sheet {
	if !root.triedSheet && d.demands == nil && readsMembers && len(d.sheets) < maxSheets {
		if root.triedSheet, root.sheet = true, newSheet(root); root.sheet != nil {
			d.sheets = append(d.sheets, root.sheet)
		}
	}
	h := root.sheet
	if h != nil && h.rest > 0 {
		h.rest, h = h.rest-1, nil
	}
	if h != d.sheet {
		d.settle()
		d.sheet = h
	}
	return h
}

// settle brings all leaves up to the last whole row, and drops what a sheet has of the next.
func (d *Decoder) settle() {
	if d.sheet != nil {
		d.sheet.flush()
		d.sheet = nil
	}
}

// dropPartialRow removes whatever was added after the last counted row.
func (d *Decoder) dropPartialRow() {
	d.settle()
	d.Rows.DropPartialRow()
}

// addBySheet adds the object at i. After false it is as if it had not been called, but that the leaves are settled.
func (d *Decoder) addBySheet(root *node, value []byte, i int) bool {
	if len(value) > sheetRecordBytesMax || len(d.rescued) > 0 {
		d.settle()
		return false
	}
	h := d.sheetFor(root)
	if h == nil {
		return false
	}
	slots := d.slots
	if d.readRow(h, value, i) && d.completeRow(h) {
		h.penalty = max(h.penalty-1, 0)
		return true
	}
	h.rest, h.penalty = h.penalty, min(2*h.penalty+1, maxRest)
	d.dropPartialRow()
	d.slots, d.noted, d.reason = slots, 0, ""
	d.rescued, d.unknowns, d.unfit = d.rescued[:0], d.unknowns[:0], d.unfit[:0]
	return false
}

func (d *Decoder) readRow(h *sheet, value []byte, i int) bool {
	if len(h.text) < len(value)+textPadding {
		h.text = make([]byte, 2*len(value)+textPadding)
	}
	*(*[textPadding]byte)(h.text[copy(h.text, value):]) = [textPadding]byte{}
	h.progress, h.begun = progress{at: i}, true
	// Each struct's visit is this and its place.
	visits := d.visits + 1
	d.visits += uint64(len(h.fields)) * uint64(fieldBytes)
	for from := atValue; ; {
		switch readMembers(&h.progress, from, &h.fields[0], h.rows, &h.text[0], &value[0], max(len(value), prefetchBytesMin)) {
		case atKey:
			from = d.lendKey(h, visits)
		case atValue:
			from = d.lendValue(h)
		case atEnd:
			// Bytes outside strings are ASCII, so the strings are UTF-8 if the whole is.
			return jsonscan.Space(value, h.at) == len(value) && (h.high == 0 || utf8.Valid(value[i:]))
		default:
			return false
		}
		if from == atFault {
			return false
		}
	}
}

// lendKey reads a key that readMembers has not found and, if it has no field, its value.
func (d *Decoder) lendKey(h *sheet, visits uint64) stage {
	open, keyAt := h.fieldAt(h.open), h.at
	n, at := d.lookUp(open.node, keyAt)
	if at == failed {
		return atFault
	}
	if n == nil {
		d.setPath(open)
		d.path[open.depth] = keyAt
		if h.at = d.unknown(open.node, visits+uint64(h.open), at, open.depth+1); h.at == failed {
			return atFault
		}
		return afterValue
	}
	f, row := h.byNode[n], uint64(1)<<h.rows
	if f.seen&row != 0 {
		return atFault
	}
	f.seen, f.keyAt = f.seen|row, uint32(keyAt)
	h.at, h.current = at, h.place(f)
	h.link = h.current + nextOffset
	return atValue
}

func (d *Decoder) setPath(f *field) {
	for ; f.above != nil; f = f.above {
		d.path[f.depth-1] = int(f.keyAt)
	}
}

// lendValue has the general path add a value that readMembers has not taken, and moves it to its cell.
func (d *Decoder) lendValue(h *sheet) stage {
	f, slots := h.fieldAt(h.current), d.slots
	switch f.op {
	case opStruct:
		return atFault
	case opList:
		f.node.children[0].leaf.TrimData()
		f.count = -1
	}
	if f.leaf != nil {
		h.lent, h.lentSlots, f.time = f.leaf, len(f.leaf.Def), f.time[:0]
	}
	d.setPath(f)
	if h.at = d.value(f.node, h.at, 0, f.depth); h.at == failed {
		return atFault
	}
	present := true
	if f.leaf != nil {
		if f.cells[h.rows], present = f.leaf.TakeLast(); present {
			h.values++
		}
		h.lent, d.slots, f.count = nil, slots, -1
	}
	if present {
		f.present |= 1 << h.rows
	}
	return afterValue
}

// completeRow does what is left once all of a record's members are read.
func (d *Decoder) completeRow(h *sheet) bool {
	row := uint64(1) << (h.rows % columns.StripRows)
	for _, f := range h.required {
		if f.above.present&^f.present&row != 0 {
			return false
		}
	}
	for _, f := range h.times {
		if f.present&row != 0 && f.count == 0 {
			micros, ok := values.Timestamp(f.time, d.options.Timezone)
			if !ok {
				return false
			}
			f.cells[h.rows] = uint64(micros)
		}
		f.time, f.count = f.time[:0], 0
	}
	for _, f := range h.direct {
		switch column := f.node.column; {
		case f.present&row == 0:
			above := f.above
			for above.present&row == 0 {
				above = above.above
			}
			column.Absent(above.node.column.Def, 0)
			d.slots += len(column.Leaves)
		case f.op != opList || f.count < 0:
		case f.count == 0:
			d.empty(f.node, 0)
		default:
			column.Leaves[0].AddList(&f.children[0].cells, int(f.count))
			d.slots += int(f.count)
		}
	}
	d.slots += h.leaves - h.values
	return d.slots <= maxRecordSlots
}

// keep counts the row that has been read.
func (h *sheet) keep() {
	if h.rows, h.begun = h.rows+1, false; h.rows == columns.StripRows {
		h.flush()
	}
}

// flush adds the whole rows to the leaves. Of a row that is not whole it leaves what DropPartialRow removes.
func (h *sheet) flush() {
	if h.lent != nil && len(h.lent.Def) > h.lentSlots {
		h.lent.TakeLast()
	}
	if h.begun {
		for _, f := range h.times {
			f.time, f.count = f.time[:0], 0
		}
	}
	if h.rows > 0 || h.begun {
		h.fields[0].flush(h.rows, columns.Levels{})
	}
	h.rows, h.begun, h.lent = 0, false, nil
}

func (f *field) flush(rows int, levels columns.Levels) {
	whole, def := uint64(math.MaxUint64)>>(columns.StripRows-rows), f.node.column.Def
	for _, child := range f.children {
		switch {
		case child.op == opStruct:
			child.flush(rows, levels.Below(child.present, child.node.column.Def-def))
		case child.leaf != nil && rows > 0:
			child.leaf.AddStrip(&child.cells, child.present&whole, rows, &levels, def)
		}
		child.seen, child.present = 0, 0
	}
}

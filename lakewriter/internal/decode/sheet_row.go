package decode

import (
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
	// sheetsMax bounds a decoder's sheets: one for its root, and one for each schema with aliases.
	sheetsMax = 4
	restMax   = 256
	// After a record of which most was lent, so many are not tried.
	restAfterLending, lentFreely = 32, 8
	// prefetchBytes is how far beyond a record the next ones are fetched while it is read.
	prefetchBytes = 1024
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
	// lent counts the keys and values that it has stopped at.
	lent int
}

// sheetFor returns the sheet that is to try a record, if any.
func (d *Decoder) sheetFor(root *node, value []byte) *sheet {
	if !root.triedSheet && d.demands == nil && readsMembers && len(d.sheets) < sheetsMax {
		if root.triedSheet, root.sheet = true, newSheet(root); root.sheet != nil {
			d.sheets = append(d.sheets, root.sheet)
		}
	}
	switch h := root.sheet; {
	// A binding that fills has strips of its own, and taking turns costs more than either gains.
	case h == nil, len(value) > sheetRecordBytesMax, len(d.rescued) > 0, d.binding != nil && d.binding.fills:
		return nil
	case h.rest > 0:
		h.rest--
		return nil
	default:
		return h
	}
}

// addBySheet adds the object at i. After false it is as if it had not been called.
func (d *Decoder) addBySheet(root *node, value []byte, i int) bool {
	h := d.sheetFor(root, value)
	if h == nil {
		return false
	}
	slots := d.slots
	if d.readRow(h, value, i) && d.completeRow(h) {
		// Lending costs more than the general path alone, which is then faster for records like this one.
		if h.penalty = max(h.penalty-1, 0); 2*h.lent > h.values+lentFreely {
			h.rest = restAfterLending
		}
		return true
	}
	h.rest, h.penalty = h.penalty, min(2*h.penalty+1, restMax)
	d.Rows.DropPartialRow()
	d.slots, d.noted, d.reason = slots, 0, ""
	d.rescued, d.unknowns, d.unfit = d.rescued[:0], d.unknowns[:0], d.unfit[:0]
	return false
}

func (d *Decoder) readRow(h *sheet, value []byte, i int) bool {
	if len(h.text) < len(value)+textPadding {
		h.text = make([]byte, 2*len(value)+textPadding)
	}
	*(*[textPadding]byte)(h.text[copy(h.text, value):]) = [textPadding]byte{}
	h.progress, h.row = progress{at: i}, h.fields[0].Begin()
	for _, f := range h.times {
		f.time, f.count = f.time[:0], 0
	}
	// Each struct's visit is this and its place.
	visits := d.visits + 1
	d.visits += uint64(len(h.fields)) * uint64(fieldBytes)
	for from := atValue; ; h.lent++ {
		switch readMembers(&h.progress, from, &h.fields[0], h.row, &h.text[0], &value[0], len(value)+prefetchBytes) {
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
		if h.at = d.unknown(open.node, visits+uint64(h.open), at, int(open.depth)+1); h.at == failed {
			return atFault
		}
		return afterValue
	}
	f, row := h.byNode[n], uint64(1)<<h.row
	if f.Seen&row != 0 {
		return atFault
	}
	f.Seen, f.keyAt = f.Seen|row, uint32(keyAt)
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
	d.setPath(f)
	if h.at = d.value(f.node, h.at, 0, int(f.depth)); h.at == failed {
		return atFault
	}
	if present := f.Take(h.row); f.node.leaf != nil {
		if d.slots, f.count = slots, -1; present {
			h.values++
		}
	}
	return afterValue
}

// completeRow does what is left once all of a record's members are read.
func (d *Decoder) completeRow(h *sheet) bool {
	row := uint64(1) << (h.row % columns.StripRows)
	for _, f := range h.required {
		if f.above.Present&^f.Present&row != 0 {
			return false
		}
	}
	for _, f := range h.times {
		if f.Present&row != 0 && f.count == 0 {
			micros, ok := values.Timestamp(f.time, d.options.Timezone)
			if !ok {
				return false
			}
			f.Cells[h.row] = uint64(micros)
		}
	}
	for _, f := range h.direct {
		switch column := f.node.column; {
		case f.Present&row == 0:
			above := f.above
			for above.Present&row == 0 {
				above = above.above
			}
			column.Absent(above.node.column.Def, 0)
			d.slots += len(column.Leaves)
		case f.op != opList || f.count < 0:
		case f.count == 0:
			d.empty(f.node, 0)
		default:
			column.Leaves[0].AddList(&f.element.Cells, int(f.count))
			d.slots += int(f.count)
		}
	}
	d.slots += h.leaves - h.values
	return d.slots <= recordSlotsMax
}

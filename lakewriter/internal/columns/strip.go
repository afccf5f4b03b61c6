package columns

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// StripRows is how many rows a strip holds: one for each bit of a word.
const StripRows = 64

// Cells are a column's values in a strip of rows: integers, the bits of floats, or the
// ends of values that are in Data already. The cell of a row without a value is ignored.
//
// Adding a row to every leaf writes to two distant places per column, which neither the
// cache nor the prefetcher can follow. A decoder that gathers a strip first writes each
// value to a place that it knows beforehand, and pays nothing for a null.
type Cells [StripRows]uint64

// Levels are a node's definition levels in a strip, a byte for each row.
type Levels [StripRows / 8]uint64

const lowBits = 0x0101010101010101

// spread has each bit of a byte in a byte of its own.
var spread = func() (words [256]uint64) {
	for b := range words {
		for bit := range 8 {
			words[b] |= uint64(b>>bit&1) << (8 * bit)
		}
	}
	return words
}()

// Below returns the levels of a child, which is step above its parent in the rows that have it.
func (v *Levels) Below(present uint64, step uint8) (below Levels) {
	for i := range below {
		below[i] = v[i] + spread[byte(present>>(8*i))]*uint64(step)
	}
	return below
}

// AddStrip adds rows to a leaf outside any list. present has a bit for each row with a
// value. above are the levels of its parent, which is present at parentDef.
func (l *Leaf) AddStrip(cells *Cells, present uint64, rows int, above *Levels, parentDef uint8) {
	def := slices.Grow(l.Def, StripRows)
	added, step := (*[StripRows]byte)(def[len(def):len(def)+StripRows]), uint64(l.MaxDef-parentDef)
	for i, rest := uint(0), present; i < uint(rows+7)/8; i, rest = i+1, rest>>8 {
		binary.LittleEndian.PutUint64(added[8*(i%8):], above[i%8]+spread[byte(rest)]*step)
	}
	l.Def = def[:len(def)+rows]
	l.addCells(cells, present)
}

// AddList adds a row to a leaf that is the element of its only list: the first cells, of which there is at least one.
func (l *Leaf) AddList(cells *Cells, count int) {
	def, rep := slices.Grow(l.Def, StripRows), slices.Grow(l.Rep, StripRows)
	addedDef, addedRep := def[len(def):len(def)+StripRows], rep[len(rep):len(rep)+StripRows]
	for i := 0; i < count; i += 8 {
		binary.LittleEndian.PutUint64(addedDef[i:], lowBits*uint64(l.MaxDef))
		binary.LittleEndian.PutUint64(addedRep[i:], lowBits)
	}
	addedRep[0] = 0
	l.Def, l.Rep, l.rows = def[:len(def)+count], rep[:len(rep)+count], l.rows+1
	l.addCells(cells, 1<<count-1)
}

func (l *Leaf) addCells(cells *Cells, present uint64) {
	// unsafe: the cells are viewed as what they hold, which has their size, so that they are copied in one move.
	switch l.Storage {
	case Ints:
		l.Ints = appendPresent(l.Ints, (*[StripRows]int64)(unsafe.Pointer(cells)), present)
	case Floats:
		l.Floats = appendPresent(l.Floats, (*[StripRows]float64)(unsafe.Pointer(cells)), present)
	case Bytes:
		ends := l.Ends
		for ; present != 0; present &= present - 1 {
			ends = append(ends, uint32(cells[bits.TrailingZeros64(present)%StripRows]))
		}
		l.Ends = ends
	}
}

func appendPresent[T int64 | float64](values []T, cells *[StripRows]T, present uint64) []T {
	count := bits.OnesCount64(present)
	if present&(present+1) == 0 {
		return append(values, cells[:count]...)
	}
	values = slices.Grow(values, count)
	added := values[len(values) : len(values)+count]
	for i := range added {
		added[i] = cells[bits.TrailingZeros64(present)%StripRows]
		present &= present - 1
	}
	return values[:len(values)+count]
}

// TakeLast removes the last slot of a leaf outside any list, and returns its value as a
// cell, if it has one. The bytes of a value stay in Data.
func (l *Leaf) TakeLast() (cell uint64, present bool) {
	last := len(l.Def) - 1
	def := l.Def[last]
	switch l.Def = l.Def[:last]; {
	case def < l.MaxDef:
		return 0, false
	case l.Storage == Ints:
		cell, l.Ints = uint64(l.Ints[len(l.Ints)-1]), l.Ints[:len(l.Ints)-1]
	case l.Storage == Floats:
		cell, l.Floats = math.Float64bits(l.Floats[len(l.Floats)-1]), l.Floats[:len(l.Floats)-1]
	default:
		cell, l.Ends = uint64(l.Ends[len(l.Ends)-1]), l.Ends[:len(l.Ends)-1]
	}
	return cell, true
}

// TrimData drops what was appended to Data since the last value.
func (l *Leaf) TrimData() {
	end := uint32(0)
	if len(l.Ends) > 0 {
		end = l.Ends[len(l.Ends)-1]
	}
	l.Data = l.Data[:end]
}

// Pad adds slots at one level, each a row, until the leaf has so many rows. It adds no values.
func (l *Leaf) Pad(def uint8, rows int) {
	if l.MaxRep == 0 {
		l.Fill(def, rows-len(l.Def))
		return
	}
	l.Fill(def, rows-l.rows)
	l.Rep, l.rows = append(l.Rep, make([]uint8, rows-l.rows)...), rows
}

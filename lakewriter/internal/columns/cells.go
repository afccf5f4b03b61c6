package columns

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

const lowBits = 0x0101010101010101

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

// takeLast removes the last slot of a leaf outside any list, and returns its value as a
// cell, if it has one. The bytes of a value stay in Data.
func (l *Leaf) takeLast() (cell uint64, present bool) {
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

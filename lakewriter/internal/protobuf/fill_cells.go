package protobuf

import (
	"math"
	"unsafe"
)

// These loops add the usual values of a sheet's cells, and return how many they took
// before one needed fillCell. They write a value even for a null, and then do not count it.
//
// Each reads all that it needs of a leaf before it writes, and calls nothing. Many
// virtual machines forbid a read to overtake a write whose address is not known yet,
// and append's reads and writes alternate.

// put writes the element after a slice's last, for which there must be room.
func put[T any](values []T, v T) {
	*(*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(values)), uintptr(len(values))*unsafe.Sizeof(v))) = v
}

// setLength is *values = (*values)[:length], without reading the slice again.
func setLength[T any](values *[]T, length int) { (*[3]int)(unsafe.Pointer(values))[1] = length }

// read returns the word at a cell's position, or zeros, which are any type's zero
// value, if it has none. null is 1 if the column is null instead.
func (c *cell) read(r record) (word uint64, null int) {
	present := int64(-c.at) >> 63
	return r.word(int(c.at)) & uint64(present), int(c.nullable) &^ int(present)
}

func addIntegers(r record, cells []cell) int {
	for k := range cells {
		c := &cells[k]
		word, null := c.read(r)
		stops := ^word & highBits
		v := squeeze(word & (stops ^ (stops - 1)))
		if stops == 0 || v>>(c.bits&63) != 0 {
			return k
		}
		if c.zigzag {
			v = v>>1 ^ -(v & 1)
		}
		l, def := c.leaf, c.def-uint8(null)
		ints, defs := l.Ints, l.Def
		if len(ints) == cap(ints) || len(defs) == cap(defs) {
			return k
		}
		c.at = 0
		setLength(&l.Ints, len(ints)+1-null)
		setLength(&l.Def, len(defs)+1)
		put(ints, int64(v))
		put(defs, def)
	}
	return len(cells)
}

func addFloats(r record, cells []cell) int {
	for k := range cells {
		c := &cells[k]
		word, null := c.read(r)
		v := math.Float64frombits(word)
		if c.bits == 32 {
			v = float64(math.Float32frombits(uint32(word)))
		}
		l, def := c.leaf, c.def-uint8(null)
		floats, defs := l.Floats, l.Def
		if len(floats) == cap(floats) || len(defs) == cap(defs) {
			return k
		}
		c.at = 0
		setLength(&l.Floats, len(floats)+1-null)
		setLength(&l.Def, len(defs)+1)
		put(floats, v)
		put(defs, def)
	}
	return len(cells)
}

func addStrings(r record, cells []cell) int {
	for k := range cells {
		c := &cells[k]
		word, null := c.read(r)
		size, block := int(word&0xff), r.block(int(c.at)+1)
		if c.isEnum {
			if size >= min(0x80, len(c.step.names)) {
				return k
			}
			name := &c.step.names[size]
			size, block = name.size&(null-1), &name.block
		} else if size > blockBytes || !r.isASCII(int(c.at)+1, size) {
			return k
		}
		l, def := c.leaf, c.def-uint8(null)
		data, ends, defs := l.Data, l.Ends, l.Def
		if cap(data)-len(data) < blockBytes || len(ends) == cap(ends) || len(defs) == cap(defs) {
			return k
		}
		c.at = 0
		setLength(&l.Data, len(data)+size)
		setLength(&l.Ends, len(ends)+1-null)
		setLength(&l.Def, len(defs)+1)
		copyBlock(data, block)
		put(ends, uint32(len(data)+size))
		put(defs, def)
	}
	return len(cells)
}

// touch reads the cells' leaves, which the cache then fetches side by side and not one after another.
func touch(cells []cell) (sum int) {
	for k := range cells {
		l := cells[k].leaf
		sum += len(l.Def) + cap(l.Ints) + cap(l.Ends)
	}
	return sum
}

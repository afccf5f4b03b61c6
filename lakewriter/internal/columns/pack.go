package columns

import (
	"encoding/binary"
	"math"
)

// Packed rows are plain bytes, so they cost nothing per column to keep, and two runs
// of them joined are again packed rows. A row is its leaves' slots in order. A slot
// is its definition level, then within a list the next slot's repetition level, then
// any value. The form never outlives the process.

const wordBytes, lengthBytes = 8, 4

// PackedSizes sets sizes, which has an element for each row, to the rows' sizes when packed.
func (b *Buffer) PackedSizes(sizes []int) {
	clear(sizes)
	for _, l := range b.Root.Leaves {
		levelBytes := 1 + int(min(l.MaxRep, 1))
		for c, row := (Cursor{Leaf: l}), 0; c.Slot < len(l.Def); {
			switch sizes[row] += levelBytes; {
			case c.Def() < l.MaxDef:
			case l.Storage == Bytes:
				sizes[row] += lengthBytes + len(l.Value(c.Value))
			default:
				sizes[row] += wordBytes
			}
			if c.Skip(); c.Rep() == 0 {
				row++
			}
		}
	}
}

// AppendRow packs the row at which a buffer's cursors stand, and moves them past it.
func AppendRow(dst []byte, cursors []Cursor) []byte {
	for i := range cursors {
		c := &cursors[i]
		for l, more := c.Leaf, true; more; {
			def, value := c.Def(), c.Value
			c.Skip()
			if dst, more = append(dst, def), false; l.MaxRep > 0 {
				dst, more = append(dst, c.Rep()), c.Rep() > 0
			}
			if def == l.MaxDef {
				dst = l.appendValue(dst, value)
			}
		}
	}
	return dst
}

func (l *Leaf) appendValue(dst []byte, i int) []byte {
	switch l.Storage {
	case Ints:
		return binary.LittleEndian.AppendUint64(dst, uint64(l.Ints[i]))
	case Floats:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(l.Floats[i]))
	default:
		value := l.Value(i)
		return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
	}
}

// Unpack adds rows that were packed from a buffer of the same schema. None of its
// leaves may have Repeats.
func (b *Buffer) Unpack(packed []byte) {
	for ; len(packed) > 0; b.Rows++ {
		for _, l := range b.Root.Leaves {
			for rep, more := uint8(0), true; more; more = rep > 0 {
				def, next := packed[0], uint8(0)
				if packed = packed[1:]; l.MaxRep > 0 {
					next, packed = packed[0], packed[1:]
				}
				switch {
				case def < l.MaxDef:
					l.Slot(def, rep)
				case l.Storage == Ints:
					l.AddInt(int64(binary.LittleEndian.Uint64(packed)), rep)
					packed = packed[wordBytes:]
				case l.Storage == Floats:
					l.AddFloat(math.Float64frombits(binary.LittleEndian.Uint64(packed)), rep)
					packed = packed[wordBytes:]
				default:
					end := lengthBytes + int(binary.LittleEndian.Uint32(packed))
					l.AddBytes(packed[lengthBytes:end], rep)
					packed = packed[end:]
				}
				rep = next
			}
		}
	}
}

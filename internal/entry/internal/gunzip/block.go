package gunzip

import "encoding/binary"

// decodeBlock decodes symbols up to the end of a block, and returns how much
// of output is written then, which may reach into its slack.
//
// The input lives in local variables, and so in registers, meanwhile. A refill
// is enough for three literals from the table, or for a match, of up to 48 bits.
func (d *Decoder) decodeBlock(output []byte, written int, literals, distances *code) (int, bool) {
	data, at, bits, count := d.data, d.at, d.bits, d.count
	refill := func() {
		bits |= wordAt(data, at) << (count % 64)
		at, count = at+int(63-count)>>3, count|56
	}
	drop := func(m meaning) { bits, count = bits>>m.allBits(), count-m.allBits() }
	literal := func(m meaning) meaning {
		output[written] = byte(m.base())
		written++
		drop(m)
		return literals.table[bits%(1<<tableBits)]
	}

	for written <= len(output)-SlackBytes {
		refill()
		m := literals.table[bits%(1<<tableBits)]
		if m&isLiteral != 0 {
			if m = literal(m); m&isLiteral != 0 {
				if m = literal(m); m&isLiteral != 0 {
					literal(m)
					continue
				}
			}
			refill()
		}
		if m&isNumber == 0 {
			switch m = literals.search(bits); {
			case m&isLiteral != 0:
				literal(m)
				continue
			case m&isEnd != 0:
				drop(m)
				d.at, d.bits, d.count = at, bits, count
				return written, at-int(count/8) <= len(data)-trailerBytes
			case m&isNumber == 0:
				return 0, false
			}
		}
		length := m.number(bits)
		drop(m)
		if m = distances.table[bits%(1<<distanceTableBits)]; m&isNumber == 0 {
			if m = distances.search(bits); m&isNumber == 0 {
				return 0, false
			}
		}
		distance := m.number(bits)
		drop(m)

		from, to := written-distance, written
		written += length
		switch {
		case from < 0:
			return 0, false
		case distance >= 32:
			for ; to < written; from, to = from+32, to+32 {
				source, target := (*[32]byte)(output[from:from+32]), (*[32]byte)(output[to:to+32])
				*(*[16]byte)(target[:]) = [16]byte(source[:])
				*(*[16]byte)(target[16:]) = [16]byte(source[16:])
			}
		case distance >= 8:
			for ; to < written; from, to = from+8, to+8 {
				binary.LittleEndian.PutUint64(output[to:to+8], binary.LittleEndian.Uint64(output[from:from+8]))
			}
		default:
			for ; to < written; from, to = from+1, to+1 {
				output[to] = output[from]
			}
		}
	}
	return 0, false
}

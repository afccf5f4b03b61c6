package decode

import (
	"encoding/binary"
	"math/bits"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/values"
)

// runWindow covers a key of 16 bytes, a sign, a word of digits, and the comma and spaces between.
const runWindow = 32

// inRuns says whether numberRun can fill the node.
func (n *node) inRuns() bool {
	return (n.kind == delta.Double || n.kind == delta.Long) && n.leaf.MaxRep == 0 && n.column.Nullable && len(n.quoted) <= 16
}

// numberRun takes as many members from i on as are the expected field, hold null
// or a number of up to seven characters, and end in a comma. It returns where the
// next member starts and the link to its expected field. Whatever it leaves, the
// general path reads, so it judges nothing.
//
// Numeric tables are mostly such runs. One loop without calls, which takes each
// number as one word, needs far fewer instructions than the general path.
func numberRun(link **node, b []byte, i int, visit uint64) (_ **node, next, filled int) {
	const (
		lowBits  = 0x0101010101010101
		highBits = 0x8080808080808080
	)
	for f := *link; f != nil && f.runs && f.visit != visit && uint(i+runWindow) <= uint(len(b)); f = f.next {
		window := (*[runWindow]byte)(b[i:])
		if (binary.LittleEndian.Uint64(window[:])^f.head[0])&f.mask[0]|(binary.LittleEndian.Uint64(window[8:])^f.head[1])&f.mask[1] != 0 {
			break
		}
		at := uint(len(f.quoted)-1)&15 + 1
		if window[at] == ' ' {
			at++
		}
		var sign uint64
		if window[at] == '-' {
			sign = 1
		}
		at += uint(sign)

		// Digits become 0 to 9 and all other bytes get a mark. Only a byte that is not
		// ASCII can carry into the next, and it is marked itself. Places are in bits.
		word := binary.LittleEndian.Uint64(window[at:])
		w := word ^ (lowBits * '0')
		marks := (w | (w + lowBits*0x76)) & highBits
		whole := uint(bits.TrailingZeros64(marks|1<<63)) & 56
		end, decimals := whole, 0
		if byte(word>>whole) == '.' {
			end = uint(bits.TrailingZeros64(marks&(marks-1)|1<<63)) & 56
			if decimals = int(end-whole)/8 - 1; decimals < 1 || f.kind != delta.Double {
				break
			}
			below := uint64(1)<<whole - 1
			w = w&below<<8 | w&^(below<<8|0xff) // the whole part moves up over the point
		}

		leaf := f.leaf
		if whole == 0 {
			if word&(1<<40-1) != 'n'|'u'<<8|'l'<<16|'l'<<24|','<<32 || sign != 0 {
				break
			}
			leaf.Def, end = append(leaf.Def, leaf.MaxDef-1), 32
		} else {
			if byte(word>>end) != ',' || byte(word) == '0' && whole > 8 {
				break
			}
			w <<= (64 - end) & 63
			w = (w * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
			w = (w * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
			w = w * (10000<<32 + 1) >> 32
			if f.kind == delta.Double {
				leaf.Floats = append(leaf.Floats, values.Fraction(w, sign, decimals&7))
			} else {
				leaf.Ints = append(leaf.Ints, int64((w^-sign)+sign))
			}
			leaf.Def = append(leaf.Def, leaf.MaxDef)
		}
		if at += end/8 + 1; window[at%runWindow] == ' ' {
			at++
		}
		f.visit, link, i, filled = visit, &f.next, i+int(at), filled+1
	}
	return link, i, filled
}

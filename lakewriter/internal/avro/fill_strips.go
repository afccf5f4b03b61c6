package avro

import (
	"encoding/binary"
	"math/bits"

	"lakeward/lakewriter/internal/columns"
)

// shortRecordBytes bounds the records that are read from a padded copy. In a longer one,
// the few values that are too near the end for a word or a block cost less than a copy would.
const shortRecordBytes = 512

// gather gives strips to the steps that can have them.
func gather(steps []step, above *columns.Strip) {
	count := 1 // takeQuick steps past the last.
	for i := range steps {
		if steps[i].gathers() {
			count++
		}
	}
	strips := make([]columns.Strip, count)
	for i := range steps {
		switch st := &steps[i]; {
		case st.gathers():
			if st.strip, strips = above.Hold(&strips[0], st.column), strips[1:]; st.op == opGroup {
				gather(st.body, st.strip)
			}
			st.column = st.strip.Rest(st.column)
			st.quick = (st.op == opInteger || st.op == opDouble || st.op == opString || st.op == opBoolean) && (st.column.Nullable || !st.optional)
		case st.op == opGroup:
			gather(st.body, above)
		}
	}
}

// gathers is false for a group that only stands for a union of one.
func (st *step) gathers() bool { return st.leaf != nil || st.op == opGroup && st.column.Type != nil }

// shortText returns the string at i as a block, or a negative size. It may end beyond data's length.
func shortText(data []byte, i int) (block *columns.Block, size int) {
	if uint(i+columns.BlockBytes) >= uint(cap(data)) {
		return nil, -1
	}
	window := (*[1 + columns.BlockBytes]byte)(data[i : i+1+columns.BlockBytes])
	if size = int(bits.RotateLeft8(window[0], -1)); size > columns.BlockBytes {
		return nil, -1
	}
	return (*columns.Block)(window[1:]), size
}

// takeQuick takes steps from the nth on, while they are quick and have a usual value, and returns
// the next step and position. It judges nothing, and calls nothing, so its state stays in registers.
// It reads up to data's capacity, and so may return a position beyond its length.
func takeQuick(steps []step, n int, data []byte, i, row int) (_, _ int) {
	const windowBytes = 1 + 8
	data = data[:cap(data)]
	for strip := steps[n].strip; uint(n) < uint(len(steps)) && uint(i+windowBytes) <= uint(len(data)); n, strip = n+1, strip.Following() {
		st, window, at := &steps[n], (*[windowBytes]byte)(data[i:i+windowBytes:i+windowBytes]), i
		if !st.quick {
			break
		}
		cell := binary.LittleEndian.Uint64(window[:])
		if st.optional {
			if window[0] != st.present {
				if window[0] != st.present^2 {
					break
				}
				i++
				continue
			}
			cell, at = binary.LittleEndian.Uint64(window[1:]), i+1
		}
		switch st.op {
		case opDouble:
			if cell<<1 > 0x7ff<<53 { // NaN
				return n, i
			}
			i = at + 8
		case opInteger:
			if cell&0x80 == 0 {
				cell, at = cell&0x7f, at+1
			} else if stops := ^cell & continuation; stops != 0 {
				cell, at = squeeze(cell&(stops^(stops-1))), at+bits.TrailingZeros64(stops)>>3+1
			} else {
				return n, i
			}
			v := unzigzag(cell)
			if v < st.least || v > st.most {
				return n, i
			}
			cell, i = uint64(v*st.factor), at
		case opString:
			block, size := shortText(data, at)
			if size < 0 || !st.leaf.HasRoom() || !block.IsASCII(size) {
				return n, i
			}
			cell, i = st.leaf.AppendBlock(block, size), at+1+size
		default:
			if cell &= 0xff; cell > 1 {
				return n, i
			}
			i = at + 1
		}
		strip.Set(row, cell)
	}
	return n, i
}

// squeeze joins the low seven bits of each byte.
func squeeze(v uint64) uint64 {
	v = v&0x007f007f007f007f | v&0x7f007f007f007f00>>1
	v = v&0x00003fff00003fff | v&0x3fff00003fff0000>>2
	return v&0x0fffffff | v>>32<<28
}

package avro

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/typed"
	"lakeward/lakewriter/internal/values"
)

func (b *binding) Fill(payload []byte) (slots int, ok bool) {
	if b.strip != nil {
		b.row = b.strip.Begin()
	}
	if payload = slices.Clip(payload); len(payload) <= shortRecordBytes {
		payload = b.padded[:copy(b.padded[:], payload)]
	}
	b.begin(payload)
	if b.view != nil {
		b.slots = len(b.view.Leaves)
	}
	end := b.run(b.plan, 0, 0)
	b.data = nil
	return b.slots, end == len(payload) && b.slots <= typed.SlotsMax
}

// continuation has the high bit of each byte of a word.
const continuation = 0x8080808080808080

// run takes steps from position i. rep is the repetition level of each leaf's first slot.
// The commonest values are read here, without a call.
func (b *binding) run(steps []step, i int, rep uint8) int {
	data := b.data
	for n := 0; n < len(steps); n++ {
		if steps[n].quick {
			if n, i = takeQuick(steps, n, data, i, b.row); i > len(data) {
				return failed
			} else if n == len(steps) {
				break
			}
		}
		st := &steps[n]
		if st.optional {
			if uint(i) >= uint(len(data)) {
				return failed
			}
			index := data[i]
			if i++; index != st.present {
				if index != st.present^2 || !addNull(st.column, rep) {
					return failed
				}
				continue
			}
		}
		rest, leaf := data[i:], st.leaf
		switch st.op {
		case opInteger:
			var v int64
			if word := firstWord(rest); word&continuation != continuation {
				// A varint of up to eight bytes, without a branch on its length.
				size := bits.TrailingZeros64(^word&continuation) + 1
				v, i = unzigzag(squeeze(word&(math.MaxUint64>>((64-size)&63)))), i+size>>3
			} else if v, i = b.long(i); i == failed {
				return failed
			}
			if v < st.least || v > st.most {
				return failed
			}
			leaf.AddInt(v*st.factor, rep)
		case opString:
			if block, size := shortText(data, i); size >= 0 && i+size < len(data) && leaf.HasRoom() && block.IsASCII(size) {
				leaf.AppendBlock(block, size)
				leaf.EndBytes(rep)
				i += 1 + size
				break
			}
			var text []byte
			if len(rest) > 0 && rest[0]&0x81 == 0 && int(rest[0]>>1) < len(rest) {
				text = rest[1 : 1+rest[0]>>1]
				i += 1 + len(text)
			} else if text, i = b.bytes(i, sizePrefixed); i == failed {
				return failed
			}
			if !utf8.Valid(text) {
				return failed
			}
			leaf.AddBytes(text, rep)
		case opDouble:
			if len(rest) < 8 {
				return failed
			}
			leaf.AddFloat(oneNaN(math.Float64frombits(binary.LittleEndian.Uint64(rest))), rep)
			i += 8
		case opFloat:
			if len(rest) < 4 {
				return failed
			}
			leaf.AddFloat(oneNaN(float64(math.Float32frombits(binary.LittleEndian.Uint32(rest)))), rep)
			i += 4
		case opBoolean:
			if len(rest) < 1 || rest[0] > 1 {
				return failed
			}
			leaf.AddInt(int64(rest[0]), rep)
			i++
		case opGroup:
			i = b.run(st.body, i, rep)
		case opList:
			i = b.fillList(st, i, rep)
		default:
			i = b.fillOther(st, i, rep)
		}
		if i == failed {
			return failed
		}
		if st.strip != nil {
			st.strip.Take(b.row)
		}
	}
	return i
}

// firstWord returns the first eight bytes, or a word that ends no varint if there are fewer.
func firstWord(b []byte) uint64 {
	if len(b) < 8 {
		return continuation
	}
	return binary.LittleEndian.Uint64(b)
}

// oneNaN returns the NaN that text gives for every NaN.
func oneNaN(f float64) float64 {
	if math.IsNaN(f) {
		return values.NaN()
	}
	return f
}

// addNull adds a null if the column takes one. It needs no column.
func addNull(column *columns.Node, rep uint8) bool {
	if column == nil {
		return true
	}
	if column.Nullable {
		column.Absent(column.Def-1, rep)
	}
	return column.Nullable
}

// fillList reads an array or a map.
func (b *binding) fillList(st *step, i int, rep uint8) int {
	column, entries := st.column, 0
	for {
		if uint(i) < uint(len(b.data)) && b.data[i] == 0 {
			i++
			break
		}
		// An entry costs the general path no more than this.
		var count int
		if count, i = b.block(i, st.shape, 1+len(column.Leaves)); count == 0 {
			break
		}
		for range count {
			if st.shape.kind == kindMap {
				var key []byte
				if key, i = b.text(i); i == failed {
					return failed
				}
				column.Leaves[0].AddBytes(key, rep)
			}
			if i = b.run(st.body, i, rep); i == failed {
				return failed
			}
			rep = column.Rep
		}
		entries += count
	}
	if entries == 0 {
		column.Absent(column.Def, rep)
	} else if st.shape.kind == kindMap && b.repeatsKey(column.Leaves[0], entries) {
		return failed
	}
	return i
}

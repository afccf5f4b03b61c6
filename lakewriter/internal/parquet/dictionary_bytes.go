package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
)

var bytesSeed = maphash.MakeSeed()

// key is a short value itself, padded with zeros and ending in its length, or
// else a value's hash. Most strings that repeat are short, and this finds them
// without a call or a branch on their length.
type key struct{ head, tail uint64 }

const (
	keyBytes    = 16
	longKeyTail = math.MaxUint64
)

// keyShape makes the key of a value of some length.
type keyShape struct{ headMask, tailMask, length uint64 }

// keyShapes ends in one for all long values, whose key no entry has.
var keyShapes = func() (shapes [keyBytes + 1]keyShape) {
	for size := range uint64(keyBytes) {
		shapes[size] = keyShape{1<<(8*size) - 1, math.MaxUint64 >> (128 - 8*size), size << 56}
	}
	shapes[keyBytes].length = keyBytes << 56
	return shapes
}()

// shortKey takes a value with whatever follows it.
func shortKey(padded *[keyBytes]byte, size uint32) key {
	s := &keyShapes[size]
	return key{binary.LittleEndian.Uint64(padded[:]) & s.headMask, binary.LittleEndian.Uint64(padded[8:])&s.tailMask | s.length}
}

func (k key) hash() uint64 {
	high, low := bits.Mul64(k.head^wordSeed, k.tail^tailSeed)
	return high ^ low
}

// addBytes goes on from d.done, and stops at a value that would pass a limit.
func (d *dictionary) addBytes(v *values, end, maxEntries, maxBytes int) {
	entries, table, mask := &d.entries, d.table, uint64(len(d.table)-1)
	for d.done < end {
		ends, indexes := v.ends[d.done:min(d.done+batchValues, end)], d.indexes[d.done:]
		for missed := lookUpBytes(v.data, v.start(d.done), ends, indexes, table, d.keys); missed != 0; missed &= missed - 1 {
			i := bits.TrailingZeros64(missed)
			start := v.start(d.done + i)
			value, rest := v.data[start:ends[i]], v.data[start:]
			var k key
			switch {
			case len(value) >= keyBytes:
				k = key{maphash.Bytes(bytesSeed, value), longKeyTail}
			case len(rest) >= keyBytes:
				k = shortKey((*[keyBytes]byte)(rest), uint32(len(value)))
			default:
				var padded [keyBytes]byte
				k = shortKey(&padded, uint32(copy(padded[:], value)))
			}
			cell := k.hash() & mask
			for ; table[cell] != 0; cell = (cell + 1) & mask {
				if index := int(table[cell] - 1); d.keys[index] == k && (k.tail != longKeyTail || bytes.Equal(entries.bytes(index), value)) {
					break
				}
			}
			if n := len(d.keys); table[cell] == 0 {
				if n >= maxEntries || len(entries.data)+len(value)+4*(n+1) > maxBytes {
					d.done += i
					return
				}
				entries.data = append(entries.data, value...)
				entries.ends = append(entries.ends, uint32(len(entries.data)))
				d.keys, table[cell] = append(d.keys, k), int32(n+1)
			}
			indexes[i] = table[cell] - 1
		}
		d.done += len(ends)
	}
}

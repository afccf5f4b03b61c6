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

// keyMasks keeps, for each length, that many bytes of a key.
var keyMasks = func() (masks [keyBytes]key) {
	for size := range uint(keyBytes) {
		masks[size] = key{1<<(8*size) - 1, math.MaxUint64 >> (128 - 8*size)}
	}
	return masks
}()

// shortKey takes a value with whatever follows it.
func shortKey(padded *[keyBytes]byte, size uint32) key {
	mask := &keyMasks[size%keyBytes]
	return key{binary.LittleEndian.Uint64(padded[:]) & mask.head, binary.LittleEndian.Uint64(padded[8:])&mask.tail | uint64(size)<<56}
}

func (k key) hash() uint64 {
	high, low := bits.Mul64(k.head^wordSeed, k.tail^tailSeed)
	return mix(high ^ low)
}

// addBytes goes on from d.done, and stops at a value that would pass a limit.
func (d *dictionary) addBytes(v *values, end, maxEntries, maxBytes int) {
	entries, table, mask := &d.entries, d.table, uint64(len(d.table)-1)
	for ; d.done < end; d.done++ {
		// A call pays only while most values are short and known.
		if n := len(d.keys); n > 0 && n < fewEntries && d.keys[n-1].tail != longKeyTail {
			if d.done = d.indexKnown(v, end); d.done == end {
				return
			}
		}
		start := v.start(d.done)
		value, rest := v.data[start:v.ends[d.done]], v.data[start:]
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
		for cell := k.hash() & mask; ; cell = (cell + 1) & mask {
			entry := table[cell]
			if entry == 0 {
				n := len(entries.ends)
				if n >= maxEntries || len(entries.data)+len(value)+4*(n+1) > maxBytes {
					return
				}
				entries.data = append(entries.data, value...)
				entries.ends = append(entries.ends, uint32(len(entries.data)))
				d.keys = append(d.keys, k)
				entry = int32(n + 1)
				table[cell] = entry
			} else if d.keys[entry-1] != k || k.tail == longKeyTail && !bytes.Equal(entries.bytes(int(entry-1)), value) {
				continue
			}
			d.indexes[d.done] = entry - 1
			break
		}
	}
}

// indexKnown indexes values from d.done while they are short and have an entry, and
// returns where it stopped. Its loop calls nothing, and so stays in registers.
func (d *dictionary) indexKnown(v *values, end int) int {
	data, ends, indexes := v.data, v.ends[:end], d.indexes[:end]
	table, keys, mask := d.table, d.keys, uint64(len(d.table)-1)
	start := v.start(d.done)
	for i := d.done; i < len(ends); i++ {
		size := ends[i] - start
		if size >= keyBytes || int(start)+keyBytes > len(data) {
			return i
		}
		k := shortKey((*[keyBytes]byte)(data[start:int(start)+keyBytes]), size)
		for cell := k.hash(); ; cell++ {
			entry := int(table[cell&mask]) - 1
			if uint(entry) >= uint(len(keys)) {
				return i
			}
			if keys[entry] == k {
				indexes[i] = int32(entry)
				break
			}
		}
		start += size
	}
	return end
}

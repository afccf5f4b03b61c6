package parquet

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
)

// maxDictionaryEntries keeps a dictionary of numbers within maxPageBytes.
const maxDictionaryEntries = maxPageBytes / 8

// The hashes are seeded so that no producer can choose values that collide.
// Entries are numbered as they appear, so files do not depend on the seeds.
var (
	wordSeed  = rand.Uint64()
	bytesSeed = maphash.MakeSeed()
)

// dictionary numbers the distinct values of one chunk.
type dictionary struct {
	entries values
	// indexes has the entry of each stored value.
	indexes []int32
	// table is open-addressed and at most half full. A cell is an entry's index plus one.
	table []int32
}

func (d *dictionary) indexBits() int {
	// A width of zero is legal for one entry, but not every reader takes it.
	return max(1, bits.Len(uint(d.entries.len()-1)))
}

// build reports whether v is worth a dictionary. Repeated values always are:
// written out, they could take far more memory than the buffer did.
func (d *dictionary) build(v *values) bool {
	n := v.len()
	if v.repeated {
		d.reset(v, n)
		return d.add(v, 0, n, n, math.MaxInt)
	}
	// With more entries than this, snappy does as well on the plain values.
	maxEntries := min(n/2, maxDictionaryEntries)
	d.reset(v, maxEntries)

	// Among s draws from k values, about s²/2k are seen twice. So a column that
	// will fit shows some 30 of them in this sample, and few means give up.
	const minDuplicates = 8
	sample := min(n, int(math.Sqrt(float64(80*maxEntries))))
	return d.add(v, 0, sample, min(maxEntries, sample-minDuplicates), maxPageBytes) &&
		d.add(v, sample, n, maxEntries, maxPageBytes)
}

func (d *dictionary) reset(v *values, maxEntries int) {
	old := &d.entries
	d.entries = values{physical: v.physical, words: old.words[:0], data: old.data[:0], ends: old.ends[:0]}
	d.indexes, _ = extend(d.indexes[:0], v.len())
	d.table, _ = extend(d.table[:0], 2<<bits.Len(uint(maxEntries)))
	clear(d.table)
}

// add indexes values from up to to, unless that takes the dictionary past a limit.
func (d *dictionary) add(v *values, from, to, maxEntries, maxBytes int) bool {
	if isBytes(v.physical) {
		return d.addBytes(v, from, to, maxEntries, maxBytes)
	}
	return d.addWords(v.words[from:to], d.indexes[from:to], maxEntries)
}

func (d *dictionary) addWords(words []int64, indexes []int32, maxEntries int) bool {
	table, entries := d.table, d.entries.words
	mask, seed := uint64(len(table)-1), wordSeed
	indexes = indexes[:len(words)]
	for i, w := range words {
		high, low := bits.Mul64(uint64(w)^seed, 0x9e3779b97f4a7c15)
		for cell := (high ^ low) & mask; ; cell = (cell + 1) & mask {
			entry := table[cell]
			if entry == 0 {
				if len(entries) == maxEntries {
					d.entries.words = entries
					return false
				}
				entries = append(entries, w)
				entry = int32(len(entries))
				table[cell] = entry
			} else if entries[entry-1] != w {
				continue
			}
			indexes[i] = entry - 1
			break
		}
	}
	d.entries.words = entries
	return true
}

func (d *dictionary) addBytes(v *values, from, to, maxEntries, maxBytes int) bool {
	entries, mask := &d.entries, uint64(len(d.table)-1)
	for i := from; i < to; i++ {
		value := v.bytes(i)
		for cell := maphash.Bytes(bytesSeed, value) & mask; ; cell = (cell + 1) & mask {
			entry := d.table[cell]
			if entry == 0 {
				n := len(entries.ends)
				if n == maxEntries || len(entries.data)+len(value)+4*(n+1) > maxBytes {
					return false
				}
				entries.data = append(entries.data, value...)
				entries.ends = append(entries.ends, uint32(len(entries.data)))
				entry = int32(n + 1)
				d.table[cell] = entry
			} else if !bytes.Equal(entries.bytes(int(entry-1)), value) {
				continue
			}
			d.indexes[i] = entry - 1
			break
		}
	}
	return true
}

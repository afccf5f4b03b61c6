package parquet

import (
	"bytes"
	"encoding/binary"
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
	tailSeed  = rand.Uint64()
	bytesSeed = maphash.MakeSeed()
)

// dictionary numbers the distinct values of one chunk.
type dictionary struct {
	entries values
	// keys has the key of each entry that is bytes.
	keys []key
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
	// With more entries than this, compression does as well on the plain values.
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
	d.keys = d.keys[:0]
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
		for cell := mix(uint64(w)^seed) & mask; ; cell = (cell + 1) & mask {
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

// key is a short value itself, padded with zeros and ending in its length, or
// else a value's hash. Most strings that repeat are short, and this finds them
// without a call or a branch on their length.
type key struct{ head, tail uint64 }

const (
	keyBytes    = 16
	longKeyTail = math.MaxUint64
)

func (d *dictionary) addBytes(v *values, from, to, maxEntries, maxBytes int) bool {
	entries, table, mask := &d.entries, d.table, uint64(len(d.table)-1)
	start := v.start(from)
	for i, end := range v.ends[from:to] {
		value, rest := v.data[start:end], v.data[start:]
		start = end
		var k key
		if len(value) >= keyBytes {
			k = key{maphash.Bytes(bytesSeed, value), longKeyTail}
		} else {
			if len(rest) < keyBytes {
				var padded [keyBytes]byte
				copy(padded[:], value)
				rest = padded[:]
			}
			width := 8 * uint(len(value))
			k.head = binary.LittleEndian.Uint64(rest) & (1<<width - 1)
			k.tail = binary.LittleEndian.Uint64(rest[8:])&(math.MaxUint64>>(128-width)) | uint64(len(value))<<56
		}

		high, low := bits.Mul64(k.head^wordSeed, k.tail^tailSeed)
		for cell := mix(high^low) & mask; ; cell = (cell + 1) & mask {
			entry := table[cell]
			if entry == 0 {
				n := len(entries.ends)
				if n == maxEntries || len(entries.data)+len(value)+4*(n+1) > maxBytes {
					return false
				}
				entries.data = append(entries.data, value...)
				entries.ends = append(entries.ends, uint32(len(entries.data)))
				d.keys = append(d.keys, k)
				entry = int32(n + 1)
				table[cell] = entry
			} else if d.keys[entry-1] != k || k.tail == longKeyTail && !bytes.Equal(entries.bytes(int(entry-1)), value) {
				continue
			}
			d.indexes[from+i] = entry - 1
			break
		}
	}
	return true
}

// mix makes the low bits of its result depend on all those of x.
func mix(x uint64) uint64 {
	high, low := bits.Mul64(x, 0x9e3779b97f4a7c15)
	return high ^ low
}

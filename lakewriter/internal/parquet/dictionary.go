package parquet

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

const (
	// dictionaryEntriesMax keeps a dictionary of numbers within pageBytesMax.
	dictionaryEntriesMax = pageBytesMax / 8
	// Most dictionaries have at most fewEntries, and keep a table that is quick to clear.
	fewEntries, fewCells = 1 << 10, 1 << 13
)

// The hashes are seeded so that no producer can choose values that collide.
// Entries are numbered as they appear, so files do not depend on the seeds.
var wordSeed, tailSeed = rand.Uint64(), rand.Uint64()

// dictionary numbers the distinct values of one chunk.
type dictionary struct {
	entries values
	// keys has the key of each entry that is bytes.
	keys []key
	// indexes has the entry of each stored value, unless there is only one entry.
	indexes []int32
	// table is open-addressed and at most half full. A cell is an entry's index plus one.
	table []int32
	// done counts the values that have their index.
	done int
}

func (d *dictionary) indexBits() int { return indexBits(d.entries.len()) }

// A width of zero is legal for one entry, but not every reader takes it.
func indexBits(entries int) int { return max(1, bits.Len(uint(entries-1))) }

// build reports whether v has at most maxEntries distinct values. It may give up on
// some that do. Repeated values always get a dictionary: written out, they could
// take far more memory than the buffer did.
func (d *dictionary) build(v *values, maxEntries int) bool {
	n := v.len()
	if v.repeated {
		d.reset(v, n)
		return d.add(v, n, n, math.MaxInt)
	}
	d.reset(v, maxEntries)
	// Among s draws from k values, about s²/2k are seen twice. So a column that
	// will fit shows some 30 of them in the first sample, and few means give up.
	const minDuplicates = 8
	first := min(n, int(math.Sqrt(float64(80*maxEntries))))
	if !d.add(v, first, min(maxEntries, first-minDuplicates), pageBytesMax) {
		return false
	}
	// Next, new values must be seen to get rarer, unless they are rare enough already.
	if step := maxEntries / 6; step >= first {
		if !d.add(v, step, maxEntries, pageBytesMax) {
			return false
		}
		before := d.entries.len()
		if !d.add(v, min(n, 2*step), maxEntries, pageBytesMax) {
			return false
		}
		if added := d.entries.len() - before; added > before-before/14 && before+added*(n/step-1) > maxEntries {
			return false
		}
	}
	return d.add(v, n, maxEntries, pageBytesMax)
}

// buildConstant makes the dictionary of values that are all the same.
func (d *dictionary) buildConstant(v *values) {
	if d.empty(v); isBytes(v.physical) {
		d.entries.data = append(d.entries.data, v.bytes(0)...)
		d.entries.ends = append(d.entries.ends, v.ends[0])
	} else {
		d.entries.words = append(d.entries.words, v.words[0])
	}
}

// buildRange is build for integers whose bounds are so close that each has a cell of its own.
func (d *dictionary) buildRange(v *values, b bounds, maxEntries int) bool {
	if uint64(b.high-b.low) >= uint64(maxEntries) {
		return false
	}
	d.empty(v)
	d.indexes, _ = extend(d.indexes[:0], v.len())
	d.resize(int(b.high-b.low) + 1)
	entries, _ := extend(d.entries.words, len(d.table))
	table, indexes, count := d.table, d.indexes[:len(v.words)], int32(0)
	for i, w := range v.words {
		cell := &table[w-b.low]
		if *cell == 0 {
			entries[count] = w
			count++
			*cell = count
		}
		indexes[i] = *cell - 1
	}
	d.entries.words = entries[:count]
	return true
}

func (d *dictionary) empty(v *values) {
	old := &d.entries
	d.entries = values{physical: v.physical, words: old.words[:0], data: old.data[:0], ends: old.ends[:0]}
	d.keys, d.done = d.keys[:0], 0
}

func (d *dictionary) reset(v *values, maxEntries int) {
	d.empty(v)
	d.indexes, _ = extend(d.indexes[:0], v.len())
	d.resize(min(fewCells, 4<<bits.Len(uint(maxEntries))))
}

// resize puts the entries in a new table.
func (d *dictionary) resize(cells int) {
	d.table, _ = extend(d.table[:0], cells)
	clear(d.table)
	mask := uint64(cells - 1)
	for i := range d.entries.len() {
		var cell uint64
		if isBytes(d.entries.physical) {
			cell = d.keys[i].hash()
		} else {
			cell = hashWord(d.entries.words[i])
		}
		for d.table[cell&mask] != 0 {
			cell++
		}
		d.table[cell&mask] = int32(i + 1)
	}
}

// add indexes the values before end, unless that takes the dictionary past a limit.
func (d *dictionary) add(v *values, end, maxEntries, maxBytes int) bool {
	for {
		room := len(d.table) / 2
		if len(d.table) == fewCells {
			room = fewEntries
		}
		if isBytes(v.physical) {
			d.addBytes(v, end, min(room, maxEntries), maxBytes)
		} else {
			d.addWords(v.words[:end], min(room, maxEntries))
		}
		if d.done == end || d.entries.len() < room || room >= maxEntries {
			return d.done == end
		}
		d.resize(4 * len(d.table))
	}
}

func hashWord(w int64) uint64 { return mix(uint64(w) ^ wordSeed) }

// addWords goes on from d.done, and stops at a value that would be an entry too many.
func (d *dictionary) addWords(words []int64, maxEntries int) {
	table, entries, mask := d.table, d.entries.words, uint64(len(d.table)-1)
	for d.done < len(words) {
		batch, indexes := words[d.done:min(d.done+batchValues, len(words))], d.indexes[d.done:]
		for missed := lookUpWords(batch, indexes, table, entries); missed != 0; missed &= missed - 1 {
			i := bits.TrailingZeros64(missed)
			w := batch[i]
			cell := hashWord(w) & mask
			for table[cell] != 0 && entries[table[cell]-1] != w {
				cell = (cell + 1) & mask
			}
			if table[cell] == 0 {
				if len(entries) >= maxEntries {
					d.entries.words, d.done = entries, d.done+i
					return
				}
				entries = append(entries, w)
				table[cell] = int32(len(entries))
			}
			indexes[i] = table[cell] - 1
		}
		d.done += len(batch)
	}
	d.entries.words = entries
}

// mix makes the low bits of its result depend on all those of x.
func mix(x uint64) uint64 {
	high, low := bits.Mul64(x, 0x9e3779b97f4a7c15)
	return high ^ low
}

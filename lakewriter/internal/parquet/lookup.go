package parquet

import "math/bits"

// Whether a value is new to a dictionary cannot be predicted. So a batch of values is first looked
// up without a branch, which also lets their cache misses overlap, and then those that missed are added.
const batchValues = 64

// lookUpWords indexes the words that are in the first cell that they try, and returns a bit for each other.
func lookUpWords(batch []int64, indexes, table []int32, entries []int64) (missed uint64) {
	if len(entries) == 0 {
		return 1<<len(batch) - 1
	}
	if indexes = indexes[:len(batch)]; useAssembly {
		return lookUpWordsAssembly(batch, indexes, table, entries, wordSeed)
	}
	for i, w := range batch {
		if indexes[i] = indexIn(table, hashWord(w)); entries[indexes[i]] != w {
			missed |= 1 << i
		}
	}
	return missed
}

// lookUpBytes is lookUpWords for short values. Long ones always miss.
func lookUpBytes(data []byte, start uint32, ends []uint32, indexes, table []int32, keys []key) (missed uint64) {
	last := int(ends[len(ends)-1])
	if mostlyLong := last-int(start) >= keyBytes*len(ends); mostlyLong || len(keys) == 0 || last+keyBytes > len(data) {
		return 1<<len(ends) - 1
	}
	if indexes = indexes[:len(ends)]; useAssembly {
		reversed := lookUpBytesAssembly(data, ends, indexes, table, keys, &keyShapes, uint64(start), wordSeed, tailSeed)
		return bits.Reverse64(reversed) >> (batchValues - len(ends))
	}
	for i, end := range ends {
		k := shortKey((*[keyBytes]byte)(data[start:]), min(end-start, keyBytes))
		if indexes[i], start = indexIn(table, k.hash()), end; keys[indexes[i]] != k {
			missed |= 1 << i
		}
	}
	return missed
}

// indexIn takes an empty cell for the first entry, which a value that finds one cannot equal.
func indexIn(table []int32, hash uint64) int32 { return max(table[hash&uint64(len(table)-1)]-1, 0) }

package parquet

import (
	"math/bits"
	"sort"

	"github.com/parquet-go/parquet-go/format"
)

// valuesToEncodeMin is the count below which a dictionary page or a delta
// block costs more than it saves.
const valuesToEncodeMin = 16

// Integers that span less than enumerationMax are taken for an enumeration.
const enumerationMax = 256

// plan chooses a chunk's encoding, building e.dictionary if that is the choice,
// and finds its bounds: from the dictionary where it can, which is shorter.
func (e *Encoder) plan(v *values) (format.Encoding, bounds) {
	d := &e.dictionary
	// With more entries than this, compression does as well on the plain values.
	maxEntries := min(v.len()/2, dictionaryEntriesMax)
	switch {
	// No reader takes a dictionary of booleans.
	case v.physical == format.Boolean || !v.repeated && v.len() < valuesToEncodeMin:
		return format.Plain, boundsOf(v)
	case v.repeated:
		d.build(v, v.len())
	case v.constant():
		d.buildConstant(v)
	case v.physical == format.Int32 || v.physical == format.Int64:
		return e.planIntegers(v, maxEntries)
	case !d.build(v, maxEntries):
		return format.Plain, boundsOf(v)
	}
	return format.RLEDictionary, boundsOf(&d.entries)
}

func (e *Encoder) planIntegers(v *values, maxEntries int) (format.Encoding, bounds) {
	b, otherwise := boundsOf(v), format.Plain
	// An enumeration's dictionary also lets readers skip the chunk.
	if e.dictionary.buildRange(v, b, min(maxEntries/8, enumerationMax)) {
		return format.RLEDictionary, b
	}
	if width, ok := deltaBits(v.physical, b); ok {
		// Deltas are quicker to make, so a dictionary must save a quarter.
		// An entry takes about four bytes once it is compressed.
		otherwise, maxEntries = format.DeltaBinaryPacked, sort.Search(maxEntries, func(entries int) bool {
			return 32*int64(entries+1) > int64(v.len())*int64(3*width-4*indexBits(entries+1))/4
		})
	}
	if e.dictionary.build(v, maxEntries) {
		return format.RLEDictionary, b
	}
	return otherwise, b
}

// deltaBits returns the most that the delta encoding can spend on a value
// within b. It declines where that saves little, which also keeps clear of
// deltas that overflow, on which readers have disagreed.
func deltaBits(physical format.Type, b bounds) (width int, ok bool) {
	width = bits.Len64(uint64(b.high-b.low)) + 1
	return width, physical == format.Int32 && width <= 28 || physical == format.Int64 && width <= 56
}

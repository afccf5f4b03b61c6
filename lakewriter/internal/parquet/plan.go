package parquet

import (
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
)

// minValuesToEncode is the count below which a dictionary page or a delta
// block costs more than it saves.
const minValuesToEncode = 16

// plan chooses a chunk's encoding, building e.dictionary if that is the choice,
// and finds its bounds: from the dictionary where it can, which is shorter.
func (e *Encoder) plan(v *values) (format.Encoding, bounds) {
	// No reader takes a dictionary of booleans.
	if v.physical == format.Boolean || !v.repeated && v.len() < minValuesToEncode {
		return format.Plain, boundsOf(v)
	}
	if !e.dictionary.build(v) {
		b := boundsOf(v)
		if _, ok := deltaBits(v.physical, b); ok {
			return format.DeltaBinaryPacked, b
		}
		return format.Plain, b
	}
	entries := &e.dictionary.entries
	b := boundsOf(entries)
	if v.repeated || entries.len() == 1 {
		return format.RLEDictionary, b
	}
	// An integer entry takes about four bytes once it is compressed.
	dictionaryBits := 32*entries.len() + v.len()*e.dictionary.indexBits()
	if width, ok := deltaBits(v.physical, b); ok && v.len()*width < dictionaryBits {
		return format.DeltaBinaryPacked, b
	}
	return format.RLEDictionary, b
}

// deltaBits returns the most that the delta encoding can spend on a value
// within b. It declines where that saves little, which also keeps clear of
// deltas that overflow, on which readers have disagreed.
func deltaBits(physical format.Type, b bounds) (width int, ok bool) {
	width = bits.Len64(uint64(b.high-b.low)) + 1
	return width, physical == format.Int32 && width <= 28 || physical == format.Int64 && width <= 56
}

package parquet

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/rle"
)

func TestTheLibraryDecodesOurHybridEncoding(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		width, longest := 1+r.IntN(20), 1<<r.IntN(10)
		var indexes []int32
		var levels []uint8
		for range 1 + r.IntN(1+600/longest) {
			value, run := r.Int32N(1<<width), 1+r.IntN(longest)
			indexes, levels = append(indexes, slices.Repeat([]int32{value}, run)...), append(levels, slices.Repeat([]uint8{uint8(value)}, run)...)
		}
		library, dirty := rle.Encoding{BitWidth: width}, slices.Repeat([]byte{0xff}, 4000)
		if got, err := library.DecodeInt32(nil, appendIndexes(dirty[:0], indexes, width)); err != nil || !slices.Equal(got, indexes) {
			t.Fatalf("%d indexes of %d bits: %v", len(indexes), width, err)
		}
		if width > 8 {
			continue
		}
		if got, err := library.DecodeLevels(nil, appendHybrid(dirty[:0], levels, width, packLevels)); err != nil || !slices.Equal(got, levels) {
			t.Fatalf("%d levels of %d bits: %v", len(levels), width, err)
		}
	}
}

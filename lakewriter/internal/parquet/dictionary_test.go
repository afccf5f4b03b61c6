package parquet

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"lakeward/internal/delta"
)

func TestDictionaryNumbersValuesAsAMapWould(t *testing.T) {
	available := useAssembly
	defer func() { useAssembly = available }()
	r := rand.New(rand.NewPCG(1, 0))
	var d dictionary
	for round := range 64 {
		useAssembly = available && round%2 == 0
		distinct, kind := []int{2, 40, 3 * fewEntries, 20 * fewEntries}[round/4%4], []delta.Kind{delta.Long, delta.String}[round/2%2]
		all := series(1+r.IntN(2*distinct+200), func(int) any {
			n := r.IntN(distinct)
			if kind == delta.Long {
				return int64(n) << (n % 40)
			}
			return fmt.Sprint(strings.Repeat("\x00", n%19), n/19)[n%2:]
		})
		v := valuesOf(column(of(kind), all...).Root.Leaves[0])
		if d.reset(&v, len(all)); !d.add(&v, len(all), len(all), pageBytesMax) {
			t.Fatalf("round %d: gave up at value %d", round, d.done)
		}
		want := map[any]int32{}
		for i, value := range all {
			if _, seen := want[value]; !seen {
				want[value] = int32(len(want))
			}
			if d.indexes[i] != want[value] {
				t.Fatalf("round %d: value %d has index %d, want %d", round, i, d.indexes[i], want[value])
			}
		}
	}
}

// A lookup that always missed would be right too, but slow.
func TestKnownValuesAreFoundAtOnce(t *testing.T) {
	available := useAssembly
	defer func() { useAssembly = available }()
	for _, useAssembly = range []bool{available, false} {
		var d dictionary
		v := valuesOf(column(of(delta.Long), int64(7), int64(8), int64(7), int64(7)).Root.Leaves[0])
		d.reset(&v, 4)
		d.add(&v, 1, 4, pageBytesMax)
		if got := lookUpWords(v.words, d.indexes, d.table, d.entries.words); got != 0b0010 {
			t.Errorf("words: missed %04b", got)
		}
		v = valuesOf(column(of(delta.String), "nine long", "nine lonG", "nine long", "nine long", strings.Repeat("x", keyBytes)).Root.Leaves[0])
		d.reset(&v, 4)
		d.add(&v, 1, 4, pageBytesMax)
		if got := lookUpBytes(v.data, 0, v.ends[:4], d.indexes, d.table, d.keys); got != 0b0010 {
			t.Errorf("bytes: missed %04b", got)
		}
	}
}

func TestOnlyEqualValuesAreConstant(t *testing.T) {
	for _, c := range []struct {
		values []any
		want   bool
	}{
		{[]any{"ab", "ab", "ab"}, true}, {[]any{"", ""}, true}, {[]any{"ab", "a", "bab"}, false}, {[]any{"", "a"}, false}, {[]any{"a", "a", "b"}, false},
	} {
		if v := valuesOf(column(of(delta.String), c.values...).Root.Leaves[0]); v.constant() != c.want {
			t.Errorf("%q: want %v", c.values, c.want)
		}
	}
}

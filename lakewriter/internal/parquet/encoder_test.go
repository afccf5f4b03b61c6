package parquet

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

func series(n int, value func(i int) any) []any {
	all := make([]any, n)
	for i := range all {
		all[i] = value(i)
	}
	return all
}

func TestEncodingFitsTheValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	const rows = 4000
	for _, c := range []struct {
		name          string
		kind          delta.Kind
		value         func(i int) any
		encoding      format.Encoding
		maxValueBytes float64
	}{
		{"nulls", delta.Long, func(int) any { return nil }, format.Plain, 0.02},
		{"constant", delta.Long, func(int) any { return int64(7) }, format.RLEDictionary, 0.03},
		{"counter", delta.Long, func(i int) any { return int64(1e15 + i) }, format.DeltaBinaryPacked, 0.1},
		{"hashes", delta.Long, func(int) any { return r.Int64() }, format.Plain, 8.1},
		{"whole range", delta.Integer, func(int) any { return int64(int32(r.Uint32())) }, format.Plain, 4.1},
		{"few hashes", delta.Long, func(int) any { return r.Int64N(16) * 0x123456789abcdef }, format.RLEDictionary, 0.6},
		{"readings", delta.Double, func(int) any { return float64(r.IntN(1000)) / 100 }, format.RLEDictionary, 3},
		{"noise", delta.Double, func(int) any { return r.Float64() }, format.Plain, 8.1},
		{"zeros and NaN", delta.Double, func(i int) any { return []float64{0, math.Copysign(0, -1), math.NaN()}[i%3] }, format.RLEDictionary, 0.3},
		{"enum", delta.String, func(int) any { return fmt.Sprint("state", r.IntN(8)) }, format.RLEDictionary, 0.5},
		{"prose", delta.String, func(i int) any { return fmt.Sprint("the quick brown fox jumps over dog ", i) }, format.Plain, 8},
		{"ids", delta.String, func(int) any { return fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()) }, format.Plain, 20},
		{"enum, then ids", delta.String, func(i int) any { return fmt.Sprint(max(i, 1000)) }, format.Plain, 6},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := column(of(c.kind), series(rows, c.value)...)
			g := encode(t, b)
			if got := g.chunks[0].encoding; got != c.encoding || float64(g.Size()) > c.maxValueBytes*rows {
				t.Errorf("%v in %d bytes, want %v in at most %v", got, g.Size(), c.encoding, c.maxValueBytes*rows)
			}
			data, _ := writeFile(t, b.Root.Type, b)
			checkFile(t, data, b)
		})
	}
}

func TestDictionaryGivesUpEarly(t *testing.T) {
	v := values{physical: format.Int64, words: make([]int64, 100_000)}
	for i := range v.words {
		v.words[i] = int64(i)
	}
	var d dictionary
	if d.build(&v, v.len()/2) || d.entries.len() > v.len()/40 {
		t.Errorf("hashed %d of %d distinct values", d.entries.len(), v.len())
	}
}

func TestDictionaryTellsSimilarValuesApart(t *testing.T) {
	var similar []any
	for size := range keyBytes + 3 {
		similar = append(similar, string(make([]byte, size)))
		for i := range size {
			value := make([]byte, size)
			value[i] = byte(size - 1)
			similar = append(similar, string(value))
		}
	}
	b := column(of(delta.Binary), append(slices.Repeat(similar[:10], 50), slices.Repeat(similar, 2)...)...)
	data, _ := writeFile(t, b.Root.Type, b)
	if got := checkFile(t, data, b).Metadata().RowGroups[0].Columns[0].MetaData; got.DictionaryPageOffset == 0 {
		t.Errorf("encoded as %v", got.Encoding)
	}
}

func TestPagesAreBoundedAndStartRows(t *testing.T) {
	text := func(i, size int) any { return fmt.Sprint(i, strings.Repeat("x", size)) }
	longs := func(n int) any { return series(n, func(i int) any { return int64(i) }) }
	for _, c := range []struct {
		name   string
		buffer *columns.Buffer
		pages  int
	}{
		{"many rows", column(of(delta.Boolean), series(pageSlotsMax+1, func(i int) any { return int64(i % 3 / 2) })...), 2},
		{"long strings", column(of(delta.String), series(9, func(i int) any { return text(i, plainPageBytes/3) })...), 5},
		{"too much for a dictionary", column(of(delta.String), series(40, func(i int) any { return text(i%10, pageBytesMax/8) })...), 40},
		{"huge string", column(of(delta.String), nil, "a", nil, text(0, 3*pageBytesMax), nil, "b"), 3},
		{"huge string first", column(of(delta.String), text(0, 3*pageBytesMax), "b"), 2},
		{"lists", column(arrayOf(of(delta.Long)), longs(40_000), nil, longs(40_000), longs(3)), 2},
		{"huge lists", column(arrayOf(of(delta.Long)), longs(pageSlotsMax+1), longs(2), longs(pageSlotsMax+1)), 3},
		{"lists of strings", column(arrayOf(of(delta.String)), series(3, func(int) any {
			return []any{text(1, plainPageBytes/3), nil, text(2, plainPageBytes/3)}
		})...), 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := encode(t, c.buffer).chunks[0].dataPages; got != c.pages {
				t.Errorf("%d pages, want %d", got, c.pages)
			}
			data, _ := writeFile(t, c.buffer.Root.Type, c.buffer)
			checkFile(t, data, c.buffer)
		})
	}
}

func TestRunsCrossPagesWithoutBeingExpanded(t *testing.T) {
	b := columns.New(structOf(of(delta.String), of(delta.Boolean)))
	text, flag := b.Root.Leaves[0], b.Root.Leaves[1]
	for i, run := range []int{3, pageSlotsMax - 10, 20, 1, 11} {
		text.AddBytes([]byte{'a' + byte(i/2)}, 0)
		flag.AddInt(int64(1-i%2), 0)
		for _, l := range b.Root.Leaves {
			l.Repeat(run)
			l.Fill(0, 2)
		}
		b.Rows += run + 2
	}
	if size := encode(t, b).chunks[0].sizeBytes; size > 200 {
		t.Errorf("five runs take %d bytes", size)
	}
	data, _ := writeFile(t, b.Root.Type, b)
	checkFile(t, data, b)
}

func TestEncoderLetsGoOfAHugeRow(t *testing.T) {
	var e Encoder
	if _, err := e.Encode(column(of(delta.String), strings.Repeat("x", keptScratchBytes))); err != nil {
		t.Fatal(err)
	}
	if held := cap(e.pages.body) + cap(e.pages.compressed); held > keptScratchBytes {
		t.Errorf("the encoder holds %d bytes", held)
	}
}

func TestRowGroupsAreIndependentOfBuffersAndEncoders(t *testing.T) {
	schema := structOf(primitives()...)
	fill := func(i int) *columns.Buffer {
		b, _ := randomRows(rand.New(rand.NewPCG(uint64(i), 0)), schema, 100)
		return b
	}
	groups, want := make([]*RowGroup, 4), make([]*columns.Buffer, 4)
	var workers sync.WaitGroup
	for i := range groups {
		want[i] = fill(i)
		workers.Go(func() {
			var e Encoder
			b := fill(i)
			g, err := e.Encode(b)
			if _, again := e.Encode(fill(9)); err != nil || again != nil {
				t.Error(err, again)
			}
			for _, l := range b.Root.Leaves {
				clear(l.Data)
				clear(l.Ints)
				clear(l.Floats)
			}
			groups[i] = g
		})
	}
	workers.Wait()

	var out bytes.Buffer
	f := NewFile(&out, schema, delta.Layout{})
	for _, g := range slices.Backward(groups) {
		if err := f.Append(g); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := f.Close(); err != nil {
		t.Fatal(err)
	}
	slices.Reverse(want)
	checkFile(t, out.Bytes(), want...)
}

func TestAllocationsDoNotGrowWithRows(t *testing.T) {
	schema := structOf(primitives()...)
	b, _ := randomRows(rand.New(rand.NewPCG(1, 0)), schema, 5000)
	if got := testing.AllocsPerRun(20, func() { encode(t, b).recycle() }); got > 10*float64(len(schema.Fields)) {
		t.Errorf("%v allocations for %d columns", got, len(schema.Fields))
	}
}

func TestEncodeRefuses(t *testing.T) {
	long := func(damage func(b *columns.Buffer, l *columns.Leaf)) *columns.Buffer {
		b := column(of(delta.Long), int64(1), int64(2))
		damage(b, b.Root.Leaves[0])
		return b
	}
	for want, b := range map[string]*columns.Buffer{
		`the schema has no columns`:                    columns.New(structOf()),
		`"c0.element": Parquet cannot store a struct`:  columns.New(structOf(arrayOf(structOf()))),
		`"c0": type "variant" is not supported`:        columns.New(structOf(&delta.Type{Name: "variant"})),
		`"c0": it has 2 rows and 2 values where 1 and`: long(func(b *columns.Buffer, _ *columns.Leaf) { b.Rows = 1 }),
		`"c0": it has 2 rows and 1 values where 2 and`: long(func(_ *columns.Buffer, l *columns.Leaf) { l.Ints = l.Ints[:1] }),
		`"c0": 1 of its 2 values have a repeat count`:  long(func(_ *columns.Buffer, l *columns.Leaf) { l.Repeat(1) }),
	} {
		if _, err := shared.Encode(b); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

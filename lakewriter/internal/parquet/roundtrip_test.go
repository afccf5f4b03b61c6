package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

func TestMain(m *testing.M) {
	// A default only: -rapid.seed on the command line explores other cases.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func drawType(t *rapid.T, depth int) *delta.Type {
	shape := 0
	if depth > 0 {
		shape = rapid.IntRange(0, 4).Draw(t, "shape")
	}
	switch shape {
	case 2:
		return drawStruct(t, depth-1)
	case 3, 4:
		list := &delta.Type{Kind: delta.Array, Element: drawType(t, depth-1), ElementNullable: rapid.Bool().Draw(t, "nullable")}
		if shape == 4 {
			list.Kind, list.Key = delta.Map, of(rapid.SampledFrom([]delta.Kind{delta.String, delta.Long}).Draw(t, "key"))
		}
		return list
	}
	return rapid.SampledFrom(primitives()).Draw(t, "primitive")
}

func drawStruct(t *rapid.T, depth int) *delta.Type {
	s := of(delta.Struct)
	for i := range rapid.IntRange(1, 4).Draw(t, "fields") {
		// The names are not in sorted order, which parquet-go's own groups would impose.
		s.Fields = append(s.Fields, delta.Field{Name: fmt.Sprint("f", 9-i), Type: drawType(t, depth), Nullable: rapid.Bool().Draw(t, "nullable")})
	}
	return s
}

func TestRandomSchemasReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema := drawStruct(t, 4)
		for i, primitive := range rapid.SliceOfN(rapid.SampledFrom(primitives()), 1, 3).Draw(t, "runs") {
			schema.Fields = append(schema.Fields, delta.Field{Name: fmt.Sprint("run", i), Type: primitive, Nullable: i > 0})
		}
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var buffers []*columns.Buffer
		var rows [][]any
		for _, count := range rapid.SliceOfN(rapid.SampledFrom([]int{300, 1, 17, 129, 0, 8}), 0, 4).Draw(t, "row groups") {
			b, more := randomRows(r, schema, count)
			buffers, rows = append(buffers, b), append(rows, more...)
		}
		data, summary := writeFile(t, schema, buffers...)
		checkFile(t, data, buffers...)
		checkSummary(t, summary, len(data), schema, rows)
	})
}

// checkFile reads data with parquet-go and compares every level, value and
// footer statistic with the buffers.
func checkFile(t failer, data []byte, buffers ...*columns.Buffer) *pq.File {
	t.Helper()
	f, err := pq.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatalf("opening: %v", err)
	}
	buffers = slices.DeleteFunc(slices.Clone(buffers), func(b *columns.Buffer) bool { return b.Rows == 0 })
	if len(f.RowGroups()) != len(buffers) {
		t.Fatalf("%d row groups, want %d", len(f.RowGroups()), len(buffers))
	}
	for i, b := range buffers {
		group := f.Metadata().RowGroups[i]
		if group.NumRows != int64(b.Rows) || len(f.Metadata().ColumnOrders) != len(b.Root.Leaves) {
			t.Fatalf("%d rows and %d column orders", group.NumRows, len(f.Metadata().ColumnOrders))
		}
		for j, l := range b.Root.Leaves {
			if leaf, ok := f.Schema().Lookup(l.Path...); !ok || leaf.ColumnIndex != j ||
				leaf.MaxDefinitionLevel != int(l.MaxDef) || leaf.MaxRepetitionLevel != int(l.MaxRep) {
				t.Fatalf("%v is %+v in the schema\n%v", l.Path, leaf, f.Schema())
			}
			want := leafValues(l)
			checkChunk(t, f.RowGroups()[i].ColumnChunks()[j], l, want)
			checkStatistics(t, &group.Columns[j], l, want)
		}
	}
	return f
}

func leafValues(l *columns.Leaf) (all []any) {
	for i := range len(l.Ints) + len(l.Floats) + len(l.Ends) {
		var v any
		switch l.Storage {
		case columns.Ints:
			v = l.Ints[i]
		case columns.Floats:
			v = l.Floats[i]
		case columns.Bytes:
			v = string(l.Value(i))
		}
		all = append(all, v)
		if len(l.Repeats) > 0 {
			all = append(all, slices.Repeat([]any{v}, int(l.Repeats[i])-1)...)
		}
	}
	return all
}

func plainValue(v pq.Value) any {
	switch v.Kind() {
	case pq.Boolean:
		if v.Boolean() {
			return int64(1)
		}
		return int64(0)
	case pq.Int32:
		return int64(v.Int32())
	case pq.Int64:
		return v.Int64()
	case pq.Float:
		return float64(v.Float())
	case pq.Double:
		return v.Double()
	default:
		return string(v.ByteArray())
	}
}

// identical tells the zeros apart and takes a NaN for itself.
func identical(a, b any) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	case *big.Int:
		b, ok := b.(*big.Int)
		return ok && a.Cmp(b) == 0
	}
	return a == b
}

func checkChunk(t failer, chunk pq.ColumnChunk, l *columns.Leaf, want []any) {
	t.Helper()
	pages := chunk.Pages()
	defer func() { _ = pages.Close() }()
	slot := 0
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatalf("%v: %v", l.Path, err)
		}
		got := make([]pq.Value, page.NumValues())
		if n, err := page.Values().ReadValues(got); n != len(got) || got[0].RepetitionLevel() != 0 {
			t.Fatalf("%v: read %d of a page's %d values (%v), from repetition level %d", l.Path, n, len(got), err, got[0].RepetitionLevel())
		}
		if page.NumRows() > 1 && (len(got) > pageSlotsMax || page.Dictionary() == nil && page.Size() > 2*pageBytesMax) {
			t.Fatalf("%v: a page of %d rows has %d slots and %d bytes", l.Path, page.NumRows(), len(got), page.Size())
		}
		for _, v := range got {
			if v.DefinitionLevel() != int(l.Def[slot]) || l.MaxRep > 0 && v.RepetitionLevel() != int(l.Rep[slot]) {
				t.Fatalf("%v: slot %d has the wrong levels: %+v", l.Path, slot, v)
			}
			if l.Def[slot] == l.MaxDef {
				if !identical(plainValue(v), want[0]) {
					t.Fatalf("%v: slot %d is %.80v, want %.80v", l.Path, slot, plainValue(v), want[0])
				}
				want = want[1:]
			}
			slot++
		}
	}
	if slot != len(l.Def) {
		t.Fatalf("%v: %d slots, want %d", l.Path, slot, len(l.Def))
	}
}

func unscaled(v any) *big.Int {
	if n, ok := v.(int64); ok {
		return big.NewInt(n)
	}
	n := new(big.Int).SetBytes([]byte(v.(string)))
	if n.Bit(127) == 1 {
		n.Not(n).And(n, new(big.Int).SetBytes(bytes.Repeat([]byte{0xff}, 16))).Not(n)
	}
	return n
}

// extremes returns nils if there are no values or one is NaN.
func extremes(t *delta.Type, all []any) (low, high any) {
	if len(all) == 0 || slices.ContainsFunc(all, func(v any) bool { f, ok := v.(float64); return ok && math.IsNaN(f) }) {
		return nil, nil
	}
	compare := func(a, b any) int {
		if f, ok := a.(float64); ok {
			return cmp.Or(cmp.Compare(f, b.(float64)), cmp.Compare(math.Copysign(1, f), math.Copysign(1, b.(float64))))
		}
		if t.Kind == delta.String || t.Kind == delta.Binary {
			return cmp.Compare(a.(string), b.(string))
		}
		if n, ok := a.(int64); ok {
			return cmp.Compare(n, b.(int64))
		}
		return unscaled(a).Cmp(unscaled(b))
	}
	return slices.MinFunc(all, compare), slices.MaxFunc(all, compare)
}

func checkStatistics(t failer, chunk *format.ColumnChunk, l *columns.Leaf, all []any) {
	t.Helper()
	s := chunk.MetaData.Statistics
	if s.NullCount != int64(len(l.Def)-len(all)) || chunk.ColumnIndexOffset != 0 {
		t.Fatalf("%v: %d nulls, want %d; page index at %d", l.Path, s.NullCount, len(l.Def)-len(all), chunk.ColumnIndexOffset)
	}
	var gotLow, gotHigh any
	if kind := pq.Kind(chunk.MetaData.Type); s.MinValue != nil || s.MaxValue != nil {
		gotLow, gotHigh = plainValue(kind.Value(s.MinValue)), plainValue(kind.Value(s.MaxValue))
	}
	low, high := extremes(l.Type, all)
	if low == 0.0 {
		low = math.Copysign(0, -1)
	}
	if high == 0.0 {
		high = 0.0
	}
	ok := identical(gotLow, low) && identical(gotHigh, high)
	if text, isBytes := high.(string); isBytes && max(len(text), len(low.(string))) > footerBoundBytes {
		ok = gotLow == nil && len(text) > footerBoundBytes ||
			string(s.MinValue) <= low.(string) && string(s.MaxValue) >= text &&
				max(len(s.MinValue), len(s.MaxValue)) <= footerBoundBytes+1 &&
				(l.Type.Kind == delta.Binary || utf8.Valid(s.MinValue) && utf8.Valid(s.MaxValue))
	}
	if !ok {
		t.Fatalf("%v: footer bounds are %#v and %#v for values from %#v to %#v", l.Path, gotLow, gotHigh, low, high)
	}
}

// wantStats works from the rows, not from their levels.
func wantStats(t *delta.Type, path []string, all []any) (stats []delta.ColumnStats) {
	if t.Kind == delta.Struct {
		for i, f := range t.Fields {
			field := make([]any, len(all))
			for row, v := range all {
				if v != nil {
					field[row] = v.([]any)[i]
				}
			}
			stats = append(stats, wantStats(f.Type, append(slices.Clone(path), f.Name), field)...)
		}
		return stats
	}
	present := slices.DeleteFunc(slices.Clone(all), func(v any) bool { return v == nil })
	s := delta.ColumnStats{Path: path, Type: t, Nulls: int64(len(all) - len(present))}
	if !slices.Contains([]delta.Kind{delta.Array, delta.Map, delta.Boolean, delta.Binary}, t.Kind) {
		s.Min, s.Max = extremes(t, present)
	}
	switch {
	case s.Min == nil:
	case t.Kind == delta.Decimal:
		s.Min, s.Max = unscaled(s.Min), unscaled(s.Max)
	case t.Kind == delta.String:
		cut := func(v string) any { return v[:min(len(v), delta.StatsStringBytes)] }
		s.Min, s.Max = cut(s.Min.(string)), cut(s.Max.(string))
	case s.Min == math.Inf(-1), s.Max == math.Inf(1):
		s.Min, s.Max = nil, nil
	}
	return []delta.ColumnStats{s}
}

func checkSummary(t failer, got Summary, sizeBytes int, schema *delta.Type, rows [][]any) {
	t.Helper()
	all := make([]any, len(rows))
	for i, row := range rows {
		all[i] = row
	}
	want := wantStats(schema, nil, all)
	if got.Rows != int64(len(rows)) || got.SizeBytes != int64(sizeBytes) || len(got.Columns) != len(want) {
		t.Fatalf("summary has %d rows, %d bytes and %d columns; want %d, %d and %d",
			got.Rows, got.SizeBytes, len(got.Columns), len(rows), sizeBytes, len(want))
	}
	for i, w := range want {
		if g := got.Columns[i]; !slices.Equal(g.Path, w.Path) || g.Type != w.Type || g.Nulls != w.Nulls ||
			!identical(g.Min, w.Min) || !identical(g.Max, w.Max) {
			t.Fatalf("summary has %+v, want %+v", g, w)
		}
	}
}

package parquet

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// In these tests a value is nil, an int64, a float64, a string (for all that is
// stored as bytes), or a []any: a struct's fields, an array's elements, or a
// map's keys and values in turn.

func of(kind delta.Kind) *delta.Type { return &delta.Type{Kind: kind} }

func decimal(precision, scale int) *delta.Type {
	return &delta.Type{Kind: delta.Decimal, Precision: precision, Scale: scale}
}

func arrayOf(t *delta.Type) *delta.Type {
	return &delta.Type{Kind: delta.Array, Element: t, ElementNullable: true}
}

// structOf names its fields c0, c1 and so on, and makes them nullable.
func structOf(types ...*delta.Type) *delta.Type {
	s := of(delta.Struct)
	for i, t := range types {
		s.Fields = append(s.Fields, delta.Field{Name: fmt.Sprint("c", i), Type: t, Nullable: true})
	}
	return s
}

func primitives() []*delta.Type {
	return []*delta.Type{
		of(delta.Boolean), of(delta.Byte), of(delta.Short), of(delta.Integer), of(delta.Long),
		of(delta.Float), of(delta.Double), of(delta.String), of(delta.Binary), of(delta.Date), of(delta.Timestamp),
		decimal(9, 2), decimal(10, 0), decimal(18, 6), decimal(19, 0), decimal(38, 10),
	}
}

func add(n *columns.Node, value any, parentDef, rep uint8) {
	switch v := value.(type) {
	case nil:
		n.Absent(parentDef, rep)
	case int64:
		n.Leaves[0].AddInt(v, rep)
	case float64:
		n.Leaves[0].AddFloat(v, rep)
	case string:
		n.Leaves[0].AddBytes([]byte(v), rep)
	case []any:
		if len(v) == 0 {
			n.Absent(n.Def, rep)
		}
		def := n.Def
		if n.Type.Kind != delta.Struct {
			def++
		}
		for i, item := range v {
			if i == len(n.Children) {
				rep = n.Rep
			}
			add(n.Children[i%len(n.Children)], item, def, rep)
		}
	}
}

func bufferOf(schema *delta.Type, rows ...any) *columns.Buffer {
	b := columns.New(schema)
	for _, row := range rows {
		add(b.Root, row, 0, 0)
		b.Rows++
	}
	return b
}

// column returns a buffer with one nullable column.
func column(t *delta.Type, values ...any) *columns.Buffer {
	rows := make([]any, len(values))
	for i, v := range values {
		rows[i] = []any{v}
	}
	return bufferOf(structOf(t), rows...)
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// shared is used by every test, as a worker's encoder is by every table.
var shared Encoder

func writeFile(t failer, schema *delta.Type, buffers ...*columns.Buffer) ([]byte, Summary) {
	t.Helper()
	var out bytes.Buffer
	f := NewFile(&out, schema, delta.Layout{})
	for _, b := range buffers {
		g, err := shared.Encode(b)
		if err == nil {
			err = f.Append(g)
		}
		if err != nil {
			t.Fatalf("writing a row group: %v", err)
		}
	}
	summary, err := f.Close()
	if err != nil {
		t.Fatalf("closing: %v", err)
	}
	return out.Bytes(), summary
}

func encode(t testing.TB, b *columns.Buffer) *RowGroup {
	t.Helper()
	g, err := shared.Encode(b)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// generator returns a source of values with a character of its own: how many
// are null, how many distinct, how far apart.
func generator(r *rand.Rand, t *delta.Type, nullable bool) func() any {
	var next func() any
	switch t.Kind {
	case delta.Struct:
		var fields []func() any
		for _, f := range t.Fields {
			fields = append(fields, generator(r, f.Type, f.Nullable))
		}
		next = func() any {
			var row []any
			for _, field := range fields {
				row = append(row, field())
			}
			return row
		}
	case delta.Array, delta.Map:
		element := generator(r, t.Element, t.ElementNullable)
		next = func() any {
			items := []any{}
			for i := range r.IntN(4) {
				if t.Kind == delta.Map {
					items = append(items, mapKey(t.Key, i))
				}
				items = append(items, element())
			}
			return items
		}
	default:
		spread := r.IntN(3)
		next = func() any { return primitive(r, t, spread) }
		if distinct := []int{0, 0, 1, 3, 40}[r.IntN(5)]; distinct > 0 {
			pool := make([]any, distinct)
			for i := range pool {
				pool[i] = next()
			}
			next = func() any { return pool[r.IntN(distinct)] }
		}
	}
	nulls := []float64{0, 0, 0.02, 0.3, 0.3, 0.9, 1}[r.IntN(7)]
	return func() any {
		if nullable && r.Float64() < nulls {
			return nil
		}
		return next()
	}
}

func mapKey(t *delta.Type, i int) any {
	if t.Kind == delta.String {
		return fmt.Sprint("k", i)
	}
	return int64(i)
}

// primitive draws from a narrow range at spread 0, the whole type at 1, and
// adds the type's awkward values at 2.
func primitive(r *rand.Rand, t *delta.Type, spread int) any {
	awkward := spread == 2 && r.IntN(4) == 0
	switch t.Kind {
	case delta.Boolean:
		return r.Int64N(2)
	case delta.Float, delta.Double:
		v := r.NormFloat64() * math.Pow(1e9, float64(spread))
		if awkward {
			v = []float64{0, math.Copysign(0, -1), math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1)}[r.IntN(6)]
		}
		if t.Kind == delta.Float {
			return float64(float32(v))
		}
		return v
	case delta.String, delta.Binary:
		alphabet := []string{"a", "z", "\x00", "\x7f", "é", "\ud7ff", "\ufffd", "\U0010ffff"}
		if t.Kind == delta.Binary {
			alphabet = []string{"\x00", "a", "\x80", "\xfe", "\xff"}
		}
		var s strings.Builder
		if awkward {
			s.WriteString(strings.Repeat(alphabet[r.IntN(len(alphabet))], []int{15, 21, 62, 510}[r.IntN(4)]))
		}
		for range r.IntN(4 + 8*spread) {
			s.WriteString(alphabet[r.IntN(len(alphabet))])
		}
		return s.String()
	}
	if t.Precision > columns.IntDecimalDigitsMax {
		n := big.NewInt(r.Int64() - r.Int64())
		if t.Precision == 38 && spread > 0 {
			n.Mul(n, big.NewInt(r.Int64()))
		}
		n.Mod(n, new(big.Int).Lsh(big.NewInt(1), 128))
		return string(n.FillBytes(make([]byte, columns.WideDecimalBytes)))
	}
	high := map[delta.Kind]int64{
		delta.Byte: math.MaxInt8, delta.Short: math.MaxInt16, delta.Integer: math.MaxInt32, delta.Long: math.MaxInt64,
		delta.Date: 700_000, delta.Timestamp: 6e16, delta.Decimal: int64(math.Pow10(t.Precision)) - 2,
	}[t.Kind]
	if awkward {
		return []int64{high, -high - 1, 0}[r.IntN(3)]
	}
	if spread == 0 {
		high = max(100, high>>r.IntN(50))
	}
	return r.Int64N(high) - r.Int64N(high)
}

// addRuns fills a leaf outside any list with Repeat and Fill, and returns its rows.
func addRuns(r *rand.Rand, n *columns.Node, count, maxRun int) (rows []any) {
	next, l := generator(r, n.Type, n.Nullable), n.Leaves[0]
	for len(rows) < count {
		value, run := next(), min(1+r.IntN(maxRun), count-len(rows))
		if value == nil {
			l.Fill(n.Def-1, run)
		} else {
			add(n, value, 0, 0)
			l.Repeat(run)
		}
		for range run {
			rows = append(rows, value)
		}
	}
	return rows
}

// randomRows returns a buffer and the same rows as values. Top-level primitives
// whose names start with "run" are filled by runs.
func randomRows(r *rand.Rand, schema *delta.Type, count int) (*columns.Buffer, [][]any) {
	b, rows := columns.New(schema), make([][]any, count)
	b.Rows = count
	for _, n := range b.Root.Children {
		if strings.HasPrefix(n.Name, "run") {
			for i, v := range addRuns(r, n, count, 1+count/(1+r.IntN(30))) {
				rows[i] = append(rows[i], v)
			}
			continue
		}
		next := generator(r, n.Type, n.Nullable)
		for i := range rows {
			v := next()
			add(n, v, 0, 0)
			rows[i] = append(rows[i], v)
		}
	}
	return b, rows
}

package parquet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"lakeward/internal/bench"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// workloadBuffer holds so many bytes of a workload's JSON.
func workloadBuffer(tb testing.TB, w bench.Workload, jsonBytes int) *columns.Buffer {
	var text []byte
	for next := w.New(1); len(text) < jsonBytes; {
		text = next(text)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var schema *delta.Type
	var rows []any
	for decoder.More() {
		var row any
		if err := decoder.Decode(&row); err != nil {
			tb.Fatal(err)
		}
		schema, rows = inferred(schema, row), append(rows, row)
	}
	for i, row := range rows {
		rows[i] = fromJSON(schema, row)
	}
	return bufferOf(schema, rows...)
}

func inferred(t *delta.Type, value any) *delta.Type {
	switch v := value.(type) {
	case map[string]any:
		if t == nil {
			t = of(delta.Struct)
		}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			i, found := slices.BinarySearchFunc(t.Fields, name, func(f delta.Field, name string) int { return strings.Compare(f.Name, name) })
			if !found && v[name] != nil {
				t.Fields = slices.Insert(t.Fields, i, delta.Field{Name: name, Type: inferred(nil, v[name]), Nullable: true})
			} else if found && t.Fields[i].Type.Kind == delta.Struct {
				inferred(t.Fields[i].Type, v[name])
			}
		}
		return t
	case []any:
		return arrayOf(inferred(nil, v[0]))
	case json.Number:
		if strings.Contains(string(v), ".") {
			return of(delta.Double)
		}
		return of(delta.Long)
	case string:
		if _, err := time.Parse(time.RFC3339, v); err == nil {
			return of(delta.Timestamp)
		}
		return of(delta.String)
	}
	return of(delta.Boolean)
}

func fromJSON(t *delta.Type, value any) any {
	switch v := value.(type) {
	case map[string]any:
		return series(len(t.Fields), func(i int) any { return fromJSON(t.Fields[i].Type, v[t.Fields[i].Name]) })
	case json.Number:
		if value, _ = v.Float64(); t.Kind == delta.Long {
			value, _ = v.Int64()
		}
	case bool:
		return map[bool]int64{true: 1}[v]
	case string:
		if at, err := time.Parse(time.RFC3339, v); err == nil {
			return at.UnixMicro()
		}
	}
	return value
}

func report(b *testing.B, buffer *columns.Buffer, sizeBytes int) {
	slots := 0
	for _, l := range buffer.Root.Leaves {
		slots += len(l.Def)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*slots), "ns/value")
	b.ReportMetric(float64(sizeBytes)/float64(buffer.Rows), "B/row")
}

func benchmarkLakeward(b *testing.B, buffer *columns.Buffer) {
	data, _ := writeFile(b, buffer.Root.Type, buffer)
	b.ReportAllocs()
	for b.Loop() {
		encode(b, buffer).recycle()
	}
	report(b, buffer, len(data))
}

// benchmarkParquetGo gives the ordinary writer its fastest input, ready-made
// values by column, and the same encodings and codec.
func benchmarkParquetGo(b *testing.B, buffer *columns.Buffer) {
	data, _ := writeFile(b, buffer.Root.Type, buffer)
	f := checkFile(b, data, buffer)
	var all [][]pq.Value
	for _, chunk := range f.RowGroups()[0].ColumnChunks() {
		values, reader := make([]pq.Value, chunk.NumValues()), pq.NewColumnChunkValueReader(chunk)
		for done := 0; done < len(values); {
			n, err := reader.ReadValues(values[done:])
			if n == 0 {
				b.Fatal(err)
			}
			for end := done + n; done < end; done++ {
				values[done] = values[done].Clone()
			}
		}
		all = append(all, values)
	}
	var out bytes.Buffer
	w := pq.NewWriter(io.Discard, f.Schema(), pq.DataPageVersion(1), pq.Compression(&zstd.Codec{Level: zstd.SpeedFastest}))
	b.ReportAllocs()
	for b.Loop() {
		out.Reset()
		w.Reset(&out)
		for i, column := range w.ColumnWriters() {
			if _, err := column.WriteRowValues(all[i]); err != nil {
				b.Fatal(err)
			}
		}
		if err := w.Close(); err != nil {
			b.Fatal(err)
		}
	}
	report(b, buffer, out.Len())
}

func BenchmarkWorkloads(b *testing.B) {
	for _, w := range []bench.Workload{bench.Event, bench.Wide} {
		b.Run(w.Name, func(b *testing.B) {
			buffer := workloadBuffer(b, w, 8<<20)
			b.Run("lakeward", func(b *testing.B) { benchmarkLakeward(b, buffer) })
			b.Run("parquet-go", func(b *testing.B) { benchmarkParquetGo(b, buffer) })
		})
	}
}

// BenchmarkMerge has the two ways in which compaction takes a file.
func BenchmarkMerge(b *testing.B) {
	for _, w := range []bench.Workload{bench.Event, bench.Wide} {
		buffer := workloadBuffer(b, w, 2400<<10)
		schema := buffer.Root.Type
		data, into := sealedFile(b, schema, buffer, buffer, buffer, buffer), columns.New(schema)
		run := func(name string, take func() error) {
			b.Run(w.Name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					if err := take(); err != nil && !errors.Is(err, io.EOF) {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*4*buffer.Rows), "ns/row")
			})
		}
		run("copy", func() error {
			return NewFile(io.Discard, schema, delta.Layout{}).Copy(originalOf(data, schema), noPause)
		})
		for name, stepBytes := range map[string]int{"columns": 8 << 20, "rows": 256 << 10} {
			run(name, func() error {
				into.Reset()
				r, err := NewReader(bytes.NewReader(data), int64(len(data)), into, delta.Layout{})
				for err == nil {
					err = r.Read(stepBytes)
				}
				return err
			})
		}
	}
}

func BenchmarkRuns(b *testing.B) {
	buffer := columns.New(structOf(of(delta.String), of(delta.Timestamp), of(delta.Boolean), of(delta.Binary)))
	leaves := buffer.Root.Leaves
	for batch := range int64(64) {
		const rows = 500
		leaves[0].AddBytes([]byte("client"), 0)
		leaves[1].AddInt(batch, 0)
		leaves[2].AddInt(0, 0)
		for _, l := range leaves[:3] {
			l.Repeat(rows)
		}
		leaves[3].Fill(0, rows)
		buffer.Rows += rows
	}
	benchmarkLakeward(b, buffer)
}

func BenchmarkSparse(b *testing.B) {
	const leaves, rows = 2000, 2000
	buffer := columns.New(structOf(slices.Repeat([]*delta.Type{of(delta.Long)}, leaves)...))
	buffer.Rows = rows
	for i, l := range buffer.Root.Leaves {
		l.Fill(0, i)
		l.AddInt(int64(i), 0)
		l.Fill(0, rows-i-1)
	}
	benchmarkLakeward(b, buffer)
}

package decode

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"lakeward/internal/bench"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/avro"
	"lakeward/lakewriter/internal/protobuf"
	"lakeward/lakewriter/internal/typed"
)

// benchmarkBytes of distinct rows are more than a cache holds, or a branch predictor learns.
const benchmarkBytes = 32 << 20

// entriesOf returns the rows, and the same as entries that each end once they have so many bytes.
func entriesOf(b *testing.B, data bench.Data, entryBytes int) (records [][]byte, entries []entry.Entry) {
	var builder entry.Builder
	for rows, size := data.Generator(), 0; size < benchmarkBytes; builder = (entry.Builder{}) {
		for end := size + entryBytes; size < end; size += len(records[len(records)-1]) {
			records = append(records, rows(make([]byte, data.Format.HeaderBytes())))
			builder.Add(1772355600000+int64(len(records)/500), nil, records[len(records)-1])
		}
		parsed, err := entry.Parse(builder.Entry(entry.Header{}))
		if err != nil {
			b.Fatal(err)
		}
		entries = append(entries, parsed)
	}
	return records, entries
}

// benchmarkEntries decodes as a worker does.
func benchmarkEntries(b *testing.B, d *Decoder, entries []entry.Entry) {
	var reader entry.Reader
	var record entry.Record
	decodeAll := func() {
		d.Reset()
		for _, e := range entries {
			if err := reader.Reset(e); err != nil {
				b.Fatal(err)
			}
			batch := Batch{Header: e.Header}
			for d.BeginBatch(&batch); reader.Next(&record); {
				d.Add(&record, int64(d.Rows.Rows))
			}
			d.LeaveBatch(&batch)
		}
		d.Settle()
	}
	decodeAll()
	b.SetBytes(benchmarkBytes)
	b.ReportAllocs()
	quickest := time.Duration(math.MaxInt64) // A busy machine disturbs that pass least.
	for b.Loop() {
		start := time.Now()
		decodeAll()
		quickest = min(quickest, time.Since(start))
	}
	if d.Rejected.Rows+d.RescuedRows > 0 {
		b.Fatalf("%d rejected and %d rescued", d.Rejected.Rows, d.RescuedRows)
	}
	b.ReportMetric(float64(quickest)/float64(d.Rows.Rows), "ns/row")
}

func optionsFor(b testing.TB, data bench.Data) Options {
	texts, err := data.Schemas(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	var schema typed.Schema
	switch data.Format {
	case bench.Avro:
		schema, err = avro.Compile(&schemas.Source{Kind: schemas.Avro, Text: texts.Avro})
	case bench.Protobuf:
		schema, err = protobuf.Compile(&schemas.Source{Kind: schemas.Protobuf, Text: texts.Protobuf})
	}
	return Options{Format: config.FormatAuto, Evolve: true, Schemas: func(schemas.Ref) (typed.Schema, error) { return schema, err }}
}

func BenchmarkRows(b *testing.B) {
	for _, workload := range []bench.Workload{bench.Event, bench.Wide} {
		run := func(name string, data bench.Data, entryBytes int) {
			b.Run(workload.Name+"/"+name, func(b *testing.B) {
				records, entries := entriesOf(b, data, entryBytes)
				table := testTable{options: optionsFor(b, data)}
				benchmarkEntries(b, table.decode(records[:2000]), entries)
			})
		}
		for _, variant := range bench.Variants {
			run(string(variant), bench.Data{Workload: workload, Variant: variant}, 256<<10)
		}
		for _, format := range []bench.Format{bench.Protobuf, bench.Avro} {
			run(string(format), bench.Data{Workload: workload, Format: format}, 256<<10)
		}
		run("one-per-entry", bench.Data{Workload: workload}, 1)
	}
}

func BenchmarkEncodingJSON(b *testing.B) {
	for _, workload := range []bench.Workload{bench.Event, bench.Wide} {
		b.Run(workload.Name, func(b *testing.B) {
			records, _ := entriesOf(b, bench.Data{Workload: workload}, benchmarkBytes)
			b.SetBytes(benchmarkBytes)
			for b.Loop() {
				for _, value := range records {
					if err := json.Unmarshal(value, new(map[string]any)); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

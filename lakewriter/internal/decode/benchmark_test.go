package decode

import (
	"encoding/json"
	"testing"

	"lakeward/internal/bench"
	"lakeward/internal/entry"
)

// benchmarkBytes of distinct rows are more than a cache holds, or a branch predictor learns.
const benchmarkBytes = 32 << 20

// entriesOf returns a workload's rows, and the same as entries of about 256 KiB.
func entriesOf(b *testing.B, workload bench.Workload) (records [][]byte, entries []entry.Entry) {
	var builder entry.Builder
	for rows, size := workload.New(1), 0; size < benchmarkBytes; builder = (entry.Builder{}) {
		for end := size + 256<<10; size < end; size += len(records[len(records)-1]) {
			records = append(records, rows(nil))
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
			d.EndBatch(&batch)
		}
	}
	decodeAll()
	b.SetBytes(benchmarkBytes)
	b.ReportAllocs()
	for b.Loop() {
		decodeAll()
	}
	if d.Rejected.Rows+d.RescuedRows > 0 {
		b.Fatalf("%d rejected and %d rescued", d.Rejected.Rows, d.RescuedRows)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*d.Rows.Rows), "ns/row")
}

func BenchmarkJSON(b *testing.B) {
	for _, workload := range []bench.Workload{bench.Event, bench.Wide} {
		b.Run(workload.Name, func(b *testing.B) {
			records, entries := entriesOf(b, workload)
			b.Run("columns", func(b *testing.B) { benchmarkEntries(b, evolving().decode(records[:2000]), entries) })
			b.Run("encoding-json", func(b *testing.B) {
				b.SetBytes(benchmarkBytes)
				for b.Loop() {
					for _, value := range records {
						if err := json.Unmarshal(value, new(map[string]any)); err != nil {
							b.Fatal(err)
						}
					}
				}
			})
		})
	}
}

package decode

import (
	"encoding/json"
	"testing"

	"lakeward/internal/bench"
	"lakeward/internal/entry"
)

func BenchmarkJSON(b *testing.B) {
	for _, workload := range []bench.Workload{bench.Event, bench.Wide} {
		var records [][]byte
		size := 0
		for rows := workload.New(1); size < 8<<20; size += len(records[len(records)-1]) {
			records = append(records, rows(nil))
		}
		b.Run(workload.Name+"/columns", func(b *testing.B) {
			d := evolving().decode(records)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				d.Reset()
				for _, value := range records {
					d.Add(&entry.Record{Value: value}, 0)
				}
			}
		})
		b.Run(workload.Name+"/encoding-json", func(b *testing.B) {
			b.SetBytes(int64(size))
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

package watermark

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

func streamID(n int) (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:], uint64(n+1))
	return id
}

func TestASampleAgreesWithCountingEachRow(t *testing.T) {
	const ingested = 1_000
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		var whole Sample
		var all []int64
		reached := map[uuid.UUID]int64{}
		for range 1 + random.IntN(3) {
			var rows []int64
			var batches []Batch
			for range random.IntN(5) {
				id := streamID(random.IntN(3))
				for range random.IntN(9) {
					at := []int64{None, 0, random.Int64N(7) - 3, random.Int64N(4000) - 2000, -random.Int64N(1 << 45), 1 << 45}[random.IntN(6)]
					if known, ok := reached[id]; at != None && at != 1<<45 && (!ok || known < min(at, ingested)) {
						reached[id] = min(at, ingested)
					}
					rows = append(rows, at)
				}
				batches = append(batches, Batch{id, ingested, len(rows)})
			}
			var part Sample
			part.Add(rows, batches)
			whole.Merge(&part)
			all = append(all, rows...)
		}
		for _, watermark := range []int64{-1 << 44, -1, 0, 1, random.Int64N(ingested)} {
			var late, future int64
			for _, at := range all {
				if at == 1<<45 {
					future++
				} else if at != None && at < watermark {
					late++
				}
			}
			if got := whole.Before(watermark); got != late || whole.Future != future {
				t.Fatalf("%v: %d before %d and %d in the future, want %d and %d", all, got, watermark, whole.Future, late, future)
			}
		}
		active := new(Streams).After(&whole, time.Second)
		id, slowest, found := active.Slowest()
		for _, at := range reached {
			if !found || slowest > at || reached[id] != slowest {
				t.Fatalf("the slowest of %v is %v at %d", reached, id, slowest)
			}
		}
	}
}

func TestManyStreamsKeepTheSlowestAndTheLatest(t *testing.T) {
	var s Streams
	const count = 5 * streamsMax
	for n := range count {
		s.Note(streamID(n), int64(n), int64(n))
	}
	if _, reached, _ := s.Slowest(); reached != 0 || len(s.byID) >= 2*streamsMax {
		t.Errorf("%d streams, of which the slowest is at %d", len(s.byID), reached)
	}
	active := s.After(&Sample{Ingested: count}, 4*time.Second)
	if _, reached, _ := active.Slowest(); reached != count-4000 {
		t.Errorf("the slowest active stream is at %d, want %d", reached, count-4000)
	}
}

func BenchmarkSample(b *testing.B) {
	schema := &delta.Type{Kind: delta.Struct, Fields: []delta.Field{{Name: "at", Type: &delta.Type{Kind: delta.Timestamp}, Nullable: true}}}
	column, err := Find("t", schema, []string{"at"}, time.UTC)
	if err != nil {
		b.Fatal(err)
	}
	rows := columns.New(schema)
	for ; rows.Rows < 10_000; rows.Rows++ {
		rows.Root.Leaves[0].AddInt(int64(rows.Rows)*1000, 0)
	}
	var times []int64
	for b.Loop() {
		var s Sample
		times = column.Read(times[:0], rows)
		s.Add(times, []Batch{{Ingested: 1 << 40, EndRow: rows.Rows}})
		s.Before(5000)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Rows), "ns/row")
}

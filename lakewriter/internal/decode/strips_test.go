package decode

import (
	"math/rand/v2"
	"slices"
	"testing"

	"lakeward/internal/bench"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/typed"
)

// unfilled is a schema whose records all take the general path.
type unfilled struct {
	typed.Schema
	typed.Message
	typed.Binding
}

func (u unfilled) Select(after []byte) (typed.Message, int, error) {
	m, used, err := u.Schema.Select(after)
	return unfilled{Message: m}, used, err
}

func (u unfilled) Bind(target *typed.Target) typed.Binding {
	return unfilled{Binding: u.Message.Bind(target)}
}

func (unfilled) Fill([]byte) (int, bool) { return 0, false }

// TestFormatsTakeTurnsWithStrips mixes runs of JSON, Avro and Protobuf, some of it damaged, in one table.
func TestFormatsTakeTurnsWithStrips(t *testing.T) {
	for _, workload := range []bench.Workload{bench.Event, bench.Wide} {
		formats := []bench.Format{bench.JSON, bench.Avro, bench.Protobuf}
		var rows [3]bench.Generator
		var compiled [3]typed.Schema
		for id, format := range formats {
			data := bench.Data{Workload: workload, Format: format}
			rows[id] = data.Generator()
			compiled[id], _ = optionsFor(t, data).Schemas(schemas.Ref{})
		}
		r := rand.New(rand.NewPCG(1, 2))
		var records [][]byte
		for len(records) < 3000 {
			id := r.IntN(len(formats))
			for range 1 + r.IntN(1+r.IntN(200)) {
				records = append(records, rows[id]([]byte{0, 0, 0, 0, byte(id), 0}[:formats[id].HeaderBytes()]))
			}
		}
		table := evolving()
		table.options.Schemas = func(ref schemas.Ref) (typed.Schema, error) { return compiled[ref.ID], nil }
		if d := table.decode(records); d.Rejected.Rows+d.RescuedRows > 0 {
			t.Fatalf("%s: %d rejected and %d rescued", workload.Name, d.Rejected.Rows, d.RescuedRows)
		}

		with := New(table.schema, table.options)
		without := New(table.schema, Options{Schemas: func(ref schemas.Ref) (typed.Schema, error) { return unfilled{Schema: compiled[ref.ID]}, nil }})
		without.root.triedSheet = true
		for i, value := range records {
			if at := 6 + r.IntN(len(value)-6); i/500%2 == 1 && r.IntN(3) == 0 {
				if value = slices.Clone(value); r.IntN(4) == 0 {
					value = value[:at]
				} else {
					value[at] ^= 1 << r.IntN(8)
				}
			}
			addLent(t, with, value, int64(i))
			without.Add(&entry.Record{Value: value}, int64(i))
		}
		with.EndBatch(&Batch{})
		without.EndBatch(&Batch{})
		if err := differingLeaf(with.Rows, without.Rows); err != nil {
			t.Fatalf("%s: %v", workload.Name, err)
		}
	}
}

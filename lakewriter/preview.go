package lakewriter

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/parquet"
)

// Preview stores values in scratch as one commit to a topic's table would store
// them: in a new table of that name and in its rejected table, at offsets from
// 0. It fails if the table, which may be absent, could not take records.
func Preview(ctx context.Context, current *delta.Table, topic string, settings config.Topic, values [][]byte, scratch store.Store) error {
	if current.Version() >= 0 {
		if err := current.Writable(); err != nil {
			return err
		}
		if err := decode.CheckTable(current.Schema(), current.Layout(), settings.Timezone); err != nil {
			return fmt.Errorf("table %q: %w", topic, err)
		}
	}
	if len(values) == 0 {
		return nil
	}
	t := &table{name: topic, settings: settings, store: scratch, lookups: &lookups{compiler: &compiler{}}}
	s := &session{table: t, snapshot: current, layout: current.Layout()}
	if current.Version() < 0 {
		s.layout = createdLayout(t.settings)
	}
	preparer, err := newPreparer(s)
	if err != nil {
		return err
	}
	p := preparer.plan
	decodeAll := func(schema *delta.Type, observe bool) (*decode.Decoder, *delta.Type) {
		d := decode.New(schema, p.options)
		seen := d.Observe(observe)
		for i, value := range values {
			d.Add(&entry.Record{TimestampMillis: -1, Value: value}, int64(i))
		}
		d.EndBatch(&decode.Batch{})
		return d, seen.Evolve(schema)
	}
	d, schema := decodeAll(p.schema, true)
	if schema, err = preparer.found(schema); err != nil {
		return fmt.Errorf("table %q: %w", topic, err)
	}
	if schema != p.schema {
		p = preparer.planFor(schema)
		schema = p.schema
		d, _ = decodeAll(schema, false)
	}
	if err := previewTable(ctx, t, schema, d.Rows); err != nil {
		return err
	}
	return previewTable(ctx, &table{name: topic + rejectedSuffix, store: scratch}, decode.RejectedSchema, d.Rejected)
}

func previewTable(ctx context.Context, t *table, schema *delta.Type, rows *columns.Buffer) error {
	r := delta.Range{Source: "preview", From: delta.NoTxn, To: 1, TableID: uuid.NewString(), Schema: schema}
	if rows.Rows > 0 {
		group, err := new(parquet.Encoder).Encode(rows)
		if err != nil {
			return err
		}
		out := output{table: t, path: dataFileName(), schema: schema}
		defer out.abort()
		if err := out.append(ctx, []*parquet.RowGroup{group}); err != nil {
			return err
		}
		file, err := out.finish()
		if err != nil {
			return err
		}
		r.Files = []delta.File{*file}
	}
	created, err := delta.Open(ctx, t.store, t.name)
	if err == nil {
		_, err = created.Commit(ctx, r)
	}
	return err
}

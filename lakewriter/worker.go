package lakewriter

import (
	"fmt"
	"slices"

	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/parquet"
	"lakeward/wal"
)

// maxKeptDecoders is how many tables' decoders a worker keeps, memory allowing.
const maxKeptDecoders = 8

// worker turns a chunk of entries into row groups. It owns the buffers for that,
// and is used by one goroutine at a time.
type worker struct {
	chunkBytes int64
	input      []byte
	entries    []wal.Entry
	behind     wal.Cursor // of the last entry
	reader     entry.Reader
	encoder    parquet.Encoder
	// decoders starts with the most recently used.
	decoders []keptDecoder
}

type keptDecoder struct {
	plan *plan
	*decode.Decoder
}

func damaged(e wal.Entry, err error) error {
	return parkedf("the WAL entry with offsets %d to %d is damaged: %w; stop the server and run 'lakeward check'", e.Offset, e.Offset+int64(e.Count)-1, err)
}

func (w *worker) decoder(p *plan) *decode.Decoder {
	kept := keptDecoder{plan: p}
	if i := slices.IndexFunc(w.decoders, func(k keptDecoder) bool { return k.plan == p }); i >= 0 {
		kept = w.decoders[i]
		w.decoders = slices.Delete(w.decoders, i, i+1)
	} else {
		kept.Decoder = decode.New(p.schema, p.options)
	}
	w.decoders = slices.Insert(w.decoders, 0, kept)
	return kept.Decoder
}

func (w *worker) decode(p *pass, c *chunk) error {
	d := w.decoder(p.plan)
	d.Reset()
	c.seen = d.Observe(!p.final)
	var record entry.Record
	for _, e := range w.entries {
		parsed, err := entry.Parse(e.Data)
		if err == nil {
			err = w.reader.Reset(parsed)
		}
		if err != nil {
			return damaged(e, err)
		}
		batch := decode.Batch{Header: parsed.Header, Lane: p.lane, IngestedMicros: e.TimeMicros}
		d.BeginBatch(&batch)
		offset := e.Offset
		for ; w.reader.Next(&record); offset++ {
			d.Add(&record, offset)
			// Nulls can make columns far larger than the records that they came from.
			if int64(d.WeightBytes()) >= 2*w.chunkBytes {
				d.EndBatch(&batch)
				if err := w.flush(d, p, c); err != nil {
					return err
				}
			}
		}
		d.EndBatch(&batch)
		if err := w.reader.Err(); err != nil {
			return damaged(e, err)
		}
		if offset != e.Offset+int64(e.Count) {
			return damaged(e, fmt.Errorf("it holds %d records", offset-e.Offset))
		}
	}
	return w.flush(d, p, c)
}

// flush turns the decoder's rows into row groups, unless the pass will be repeated.
func (w *worker) flush(d *decode.Decoder, p *pass, c *chunk) error {
	defer d.Reset()
	if c.seen.Evolve(p.plan.schema) != p.plan.schema {
		p.outgrown.Store(true)
	}
	if p.outgrown.Load() {
		return nil
	}
	c.counts.rows += d.Rows.Rows
	c.counts.rescued += d.RescuedRows
	c.counts.rejected += d.Rejected.Rows
	encode := func(b *columns.Buffer, groups *[]*parquet.RowGroup) error {
		if b.Rows == 0 {
			return nil
		}
		group, err := w.encoder.Encode(b)
		if err == nil {
			*groups = append(*groups, group)
			p.columnChunks.Add(int64(group.Columns()))
		}
		return err
	}
	if err := encode(d.Rows, &c.rows); err != nil {
		return err
	}
	return encode(d.Rejected, &c.rejected)
}

// shrink lets go of what an outsize entry, or a run of different tables, left behind.
func (w *worker) shrink(last *chunk) {
	if last.weightBytes > 2*w.chunkBytes {
		*w = worker{chunkBytes: w.chunkBytes}
		return
	}
	var heldBytes int64
	for i, kept := range w.decoders {
		if heldBytes += int64(kept.HeldBytes()); i == maxKeptDecoders || heldBytes > 2*w.chunkBytes {
			w.decoders = slices.Delete(w.decoders, i, len(w.decoders))
			break
		}
	}
}

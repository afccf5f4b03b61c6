package lakewriter

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/parquet"
	"lakeward/lakewriter/internal/watermark"
	"lakeward/wal"
)

// keptDecodersMax is how many tables' decoders a worker keeps, memory allowing.
const keptDecodersMax = 8

// worker turns a chunk of entries into row groups. It owns the buffers for that,
// and is used by one goroutine at a time.
type worker struct {
	chunkBytes int64
	*intake    // during its turn
	reader     entry.Reader
	encoder    parquet.Encoder
	// origins has, while a partitioned table is decoded, the record that each row came from.
	origins []origin
	// For a topic with an event time, times has each row's, and batches the entries that they came from.
	times   []int64
	batches []watermark.Batch
	// decoders starts with the most recently used.
	decoders []keptDecoder
}

// origin is a record's entry among a worker's, and its place in that.
type origin struct{ entry, record int32 }

type keptDecoder struct {
	plan *plan
	*decode.Decoder
}

func damaged(e wal.Entry, err error) error {
	if errors.Is(err, entry.ErrNewer) {
		return parkedf("at offset %d, %w", e.Offset, err)
	}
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
	w.origins, w.batches = w.origins[:0], w.batches[:0]
	partitioned := p.rows.scheme.Partitioned()
	var record entry.Record
	for i, e := range w.entries {
		batch, err := p.openEntry(&w.reader, e)
		if err != nil {
			return err
		}
		d.BeginBatch(&batch)
		offset := e.Offset
		for ; w.reader.Next(&record); offset++ {
			if d.Add(&record, offset); partitioned && d.Rows.Rows > len(w.origins) {
				w.origins = append(w.origins, origin{int32(i), int32(offset - e.Offset)})
			}
			// Nulls can make columns far larger than the records that they came from.
			if int64(d.WeightBytes()) >= 2*w.chunkBytes {
				w.leaveBatch(d, p, &batch)
				if err := w.flush(d, p, c); err != nil {
					return err
				}
			}
		}
		w.leaveBatch(d, p, &batch)
		if err := w.reader.Err(); err != nil {
			return damaged(e, err)
		}
		if offset != e.Offset+int64(e.Count) {
			return damaged(e, fmt.Errorf("it holds %d records", offset-e.Offset))
		}
	}
	return w.flush(d, p, c)
}

func (w *worker) leaveBatch(d *decode.Decoder, p *pass, b *decode.Batch) {
	if d.LeaveBatch(b); p.eventTime != nil {
		w.batches = append(w.batches, watermark.Batch{Stream: b.Stream, Ingested: b.IngestedMicros / 1000, EndRow: d.Rows.Rows})
	}
}

func (t *table) openEntry(reader *entry.Reader, e wal.Entry) (decode.Batch, error) {
	parsed, err := entry.Parse(e.Data)
	if err == nil {
		err = t.handover.Open(reader, parsed, t.name, e.Offset)
	}
	if err != nil {
		return decode.Batch{}, damaged(e, err)
	}
	return decode.Batch{Header: parsed.Header, Lane: t.lane, IngestedMicros: e.TimeMicros}, nil
}

// flush empties the decoder into the chunk, unless the pass will be repeated.
func (w *worker) flush(d *decode.Decoder, p *pass, c *chunk) error {
	defer func() { d.Reset(); w.origins, w.batches = w.origins[:0], w.batches[:0] }()
	d.Settle()
	if c.seen.Evolve(p.plan.schema) != p.plan.schema {
		p.outgrown.Store(true)
	}
	if p.outgrown.Load() {
		return nil
	}
	if p.eventTime != nil {
		w.times = p.eventTime.Read(w.times[:0], d.Rows)
	}
	rows, refuse := d.Rows.Rows, w.refuser(d, p)
	portions, err := p.rows.divide(d.Rows, &w.encoder, func(row int, why error) error {
		if rows--; p.eventTime != nil {
			w.times[row] = watermark.None
		}
		return refuse(w.origins[row], why)
	})
	if err != nil {
		return err
	}
	if p.eventTime != nil {
		c.times.Add(w.times, w.batches)
	}
	c.rows = append(c.rows, portions...)
	c.counts.rows += rows
	c.counts.rescued += min(d.RescuedRows, rows)
	c.counts.rejected += d.Rejected.Rows
	for _, each := range portions {
		if each.group != nil {
			p.columnChunks.Add(int64(each.group.Columns()))
		}
	}
	if d.Rejected.Rows == 0 {
		return nil
	}
	c.samples.Add(d.Samples)
	if c.rejectedSchemas == nil {
		c.rejectedSchemas = d.RejectedSchemas
	} else {
		maps.Copy(c.rejectedSchemas, d.RejectedSchemas)
	}
	group, err := w.encoder.Encode(d.Rejected)
	if err == nil {
		c.rejected = append(c.rejected, group)
		p.columnChunks.Add(int64(group.Columns()))
	}
	return err
}

// refuser returns a function that reads records again, in their order, to reject them.
func (w *worker) refuser(d *decode.Decoder, p *pass) func(origin, error) error {
	var reader entry.Reader // The worker's own may be in the middle of an entry.
	var record entry.Record
	var batch decode.Batch
	at := origin{entry: -1}
	return func(wanted origin, why error) (err error) {
		e := w.entries[wanted.entry]
		if at.entry != wanted.entry {
			if batch, err = p.openEntry(&reader, e); err != nil {
				return err
			}
			at = origin{wanted.entry, -1}
		}
		for ; at.record < wanted.record; at.record++ {
			reader.Next(&record) // It has been read before.
		}
		d.Refuse(&record, e.Offset+int64(wanted.record), &batch, why.Error())
		return nil
	}
}

// shrink lets go of what an outsize entry, or a run of different tables, left behind.
func (w *worker) shrink(last *chunk) {
	if last.weightBytes > 2*w.chunkBytes {
		*w = worker{chunkBytes: w.chunkBytes}
		return
	}
	var heldBytes int64
	for i, kept := range w.decoders {
		if heldBytes += int64(kept.HeldBytes()); i == keptDecodersMax || heldBytes > 2*w.chunkBytes {
			w.decoders = slices.Delete(w.decoders, i, len(w.decoders))
			break
		}
	}
}

package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"lakeward/internal/entry"
	"lakeward/internal/repair"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/typed"
	"lakeward/wal"
)

const (
	// A verdict gives the reasons for this many records, each cut to reasonBytesMax.
	reportedMax    = 100
	reasonBytesMax = 500
	// A judge throws its rows away whenever they weigh this much. It keeps no buffer of
	// more than judgeKeptBytes, and takes a batch of more from the tables' memory.
	judgeRowsBytes = 256 << 10
	judgeKeptBytes = 4 << 20
)

var errDetached = errors.New("the server is stopping")

// Judge returns the broker's Judge for a log, which is attached before it is called. It
// decodes a batch as its table will, and promises the columns that a clean one needs.
func (w *Writer) Judge(log *wal.Log) func(ctx context.Context, topic string, e entry.Entry, report func(index int, reason string)) (bad int, err error) {
	return func(ctx context.Context, topic string, e entry.Entry, report func(int, string)) (int, error) {
		w.mu.Lock()
		a := w.attached[log]
		w.mu.Unlock()
		if a == nil {
			return 0, errDetached
		}
		h := &hearing{attachment: a, contract: a.contracts.of(a, topic), batch: e, lookups: lookups{compiler: w.compiler}}
		if err := h.run(ctx); err != nil {
			return 0, err
		}
		for _, f := range h.findings {
			report(f.index, f.reason)
		}
		return h.bad, nil
	}
}

// hearing is the judging of one batch.
type hearing struct {
	*attachment
	contract *contract
	batch    entry.Entry
	lookups  lookups

	// These are the result of the last decoding.
	bad      int
	findings []finding
}

type finding struct {
	index  int
	reason string
}

func (h *hearing) run(ctx context.Context) error {
	c, w := h.contract, h.writer
	settings := w.options.Settings(c.topic)
	var refusedBy *terms
	for {
		current, err := c.currentTerms(settings, &h.lookups)
		switch {
		case err != nil:
			return err
		case current == nil:
			if err := w.readTable(ctx, c, settings); err != nil {
				return err
			}
			continue
		case current == refusedBy:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("there was no time to decode it: %w", ctx.Err())
		}
		needed, err := h.hear(ctx, current)
		switch {
		case err != nil:
			return err
		case h.lookups.missed():
			if err := h.resolve(ctx); err != nil {
				return err
			}
		case h.bad > 0 && refusedBy == nil:
			refusedBy = current
			// If the lake does not answer, the table is as it was last seen.
			reading, cancel := context.WithTimeout(ctx, rereadInterval/2)
			_ = w.readTable(reading, c, settings)
			cancel()
		case h.bad > 0, needed == current:
			return nil
		default:
			if made, err := c.promise(current, needed); made || err != nil {
				return err
			}
		}
	}
}

// resolve never lets an outage pass for a verdict, however long it has lasted.
func (h *hearing) resolve(ctx context.Context) error {
	if err := h.lookups.resolve(ctx); err != nil {
		return err
	}
	for ref, a := range h.lookups.answers {
		if errors.Is(a.err, schemas.ErrLongOutage) {
			return fmt.Errorf("a record needs %s: %w", ref, schemas.ErrUnreachable)
		}
	}
	return nil
}

// readers has the buffers in which batches are inflated.
var readers = sync.Pool{New: func() any { return new(entry.Reader) }}

// hear decodes the batch, and again if it needs more columns. It returns the terms with those.
func (h *hearing) hear(ctx context.Context, t *terms) (*terms, error) {
	var reader *entry.Reader
	if workers, sizeBytes := h.writer.workers, int64(h.batch.InflatedBytes); sizeBytes > judgeKeptBytes {
		heldBytes := min(sizeBytes, workers.memoryBytes/4)
		if err := workers.memory.Acquire(ctx, heldBytes); err != nil {
			return nil, fmt.Errorf("there is no memory to decode it: %w", err)
		}
		defer workers.memory.Release(heldBytes)
		reader = new(entry.Reader)
	}
	if err := h.contracts.judges.enter(ctx); err != nil {
		return nil, fmt.Errorf("all cores are decoding other batches: %w", err)
	}
	defer h.contracts.judges.leave()
	if reader == nil {
		reader = readers.Get().(*entry.Reader)
		defer readers.Put(reader)
	}
	seen, err := h.decode(reader, t, true)
	if err != nil || h.lookups.missed() {
		return t, err
	}
	schema := seen.Evolve(t.schema)
	if t.founding {
		if schema, err = founded(schema, t.settings); err != nil {
			return t, err
		}
	}
	if schema != t.schema {
		t = t.with(schema)
		_, err = h.decode(reader, t, false)
	}
	return t, err
}

// clerk is a decoder that looks schemas up for whichever hearing has it.
type clerk struct {
	*decode.Decoder
	lookups *lookups
}

func (h *hearing) decode(reader *entry.Reader, t *terms, observe bool) (*infer.Observations, error) {
	if err := reader.Reset(h.batch); err != nil {
		return nil, err
	}
	d, _ := t.clerks.Get().(*clerk)
	if d == nil {
		d = &clerk{}
		options := t.options
		options.Schemas = func(ref schemas.Ref) (typed.Schema, error) { return d.lookups.findKinded(ref) }
		d.Decoder = decode.New(t.schema, options)
	}
	d.lookups = &h.lookups
	h.bad, h.findings = 0, nil
	misfits := map[string]int{}
	seen := d.Observe(observe)
	d.BeginBatch(&decode.Batch{Header: h.batch.Header, Lane: h.lane, IngestedMicros: time.Now().UnixMicro()})
	var record entry.Record
	for index := 0; reader.Next(&record); index++ {
		before := d.RescuedRows + d.Rejected.Rows
		if d.Add(&record, int64(index)); d.RescuedRows+d.Rejected.Rows > before {
			if h.bad++; h.bad <= reportedMax {
				reason := d.Verdict() + h.advice(seen, misfits)
				h.findings = append(h.findings, finding{index, strings.ToValidUTF8(reason[:min(len(reason), reasonBytesMax)], "")})
			}
		}
		if d.WeightBytes() >= judgeRowsBytes {
			d.Reset()
		}
	}
	d.Reset()
	if d.lookups = nil; d.HeldBytes() <= judgeKeptBytes {
		t.clerks.Put(d)
	}
	return seen, reader.Err()
}

// advice names the repair for a column that the last record would have widened on another
// topic. Here it must not count on that: a widening can fail, and the value is then rescued.
// counted has each column's misfits before that record.
func (h *hearing) advice(seen *infer.Observations, counted map[string]int) (text string) {
	for _, m := range seen.Misfits() {
		column := repair.ColumnName(m.Path)
		if m.Automatic && m.Values > counted[column] && text == "" {
			text = "; to widen it, run: " + repair.Command(h.contract.topic, repair.Change{Column: column, Type: m.Wants.String()})
		}
		counted[column] = m.Values
	}
	return text
}

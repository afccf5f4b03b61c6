package importer

import (
	"context"
	"slices"

	"lakeward/internal/sleep"
)

// Comparison is one partition's committed records at the source, against those
// that the server durably holds from it.
type Comparison struct {
	Topic     string
	Partition int32
	// The range is From up to, and without, To.
	From, To       int64
	Source, Stored int64
	// Removed is the number of stored records that the source's retention or
	// compaction accounts for: they were copied, and gone before they were counted.
	Removed int64
}

// Differs reports whether the counts cannot be reconciled.
func (c Comparison) Differs() bool { return c.Source+c.Removed != c.Stored }

func (p *partition) compare() Comparison {
	t := p.tally
	c := Comparison{
		Topic: p.topic.name, Partition: p.number, From: p.Start, To: p.Position,
		Source: t.earlier.records + t.current.records, Stored: p.Records,
	}
	// Stretches are judged apart, so that what is gone from one hides nothing in the other.
	for _, part := range []struct {
		stretch
		stored int64
	}{{t.earlier, t.resumed.Records}, {t.current, p.Records - t.resumed.Records}} {
		surplus := part.stored - part.records
		if surplus < 0 || surplus > part.goneOffsets {
			c.Removed = 0
			if c.Source == c.Stored {
				// The two errors cancel out in the sum, so show this stretch alone.
				c.Source, c.Stored = part.records, part.stored
			}
			break
		}
		c.Removed += surplus
	}
	return c
}

// finish compares with the server's own state, never with what this process
// believes it has sent, and waits for the tables.
func (r *run) finish(ctx context.Context) (comparisons []Comparison, err error) {
	// Another importer may have gone further, and that must be counted too.
	if err := r.persist(ctx, func() error { return r.refresh(ctx, false) }); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.partitions(), (*partition).unfinished) {
		if err := r.copyAll(ctx); err != nil {
			return nil, err
		}
	}
	for _, p := range r.partitions() {
		comparisons = append(comparisons, p.compare())
	}
	for _, t := range r.topics {
		if err := r.awaitTable(ctx, t); err != nil {
			return comparisons, err
		}
	}
	return comparisons, nil
}

func (r *run) awaitTable(ctx context.Context, t *topic) error {
	var endOffset int64
	for _, p := range t.partitions {
		endOffset = max(endOffset, p.EndOffset)
	}
	for {
		var state tableState
		err := r.persist(ctx, func() (err error) {
			state, err = r.Server.state(ctx, t.table)
			return err
		})
		table := state.Table
		if err != nil || table.CommittedOffset >= endOffset {
			return err
		}
		if table.State == "ok" {
			r.remind("commit "+t.table, "Waiting for table %q to commit the records.", t.table)
		} else {
			r.remind(table.State+" "+t.table, "Waiting: the server holds the records, but table %q is %s: %s", t.table, table.State, table.Reason)
		}
		if err := sleep.For(ctx, idlePause); err != nil {
			return err
		}
	}
}

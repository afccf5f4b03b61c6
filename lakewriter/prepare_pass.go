package lakewriter

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"lakeward/internal/activity"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/watermark"
	"lakeward/wal"
)

const (
	// openEnded is the end of a pass that stops when its commit is due.
	openEnded = -1
	// backlogRangeBytes is where a range that is already due ends, so that a
	// backlog is committed, and trimmed, as it is worked off.
	backlogRangeBytes = 256 << 20
	// columnChunksMax bounds a file's footer, which stays in memory until its end.
	// A range ends there, or within a transaction goes on in another file.
	columnChunksMax = 1 << 14
)

// pace is what tells a table's next pass when to cut.
type pace struct {
	// due is the earliest end of the next range. After a quiet spell it has passed.
	due time.Time
	// position is where the last chunk ended, and weightPerByte its expansion.
	position      int64
	weightPerByte float64
	// span, if positive, is the number of offsets at which a range ends, because more had too many partitions.
	span int64
	// warnedOf is the last partition_by that the table was found not to follow.
	warnedOf                   string
	warnedCrowded, warnedUnfit bool
}

// weigh estimates the weight of the entries that wait, without reading them.
func (p *pace) weigh(extent wal.Extent) int64 {
	return int64(float64(extent.EndPosition-p.position) * p.weightPerByte)
}

// pass decodes consecutive entries with one plan, into a file of rows for each
// partition and one of rejected records. One goroutine cuts the entries into chunks for
// the workers; another collects the workers' row groups in order.
type pass struct {
	*table
	plan *plan
	// final says that the schema is settled, so new fields are only rescued.
	final bool
	// stop is an offset at which the pass ends as soon as it can, whatever its end.
	stop int64
	rows *spread
	// eventTime is nil unless the topic has an event time, and the plan a column for it.
	eventTime *watermark.Column

	// These belong to the cutting goroutine.
	next   wal.Cursor
	end    int64
	oldest time.Time

	// These belong to the collecting goroutine.
	rejected    output
	samples     activity.Samples
	seen        infer.Observations
	counts      counts
	times       *watermark.Sample
	keptSchemas map[string]bool

	// outgrown says that the range needs more columns, so encoding it is futile.
	outgrown     atomic.Bool
	columnChunks atomic.Int64
	sampleBytes  atomic.Int64
}

func (p *preparer) newPass(end int64, final bool) (*pass, error) {
	rows, err := p.newSpread(p.name, p.plan.schema, p.plan.options.Layout)
	if err != nil {
		return nil, err
	}
	next := &pass{
		table: p.table, plan: p.plan, final: final, next: wal.Cursor{Offset: p.next}, end: end, stop: math.MaxInt64, rows: rows,
		rejected: output{table: p.table, path: stagedFileName(), schema: decode.RejectedSchema}, keptSchemas: map[string]bool{},
		times: &watermark.Sample{},
	}
	next.eventTime, _ = p.eventColumn(p.plan.schema) // The commit gives notice of a column that will not do.
	if p.pace.span > 0 {
		next.stop = p.next + p.pace.span
	}
	if p.pace.span == 1 { // One batch or one transaction cannot be cut.
		rows.weightMax, rows.refusing = indivisibleFactor*rows.weightMax, true
	}
	next.outgrown.Store(p.founding)
	return next, nil
}

func (p *pass) abort(ctx context.Context) {
	p.rejected.abort()
	p.rows.abort(ctx)
}

// run takes at least one entry. Afterwards next is where it stopped, which is
// never within a transaction.
func (p *pass) run(ctx context.Context) error {
	chunks := make(chan *chunk, p.workers.size)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	defer running.Wait()
	var err, cutErr error
	running.Go(func() {
		defer close(chunks)
		cutErr = p.cut(ctx, &running, chunks)
	})
	for c := range chunks {
		<-c.done
		if err == nil {
			if err = p.collect(ctx, c); err != nil {
				cancel()
			}
		}
		p.workers.memory.Release(c.heldBytes)
	}
	return cmp.Or(err, cutErr)
}

// cut hands out full chunks as they gather, and the rest when the commit is due.
func (p *pass) cut(ctx context.Context, running *sync.WaitGroup, chunks chan<- *chunk) error {
	due := time.NewTimer(time.Until(p.pace.due))
	defer due.Stop()
	var takenBytes int64
	for {
		extent := p.log.Extent(p.name)
		if p.end == openEnded && (!time.Now().Before(p.pace.due) || isClosed(p.draining)) {
			p.end, p.pace.due = extent.End, p.currentSlot().next(time.Now(), p.settings.CommitInterval)
		}
		limit := p.end
		switch done := p.done(takenBytes); {
		case done && p.next.Held == 0:
			return nil
		case done:
			limit = p.next.Offset + 1
		case p.end != openEnded:
		case extent.End > p.next.Offset && p.pace.weigh(extent) >= p.workers.chunkBytes:
			limit = extent.End
		default:
			select {
			case <-p.appended:
			case <-due.C:
			case <-p.draining:
			case <-ctx.Done():
				return ctx.Err()
			}
			continue
		}

		w, c, err := p.workers.load(ctx, p, limit)
		if err != nil {
			return err
		}
		if takenBytes == 0 {
			p.oldest = time.UnixMicro(w.entries[0].TimeMicros)
		}
		last := w.entries[len(w.entries)-1]
		p.next, takenBytes = w.behind, takenBytes+c.weightBytes
		p.pace.position, p.pace.weightPerByte = last.Position, float64(c.weightBytes)/float64(w.sizeBytes)
		running.Go(func() { p.workers.work(w, p, c) })
		chunks <- c
	}
}

// done reports whether the range should end as soon as it can.
func (p *pass) done(takenBytes int64) bool {
	switch {
	case p.columnChunks.Load() >= columnChunksMax, p.sampleBytes.Load() >= p.workers.sampleBytesMax(), p.next.Offset == p.end, p.next.Offset >= p.stop,
		p.end != openEnded && takenBytes >= backlogRangeBytes:
		return true
	case p.end != openEnded && !p.final && takenBytes >= p.workers.chunkBytes && p.gates.ranges.full():
		// Backlogs take short turns while other tables may be waiting for one.
		p.pace.due = time.Now()
		return true
	}
	return false
}

func (p *pass) collect(ctx context.Context, c *chunk) error {
	if c.err != nil {
		return c.err
	}
	p.seen.Merge(c.seen)
	if p.outgrown.Load() {
		return nil
	}
	p.counts.rows += c.counts.rows
	p.counts.rescued += c.counts.rescued
	p.counts.rejected += c.counts.rejected
	p.samples.Add(c.samples)
	p.times.Merge(&c.times)
	p.sampleBytes.Store(int64(p.times.SizeBytes()))
	if err := p.rows.add(ctx, c.rows); err != nil {
		return err
	}
	if err := p.keepSchemas(ctx, c.rejectedSchemas); err != nil {
		return err
	}
	return p.rejected.append(ctx, c.rejected)
}

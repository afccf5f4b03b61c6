package lakewriter

import (
	"context"
	"errors"
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/watermark"
)

// prepared is a range of entries whose files are durable.
type prepared struct {
	from, to int64
	// base is the table's schema before the commit, and schema after it.
	base, schema *delta.Type
	files        []delta.File
	rejected     *delta.File
	samples      activity.Samples
	counts       counts
	misfits      []infer.Misfit
	times        *watermark.Sample
	// oldest is when the first entry entered the WAL.
	oldest time.Time
}

type counts struct{ rows, rescued, rejected int }

// discard removes the files of a range that is certain never to be committed. A
// file left behind only takes space.
func (r *prepared) discard(ctx context.Context, t *table) {
	discardFiles(ctx, t.store, t.name, r.files)
	if r.rejected != nil {
		_ = t.store.Delete(context.WithoutCancel(ctx), t.name+"/"+r.rejected.Path)
	}
}

// preparer is the first stage. It runs ahead of the commits, on the assumption
// that each range that it has handed over will land.
type preparer struct {
	*table
	layout  delta.Layout
	options decode.Options

	// next is the first offset not handed over, and base the table's schema by then.
	next int64
	base *delta.Type
	// plan is what the next range is decoded with.
	plan *plan
	// founding says that the table is to be partitioned, and the plan lacks the columns for it.
	founding bool
}

// plan is a schema to decode into. Workers keep decoders by its address.
type plan struct {
	schema  *delta.Type
	options decode.Options
}

func newPreparer(s *session) (_ *preparer, err error) {
	p := &preparer{table: s.table, layout: s.layout, next: s.start, base: s.snapshot.Schema()}
	if p.options, err = decodeOptions(s.settings, s.layout, s.lookups); err != nil {
		return nil, err
	}
	if err := p.planPartitions(); err != nil {
		return nil, err
	}
	if p.plan = (&plan{p.base, p.options}); p.options.Evolve {
		p.plan = p.planFor(decode.Prepare(p.base, p.options.Format))
	}
	return p, nil
}

// run returns nil once the table is draining and every entry is handed over.
func (p *preparer) run(ctx context.Context, ranges chan<- *prepared) error {
	for {
		draining := isClosed(p.draining)
		if p.log.Extent(p.name).End <= p.next {
			if draining {
				return nil
			}
			select {
			case <-p.appended:
			case <-p.draining:
			case <-ctx.Done():
				return ctx.Err()
			}
			continue
		}
		r, err := p.prepare(ctx)
		if err != nil {
			return err
		}
		select {
		case ranges <- r:
			p.next, p.base = r.to, r.schema
		case <-ctx.Done():
			r.discard(ctx, p.table)
			return ctx.Err()
		}
	}
}

// awaitStart waits until the next range is due, or has a full chunk. A range that
// starts early keeps its place in the gate until it is due, so only half may.
func (p *preparer) awaitStart(ctx context.Context) error {
	due := time.NewTimer(time.Until(p.pace.due))
	defer due.Stop()
	for p.pace.weigh(p.log.Extent(p.name)) < p.workers.chunkBytes || p.gates.ranges.halfFull() {
		select {
		case <-p.appended:
		case <-due.C:
			return nil
		case <-p.draining:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// prepare decodes the next range with the schema that it has. If the range turns
// out to need more columns, it is decoded again with them, so the types come from
// all its records and the usual range is read only once.
func (p *preparer) prepare(ctx context.Context) (*prepared, error) {
	if err := p.awaitStart(ctx); err != nil {
		return nil, err
	}
	// An earlier session may have ended for want of the registry.
	if err := p.lookups.resolve(ctx); err != nil {
		return nil, err
	}
	p.lookups.forget()
	for end := int64(openEnded); ; {
		r, reached, err := p.decodeRange(ctx, end)
		if r != nil || err != nil {
			return r, err
		}
		if err := p.lookups.resolve(ctx); err != nil {
			return nil, err
		}
		end = reached
	}
}

// decodeRange returns only how far it came if it met a schema that is not at hand. The
// range ends short of end if it would have too many partitions.
func (p *preparer) decodeRange(ctx context.Context, end int64) (r *prepared, reached int64, err error) {
	if err := p.gates.ranges.enter(ctx); err != nil {
		return nil, 0, err
	}
	defer p.gates.ranges.leave()
	for {
		if r, reached, err = p.tryRange(ctx, end); !errors.Is(err, errCrowded) {
			return r, reached, err
		}
		// A pass gives up at the first partition too many, so each try costs little beside the files.
		if p.pace.span == 0 || reached-p.next < p.pace.span {
			p.pace.span = reached - p.next
		}
		p.pace.span = max(p.pace.span/2, 1)
		if end == openEnded {
			end = p.log.Extent(p.name).End
		}
	}
}

func (p *preparer) tryRange(ctx context.Context, end int64) (r *prepared, reached int64, err error) {
	first, err := p.newPass(end, false)
	if err != nil {
		return nil, 0, err
	}
	defer first.abort(ctx)
	if err := first.run(ctx); err != nil || p.lookups.missed() {
		return nil, first.next.Offset, err
	}
	// Accepted batches were judged by these columns, so they come before inference.
	if p.options.Evolve {
		if schema := p.contract.adopt(p.plan.schema); schema != p.plan.schema {
			p.plan = p.planFor(schema)
			return nil, first.next.Offset, nil
		}
	}
	if changes := p.wantedWidenings(first.seen.Misfits()); len(changes) > 0 {
		return nil, 0, &tooNarrow{p.base, changes}
	}
	last := first
	if schema := first.seen.Evolve(p.plan.schema); schema != p.plan.schema || first.outgrown.Load() {
		first.abort(ctx)
		if schema, err = p.found(schema); err != nil {
			return nil, 0, err
		}
		p.plan = p.planFor(schema)
		if last, err = p.newPass(first.next.Offset, true); err != nil {
			return nil, 0, err
		}
		defer last.abort(ctx)
		if err := last.run(ctx); err != nil || p.lookups.missed() {
			return nil, first.next.Offset, err
		}
	}
	if last.counts.rescued > 0 && p.options.Evolve && !p.warnedFull && infer.Leaves(p.plan.schema) >= infer.LeavesMax {
		p.warnedFull = true
		p.logger.Warn("the table has as many columns as inference adds, so new fields go to _rescued; "+
			"if an object is keyed by ids, create the table with a map column for it", "columns", infer.LeavesMax)
	}
	r, err = p.finish(ctx, last)
	return r, 0, err
}

func (p *preparer) finish(ctx context.Context, last *pass) (r *prepared, err error) {
	r = &prepared{
		from: p.next, to: last.next.Offset, base: p.base, schema: p.plan.schema,
		counts: last.counts, samples: last.samples, misfits: p.mendable(last.seen.Misfits()), times: last.times, oldest: last.oldest,
	}
	if r.rejected, err = last.rejected.finish(); err == nil {
		r.files, err = last.rows.finish(ctx)
	}
	if err != nil {
		r.discard(ctx, p.table)
		return nil, err
	}
	p.adjustSpan(r, last.rows.weight)
	return r, nil
}

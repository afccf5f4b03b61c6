package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/rewrite"
)

// resentMax bounds the records of one commit, whose identities are held in memory.
const resentMax = 1 << 17

// resending sends rejected records through again.
//
// The table's commit decides. Before it, the identities of its records are staged
// under the txn that it will have. After it, they are taken out of the rejected
// table, in a commit with the same txn. So while the table's txn is ahead, the staged
// file says what is left to do, and nothing more is sent until that is done.
type resending struct {
	*rewriter
	rejected *delta.Table
	// source names both tables, so that replacing either starts afresh.
	source string
	period repair.Period
	dry    bool
	// recordsMax is resentMax, or less once that many have had too many partitions.
	recordsMax int
	// schema is the table's, or in a dry run what it would be by now.
	schema *delta.Type
	kept   keptSchemas
}

// newResending returns nil if there is no rejected table.
func (r *rewriter) newResending(ctx context.Context) (*resending, error) {
	dir := r.table.name + rejectedSuffix
	rejected, err := r.table.openLog(ctx, dir)
	switch {
	case err != nil || rejected.Version() < 0:
		return nil, err
	case !rejected.Schema().Equal(decode.RejectedSchema):
		return nil, repair.Refuse(fmt.Errorf("%s does not have the columns of a rejected table", r.table.store.Location(dir)))
	}
	return &resending{rewriter: r, rejected: rejected, recordsMax: resentMax, source: "lakeward-repair/" + r.snapshot.ID() + "/" + rejected.ID()}, nil
}

func (s *resending) dir() string { return s.table.name + rejectedSuffix }

func (s *resending) run(ctx context.Context) error {
	for conflicts := 0; ; {
		s.report.Left = nil
		outcome, err := s.sweep(ctx)
		if errors.Is(err, errEnough) {
			continue
		}
		if conflicts++; !overtaken(outcome, err) || conflicts == conflictsMax {
			return err
		}
	}
}

// sweep goes through the rejected table. It returns errEnough if a group had more
// good records than one commit takes.
func (s *resending) sweep(ctx context.Context) (delta.Outcome, error) {
	err := errors.Join(s.refresh(ctx), s.snapshot.Writable())
	if err == nil && !s.dry {
		err = s.finish(ctx)
	}
	if err != nil {
		return delta.Failed, err
	}
	files, err := rewritableFiles(ctx, s.rejected)
	if err != nil {
		return delta.Failed, err
	}
	s.schema = s.snapshot.Schema()
	// A later sweep goes on with the bar where it is.
	s.progress = repair.Progress{Step: "sending rejected records again", DoneBytes: s.progress.DoneBytes, TotalBytes: s.progress.DoneBytes + sizeOf(files)}
	var more error
	for _, group := range groupsWithin(files, resentMax) {
		a, err := s.decodeGroup(ctx, group)
		if err != nil {
			return delta.Failed, err
		}
		if !s.dry && a.resent > 0 {
			if outcome, err := s.commitRows(ctx, a); err != nil {
				return outcome, err
			}
		}
		s.report.Added = append(s.report.Added, rewrite.Added(s.schema, a.schema)...)
		s.report.Resent += a.resent
		s.report.Left.Merge(a.left)
		if s.schema = a.schema; len(a.Records) == s.recordsMax && (s.recordsMax < resentMax || group[0].Rows > resentMax || slices.ContainsFunc(group, func(f delta.LiveFile) bool { return f.Rows < 0 })) {
			more = errEnough
			s.advance(int64(float64(sizeOf(group)) * float64(s.recordsMax) / float64(max(group[0].Rows, resentMax))))
		} else {
			s.advance(sizeOf(group))
		}
	}
	return delta.Landed, more
}

// attempt is one decoding of a group of rejected files.
type attempt struct {
	taken
	schema *delta.Type
	files  []delta.File
	resent int64
	left   repair.Leftovers
	seen   *infer.Observations
}

// decodeGroup decodes until no schema is missing, and once more if columns are.
func (s *resending) decodeGroup(ctx context.Context, group []delta.LiveFile) (*attempt, error) {
	schema := s.schema
	if s.options.Evolve {
		schema = s.snapshot.Layout().Assign(schema, decode.Prepare(schema, s.options.Format))
	}
	s.lookups.forget()
	for final := false; ; {
		a := &attempt{schema: schema}
		if err := s.withMemory(ctx, func() error { return s.decode(ctx, group, a, final) }); errors.Is(err, errCrowded) {
			s.recordsMax = max(len(a.Records)/2, 1)
			continue
		} else if err != nil {
			return nil, err
		}
		switch grown := a.seen.Evolve(schema); {
		case s.lookups.missed():
		case grown != schema && !final:
			schema, final = s.snapshot.Layout().Assign(schema, grown), true
		case a.resent == 0:
			a.schema = s.schema
			fallthrough
		default:
			return a, nil
		}
		s.discard(ctx, s.table.name, a.files)
		if err := s.lookups.resolve(ctx); err != nil {
			return nil, err
		}
	}
}

// positions are left out of reasons, so that records with one fault are counted together.
var positions = regexp.MustCompile(` at byte \d+`)

func (s *resending) decode(ctx context.Context, group []delta.LiveFile, a *attempt, final bool) (err error) {
	d, in := decode.New(a.schema, s.options), columns.New(decode.RejectedSchema)
	a.seen = d.Observe(!final)
	out, err := s.newSink(s.table.name, s.snapshot.Layout(), d.Rows, s.dry)
	if err != nil {
		return err
	}
	defer out.abort(ctx)
	reasons := d.Rejected.Root.Leaves[len(d.Rejected.Root.Leaves)-1]
	for _, file := range group {
		before := a.resent
		err := s.read(ctx, s.dir(), file, in, func() (err error) {
			rewrite.EachRejected(in, nil, func(r *rewrite.Rejected) bool {
				if err != nil || len(a.Records) == s.recordsMax || !s.period.Contains(r.Batch.IngestedMicros) {
					return true
				}
				if err = s.kept.restore(ctx, s.table, r); err != nil {
					if errors.Is(err, errSchemaGone) {
						a.left.Add(err.Error(), 1, nil)
						err = nil
					}
					return true
				}
				d.BeginBatch(&r.Batch)
				d.Add(&r.Record, r.Identity[1])
				if d.EndBatch(&r.Batch); d.Rejected.Rows > 0 {
					a.left.Add(fmt.Sprintf("%.300s", positions.ReplaceAll(reasons.Value(0), nil)), 1, nil)
					d.Rejected.Reset()
					clear(d.RejectedSchemas)
					return true
				}
				if a.resent++; !s.dry {
					a.Records = append(a.Records, r.Identity)
				}
				err = out.flushIfFull(ctx)
				return true
			})
			if err == nil && len(a.Records) == s.recordsMax {
				return errEnough
			}
			return err
		})
		if err != nil {
			return err
		}
		if a.resent > before {
			a.Files = append(a.Files, file.Path)
		}
		if len(a.Records) == s.recordsMax {
			break
		}
	}
	a.files, err = out.finish(ctx)
	return err
}

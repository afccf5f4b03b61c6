package lakewriter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/rewrite"
)

// taken is the staged file of a commit of resent records.
type taken struct {
	// Files are where the records were. Compaction may have moved them since.
	Files   []string           `json:"files"`
	Records []rewrite.Identity `json:"records"`
}

func (s *resending) stagedName(txn int64) string {
	return fmt.Sprintf("%s/%s/resent-%s-%d", s.table.name, stagingDir, s.rejected.ID(), txn)
}

// commitRows commits an attempt's rows, and takes their records out of the rejected table.
func (s *resending) commitRows(ctx context.Context, a *attempt) (delta.Outcome, error) {
	t, from := s.table, s.snapshot.Txn(s.source)
	// An earlier attempt's commit may still be on its way, and must find its own staged file.
	to := max(from, s.rejected.Txn(s.source), 0) + 1 + rand.Int64N(1<<32)
	staged, _ := json.Marshal(a.taken) // strings and integers always marshal
	err := t.save(ctx, func(p *progress) { p.Resending = true })
	if err == nil {
		err = t.store.PutIfAbsent(ctx, s.stagedName(to), staged)
	}
	if err != nil {
		s.discard(ctx, t.name, a.files)
		return delta.Failed, err
	}
	outcome, err := s.commit(ctx, t.name, a.files, func() (delta.Outcome, error) {
		return s.snapshot.Commit(ctx, delta.Range{
			Source: s.source, From: from, To: to, TableID: s.snapshot.ID(), Base: s.schema, Schema: a.schema, Files: a.files,
			PartitionColumns: s.options.Layout.Partitions, HeldTo: s.options.Layout.Properties,
		})
	})
	switch outcome {
	case delta.Landed:
		t.metrics.rows.Add(float64(a.resent))
		t.notice(a.schema, a.seen.Misfits())
		// Records are in both tables until this is done, so a killed command does not stop it.
		return outcome, s.finish(s.lasting)
	case delta.Conflict, delta.Failed:
		_ = t.store.Delete(context.WithoutCancel(ctx), s.stagedName(to)) // a file left behind only takes space
	case delta.Unknown:
	}
	return outcome, err
}

// finish takes the records of the table's last commit of resent ones out of the rejected table.
func (s *resending) finish(ctx context.Context) error {
	for conflicts := 1; ; conflicts++ {
		outcome, err := s.tryFinish(ctx)
		if err == nil && s.table.currentProgress().Resending {
			return s.table.save(ctx, func(p *progress) { p.Resending = false })
		}
		if !overtaken(outcome, err) || conflicts == conflictsMax {
			return err
		}
	}
}

func (s *resending) tryFinish(ctx context.Context) (delta.Outcome, error) {
	t := s.table
	if err := s.rejected.Refresh(ctx); err != nil {
		return delta.Failed, err
	}
	from, to := s.rejected.Txn(s.source), s.snapshot.Txn(s.source)
	if to <= from {
		return delta.Landed, nil
	}
	// The rows must outlast a power loss and a writer that overwrites, before their only other copy goes.
	err := delta.SettleCommit(ctx, t.store, t.name, s.snapshot.Version())
	if err == nil {
		err = t.awaitHold(ctx, time.Now())
	}
	if err == nil {
		err = s.snapshot.CheckMark(ctx, s.snapshot.Mark())
	}
	if err != nil {
		return delta.Failed, err
	}
	var staged taken
	data, err := t.store.Get(ctx, s.stagedName(to))
	if errors.Is(err, fs.ErrNotExist) {
		// Another node may have done the same work meanwhile.
		if err := s.rejected.Refresh(ctx); err != nil {
			return delta.Failed, err
		} else if s.rejected.Txn(s.source) >= to {
			return delta.Landed, nil
		}
		// It is deleted after the commit that this one would repeat, so that must have been undone.
		err = fmt.Errorf("%s, which lists rejected records that are in the table now, is gone; put it back, or move %s away",
			t.store.Location(s.stagedName(to)), t.store.Location(s.dir()))
	} else if err == nil {
		err = json.Unmarshal(data, &staged)
	}
	if err != nil {
		return delta.Failed, err
	}
	change := delta.Replacement{TableID: s.rejected.ID(), Base: s.rejected.Schema(), Schema: s.rejected.Schema(), Source: s.source, From: from, To: to}
	if change.Remove, change.Add, err = s.without(ctx, staged); err != nil {
		return delta.Failed, err
	}
	outcome, err := s.commit(ctx, s.dir(), change.Add, func() (delta.Outcome, error) { return s.rejected.Replace(ctx, change) })
	if outcome == delta.Landed {
		s.report.Files += int64(len(change.Remove))
		_ = t.store.Delete(ctx, s.stagedName(to)) // a file left behind only takes space
	}
	return outcome, err
}

// without returns the rejected files that may hold any of the records, and new ones with the rest of their rows.
func (s *resending) without(ctx context.Context, staged taken) (remove []string, add []delta.File, _ error) {
	files, err := rewritableFiles(ctx, s.rejected)
	if err != nil {
		return nil, nil, err
	}
	named := slices.DeleteFunc(slices.Clone(files), func(f delta.LiveFile) bool { return !slices.Contains(staged.Files, f.Path) })
	if len(named) == len(staged.Files) {
		files = named
	}
	// Counted, so that of two equal rows only as many go as were sent.
	gone := make(map[rewrite.Identity]int, len(staged.Records))
	for _, id := range staged.Records {
		gone[id]++
	}
	err = s.withMemory(ctx, func() error {
		in, kept := columns.New(decode.RejectedSchema), columns.New(decode.RejectedSchema)
		out, err := s.newSink(s.dir(), s.rejected.Layout(), kept, false)
		if err != nil {
			return err
		}
		// What is left of a large file is split, so that each part takes one commit.
		out.fileRows = resentMax / 4
		defer out.abort(ctx)
		for _, file := range files {
			err := s.read(ctx, s.dir(), file, in, func() error {
				rewrite.EachRejected(in, kept, func(r *rewrite.Rejected) bool {
					if gone[r.Identity] == 0 {
						return true
					}
					gone[r.Identity]--
					return false
				})
				return out.flushIfFull(ctx)
			})
			if err != nil {
				return err
			}
		}
		add, err = out.finish(ctx)
		return err
	})
	return pathsOf(files), add, err
}

// finishResending completes what a repair left half done when its server was killed.
func (t *table) finishResending(ctx context.Context) {
	if err := t.tryFinishResending(ctx); err != nil && ctx.Err() == nil {
		t.logger.Warn("records that a repair has sent again may still be in the rejected table too; repeat the repair", "reason", err)
	}
}

// tryFinishResending leaves the work to a repair that is running.
func (t *table) tryFinishResending(ctx context.Context) error {
	if !t.currentProgress().Resending || !t.rewriting.tryEnter() {
		return nil
	}
	defer t.rewriting.leave()
	r, err := t.newRewriter(ctx)
	if err != nil {
		return err
	}
	switch s, err := r.newResending(ctx); {
	case err != nil:
		return err
	case s == nil: // The rejected table was moved away.
		return t.save(ctx, func(p *progress) { p.Resending = false })
	default:
		return s.finish(ctx)
	}
}

package lakewriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakeward/internal/delta"
)

// session runs a table's stages from one reading of the table until any of them
// fails. Only the commit stage uses snapshot; the other fields never change.
type session struct {
	*table
	snapshot *delta.Table
	source   string
	tableID  string
	layout   delta.Layout
	// start is the first offset that the table lacks.
	start int64
}

func newSession(t *table, snapshot *delta.Table) *session {
	p := t.currentProgress()
	s := &session{
		table:    t,
		snapshot: snapshot,
		source:   p.Source,
		tableID:  cmp.Or(snapshot.ID(), uuid.NewString()),
		layout:   decodingLayout(snapshot),
		start:    max(snapshot.Txn(p.Source), p.Offset),
	}
	if snapshot.Version() < 0 {
		s.layout = createdLayout(t.settings)
	}
	return s
}

// run returns nil only after draining.
func (s *session) run(ctx context.Context) error {
	s.contract.saw(s.snapshot)
	preparer, err := newPreparer(s)
	if err != nil {
		return openError{parkedError{err}}
	}
	s.mu.Lock()
	s.health.version, s.health.committed = s.snapshot.Version(), s.start
	// Trouble that a commit met can return with the next one.
	mended := errors.As(s.health.commitTrouble, new(openError))
	s.mu.Unlock()
	if mended || s.start == s.log.Extent(s.name).End {
		s.report(&s.health.commitTrouble, nil)
	}

	ranges, commits, checkpoints := make(chan *prepared), make(chan landed, 1), make(chan int64, 1)
	commits <- landed{s.tableID, s.snapshot.Version(), s.start}
	stages, ctx := errgroup.WithContext(ctx)
	var narrow error
	stages.Go(func() error {
		defer close(ranges)
		err := preparer.run(ctx, ranges)
		if _, ok := errors.AsType[*tooNarrow](err); ok {
			narrow, err = err, nil // The ranges before it still land.
		}
		return err
	})
	stages.Go(func() error { s.finishResending(ctx); return nil })
	stages.Go(func() error {
		defer close(commits)
		defer close(checkpoints)
		for r := range ranges {
			if err := s.commit(ctx, r); err != nil {
				return err
			}
			replace(commits, landed{s.tableID, s.snapshot.Version(), r.to})
			if s.snapshot.CheckpointDue() {
				replace(checkpoints, s.snapshot.Version())
			}
		}
		return nil
	})
	stages.Go(func() error { return newConfirmer(s.table).run(ctx, commits) })
	stages.Go(func() error {
		for version := range checkpoints {
			if s.gates.checkpoints.enter(ctx) == nil {
				s.checkpoint(ctx, s.name, version)
				s.gates.checkpoints.leave()
			}
		}
		return nil
	})
	if err := stages.Wait(); err != nil {
		return err
	}
	return narrow
}

// replace leaves v as the only value in a channel of capacity one that has one sender.
func replace[T any](c chan T, v T) {
	select {
	case <-c:
	default:
	}
	c <- v
}

func (s *session) commit(ctx context.Context, r *prepared) error {
	if err := s.gates.logs.enter(ctx); err != nil {
		r.discard(ctx, s.table)
		return err
	}
	defer s.gates.logs.leave()
	outcome, err := s.tryCommit(ctx, r)
	switch outcome {
	case delta.Landed:
	case delta.Conflict, delta.Failed:
		r.discard(ctx, s.table)
		return err
	case delta.Unknown: // it may yet land, so its files stay
		return err
	}

	s.contract.saw(s.snapshot)
	s.mu.Lock()
	s.health.version, s.health.committed, s.health.lastCommit = s.snapshot.Version(), r.to, time.Now()
	s.mu.Unlock()
	s.report(&s.health.commitTrouble, nil)
	s.notice(r.schema, r.misfits)
	s.metrics.commits.Inc()
	s.metrics.rows.Add(float64(r.counts.rows))
	s.metrics.rescued.Add(float64(r.counts.rescued))
	s.metrics.rejected.Add(float64(r.counts.rejected))
	s.metrics.lag.Set(max(time.Since(r.oldest), 0).Seconds())
	return nil
}

func (s *session) tryCommit(ctx context.Context, r *prepared) (delta.Outcome, error) {
	// Files would still fit a schema that has gained a column, but their values
	// for it would sit in _rescued, so any outside change means decoding again.
	if err := s.snapshot.Refresh(ctx); errors.Is(err, delta.ErrChanged) {
		return delta.Conflict, fmt.Errorf("%w: %w", errStale, err)
	} else if err != nil {
		return delta.Failed, err
	}
	if now := s.snapshot.Schema(); now != r.base && (now == nil || r.base == nil || !now.Equal(r.base)) {
		return delta.Conflict, fmt.Errorf("%w: another writer set its schema", errStale)
	}
	if s.snapshot.Version() >= 0 && !sameLayout(decodingLayout(s.snapshot), s.layout) {
		return delta.Conflict, fmt.Errorf("%w: another writer set its properties", errStale)
	}
	from := r.from
	if from == s.currentProgress().Base {
		from = delta.NoTxn
	}
	outcome, err := s.snapshot.Commit(ctx, delta.Range{
		Source: s.source, From: from, To: r.to,
		TableID: s.tableID, Base: r.base, Schema: r.schema, Properties: createdProperties(s.settings), PartitionColumns: s.layout.Partitions,
		Files: r.files, Note: note{From: r.from, Rejected: r.rejected}.String(),
	})
	if outcome == delta.Conflict {
		err = fmt.Errorf("%w: %w", errStale, err)
	}
	return outcome, err
}

// checkpoint never fails a commit: readers only get slower until the next one.
func (t *table) checkpoint(ctx context.Context, dir string, version int64) {
	if err := delta.WriteCheckpoint(ctx, t.store, dir, version); err != nil && ctx.Err() == nil {
		t.logger.Warn("a checkpoint was not written", "version", version, "reason", err)
	}
}

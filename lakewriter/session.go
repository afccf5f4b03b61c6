package lakewriter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakeward/internal/delta"
)

// session runs a table's stages from one reading of the table until any of them fails.
type session struct {
	*table
	source  string
	tableID string
	layout  delta.Layout
	// start is the first offset that the table lacks, but for those that were overwritten.
	start       int64
	overwritten *span

	// These belong to the commit stage.
	snapshot *delta.Table
	// txn and schema are the table's as the session found or left them.
	txn    int64
	schema *delta.Type
	// received is when it last took a range; the next one's files were begun later.
	received time.Time
	// poster is nil for a single node's own log. marked says that it has posted for this session's commits.
	poster *poster
	marked bool
}

func newSession(t *table, snapshot *delta.Table, start int64) *session {
	source := t.currentProgress().Source
	s := &session{
		table:    t,
		source:   source,
		tableID:  cmp.Or(snapshot.ID(), uuid.NewString()),
		layout:   decodingLayout(snapshot),
		start:    start,
		snapshot: snapshot,
		txn:      snapshot.Txn(source),
		schema:   snapshot.Schema(),
		received: time.Now(),
	}
	if snapshot.Version() < 0 {
		s.layout = createdLayout(t.settings)
	}
	// A single node that drains what a cluster has left keeps those lanes' marks true.
	if t.cluster != nil || t.lane > 0 {
		s.poster = &poster{table: t, posting: make(gate, 1)}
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
	s.setClock()
	s.takeSlot()
	if s.start > s.currentProgress().Offset {
		s.tell(News{Reshaped: true}) // A commit that nobody saw landing may have added columns.
	}
	s.mu.Lock()
	s.health.version, s.health.committed = s.snapshot.Version(), s.start
	// Trouble that a commit met can return with the next one.
	mended := errors.As(s.health.commitTrouble, new(openError))
	s.mu.Unlock()
	if mended || s.start == s.log.Extent(s.name).End {
		s.report(&s.health.commitTrouble, nil)
	}

	if s.overwritten != nil {
		return s.writeAgain(ctx, preparer)
	}
	err = s.runStages(ctx, preparer)
	if errors.Is(err, errTooOld) {
		s.pace.due = time.Time{} // Waiting for the interval again would age the next files as much.
	}
	return err
}

func (s *session) runStages(ctx context.Context, preparer *preparer) error {
	ranges, landings, confirmer := make(chan *prepared), make(chan struct{}, 1), newConfirmer(s.table)
	s.awaitConfirmation(landed{tableID: s.tableID, version: s.snapshot.Version(), to: s.start})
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
		defer close(landings)
		for r := range ranges {
			if err := s.commit(ctx, r); err != nil {
				return err
			}
			signal(landings)
		}
		return nil
	})
	stages.Go(func() error { return confirmer.run(ctx, landings, s.poster) })
	stages.Go(func() error {
		for version := range confirmer.checkpoints {
			if s.gates.checkpoints.enter(ctx) == nil {
				s.checkpoint(ctx, s.snapshot, version)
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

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

// errTooOld is a range whose files another engine's vacuum may be about to take.
var errTooOld = errors.New("its files waited too long for their commit; if this recurs, raise delta.deletedFileRetentionDuration")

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

// replace leaves v as the only value in a channel of capacity one that has one sender.
func replace[T any](c chan T, v T) {
	select {
	case <-c:
	default:
	}
	c <- v
}

func (s *session) commit(ctx context.Context, r *prepared) error {
	streams := s.clock.streams.After(r.times, s.settings.Watermark.IdleAfter)
	change := delta.Range{Source: s.source, From: s.txn, To: r.to, Note: note{From: r.from, Rejected: r.rejected}.String(), Timing: s.timing(r.times, streams)}
	if err := s.put(ctx, r, change); err != nil {
		return err
	}
	s.txn, s.clock.offset, s.clock.streams = r.to, r.to, streams
	s.takeSlot()
	s.showWatermark(r.times)
	version := s.snapshot.Version()
	l := landed{tableID: s.tableID, version: version, to: r.to, from: r.from, firstVersion: version}
	if s.snapshot.CheckpointDue() {
		l.checkpoint = version
	}
	s.awaitConfirmation(l)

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

// put commits r's files with the given progress.
func (s *session) put(ctx context.Context, r *prepared, change delta.Range) error {
	// The files are younger than both the range before and their first record.
	begun := s.now().Add(-min(time.Since(s.received), time.Since(r.oldest)))
	err := s.enterLog(ctx, time.Since(s.received))
	if s.received = time.Now(); err == nil {
		err = s.gates.logs.enter(ctx)
	}
	if err != nil {
		r.discard(ctx, s.table)
		return err
	}
	defer s.gates.logs.leave()
	change.TableID, change.Base, change.Schema, change.Files = s.tableID, r.base, r.schema, r.files
	change.Properties, change.PartitionColumns, change.HeldTo = createdProperties(s.settings), s.layout.Partitions, s.layout.Properties
	var overtaken bool
	outcome, err := s.snapshot.CommitIf(ctx, func() error {
		overtaken = s.snapshot.Schema() != s.schema
		return s.admit(r, begun)
	}, change)
	switch outcome {
	case delta.Landed:
		if s.commits.sent = max(s.commits.sent, r.to); !overtaken {
			s.schema = s.snapshot.Schema()
		}
		if r.schema != r.base {
			s.tell(News{Reshaped: true})
		}
		s.contract.saw(s.snapshot)
	case delta.Unknown: // it may yet land, so its files stay
		s.commits.sent = max(s.commits.sent, r.to)
	case delta.Conflict:
		r.discard(ctx, s.table)
		return fmt.Errorf("%w: %w", errStale, err)
	case delta.Failed:
		r.discard(ctx, s.table)
	}
	return err
}

// admit passes if files that were begun at some time may go into the table as it is now.
func (s *session) admit(r *prepared, begun time.Time) error {
	switch {
	case s.snapshot.Schema() != s.schema && !s.unaffected(r):
		// Files would still fit a schema that has gained a column, but their values
		// for it would sit in _rescued, so an outside change means decoding again.
		return errReshaped
	case s.snapshot.Version() >= 0 && !sameLayout(decodingLayout(s.snapshot), s.layout):
		return errors.New("another writer set its properties")
	case s.now().Round(0).Sub(begun) > delta.UncommittedAgeMax(s.snapshot.Properties()): // A machine's sleep counts.
		return errTooOld
	}
	return nil
}

// unaffected reports whether a range has no use for the columns that other lanes have added.
// Without this, a lane that keeps adding some would have all others decode everything twice.
func (s *session) unaffected(r *prepared) bool {
	return s.cluster != nil && r.schema == r.base && r.counts.rescued+r.counts.rejected == 0 && s.snapshot.Schema().Extends(r.schema)
}

// checkpoint never fails a commit: readers only get slower until the next one.
func (t *table) checkpoint(ctx context.Context, log *delta.Table, version int64) {
	if err := log.Checkpoint(ctx, version); err != nil && ctx.Err() == nil {
		t.logger.Warn("a checkpoint was not written", "version", version, "reason", err)
	}
}

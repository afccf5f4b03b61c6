package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakeward/internal/delta"
)

// errTooOld is a range whose files another engine's vacuum may be about to take.
var errTooOld = errors.New("its files waited too long for their commit; if this recurs, raise delta.deletedFileRetentionDuration")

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
	s.remember(version, r)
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

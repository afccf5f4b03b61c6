package lakewriter

import (
	"context"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/decode"
)

// open reads the table, holds it against what the WAL remembers, and returns a
// session that goes on from the table's txn.
func (t *table) open(ctx context.Context, forced bool) (*session, error) {
	snapshot, err := t.openLog(ctx, t.name)
	if err != nil {
		return nil, err
	}
	if err := t.reconcile(ctx, snapshot, forced); err != nil {
		return nil, err
	}
	if snapshot.Version() >= 0 {
		if err := snapshot.Writable(); err != nil {
			return nil, err
		}
		if err := decode.Check(snapshot.Schema()); err != nil {
			return nil, parkedError{err}
		}
	}
	return newSession(t, snapshot), t.dropOutdatedNotices(ctx, snapshot.Schema())
}

// reconcile leaves a durable progress whose source the table's txn continues.
func (t *table) reconcile(ctx context.Context, snapshot *delta.Table, forced bool) error {
	p := t.currentProgress()
	txn := snapshot.Txn(p.Source)
	restartAt := int64(-1)
	switch lost := t.checkHistory(p, snapshot); {
	case p.Source == "":
		restartAt = p.Offset
	case lost != nil && !forced:
		return lost
	case lost != nil:
		t.logger.Warn("resuming with the table as it is now", "found", lost)
		restartAt = p.Offset
	case p.FoundEnd != nil && txn > *p.FoundEnd:
		// Everything below FoundEnd is in the table. What lies above it is new,
		// although the table has seen the same offsets with other records.
		t.logger.Warn("the table is ahead of the WAL, as after restoring the data directory from a backup; new records go on under a new application id",
			"table_offset", txn, "wal_offset", *p.FoundEnd)
		if _, err := newConfirmer(t).verify(ctx, landed{version: snapshot.Version(), to: txn}, true); err != nil {
			return err
		}
		restartAt = *p.FoundEnd
	case forced && txn > p.Offset:
		if err := newConfirmer(t).confirm(ctx, landed{snapshot.ID(), snapshot.Version(), txn}, true); err != nil {
			return err
		}
	}
	return t.save(ctx, func(p *progress) {
		if restartAt >= 0 {
			p.restart(t.log.ID(), t.name, restartAt)
		}
		if snapshot.Txn(p.Source) <= p.Offset {
			p.Version = snapshot.Version() // no commit up to here awaits confirmation
		}
		p.FoundEnd = nil
	})
}

// checkHistory parks a table that no longer holds our last confirmed commit. One
// that has only moved, with its history, goes on.
func (t *table) checkHistory(p progress, snapshot *delta.Table) error {
	location, resume := t.store.Location(t.name), t.resumeCommand()
	switch {
	case !p.hasConfirmed(), snapshot.ID() == p.TableID && snapshot.Txn(p.Source) >= p.Offset:
		return nil
	case snapshot.ID() == p.TableID:
		return parkedf("the table at %s was rolled back: it lacks rows that were committed by version %d; restore them, or go on without them with %s",
			location, p.Version, resume)
	case location != p.Location:
		return parkedf("the table was at %s, but the lake setting now puts it at %s; set the lake back or move the table, or write to the new place with %s",
			p.Location, location, resume)
	case snapshot.Version() < 0:
		return parkedf("the table at %s was dropped; put it back, or start a new one with %s", location, resume)
	default:
		return parkedf("the table at %s was replaced: its id is %s, not %s; put the old one back, or write to the new one with %s",
			location, snapshot.ID(), p.TableID, resume)
	}
}

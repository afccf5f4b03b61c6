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
	start, overwritten, err := t.reconcile(ctx, snapshot, forced)
	if err != nil {
		return nil, err
	}
	if snapshot.Version() >= 0 {
		if err := snapshot.Writable(); err != nil {
			return nil, err
		}
		if err := decode.CheckTable(snapshot.Schema(), snapshot.Layout(), t.settings.Timezone); err != nil {
			return nil, parkedError{err}
		}
	}
	s := newSession(t, snapshot, start)
	s.overwritten = overwritten
	return s, t.dropOutdatedNotices(ctx, snapshot.Schema())
}

// reconcile leaves a durable progress whose source the table's txn continues. It
// returns where to go on, and a range below there that the table has lost, if any.
func (t *table) reconcile(ctx context.Context, snapshot *delta.Table, forced bool) (start int64, overwritten *span, err error) {
	p := t.currentProgress()
	if p.FoundEnd != nil {
		t.commits.sent = max(t.commits.sent, *p.FoundEnd)
	}
	txn, unconfirmed, err := t.findTxn(ctx, p, snapshot, forced)
	if err != nil {
		return 0, nil, err
	}
	overwritten = unconfirmed.overwritten()
	restartAt := int64(-1)
	switch lost := t.checkHistory(p, snapshot, txn); {
	case p.Source == "":
		restartAt = p.Offset
	case lost != nil && !forced && t.accepted <= p.Accepted:
		return 0, nil, lost
	case lost != nil:
		t.logger.Warn("resuming with the table as it is now", "found", lost)
		restartAt = p.Offset
	case p.FoundEnd != nil && txn > *p.FoundEnd:
		// Everything below FoundEnd is in the table. What lies above it is new,
		// although the table has seen the same offsets with other records.
		t.logger.Warn("the table is ahead of the WAL, as after restoring the data directory from a backup; new records go on under a new application id",
			"table_offset", txn, "wal_offset", *p.FoundEnd)
		if err := newConfirmer(t).accept(ctx, p.Source, unconfirmed.links); err != nil {
			return 0, nil, err
		}
		restartAt = *p.FoundEnd
	case forced && txn > p.Offset && overwritten == nil:
		c := newConfirmer(t)
		if err = c.accept(ctx, p.Source, unconfirmed.links); err == nil {
			err = c.release(ctx, landed{tableID: snapshot.ID(), version: snapshot.Version(), to: txn}, unconfirmed.links)
		}
		if err != nil {
			return 0, nil, err
		}
	}
	if start = max(txn, p.Offset); restartAt >= 0 {
		start, overwritten, t.commits.sent = restartAt, nil, restartAt
	}
	if restartAt >= 0 || overwritten != nil || start < t.commits.sent {
		t.doubtCommits()
	}
	defer t.keeper.confirmed()
	return start, overwritten, t.save(ctx, func(p *progress) {
		if restartAt >= 0 {
			p.restart(t.log.ID(), t.name, restartAt)
		}
		if restartAt > 0 && t.cluster != nil {
			p.Began = t.now().Unix()
		}
		p.Accepted = t.accepted
		if start <= p.Offset {
			p.Version = snapshot.Version() // no commit up to here awaits confirmation
		}
		p.FoundEnd = nil
	})
}

// findTxn returns the source's txn and its unconfirmed commits. If another engine
// has let the txn expire, they and the progress say what it was.
func (t *table) findTxn(ctx context.Context, p progress, snapshot *delta.Table, forced bool) (txn int64, unconfirmed chain, err error) {
	txn = snapshot.Txn(p.Source)
	expired := txn == delta.NoTxn && p.Source != "" && delta.TxnsExpire(snapshot.Properties()) &&
		(!p.hasConfirmed() || snapshot.ID() == p.TableID && snapshot.Version() >= p.Version)
	if expired {
		txn = p.Offset
	}
	if txn <= p.Offset && (!expired || t.commits.sent <= p.Offset) {
		return txn, chain{}, nil
	}
	if unconfirmed, err = t.readChain(ctx, p, p.Version+1, snapshot.Version()); err != nil || !expired {
		return txn, unconfirmed, err
	}
	if unconfirmed.cleanedAfter(unconfirmed.links) && !forced {
		return 0, chain{}, parkedf("the table's txn has expired (delta.setTransactionRetentionDuration) and its log has been cleaned up, "+
			"so it may or may not have the records from offset %d on; send them, perhaps a second time, with %s", p.Offset, t.resumeCommand())
	}
	for _, l := range unconfirmed.links {
		txn = max(txn, l.To)
	}
	return txn, unconfirmed, nil
}

// checkHistory parks a table that no longer holds our last confirmed commit. One
// that has only moved, with its history, goes on.
func (t *table) checkHistory(p progress, snapshot *delta.Table, txn int64) error {
	location, resume := t.store.Location(t.name), t.resumeCommand()
	switch {
	case !p.hasConfirmed(), snapshot.ID() == p.TableID && txn >= p.Offset:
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

package delta

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"
)

// Refresh reads newer commits. The error matches ErrChanged if the history that
// the Table knew is gone or differs; the Table then stays on that history.
func (t *Table) Refresh(ctx context.Context) error { return t.log.wrap(t.refresh(ctx)) }

// refresh returns nil only if the next version was free, and not because the
// table was dropped or its log cleaned up. Normally that takes three reads at once.
func (t *Table) refresh(ctx context.Context) error { return t.look(ctx, true) }

// look is refresh, but unless probing it may leave it to a put to find the next version taken.
func (t *Table) look(ctx context.Context, probing bool) error {
	if t.now.digest == (digest{}) || t.doubts != t.peers.doubts.Load() {
		return t.reload(ctx)
	}
	var (
		reads               sync.WaitGroup
		next                *commit
		pointed             int64
		pointerErr, nextErr error
	)
	known := t.now.version
	reads.Go(func() { pointed, pointerErr = t.log.readPointer(ctx) })
	if probing {
		reads.Go(func() { next, nextErr = t.log.readCommit(ctx, known+1) })
	}
	head, err := t.log.readDigest(ctx, known)
	reads.Wait()
	if errors.Is(nextErr, fs.ErrNotExist) {
		nextErr = nil
	}
	switch {
	case err != nil:
		return err
	case head == digest{}:
		return t.reload(ctx)
	case head != t.now.digest:
		return errorOf(ErrChanged, "version %d is not the commit that it was; %s", known, changedAdvice)
	case pointerErr != nil || nextErr != nil:
		return cmp.Or(nextErr, pointerErr)
	case t.shared && pointed > known+behindMax && pointed != t.falsePointer: // It is read afresh below.
	case next != nil:
		if err = t.take(next); err == nil {
			err = t.readNewer(ctx)
		}
	case !probing && pointed > known:
		err = t.readNewer(ctx)
	}
	if err == nil && t.now.version > known+readAheadMax { // That took a while.
		pointed, err = t.log.readPointer(ctx)
	}

	// Clean-up removes only versions below a checkpoint, but in any order.
	switch {
	case err != nil:
		return err
	case pointed <= t.now.version:
		t.now.checkpoint = max(t.now.checkpoint, pointed)
	case pointed != t.falsePointer:
		if err := t.reload(ctx); err != nil {
			return err
		}
		t.falsePointer = pointed
	}
	return t.now.derive()
}

func (t *Table) readNewer(ctx context.Context) error {
	for c, err := range t.log.commits(ctx, t.now.version+1, latest) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err == nil {
			err = t.take(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take moves on by another writer's commit.
func (t *Table) take(c *commit) error {
	for _, a := range c.actions {
		if a.Metadata != nil && a.Metadata.ID != t.now.id() {
			return errorOf(ErrChanged, "version %d changes its id to %s; %s", t.now.version+1, a.Metadata.ID, changedAdvice)
		}
	}
	t.now.advance(c)
	t.metOthers = true
	// The next read may fail, and the schema must still be this version's.
	// A log that cannot be understood is reported once it has all been read.
	_ = t.now.derive()
	return nil
}

// reload reads the table afresh, and accepts it if it continues what we knew.
func (t *Table) reload(ctx context.Context) error {
	old, doubts := t.now, t.peers.doubts.Load()
	fresh, err := t.log.load(ctx)
	switch {
	case errors.Is(err, ErrDamaged) && old.version >= 0:
		return errorOf(ErrChanged, "version %d no longer leads to the latest one: %v", old.version, err)
	case err != nil:
		return err
	case old.version < 0:
	case fresh.version < 0:
		return errorOf(ErrChanged, "its log is gone; %s", changedAdvice)
	case fresh.id() != old.id():
		return errorOf(ErrChanged, "its id is %s, not %s; %s", fresh.id(), old.id(), changedAdvice)
	case fresh.version < old.version:
		return errorOf(ErrChanged, "its version fell from %d to %d; %s", old.version, fresh.version, changedAdvice)
	case fresh.metadata.SchemaString == old.metadata.SchemaString:
		fresh.schema = old.schema
	}
	for source, reached := range t.committed {
		if at := fresh.txn(source); at < reached {
			return errorOf(ErrChanged, "the txn of %q fell from %d to %d; %s", source, reached, at, changedAdvice)
		}
	}
	t.now, t.doubts, t.metOthers = fresh, doubts, t.metOthers || fresh.version > old.version
	return nil
}

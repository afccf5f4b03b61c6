package delta

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"time"

	"lakeward/internal/store"
)

// Table is a Delta table as of the last version that was read or written. Until
// Files or Replace is called it holds no list of files, so its size and the cost
// of a commit do not grow with the table. One goroutine uses it at a time.
type Table struct {
	log   tableLog
	now   *snapshot
	clock func() time.Time
	peers *Peers
	// doubts is how many of its peers' doubts the Table has answered.
	doubts int64
	// settled is the digest of the last commit that is known to be durable.
	settled digest
	// committed is how far this Table has taken each source.
	committed map[string]int64
	// claimed is the version at which CheckpointDue was last true.
	claimed int64
	// falsePointer is a version in _last_checkpoint that the log did not bear out.
	falsePointer int64
}

// Options are for a Table that writes.
type Options struct {
	// Now dates commits and tombstones. The default is time.Now.
	Now func() time.Time
	// Peers, if set, is shared by this process's Tables of one log.
	Peers *Peers
}

// Open reads the table in dir. One that doesn't exist opens with version -1.
func Open(ctx context.Context, st store.Store, dir string) (*Table, error) {
	return OpenWith(ctx, st, dir, Options{})
}

// OpenWith is Open with options.
func OpenWith(ctx context.Context, st store.Store, dir string, options Options) (_ *Table, err error) {
	t := &Table{log: tableLog{st, dir}, clock: options.Now, peers: options.Peers, committed: map[string]int64{}, falsePointer: -1}
	if t.clock == nil {
		t.clock = time.Now
	}
	if t.peers == nil {
		t.peers = new(Peers)
	}
	t.doubts = t.peers.doubts.Load()
	if t.now, err = t.log.load(ctx); err != nil {
		return nil, t.log.wrap(err)
	}
	return t, nil
}

// Version returns the table's version, or -1 if it is absent.
func (t *Table) Version() int64 { return t.now.version }

// ID returns the table's id, or "" if it is absent.
func (t *Table) ID() string { return t.now.id() }

// Schema returns nil if the table is absent, and otherwise the same pointer
// until the schema changes.
func (t *Table) Schema() *Type { return t.now.schema }

// Properties returns a copy of the table's properties.
func (t *Table) Properties() map[string]string { return maps.Clone(t.now.properties) }

// Txn returns how far a source has been committed, or NoTxn.
func (t *Table) Txn(appID string) int64 { return t.now.txn(appID) }

// Writable returns an error that matches ErrUnsupported if appending might
// break one of the table's rules. NOT NULL is left to whoever encodes the files.
func (t *Table) Writable() error { return t.log.wrap(t.now.checkWritable()) }

// CheckpointDue reports that delta.checkpointInterval versions have passed since
// the last checkpoint, or since it was last true. The caller then writes one at Version.
func (t *Table) CheckpointDue() bool {
	interval := intProperty(t.now.properties, checkpointIntervalProperty, 1, defaultCheckpointInterval)
	if t.now.version-max(t.now.checkpoint, t.claimed) < int64(interval) || t.now.checkCheckpointable() != nil {
		return false
	}
	t.claimed = t.now.version
	return true
}

// Refresh reads newer commits. The error matches ErrChanged if the history that
// the Table knew is gone or differs; the Table then stays on that history.
func (t *Table) Refresh(ctx context.Context) error { return t.log.wrap(t.refresh(ctx)) }

// refresh returns nil only if the next version was free, and not because the
// table was dropped or its log cleaned up. Normally that takes three reads.
func (t *Table) refresh(ctx context.Context) error {
	if t.now.digest == (digest{}) || t.doubts != t.peers.doubts.Load() {
		return t.reload(ctx)
	}
	switch head, err := t.log.readDigest(ctx, t.now.version); {
	case err != nil:
		return err
	case head == digest{}:
		return t.reload(ctx)
	case head != t.now.digest:
		return errorOf(ErrChanged, "version %d is not the commit that it was; %s", t.now.version, changedAdvice)
	}
	if err := t.readNewer(ctx); err != nil {
		return err
	}

	// Clean-up removes only versions below a checkpoint, but in any order.
	pointed, err := t.log.readPointer(ctx)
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
	return nil
}

func (t *Table) readNewer(ctx context.Context) error {
	for c, err := range t.log.commits(ctx, t.now.version+1, latest) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return err
		}
		for _, a := range c.actions {
			if a.Metadata != nil && a.Metadata.ID != t.now.id() {
				return errorOf(ErrChanged, "version %d changes its id to %s; %s", t.now.version+1, a.Metadata.ID, changedAdvice)
			}
		}
		t.now.advance(c)
		// The next read may fail, and the schema must still be this version's.
		// A log that cannot be understood is reported once it has all been read.
		_ = t.now.derive()
	}
	return t.now.derive()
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
	t.now, t.doubts = fresh, doubts
	return nil
}

package delta

import (
	"context"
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
	// alone says that no other writer came between its last two commits, and
	// metOthers that one has come since.
	alone, metOthers bool
	// settled is the digest of the last commit that is known to be durable.
	settled digest
	// committed is how far this Table has taken each source.
	committed map[string]int64
	// claimed is the version at which CheckpointDue was last true.
	claimed int64
	// falsePointer is a version in _last_checkpoint that the log did not bear out.
	falsePointer int64

	shared bool
	// landed is the last version that this Table wrote.
	landed int64
	// putTimes are those of the last puts that were answered, and puts counts all such.
	putTimes [putsKept]time.Duration
	puts     int
}

// Options are for a Table that writes.
type Options struct {
	// Now dates commits and tombstones. The default is time.Now.
	Now func() time.Time
	// Peers, if set, is shared by this process's Tables of one log.
	Peers *Peers
	// Shared says that many processes commit to the table all the time. A commit then
	// goes on through any likely number of lost races, and the writers share the checkpoints.
	Shared bool
}

// Open reads the table in dir. One that doesn't exist opens with version -1.
func Open(ctx context.Context, st store.Store, dir string) (*Table, error) {
	return OpenWith(ctx, st, dir, Options{})
}

// OpenWith is Open with options.
func OpenWith(ctx context.Context, st store.Store, dir string, options Options) (_ *Table, err error) {
	t := &Table{log: tableLog{st, dir}, clock: options.Now, peers: options.Peers, committed: map[string]int64{}, falsePointer: -1, shared: options.Shared}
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
	interval := int64(intProperty(t.now.properties, checkpointIntervalProperty, 1, defaultCheckpointInterval))
	due := t.now.version-max(t.now.checkpoint, t.claimed) >= interval
	if t.shared {
		due = t.sharedCheckpointDue(interval)
	}
	if !due || t.now.checkCheckpointable() != nil {
		return false
	}
	t.claimed = t.now.version
	return true
}

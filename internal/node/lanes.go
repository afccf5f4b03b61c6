package node

import (
	"context"
	"errors"
	"time"

	"lakeward/internal/cluster"
	"lakeward/internal/cluster/lane"
	"lakeward/internal/store"
	"lakeward/internal/warn"
	"lakeward/wal"
)

// claimPauseLeases is the longest pause between two claims that fail.
const claimPauseLeases = 6

// lanes is what a node with its WAL in the lake keeps between terms. Only Start and Run touch it.
type lanes struct {
	directory *lane.Directory
	pool      pool
}

func (l *lanes) close() {
	l.pool.close()
	if l.directory != nil {
		_ = l.directory.Close() // It is only a lock.
	}
}

// passing marks the failure of a term's beginning that time may mend.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

func (n *Node) lake() store.Store { return n.options.Store(n.config.Defaults.Lake) }

func (n *Node) laneOptions(own bool) lane.Options {
	c, o := n.config.Cluster, n.options
	log := wal.Options{FS: o.FS, MemoryBytes: n.room.memoryBytes, FilesMax: n.files.wal, Now: o.Now, Logger: o.Logger}
	if !own {
		log.MemoryBytes, log.FilesMax = n.room.takenMemoryBytes, takenFiles
	}
	return lane.Options{WAL: log, SegmentWait: c.SegmentWait, SegmentBytes: c.SegmentSizeBytes, SnapshotBytes: o.SnapshotBytes, NoRetention: n.pooled()}
}

func (n *Node) claim(ctx context.Context, number int, own bool) (*claimed, error) {
	l, err := lane.Claim(ctx, n.lake(), number, n.lanes.directory.Path(number), n.laneOptions(own))
	if err != nil {
		return nil, err
	}
	return &claimed{l, context.AfterFunc(n.unaborted, func() { l.Abandon(errAborted) })}, nil
}

// claimed is a lane that is abandoned if its node is aborted.
type claimed struct {
	*lane.Lane
	forget func() bool
}

func (c *claimed) Close() error {
	defer c.forget()
	return c.Lane.Close()
}

// recovers reports whether the node goes on after its log has failed. A node outside a pool
// that is sealed does not: it and the other server would take the lane from each other for ever.
func (n *Node) recovers(lost error) bool {
	return lost != nil && n.config.Cluster.InLake && (n.pooled() || !errors.Is(lost, lane.ErrSealed))
}

// awaitTerm begins a term. lost is why the last one ended, or nil at the start, when
// a node outside a pool tries only once, and one in a pool until it is refused.
func (n *Node) awaitTerm(ctx context.Context, lost error) error {
	if !n.config.Cluster.InLake {
		return n.beginTerm(ctx, false)
	}
	defer n.turnAway()()
	warnings, lease := &warn.Limiter{Logger: n.options.Logger}, n.config.Cluster.Lease
	for delayed, wait := lost != nil, lease/50; ; wait *= 2 {
		err := n.beginTerm(ctx, delayed)
		// A lane can be lost before the parts are on it.
		if log := n.term.Load().log; err != nil && log != nil && n.pooled() && log.Err() != nil {
			err = passing{err}
		}
		if err == nil || ctx.Err() != nil || lost == nil && !errors.As(err, new(passing)) {
			return err
		}
		// A claim seals the lane's taker, so a node with a bad disk must leave that time to work.
		if wait = min(wait, claimPauseLeases*lease); !errors.Is(err, cluster.ErrClaim) {
			wait = min(wait, lease/5)
		}
		warnings.Warn("lane", "cannot take a lane yet, and is not ready; trying again", "cause", err)
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(wait):
			delayed = true
		}
	}
}

// openLog sets the term's log, and how it is closed.
func (t *term) openLog(ctx context.Context) (err error) {
	if !t.config.Cluster.InLake {
		return t.openDisk(ctx)
	}
	if t.lanes.directory == nil {
		if t.lanes.directory, err = lane.OpenDirectory(ctx, t.lake(), t.config.Data, t.laneOptions(true)); err != nil {
			return err
		}
	}
	if t.pooled() {
		return t.join(ctx)
	}
	own, err := t.claim(ctx, 0, true)
	if err != nil {
		return err
	}
	t.log, t.closeLog = own.Log(), closeAfter(own.Close)
	return nil
}

func (t *term) openDisk(ctx context.Context) (err error) {
	options := t.laneOptions(true)
	if err := lane.ReturnToDisk(ctx, t.lake(), t.config.Data, options); err != nil {
		return err
	}
	if t.log, err = wal.Open(t.config.Data, options.WAL); err == nil {
		t.closeLog = closeAfter(t.log.Close)
	}
	return err
}

func closeAfter(closeLog func() error) func(context.Context, func()) error {
	return func(_ context.Context, stop func()) error {
		stop()
		return closeLog()
	}
}

// tendLanes sees to the lanes that are not the node's own.
func (t *term) tendLanes() {
	if t.member != nil {
		t.member.Start()
		return
	}
	ctx, cancel := context.WithCancel(t.unaborted)
	t.chores.Go(func() {
		defer cancel()
		select {
		case <-t.over:
		case <-ctx.Done():
		}
	})
	t.chores.Go(func() {
		defer cancel()
		if t.config.Cluster.InLake {
			t.drainLeftovers(ctx)
		} else {
			lane.WarnOfBacklog(ctx, t.lake(), t.options.Logger)
		}
	})
}

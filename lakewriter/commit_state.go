package lakewriter

import (
	"context"
	"strings"
	"time"

	"lakeward/internal/delta"
)

// Some writers check that a version is free and then write it unconditionally.
// If ours lands in between, theirs replaces it a moment later, so reading a commit
// again proves something only after a hold that outlasts that moment.
const (
	// s3Hold covers Spark's log store for S3, which makes a few requests in between.
	s3Hold = 5 * time.Second
	// otherHoldMax is for local disks, where only a rename is in between.
	otherHoldMax = time.Second
)

// commitState is what outlives a session of a table's commits.
type commitState struct {
	peers, rejectedPeers delta.Peers
	// sent is the offset beyond which no commit can have reached the table. It belongs to the commit stage.
	sent int64
	// unconfirmed is in order, and guarded by the table's mu. As it outlives the
	// sessions, one that ends early does not make the holds start again.
	unconfirmed []landed
}

// landed says that a table's txn was to at some version.
type landed struct {
	tableID     string
	version, to int64
	// If from is where confirmation stands, no version before firstVersion matters.
	from, firstVersion int64
	// checkpoint is a version up to this one that should get a checkpoint, or 0.
	checkpoint int64
	at         time.Time
}

// openLog opens the table or its rejected table for writing.
func (t *table) openLog(ctx context.Context, dir string) (*delta.Table, error) {
	peers := &t.commits.peers
	if dir != t.name {
		peers = &t.commits.rejectedPeers
	}
	return delta.OpenWith(ctx, t.store, dir, delta.Options{Now: t.now, Peers: peers, Shared: t.cluster != nil})
}

// awaitConfirmation queues a commit, unless it is confirmed or queued already.
func (t *table) awaitConfirmation(l landed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.commits.unconfirmed
	if l.to > t.progress.Offset && (len(queue) == 0 || l.to > queue[len(queue)-1].to) {
		l.at = time.Now()
		t.commits.unconfirmed = append(t.commits.unconfirmed, l)
	}
}

// oldestUnconfirmed first merges the commits that have been held long enough into one.
func (t *table) oldestUnconfirmed(hold time.Duration) (landed, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.commits.unconfirmed
	for len(queue) > 0 && queue[0].to <= t.progress.Offset {
		queue = queue[1:]
	}
	for ; len(queue) > 1 && time.Since(queue[1].at) >= hold; queue = queue[1:] {
		queue[1].from, queue[1].firstVersion = queue[0].from, queue[0].firstVersion
		queue[1].checkpoint = max(queue[0].checkpoint, queue[1].checkpoint)
	}
	if t.commits.unconfirmed = queue; len(queue) == 0 {
		return landed{}, false
	}
	return queue[0], true
}

// doubtCommits forgets all that this process has seen of the table's log.
func (t *table) doubtCommits() {
	t.commits.peers.Doubt()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commits.unconfirmed = nil
}

// hold returns how long a commit is left alone before it is read again, and what
// cuts that short. Only on S3 is the risk worth keeping a flush or a stop waiting.
func (t *table) hold() (time.Duration, <-chan struct{}) {
	switch {
	case strings.HasPrefix(t.store.Location(t.name), "s3"):
		return s3Hold, nil
	case isClosed(t.draining), t.hurriedBeyond.Load() > t.currentProgress().Offset:
		return 0, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return min(t.settings.CommitInterval, otherHoldMax), t.draining
}

// awaitHold waits until a commit of the given time has been held long enough.
func (t *table) awaitHold(ctx context.Context, since time.Time) error {
	hold, cut := t.hold()
	over := time.NewTimer(time.Until(since.Add(hold)))
	defer over.Stop()
	select {
	case <-over.C:
	case <-cut:
	case <-ctx.Done():
	}
	return ctx.Err()
}

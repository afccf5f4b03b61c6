package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/store"
	"lakeward/internal/store/lakes"
	"lakeward/internal/store/location"
)

// pollInterval is how late a commit can be seen. Each look at an object store is a request.
const pollInterval, objectPollInterval = 2 * time.Millisecond, 20 * time.Millisecond

// Commit is one that records a source's progress.
type Commit struct {
	Version int64
	Seen    time.Time
	// Txn is the version in its txn action: from Lakeward, the offset below which
	// the table has every record; from Spark, the micro-batch's id.
	Txn int64
}

// Watcher notes when each commit appears in the log of a table that has one
// source, as any reader would see it.
type Watcher struct {
	// MaxStall is how long Wait waits for the next commit.
	MaxStall time.Duration

	stop context.CancelFunc
	// grown has a value if commits has changed. stopped is closed when err is set.
	grown, stopped chan struct{}
	err            error
	mutex          sync.Mutex
	commits        []Commit
}

// WatchTable follows a table, which need not exist yet, from its next commit on.
// The caller must close the Watcher.
func WatchTable(ctx context.Context, lake, table string) (*Watcher, error) {
	files := lakes.Open(lake)
	opened, err := delta.Open(ctx, files, table)
	if err != nil {
		return nil, fmt.Errorf("watching the table's log: %w", err)
	}
	w := &Watcher{MaxStall: patience, grown: make(chan struct{}, 1), stopped: make(chan struct{})}
	ctx, w.stop = context.WithCancel(ctx)
	go func() {
		defer close(w.stopped)
		w.err = w.follow(ctx, files, table, opened.Version()+1)
	}()
	return w, nil
}

func (w *Watcher) follow(ctx context.Context, lake store.Store, table string, version int64) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	dir := lake.Location(table)
	local := !location.IsURL(dir)
	if !local {
		ticker.Reset(objectPollInterval)
	}
	for ; ; version++ {
		path := filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d.json", version))
		for {
			// The store's error for a missing file costs several times this look.
			if !local || !errors.Is(syscall.Access(path, 0), fs.ErrNotExist) {
				record, err := delta.ReadCommit(ctx, lake, table, version)
				if err == nil {
					w.note(version, record)
					break
				} else if !errors.Is(err, fs.ErrNotExist) {
					return fmt.Errorf("watching the table's log: %w", err)
				}
			}
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
}

func (w *Watcher) note(version int64, record delta.CommitRecord) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, txn := range record.Txns {
		w.commits = append(w.commits, Commit{Version: version, Seen: time.Now(), Txn: txn})
	}
	select {
	case w.grown <- struct{}{}:
	default:
	}
}

// Wait returns the commits since the watch began, up to the first that is done.
func (w *Watcher) Wait(ctx context.Context, done func(Commit) bool) ([]Commit, error) {
	for next := 0; ; {
		w.mutex.Lock()
		commits := w.commits
		w.mutex.Unlock()
		for ; next < len(commits); next++ {
			if done(commits[next]) {
				return commits[: next+1 : next+1], nil
			}
		}
		select {
		case <-w.grown:
		case <-w.stopped:
			return nil, w.err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(w.MaxStall):
			return nil, fmt.Errorf("the table lacks acknowledged rows after %d commits, and has had none for %v; check that its disk has room", next, w.MaxStall)
		}
	}
}

// Close ends the watch.
func (w *Watcher) Close() {
	w.stop()
	<-w.stopped
}

// TableSize is what a table's log says of its live files.
type TableSize struct {
	Rows  int64
	Files int
	Bytes int64
}

// CountTable returns zeros for a table that does not exist.
func CountTable(ctx context.Context, lake, table string) (TableSize, error) {
	opened, err := delta.Open(ctx, lakes.Open(lake), table)
	if err != nil {
		return TableSize{}, fmt.Errorf("counting the table's rows: %w", err)
	}
	live, err := opened.Files(ctx)
	if err != nil {
		return TableSize{}, fmt.Errorf("counting the table's rows: %w", err)
	}
	size := TableSize{Files: len(live)}
	for _, f := range live {
		size.Rows, size.Bytes = size.Rows+f.Rows, size.Bytes+f.Size
	}
	return size, nil
}

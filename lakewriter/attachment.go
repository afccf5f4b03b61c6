package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"lakeward/internal/store/cutoff"
	"lakeward/wal"
)

// tidyGrace is how long uploads and clean-ups may go on once a Detach has run out of time.
// A store that does not answer would otherwise hold it up for two time-outs a request.
const tidyGrace = time.Second

// attachment is one log and the goroutines of its tables.
type attachment struct {
	writer *Writer
	log    *wal.Log
	lane   int32

	ctx       context.Context
	cancel    context.CancelFunc
	stopWatch func()
	// cut ends the requests to object stores that outlive ctx.
	cut context.CancelFunc
	// repairs ends when draining begins.
	repairs     context.Context
	stopRepairs context.CancelFunc
	// draining is closed when the tables should commit what is left and stop.
	draining chan struct{}
	running  sync.WaitGroup
	// detaching is guarded by the writer's mu.
	detaching bool
	// since orders the attachments. The oldest is the likeliest to stay.
	since int64

	mu     sync.Mutex
	tables map[string]*table
	closed bool

	contracts contracts
	// registrar and finder are nil without a catalog.
	registrar   *registrar
	finder      *finder
	stopCatalog func()
}

// Attach starts committing a log's entries, with lane as their _meta.lane. Call
// it before anything is appended to the newly opened log: it notes where each
// topic ends, to recognise a log that was restored from a backup. It does not
// wait for the lake.
func (w *Writer) Attach(log *wal.Log, lane int32) error {
	attached := fmt.Errorf("log %s is already attached", log.ID())
	if w.attachmentOf(log) != nil {
		return attached
	}
	// For a log in the lake this waits for the store, which must hold up no other log.
	known, err := loadProgress(log)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.attached[log] != nil {
		return attached
	}
	a := &attachment{writer: w, log: log, lane: lane, draining: make(chan struct{}), tables: map[string]*table{}}
	a.ctx, a.cut = cutoff.With(context.Background())
	a.ctx, a.cancel = context.WithCancel(a.ctx)
	a.repairs, a.stopRepairs = context.WithCancel(a.ctx)
	for topic, p := range known {
		a.start(topic, p)
	}
	a.stopWatch = log.Watch(a.notify)
	for _, topic := range log.Topics() {
		a.notify(topic)
	}
	a.stopCatalog = a.startCatalog()
	w.attachments++
	w.attached[log], a.since = a, w.attachments
	return nil
}

func (a *attachment) start(topic string, p progress) {
	t := newTable(a, topic, p)
	a.tables[topic] = t
	run := a.writer.mount(t)
	a.running.Go(func() { run(a.ctx) })
}

// notify runs on the WAL's sync path, so it only signals.
func (a *attachment) notify(topic string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.tables[topic]; t != nil {
		signal(t.appended)
	} else if !a.closed {
		a.start(topic, progress{})
	}
}

func (a *attachment) list() []*table {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.tables))
}

// Detach commits what the log holds and then stops using it. It gives up on a
// table that cannot be written, and on all when ctx ends; the error names the
// tables whose records stay in the log. A paused table stays paused, and is
// named only in a cluster, where someone has to go on holding its records.
func (w *Writer) Detach(ctx context.Context, log *wal.Log) error {
	w.mu.Lock()
	a := w.attached[log]
	if a == nil || a.detaching {
		w.mu.Unlock()
		return fmt.Errorf("log %s is not attached", log.ID())
	}
	// Until its last commit, a pause and a flush must still reach it.
	a.detaching = true
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.attached, log)
	}()
	a.stopWatch()
	for _, topic := range log.Topics() {
		a.notify(topic)
	}
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()

	a.stopRepairs()
	close(a.draining)
	stop := context.AfterFunc(ctx, func() {
		a.cancel()
		time.AfterFunc(tidyGrace, a.cut)
	})
	a.running.Wait()
	a.stopCatalog()
	stop()
	a.cancel()
	for _, t := range a.list() {
		t.metrics.retire(t)
	}

	var left []error
	for _, s := range a.statuses() {
		if s.PendingBytes > 0 && (s.State != statePaused || w.options.Cluster != nil) {
			reason := s.Reason
			if reason == "" {
				reason = "there was no time to commit them"
			}
			left = append(left, fmt.Errorf("table %q has records left in the WAL: %s", s.Name, reason))
		}
	}
	return errors.Join(left...)
}

func (a *attachment) statuses() []TableStatus {
	tables := a.list()
	all := make([]TableStatus, len(tables))
	for i, t := range tables {
		all[i] = t.status()
		a.registrar.describe(&all[i])
	}
	slices.SortFunc(all, byName)
	return all
}

func (w *Writer) attachmentOf(log *wal.Log) *attachment {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.attached[log]
}

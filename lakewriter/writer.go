package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/internal/store"
	"lakeward/internal/store/cutoff"
	"lakeward/wal"
)

// ErrUnknownTable is the error for a name that no attached log has records for.
var ErrUnknownTable = errors.New("no record has been sent to it")

// Options configures a Writer.
type Options struct {
	// Store returns the store of the lake that a topic's settings name. It must not do I/O.
	Store func(lake string) store.Store
	// Settings returns a topic's settings. It must not do I/O. All but the lake
	// may change, which Reconfigure announces.
	Settings func(topic string) config.Topic
	// Schemas finds the schemas that records name. Without it they are rejected.
	Schemas schemas.Resolver
	// Handover, if the broker has the same one, spares inflating fresh batches again.
	Handover *entry.Handover
	// Cluster is nil unless other nodes write the same tables.
	Cluster Cluster
	// MemoryBytes bounds the entries, columns and Parquet in memory, for all tables.
	MemoryBytes int64
	// LakeFilesMax bounds the files that are open in each lake. Zero is no bound.
	LakeFilesMax int
	// Now is the clock of commits and retention. It, Logger and Registerer may be nil.
	Now        func() time.Time
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Writer serves any number of logs with one pool of workers. All its methods may
// be called concurrently. Each attached log must be detached before it is closed.
type Writer struct {
	options  Options
	pool     *pool
	metrics  *metrics
	compiler *compiler
	catalog  *catalogLink // nil without one

	mu       sync.Mutex
	attached map[*wal.Log]*attachment
	// attachments counts them.
	attachments int64

	lakesMu sync.Mutex
	// lakes have gates of their own, so that one that hangs holds up no other.
	lakes map[string]*gates
}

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

// New returns a Writer without logs.
func New(options Options) *Writer {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Writer{
		options:  options,
		pool:     newPool(options.MemoryBytes),
		compiler: &compiler{registry: options.Schemas, streams: streamSchemas{memoryBytes: options.MemoryBytes / 4}},
		metrics:  newMetrics(options.Registerer),
		attached: map[*wal.Log]*attachment{},
		lakes:    map[string]*gates{},
	}
}

func (w *Writer) gatesOf(lake string) *gates {
	w.lakesMu.Lock()
	defer w.lakesMu.Unlock()
	if w.lakes[lake] == nil {
		w.lakes[lake] = newGates(w.options.LakeFilesMax)
	}
	return w.lakes[lake]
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

func (w *Writer) tables() []*table {
	w.mu.Lock()
	defer w.mu.Unlock()
	var tables []*table
	for _, a := range w.attached {
		tables = append(tables, a.list()...)
	}
	return tables
}

// Tables describes every table of every attached log, by name.
func (w *Writer) Tables() []TableStatus {
	w.mu.Lock()
	attached := slices.Collect(maps.Values(w.attached))
	w.mu.Unlock()
	var all []TableStatus
	for _, a := range attached {
		all = append(all, a.statuses()...)
	}
	slices.SortStableFunc(all, byName)
	return all
}

func byName(a, b TableStatus) int { return strings.Compare(a.Name, b.Name) }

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

// Pause stops a table's commits until Resume, across restarts too. When it
// returns, no commit is under way. Producers are acknowledged as before. In a
// cluster the Orders say what is paused, and this only waits until they are obeyed.
func (w *Writer) Pause(ctx context.Context, name string) error {
	return w.each(name, func(t *table) error { return t.pause(ctx) })
}

// Resume restarts a paused table. For a parked one, it accepts whatever table is
// now at the location, or none, and commits the records left in the WAL there. In a
// cluster the Orders do both, and this only ends a pause that a single node has left in its WAL.
func (w *Writer) Resume(ctx context.Context, name string) error {
	return w.each(name, func(t *table) error { return t.resume(ctx) })
}

func (w *Writer) each(name string, do func(*table) error) error {
	err := ErrUnknownTable
	for _, t := range w.tables() {
		if t.name == name {
			if err = do(t); err != nil {
				break
			}
		}
	}
	if err != nil {
		return fmt.Errorf("table %q: %w", name, err)
	}
	return nil
}

// signal wakes whoever waits on a channel of capacity one, without blocking.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

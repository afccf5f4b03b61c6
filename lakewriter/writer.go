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
	"lakeward/wal"
)

// ErrUnknownTable is the error for a name that no attached log has records for.
var ErrUnknownTable = errors.New("no record has been sent to it")

// Options configures a Writer.
type Options struct {
	// Store returns the store of the lake that a topic's settings name. It must not do I/O.
	Store func(lake string) store.Store
	// Settings returns a topic's settings. It must not do I/O. All but the lake
	// may change, which Reconfigure or Reload announces.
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
	workers  *workerPool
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

// New returns a Writer without logs.
func New(options Options) *Writer {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	w := &Writer{
		options:  options,
		workers:  newWorkerPool(options.MemoryBytes),
		compiler: &compiler{registry: options.Schemas, streams: streamSchemas{memoryBytes: options.MemoryBytes / 4}},
		metrics:  newMetrics(options.Registerer),
		attached: map[*wal.Log]*attachment{},
		lakes:    map[string]*gates{},
	}
	if options.Registerer != nil {
		options.Registerer.MustRegister(statusMetrics{w})
	}
	return w
}

func (w *Writer) gatesOf(lake string) *gates {
	w.lakesMu.Lock()
	defer w.lakesMu.Unlock()
	if w.lakes[lake] == nil {
		w.lakes[lake] = newGates(w.options.LakeFilesMax)
	}
	return w.lakes[lake]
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

// TablesOf is Tables for one attached log.
func (w *Writer) TablesOf(log *wal.Log) []TableStatus {
	if a := w.attachmentOf(log); a != nil {
		return a.statuses()
	}
	return nil
}

package object

import (
	"cmp"
	"os"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"
)

// Options is what a process's stores may use. The zero value is ready.
type Options struct {
	// MemoryBytes bounds what all unfinished objects hold in memory: 32 MiB.
	MemoryBytes int64
	// SpoolDir takes what does not fit there, and the parts of large objects
	// that are being read, in files without names: the system's temporary folder.
	SpoolDir string
	// FS tells how much room SpoolDir has: the system's.
	FS vfs.FS
	// Timeout is what a request gets, beside the time for its bytes: 15 s.
	Timeout time.Duration
	// Backoff is the first wait before a retry. Each further one is twice as long: 200 ms.
	Backoff    time.Duration
	Registerer prometheus.Registerer
}

// Shared is the budget and the metrics of all stores of a process.
type Shared struct {
	options          Options
	memory           *semaphore.Weighted
	requests, errors *prometheus.CounterVec
	// spooledBytes is what all readers hold on the disk.
	spooledBytes atomic.Int64
}

// NewShared does no I/O.
func NewShared(o Options) *Shared {
	o.Timeout, o.Backoff = cmp.Or(o.Timeout, 15*time.Second), cmp.Or(o.Backoff, 200*time.Millisecond)
	o.SpoolDir, o.FS = cmp.Or(o.SpoolDir, os.TempDir()), cmp.Or(o.FS, vfs.Default)
	counter := func(name, help string) *prometheus.CounterVec {
		return promauto.With(o.Registerer).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"kind"})
	}
	return &Shared{
		options:  o,
		memory:   semaphore.NewWeighted(cmp.Or(o.MemoryBytes, 32<<20)),
		requests: counter("lakeward_store_requests_total", "Requests to object stores, retries included."),
		errors:   counter("lakeward_store_failures_total", "Requests to object stores that failed. A missing object or a taken name is no failure."),
	}
}

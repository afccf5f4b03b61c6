package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal/internal/bulk"
)

// ErrClosed is returned by calls on a log after Close.
var ErrClosed = errors.New("the WAL is closed")

const (
	memoryBytesDefault = 384 << 20
	memoryBytesMin     = 3 << 20
)

// Options configures Open. The zero value is ready for production.
type Options struct {
	// FS defaults to the operating system's file system.
	FS vfs.FS
	// MemoryBytes bounds all memtables and caches. It defaults to 384 MiB.
	MemoryBytes int64
	// FilesMax bounds the open files, if it is at least 80. It defaults to 320.
	FilesMax int
	// Now is the source of entry times. It may step back.
	Now    func() time.Time
	Logger *slog.Logger
	// Replica, if set, takes the place of the disk.
	Replica Replica
	// Restore, if set, fills a log that is being created. It passes apply the parts of
	// a Copy and then the Changes since, in order. ID is such a log's id, if not a new one.
	Restore func(apply func(changes []byte) error) error
	ID      string

	reclaimInterval time.Duration
	bulkEntryBytes  int
}

// Log is an open WAL. It is safe for concurrent use.
//
// Appends fill the open group under mu, which is the one sequencer. The apply
// goroutine makes each group's large entries durable in a bulk file, and then hands
// the group to Pebble, in order. Only Pebble's record of it counts after a crash.
// The publish goroutine waits, in
// the same order, until each is durable, moves the watermarks, and only then
// completes the receipts. Nothing is published once failure is set.
type Log struct {
	dir     string
	id      string
	options Options
	db      *pebble.DB
	bulk    *bulk.Store
	disk    *fusedFS
	room    *patientFS // under disk
	lock    io.Closer
	failure *failure
	stalled atomic.Bool
	// diskBytes is what Usage last measured.
	diskBytes atomic.Int64
	bulkBytes atomic.Int64
	memoBytes atomic.Int64

	// A replica gets its next group groupInterval after sentAt. One that reaches
	// groupBytesMax signals pressed, as does an answer that ends a stretched interval.
	groupBytesMax int
	groupInterval time.Duration
	sentAt        time.Time
	pressed       chan struct{}
	// unanswered counts the groups that the replica has, and that are not yet published.
	unanswered atomic.Int32

	mu            sync.Mutex
	work          sync.Cond // signals apply: a group has content, or closed is set
	tx            Tx
	topics        map[string]*topic
	unswept       map[*topic]struct{} // those whose expired releases may have left holds behind
	trimmed       map[string]struct{} // since Trimmed was called
	bulkFiles     map[uint64]*bulkFile
	claims        map[string][]*claim // by topic or hold
	open          *group              // nil when nothing is waiting to be sealed
	sealed        []*group            // bounded by what callers leave unacknowledged
	newest        *outcome            // of the last group that was sealed
	groups        uint64              // sealed since the log was created
	clockMicros   int64
	backlogBytes  int64
	heldBytes     int64 // of backlogBytes
	retainedBytes int64
	// expiredBytes counts dropped holds too, since the log was opened.
	expiredBytes int64
	// erasureOwed says that expired entries should leave the disk even if they are few.
	erasureOwed bool
	// reclaimed is closed by the next reclaim that is asked for; nil if none is.
	reclaimed    chan struct{}
	entriesAdded int64
	closed       bool

	publishedMu sync.RWMutex
	published   map[string]Extent
	reached     map[string]reach
	waiters     waiters

	watchersMu sync.Mutex
	watchers   map[*func(string)]struct{}

	users       sync.WaitGroup // everything that may touch db
	sweeps      chan struct{}  // signals that releases may have expired
	reclaims    chan struct{}  // signals that reclaimed is set
	retiring    chan struct{}  // full while files are retired
	removals    chan struct{}  // signals that bulk files may be free
	stopReclaim context.CancelFunc
	closeOnce   sync.Once
	closeErr    error
}

// Open opens the log in dir, and creates it if dir is missing or empty.
// Everything that it finds is durable by the time it returns.
func Open(dir string, o Options) (*Log, error) {
	o.fillDefaults()
	l := &Log{
		dir:       dir,
		options:   o,
		failure:   &failure{dir: dir, done: make(chan struct{})},
		topics:    map[string]*topic{},
		published: map[string]Extent{},
		reached:   map[string]reach{},
		waiters:   waiters{closed: make(chan struct{}), byTopic: map[string]map[chan<- struct{}]struct{}{}},
		unswept:   map[*topic]struct{}{},
		trimmed:   map[string]struct{}{},
		reclaims:  make(chan struct{}, 1),
		sweeps:    make(chan struct{}, 1),
		removals:  make(chan struct{}, 1),
		retiring:  make(chan struct{}, 1),
		pressed:   make(chan struct{}, 1),
		bulkFiles: map[uint64]*bulkFile{},
		claims:    map[string][]*claim{},
		watchers:  map[*func(string)]struct{}{},
	}
	l.work.L = &l.mu
	l.tx.log = l
	l.room = &patientFS{FS: o.FS, logger: o.Logger, failure: l.failure}
	l.disk = &fusedFS{FS: l.room, failure: l.failure, volatile: o.Replica != nil}
	if o.Replica != nil {
		l.failure.replicated = true
		l.groupInterval, l.groupBytesMax = o.Replica.Pace()
	}
	if err := l.openDirectory(); err != nil {
		_ = l.release() // The first error is the one to report.
		return nil, fmt.Errorf("data directory %q: %w", dir, err)
	}

	l.room.patient.Store(true)
	ctx, cancel := context.WithCancel(context.Background())
	l.stopReclaim = cancel
	inFlight := make(chan *group, groupsInFlightMax)
	l.users.Go(func() { l.apply(inFlight) })
	l.users.Go(func() { l.publish(inFlight) })
	l.users.Go(func() { l.reclaimLoop(ctx) })
	l.users.Go(func() { l.removeLoop(ctx) })
	return l, nil
}

func (o *Options) fillDefaults() {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.MemoryBytes == 0 {
		o.MemoryBytes = memoryBytesDefault
	}
	o.MemoryBytes = max(o.MemoryBytes, memoryBytesMin)
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	o.reclaimInterval = cmp.Or(o.reclaimInterval, reclaimIntervalDefault)
	o.bulkEntryBytes = cmp.Or(o.bulkEntryBytes, bulkEntryBytesDefault)
}

// ID returns the random id that the log was given when it was created.
func (l *Log) ID() string { return l.id }

// Failed is closed once the log has met an error that it cannot recover from.
func (l *Log) Failed() <-chan struct{} { return l.failure.done }

// Err returns the reason why Failed is closed, or nil.
func (l *Log) Err() error { return l.failure.get() }

// Close makes pending appends durable, waits for readers and releases the
// directory. It returns Err if the log has failed. It may be called again.
func (l *Log) Close() error {
	l.closeOnce.Do(func() {
		l.StopWaiting()
		l.mu.Lock()
		l.closed = true
		l.work.Signal()
		offer(l.pressed, struct{}{})
		l.mu.Unlock()
		l.stopReclaim()
		l.users.Wait()
		err := l.release()
		if l.closeErr = l.Err(); l.closeErr == nil && err != nil {
			l.closeErr = fmt.Errorf("data directory %q: closing: %w", l.dir, err)
		}
	})
	return l.closeErr
}

func (l *Log) release() error {
	var err error
	if l.db != nil {
		err = l.db.Close()
	}
	if l.bulk != nil {
		err = errors.Join(err, l.bulk.Close())
	}
	if l.lock != nil {
		err = errors.Join(err, l.lock.Close())
	}
	return err
}

// enter keeps Pebble open until the caller calls l.users.Done.
func (l *Log) enter() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.unusable(); err != nil {
		return err
	}
	l.users.Add(1)
	return nil
}

// unusable requires mu.
func (l *Log) unusable() error {
	if err := l.Err(); err != nil {
		return err
	}
	if l.closed {
		return ErrClosed
	}
	return nil
}

// failure holds the first error that the log cannot recover from.
type failure struct {
	dir        string
	replicated bool
	once       sync.Once
	done       chan struct{}
	cause      error
	err        error
}

func (f *failure) set(cause error) {
	advice := "check the disk and its free space, then start again"
	if f.replicated {
		advice += "; it is only a copy, so nothing is lost"
	} else if pebble.IsCorruptionError(cause) || errors.Is(cause, errDamaged) || errors.Is(cause, errMissing) || errors.Is(cause, bulk.ErrDamaged) {
		advice = damageAdvice
	}
	f.stop(cause, fmt.Errorf("the WAL in %q has stopped: %w; %s", f.dir, cause, advice))
}

func (f *failure) stop(cause, err error) {
	f.once.Do(func() {
		f.cause, f.err = cause, err
		close(f.done)
	})
}

func (f *failure) get() error {
	select {
	case <-f.done:
		return f.err
	default:
		return nil
	}
}

package lakewriter

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
)

// errStale ends a session whose view of the table is out of date. It is routine
// beside other writers; the next session reads the table again.
var errStale = errors.New("the table changed")

// errReshaped comes with errStale if a range was decoded for a schema that the table no longer has.
var errReshaped = errors.New("another writer set its schema")

// quickRetries is how many sessions in a row may end stale before that is reported.
const quickRetries = 3

// drainRetries is that number for a table that is draining, which gets no later try.
const drainRetries = 32

// table is one topic of one log, and the loop that keeps a session running for it.
//
// At most one session runs at a time, and it holds the turn. mu guards the
// fields below it and is taken before the WAL's sequencer, never after.
type table struct {
	name      string
	log       *wal.Log
	lane      int32
	store     store.Store
	cluster   Cluster // nil on a single node
	configure func(topic string) config.Topic
	now       func() time.Time
	workers   *workerPool
	handover  *entry.Handover
	lookups   *lookups
	gates     *gates
	contract  *contract
	metrics   tableMetrics
	logger    *slog.Logger

	draining <-chan struct{}
	// appended and resumed are signals; turn is a lock that can be given up on.
	appended, resumed, turn chan struct{}

	// repairing is held by a repair, and rewriting by whatever replaces the table's files.
	// A holder of the turn never waits for either. rewriteCommit is held for each of their commits.
	repairing, rewriteCommit gate
	rewriting                yieldingGate
	// hurriedBeyond is above the offset at which a flush last restarted the session.
	hurriedBeyond atomic.Int64
	oldestPending atomic.Pointer[entryTime]
	// commits is what outlives a session of the table's commits.
	commits commitState
	keeper  *keeper
	// slot and hushedUntil are nil on a single node.
	slot        atomic.Pointer[slot]
	hushedUntil atomic.Pointer[time.Time]

	// These belong to the holder of the turn.
	settings   config.Topic
	pace       pace
	warnedFull bool
	setbacks   map[widening]setback
	widened    widenSpent
	clock      eventClock
	// accepted is that of the cluster's orders.
	accepted int64

	mu         sync.Mutex
	progress   progress
	endSession context.CancelFunc
	// forced makes the next session accept the table as it finds it.
	forced bool
	// restarting makes the next session start, and commit, without delay.
	restarting bool
	health     health
	history    activity.Commits
	heard      heard
}

func newTable(a *attachment, name string, p progress) *table {
	options := a.writer.options
	settings := options.Settings(name)
	t := &table{
		name:       name,
		log:        a.log,
		lane:       a.lane,
		store:      options.Store(settings.Lake),
		cluster:    options.Cluster,
		settings:   settings,
		configure:  options.Settings,
		now:        options.Now,
		workers:    a.writer.workers,
		handover:   a.writer.options.Handover,
		lookups:    &lookups{compiler: a.writer.compiler},
		gates:      a.writer.gatesOf(settings.Lake),
		contract:   a.contracts.of(a, name),
		metrics:    a.writer.metrics.of(name),
		logger:     options.Logger.With("table", name),
		draining:   a.draining,
		appended:   make(chan struct{}, 1),
		resumed:    make(chan struct{}, 1),
		turn:       make(chan struct{}, 1),
		progress:   p,
		endSession: func() {},
		health:     health{version: -1, committed: p.Offset},
		setbacks:   map[widening]setback{},

		repairing: make(gate, 1), rewriteCommit: make(gate, 1),
	}
	t.keeper = newKeeper(t)
	t.setNotices(p.Rescuing)
	return t
}

// run returns when ctx ends, or when the table has drained or cannot.
func (t *table) run(ctx context.Context) {
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	upkeep.Go(func() { t.keeper.follow(ctx) })
	failures := 0
	for ctx.Err() == nil {
		lastChance := isClosed(t.draining)
		before := t.currentProgress().Offset
		err := t.takeTurn(ctx)
		if t.currentProgress().Offset > before {
			failures = 0
		}
		var retry <-chan time.Time
		switch {
		case err == nil, ctx.Err() != nil:
			return
		case errors.Is(err, errRestarted):
			continue
		case errors.Is(err, context.Canceled): // paused
		case errors.Is(err, errReshaped) && t.cluster != nil: // Another lane has got on, and a table has only so many columns.
			continue
		case errors.Is(err, errStale) && (failures < quickRetries || lastChance && failures < drainRetries):
			failures++
			continue
		default:
			t.report(&t.health.commitTrouble, err)
			retry = time.After(t.backoff(failures))
			failures++
		}
		if lastChance {
			return
		}
		select {
		case <-retry:
		case <-t.resumed:
		case <-t.draining:
		case <-ctx.Done():
		}
	}
}

// backoff grows from a tenth of the commit interval to five intervals, within 5 s.
func (t *table) backoff(failures int) time.Duration {
	interval := min(max(t.settings.CommitInterval, time.Millisecond), time.Second)
	return min(interval/10<<min(failures, 6), 5*interval)
}

// takeTurn runs one session. It returns context.Canceled if the table is paused.
func (t *table) takeTurn(ctx context.Context) error {
	if err := t.awaitOrders(ctx); err != nil {
		return err
	}
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	t.mu.Lock()
	orders := t.orders()
	paused, forced := t.progress.Paused || orders.Paused, t.forced || orders.Accepted > t.progress.Accepted && t.health.parked()
	t.accepted = orders.Accepted
	t.endSession, t.forced = cancel, false
	// Read under mu: either this sees a change, or its restart ends this session.
	t.settings = t.configure(t.name)
	if t.restarting {
		t.restarting, t.pace.due = false, time.Time{}
	}
	t.mu.Unlock()
	if paused {
		return context.Canceled
	}
	var s *session
	err := t.gates.logs.do(ctx, func() (err error) { s, err = t.open(ctx, forced); return err })
	if err == nil {
		err = s.run(ctx)
	} else if isParked(err) {
		err = openError{err}
	}
	if narrow, ok := errors.AsType[*tooNarrow](err); ok {
		t.widen(ctx, narrow)
		t.pace.due, err = time.Time{}, errRestarted
	}
	if t.cluster != nil && errors.Is(err, errStale) {
		t.pace.due = time.Time{} // Its records have waited for their round already.
	}
	if ctx.Err() == nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.restarting {
		t.forced = t.forced || forced && s == nil // The operator's resume still stands.
		return errRestarted
	}
	return ctx.Err()
}

func (t *table) pause(ctx context.Context) error {
	var endSession context.CancelFunc
	var err error
	if t.cluster == nil {
		err = t.save(ctx, func(p *progress) { p.Paused, endSession = true, t.endSession })
		endSession()
	} else {
		t.restart() // The next session reads the orders, which may have changed again.
	}
	if err == nil {
		err = errors.Join(t.rewriting.recall(ctx), t.keeper.cleaning.recall(ctx))
	}
	if err != nil {
		return err
	}
	select {
	case t.turn <- struct{}{}:
		<-t.turn
		return t.rewriteCommit.do(ctx, func() error { t.logger.Info("commits are paused"); return nil })
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *table) resume(ctx context.Context) error {
	defer signal(t.resumed)
	if t.cluster != nil && !t.currentProgress().Paused {
		return nil
	}
	return t.save(ctx, func(p *progress) {
		// Ending a pause accepts nothing: the operator has not been told of any loss.
		if t.forced = t.cluster == nil && !p.Paused && t.health.parked(); t.forced {
			t.endSession()
		}
		p.Paused = false
	})
}

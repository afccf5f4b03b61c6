package lakewriter

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
)

const (
	// After a start, idle tables have their first look at some time within this.
	firstLookSpread = time.Hour
	// A job that fails is tried again after a time that doubles, and one that had to give way soon.
	upkeepRetryFirst, upkeepRetryLongest = 5 * time.Second, 10 * time.Minute
	// A timer does not follow the clock through a suspend or a step, so the clock is
	// read again after so many commit intervals, or a minute. That takes no request.
	clockCheckIntervals = 30
)

// errNotNow is a job that the table's state does not allow at the moment.
var errNotNow = errors.New("upkeep has to wait")

// keeper looks after a table and its rejected table, beside their sessions. It has two
// goroutines, so that hours' worth of deleting holds up no compaction. All that they
// do can be stopped at any point, and nothing waits for it.
type keeper struct {
	*table
	// These change under mu, while the goroutines do not run. endRun ends those.
	upkeep   config.Upkeep
	interval time.Duration
	endRun   context.CancelFunc

	// cleaning is to the deleting what the table's rewriting gate is to compaction.
	cleaning                   yieldingGate
	wakeCompactor, wakeCleaner chan struct{}
	// rejectedCommits counts those of rejected records, and ownCommits those of compaction and expiry.
	rejectedCommits atomic.Int64
	ownCommits      [2]atomic.Int64
	lag             lagWatch
}

func newKeeper(t *table) *keeper {
	return &keeper{
		table: t, upkeep: t.settings.Upkeep, interval: t.settings.CommitInterval, endRun: func() {},
		wakeCompactor: make(chan struct{}, 1), wakeCleaner: make(chan struct{}, 1),
	}
}

// confirmed tells the keeper that the progress has moved. It does not block.
func (k *keeper) confirmed() {
	k.watchLag()
	signal(k.wakeCompactor)
	signal(k.wakeCleaner)
}

// rolledForward tells the keeper of a commit to the rejected table. It does not block.
func (k *keeper) rolledForward() {
	k.rejectedCommits.Add(1)
	signal(k.wakeCompactor)
	signal(k.wakeCleaner)
}

// ward is one of a keeper's two tables.
type ward struct {
	*keeper
	dir        string
	isRejected bool
	logger     *slog.Logger
	// own is the ward's element of ownCommits.
	own *atomic.Int64
	// others belongs to one chore. It stays zero on a single node.
	others *others
}

// ingested is a number that grows by about one with each commit of records.
func (w ward) ingested() int64 {
	if w.isRejected {
		return w.rejectedCommits.Load()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(w.progress.Version, w.heard.version)
}

// tends reports whether the settings put the table in our care.
func (w ward) tends(snapshot *delta.Table) bool {
	_, ours := snapshot.Properties()[evolveProperty]
	return snapshot.Version() >= 0 && (ours || w.isRejected || w.upkeep.Scope == config.UpkeepAll)
}

// confirmedVersion is the last version up to which no lane's commit awaits its confirmer.
// One that does is still to be read, and may yet turn out overwritten and be written again.
func (w ward) confirmedVersion(snapshot *delta.Table) int64 {
	p := w.currentProgress()
	txn := snapshot.Txn(p.Source)
	if txn == delta.NoTxn {
		txn = w.log.Extent(w.name).End // It may have expired, or have been overwritten.
	}
	switch {
	case w.isRejected:
		return snapshot.Version()
	case p.Offset >= txn:
		return w.behindOthers(snapshot.Version())
	}
	return w.behindOthers(p.Version)
}

// admit passes while the table is neither paused nor parked, nor yet to be held against the WAL,
// nor another lane's to look after.
func (w ward) admit() error {
	if !w.leads() || w.hushed() {
		return errNotNow
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := &w.progress; w.isPaused(*p) || w.health.parked() || p.Source == "" || p.FoundEnd != nil {
		return errNotNow
	}
	return nil
}

// read brings a snapshot up to date, or opens one if it is nil. It fails unless the table
// is the one that we have been writing: an idle session would not notice that it is not.
func (w ward) read(ctx context.Context, snapshot *delta.Table) (_ *delta.Table, err error) {
	p := w.currentProgress()
	err = w.gates.logs.do(ctx, func() (err error) {
		if snapshot != nil {
			return snapshot.Refresh(ctx)
		}
		snapshot, err = w.openLog(ctx, w.dir)
		return err
	})
	if err == nil && !w.isRejected {
		txn := snapshot.Txn(p.Source)
		if txn == delta.NoTxn && delta.TxnsExpire(snapshot.Properties()) && snapshot.Version() >= p.Version {
			txn = p.Offset
		}
		err = w.checkHistory(p, snapshot, txn)
	}
	if err == nil && w.cluster != nil {
		err = w.gates.logs.do(ctx, func() error { return w.readMarks(ctx, snapshot) })
	}
	return snapshot, err
}

// holding runs a job with a gate on loan. A pause ends it, as does whoever else wants the gate.
func (w ward) holding(ctx context.Context, g *yieldingGate, job func(context.Context) error) error {
	loan, lent := g.borrow(ctx)
	if !lent {
		return errNotNow
	}
	defer g.leave()
	// Checked with the gate held: either this sees a pause, or the pause sees this job.
	err := w.admit()
	if err == nil {
		err = job(loan)
	}
	if err != nil && loan.Err() != nil {
		return errNotNow
	}
	return err
}

// chore is what one of the goroutines does for one ward.
type chore interface {
	// due returns when run should be called, or zero for not until something is committed.
	due(now time.Time) time.Time
	run(ctx context.Context) error
}

// run returns when ctx ends or the table begins to drain.
func (k *keeper) run(ctx context.Context) {
	if k.upkeep.Scope == config.UpkeepOff {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer cancel()
	rows := ward{k, k.name, false, k.logger, &k.ownCommits[0], nil}
	rejected := ward{k, k.name + rejectedSuffix, true, k.logger.With("rejected", true), &k.ownCommits[1], nil}
	first := k.now().Add(rand.N(firstLookSpread))
	loops.Go(func() {
		k.loop(ctx, "compaction", k.wakeCompactor, [2]chore{newCompactor(rows, first), newCompactor(rejected, first)})
	})
	loops.Go(func() {
		k.loop(ctx, "clean-up", k.wakeCleaner, [2]chore{newCleaner(rows, first), newCleaner(rejected, first)})
	})
	select {
	case <-ctx.Done():
	case <-k.draining:
	}
}

func (k *keeper) loop(ctx context.Context, what string, woken <-chan struct{}, chores [2]chore) {
	var setbacks [2]setback
	var reported time.Time
	check := min(clockCheckIntervals*max(k.interval, time.Millisecond), time.Minute)
	timer := time.NewTimer(check)
	defer timer.Stop()
	for ctx.Err() == nil {
		sleep := check
		for i, c := range chores {
			now, s := k.now(), &setbacks[i]
			at := c.due(now)
			if at.IsZero() {
				continue
			}
			// A retry that is further off than its delay was set before the clock stepped back.
			if wait := s.retry.Sub(now); wait > 0 && wait <= max(s.delay, upkeepRetryFirst) && s.retry.After(at) {
				at = s.retry
			}
			if at.After(now) {
				sleep = min(sleep, at.Sub(now))
				continue
			}
			sleep = 0
			switch err := c.run(ctx); {
			case err == nil || ctx.Err() != nil:
				*s = setback{}
			case errors.Is(err, errNotNow):
				s.retry = k.now().Add(upkeepRetryFirst)
			default:
				s.delay = min(max(2*s.delay, upkeepRetryFirst), upkeepRetryLongest)
				s.retry = k.now().Add(s.delay)
				k.metrics.upkeepFailures.Inc()
				if time.Since(reported) >= reportEvery {
					reported = time.Now()
					k.logger.Warn(what+" has failed, and will be tried again", "reason", err)
				}
			}
		}
		timer.Reset(sleep)
		select {
		case <-woken:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

// earliest takes a zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

package lakewriter

import (
	"context"
	"errors"
	"slices"
	"time"

	"lakeward/internal/repair"
	"lakeward/internal/sleep"
	"lakeward/wal"
)

// A hush ends by itself after hushSpan, so that the death of whoever asked for it
// stops no commits for long. It is asked for again several times within that.
const (
	hushSpan, hushRenewal = 3 * time.Second, time.Second
	hushPoll              = 20 * time.Millisecond
)

// Cluster is what a Writer needs of the other nodes, if their lanes write the same tables.
// Only Hush may wait, and none of its methods may call the Writer before it returns. No record's
// safety rests on any of them: commits and upkeep are ordered by the store alone.
type Cluster interface {
	// Informed is closed once Orders and the topics' settings are those of the cluster.
	Informed() <-chan struct{}
	// Orders returns what operators have asked of a table. Reconfigure announces a change.
	Orders(table string) Orders
	// Leads reports whether a lane should do a table's upkeep and keep its catalog entry.
	Leads(lane int32, table string) bool
	// Tell passes news on to Tend of the Writer that leads the table. It may be lost.
	Tell(table string, news News)
	// Rouse has some node attach a lane, unless one has it.
	Rouse(lane int32)
	// Hush calls Hush of every Writer, as far as it can.
	Hush(ctx context.Context, table string, span time.Duration)
}

// Orders hold for all lanes of a table, also for those that nobody holds at the time.
type Orders struct {
	Paused bool
	// Accepted rises each time an operator resumes the table while it is parked.
	Accepted int64
}

// News is what a lane has done to a table.
type News struct {
	// Version is the table's after the lane's last confirmed commit, or 0.
	Version int64 `json:"version,omitempty"`
	// RejectedCommits counts the commits to its rejected table.
	RejectedCommits int64 `json:"rejected_commits,omitempty"`
	// Reshaped says that its schema has changed.
	Reshaped bool `json:"reshaped,omitempty"`
}

// Tend makes an attached log look after a table that other lanes write, for as long
// as it leads it. The log need never get a record for it.
func (w *Writer) Tend(log *wal.Log, name string, news News) {
	a := w.attachmentOf(log)
	if a == nil {
		return
	}
	a.notify(name)
	a.mu.Lock()
	t := a.tables[name]
	a.mu.Unlock()
	if t == nil || news == (News{}) {
		return
	}
	t.mu.Lock()
	t.heard = heard{max(t.heard.version, news.Version), t.heard.reshaped || news.Reshaped, time.Now()}
	if news.Version > 0 {
		t.health.version = max(t.health.version, news.Version)
	}
	t.mu.Unlock()
	t.keeper.rejectedCommits.Add(news.RejectedCommits)
	signal(t.keeper.wakeCompactor)
	signal(t.keeper.wakeCleaner)
}

// heard is the other lanes' news of a table.
type heard struct {
	version int64
	// reshaped is set until the catalog's entry is next checked.
	reshaped bool
	at       time.Time
}

// Hush keeps new commits from a table for a few seconds at most, or lets them go on if span
// is zero. A change of types replaces all files in one commit, which any other would undo.
func (w *Writer) Hush(name string, span time.Duration) {
	_ = w.each(name, func(t *table) error {
		t.hushedUntil.Store(new(time.Now().Add(min(span, hushSpan))))
		return nil
	})
}

// DropNotices forgets those of a table's notices that are still as given, after a repair on another node.
func (w *Writer) DropNotices(ctx context.Context, name string, mended []repair.Notice) error {
	return w.each(name, func(t *table) error {
		return t.dropNotices(ctx, func(n repair.Notice) bool {
			n.Command = t.mendCommand(n)
			return slices.Contains(mended, n)
		})
	})
}

func (t *table) orders() Orders {
	if t.cluster == nil {
		return Orders{}
	}
	return t.cluster.Orders(t.name)
}

// isPaused takes the table's progress, whose own pause is that of a single node.
func (t *table) isPaused(p progress) bool { return p.Paused || t.orders().Paused }

func (t *table) leads() bool { return t.cluster == nil || t.cluster.Leads(t.lane, t.name) }

func (t *table) tell(news News) {
	if t.cluster != nil {
		t.cluster.Tell(t.name, news)
	}
}

// awaitOrders keeps a node that has just joined from committing to a paused table, or with old settings.
func (t *table) awaitOrders(ctx context.Context) error {
	if t.cluster == nil || isClosed(t.cluster.Informed()) {
		return nil
	}
	select {
	case <-t.cluster.Informed():
		return nil
	case <-t.draining:
		return errors.New("the topics' definitions have not been read from the lake yet")
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *table) hushed() bool {
	until := t.hushedUntil.Load()
	return until != nil && time.Now().Before(*until)
}

func (t *table) awaitHush(ctx context.Context) error {
	for t.hushed() {
		if err := sleep.For(ctx, hushPoll); err != nil {
			return err
		}
	}
	return nil
}

// hushOthers asks the other lanes to hold their commits back, until release is called.
func (t *table) hushOthers(ctx context.Context) (release func()) {
	if t.cluster == nil {
		return func() {}
	}
	ask := func(ctx context.Context, span time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, hushRenewal)
		defer cancel()
		t.cluster.Hush(ctx, t.name, span)
	}
	ask(ctx, hushSpan)
	renewing, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for sleep.For(renewing, hushRenewal) == nil {
			ask(renewing, hushSpan)
		}
	}()
	return func() {
		stop()
		<-stopped
		ask(ctx, 0)
	}
}

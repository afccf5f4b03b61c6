package lakewriter

import (
	"context"
	"sync"
	"time"

	"lakeward/internal/sleep"
)

const (
	// A table lags if a record is not committed within two intervals and lagGrace.
	lagGrace = 2 * time.Second
	// While a table lags, a job waits to begin, but only for so long. From then on,
	// and whenever all workers are busy, it rests restFactor times as long as it works.
	deferMax, deferStep = 30 * time.Second, 100 * time.Millisecond
	restFactor, restMax = 3, 2 * time.Second
)

// yieldingGate admits one. Upkeep only borrows it: to all others it is then as good as
// free, and they take it back by ending the borrower's context. The zero value is open.
type yieldingGate struct {
	mu sync.Mutex
	// left is nil if the gate is open, and closed when its holder leaves.
	left chan struct{}
	// endLoan is set if the holder is a borrower.
	endLoan context.CancelFunc
	waiting int
}

// take enters if it can. It waits for a borrower, and if patient for any holder.
func (g *yieldingGate) take(ctx context.Context, patient bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting++
	defer func() { g.waiting-- }()
	for g.left != nil {
		if g.endLoan != nil {
			g.endLoan()
		} else if !patient {
			return false
		}
		left := g.left
		g.mu.Unlock()
		err := awaitClose(ctx, left)
		g.mu.Lock()
		if err != nil {
			return false
		}
	}
	g.left = make(chan struct{})
	return true
}

func (g *yieldingGate) enter(ctx context.Context) error {
	if !g.take(ctx, true) {
		return ctx.Err()
	}
	return nil
}

func (g *yieldingGate) tryEnter() bool { return g.take(context.Background(), false) }

// borrow enters if nobody has or wants the gate. The context ends when somebody does.
func (g *yieldingGate) borrow(ctx context.Context) (_ context.Context, lent bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.left != nil || g.waiting > 0 {
		return ctx, false
	}
	g.left = make(chan struct{})
	ctx, g.endLoan = context.WithCancel(ctx)
	return ctx, true
}

func (g *yieldingGate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.endLoan != nil {
		g.endLoan()
	}
	close(g.left)
	g.left, g.endLoan = nil, nil
}

func (g *yieldingGate) full() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.left != nil && g.endLoan == nil
}

// recall ends a loan, if there is one, and waits for the borrower to leave.
func (g *yieldingGate) recall(ctx context.Context) error {
	g.mu.Lock()
	left, endLoan := g.left, g.endLoan
	g.mu.Unlock()
	if endLoan == nil {
		return nil
	}
	endLoan()
	return awaitClose(ctx, left)
}

// outlast waits until the present holder, if there is one, has left.
func (g *yieldingGate) outlast(ctx context.Context) error {
	g.mu.Lock()
	left := g.left
	g.mu.Unlock()
	if left == nil {
		return nil
	}
	return awaitClose(ctx, left)
}

func awaitClose(ctx context.Context, c <-chan struct{}) error {
	select {
	case <-c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lagWatch is where the topic ended at some time. The table's mu guards it.
type lagWatch struct {
	end int64
	at  time.Time
}

// watchLag is called as commits go by, so a table that is stuck, which no rest would help, never counts.
func (k *keeper) watchLag() {
	end, now := k.log.Extent(k.name).End, time.Now()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.health.committed >= k.lag.end {
		k.lag = lagWatch{end, now}
	} else if allowed := 2*k.stretched(k.interval) + lagGrace; now.Sub(k.lag.at) > allowed {
		k.gates.laggingUntil.Store(now.Add(min(allowed, deferMax)).UnixNano())
	}
}

func (k *keeper) lagging() bool { return time.Now().UnixNano() < k.gates.laggingUntil.Load() }

// inTurn runs a job once the lake's other tables have had theirs.
func (k *keeper) inTurn(ctx context.Context, g gate, job func() error) error {
	for waited := time.Duration(0); waited < deferMax && k.lagging(); waited += deferStep {
		if err := sleep.For(ctx, deferStep); err != nil {
			return err
		}
	}
	return g.do(ctx, job)
}

// ease is called between the steps of a job, with the time that the last one took.
func (k *keeper) ease(ctx context.Context, worked time.Duration) error {
	if k.lagging() || len(k.workers.idle) == 0 {
		return sleep.For(ctx, min(restFactor*worked, restMax))
	}
	return ctx.Err()
}

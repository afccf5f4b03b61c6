package homes

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"lakeward/internal/cluster/coordination"
	"lakeward/internal/idempotency"
	"lakeward/internal/store"
	"lakeward/internal/warn"
	"lakeward/wal"
)

var (
	// ErrAbsent is a unit that no lane has.
	ErrAbsent = errors.New("no lane has it")
	// ErrExists is a unit that was to be new.
	ErrExists = errors.New("a lane has it already")
	// ErrFull is a unit for which this lane has no room yet.
	ErrFull = errors.New("this node has no room for it")

	errRaced = errors.New("another move came first")
)

// Options configures New. Those with a default may be zero.
type Options struct {
	// Pool is the pool's id.
	Pool string
	// Lane and Log are the node's own.
	Lane int
	Log  *wal.Log
	// Directory records each unit's home.
	Directory coordination.Client
	// Call has Serve run on a lane, wherever that is held. It may run more than once.
	Call func(ctx context.Context, lane int, request []byte) ([]byte, error)
	// Lanes lists the lanes that the lake has, held or not.
	Lanes func(context.Context) ([]int, error)
	// Leads reports whether this node is the one to clean up for the pool.
	Leads func() bool
	// Lake holds the claims on idempotency keys.
	Lake store.Store
	// Lease is the pool's. Every wait of a move is in proportion to it.
	Lease time.Duration

	// UnitsMax bounds a lane's producers, frozen copies included: 100,000. The other kinds may have twice as many.
	UnitsMax int
	// Expiry is how long an idle producer keeps its home: 24 hours.
	Expiry time.Duration
	// KeysMax bounds a lane's idempotency keys: 100,000,000.
	KeysMax int64

	Now        func() time.Time
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Homes is one node's part in moves. It is safe for concurrent use.
//
// The directory names each unit's home lane and a generation, which rises with every
// swap. A lane uses a unit only after a swap of its own, and nobody swaps a generation
// away before its lane has durably released it. So the copy that a release returns is
// either the unit's latest state, or belongs to a generation whose swap must fail.
type Homes struct {
	options Options
	own     *lane

	// takenLock is a channel since it is held while a log syncs.
	takenLock chan struct{}
	taken     map[*wal.Log]*lane

	mu      sync.Mutex
	flights map[Unit]*flight

	rebuilding chan struct{} // a lock
	crowded    chan struct{} // signals that the own lane has reached its limit
	running    context.Context
	stop       context.CancelFunc
	workers    sync.WaitGroup

	moves, failures *prometheus.CounterVec
	warn.Limiter
}

// New reads the own lane's records. Serve works from then on, and the rest after Start.
func New(o Options) (_ *Homes, err error) {
	o.UnitsMax, o.Expiry, o.KeysMax = cmp.Or(o.UnitsMax, 100_000), cmp.Or(o.Expiry, 24*time.Hour), cmp.Or(o.KeysMax, 100_000_000)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	h := &Homes{
		options: o, takenLock: make(chan struct{}, 1), taken: map[*wal.Log]*lane{}, flights: map[Unit]*flight{},
		rebuilding: make(chan struct{}, 1), crowded: make(chan struct{}, 1), Limiter: warn.Limiter{Logger: o.Logger},
	}
	if h.own, err = loadLane(o.Lane, o.Log, &h.options); err != nil {
		return nil, err
	}
	counter := func(name, help string) *prometheus.CounterVec {
		c := promauto.With(o.Registerer).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"kind"})
		for _, kind := range []Kind{Producer, Stream, Cursors} {
			c.WithLabelValues(string(kind))
		}
		return c
	}
	h.moves = counter("lakeward_cluster_moves_total", "Producers, persistent streams and topics' cursors that came here from another lane.")
	h.failures = counter("lakeward_cluster_move_failures_total", "Attempts at a move or a first claim that failed.")
	return h, nil
}

// Start gives the own lane its keeper, which has loaded all of the log's state, and takes
// from it what is not at home. What a single node has left in the log is at home.
func (h *Homes) Start(k Keeper) {
	l, enrolled := h.own, true
	l.log.Append(func(tx *wal.Tx) {
		for _, u := range k.Units() {
			if r := l.records[u]; r == nil {
				r = l.record(u)
				r.resident, r.generation, enrolled = true, inherited, false
				l.save(tx, u, r)
			} else if !r.resident {
				k.Evict(u)
			}
		}
		l.keeper = k
	})
	h.running, h.stop = context.WithCancel(context.Background())
	h.workers.Go(func() { h.tend(h.running, enrolled) })
	h.workers.Go(func() { h.tendPool(h.running) })
}

// Stop ends this node's own moves. Serve goes on working.
func (h *Homes) Stop() {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	h.workers.Wait()
}

// Pool is the pool's id.
func (h *Homes) Pool() string { return h.options.Pool }

// Lane is the number of the own lane.
func (h *Homes) Lane() int { return h.own.number }

// Keys is the own lane's table of idempotency keys.
func (h *Homes) Keys() *idempotency.Table { return h.own.keys }

// Here reports whether a unit is at home in the own lane, for as long as its append runs.
func (h *Homes) Here(tx *wal.Tx, u Unit) bool {
	r := h.own.records[u]
	if r == nil || !r.resident {
		return false
	}
	if now := h.options.Now().UnixMilli(); now-r.usedMillis >= usedPrecision.Milliseconds() {
		r.usedMillis = now
		h.own.save(tx, u, r)
	}
	return true
}

// Forget drops what is known of a lane that was taken over, after its last call.
func (h *Homes) Forget(log *wal.Log) {
	h.takenLock <- struct{}{}
	defer func() { <-h.takenLock }()
	delete(h.taken, log)
}

func (h *Homes) laneOf(number int, log *wal.Log) (*lane, error) {
	if log == h.own.log {
		return h.own, nil
	}
	h.takenLock <- struct{}{}
	defer func() { <-h.takenLock }()
	if l := h.taken[log]; l != nil {
		return l, nil
	}
	l, err := loadLane(number, log, &h.options)
	if err == nil {
		h.taken[log] = l
	}
	return l, err
}

package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lakeward/internal/cluster/coordination"
	"lakeward/internal/store"
	"lakeward/internal/warn"
	"lakeward/wal"
)

// beatsPerLease is how often in a lease's term a member renews it, looks at the pool and tries the store.
const beatsPerLease = 5

var (
	errInDoubt = errors.New("etcd has not confirmed this node's lease")
	errLeaving = errors.New("this node is leaving the pool")
)

// Lane is a lane that this node holds.
type Lane interface {
	Log() *wal.Log
	Number() int
	Epoch() int64
}

// Claimed is a lane as the store's side gives it.
type Claimed interface {
	Log() *wal.Log
	Epoch() int64
	// Abandon fails the log at once. Close must still follow.
	Abandon(cause error)
	Close() error
}

// Hooks tell a part of the node about lanes that are taken over. Either may be nil.
type Hooks struct {
	// Acquired runs before any call reaches the lane, in the order of registration.
	Acquired func(Lane) error
	// Releasing runs after the lane's last call, in the reverse order. Its context has
	// already ended if the lane is lost or given up with records left.
	Releasing func(context.Context, Lane) error
}

// Options configures Join. All but Directories are required.
type Options struct {
	Client    coordination.Client
	Transport Transport
	// Lake is the store that holds the lanes.
	Lake store.Store
	// Directories are the topics' other lakes that are no object stores, by path.
	Directories map[string]store.Store
	Lease       time.Duration
	// Claim seals a lane's previous epoch, and opens its log.
	Claim func(ctx context.Context, number int, own bool) (Claimed, error)
	// Damaged tells the failures of Claim that lie in the lane itself. No node has to wait for such a lane.
	Damaged func(error) bool
	// Survey returns the bytes that each lane in the lake has yet to commit.
	Survey func(context.Context) (map[int]int64, error)
	// TakeoversMax bounds the lanes that are held beside the node's own. One of
	// them is taken on whatever its size, and more as far as TakeoverBytes reaches.
	TakeoversMax  int
	TakeoverBytes int64
	Metrics       *Metrics
	Logger        *slog.Logger
}

// Member is a node's part in a pool, for as long as it keeps one lane of its own. If
// that is lost, its log fails, and the node leaves and joins again as a new Member.
//
// The owner calls Join, then Handle and Hook, then Start, and at last Leave. The other
// methods are safe for concurrent use at any time after Join. mu is never held across
// a call to etcd, the store, a peer, a hook or a handler.
type Member struct {
	options  Options
	id       string
	poolID   string
	beat     time.Duration
	warnings *warn.Limiter
	handlers map[string]Handler
	hooks    []Hooks
	own      *holding

	// alive ends last, unless the store is out of reach: the lease is kept until every lane has been let go.
	alive   context.Context
	end     context.CancelFunc
	keepers sync.WaitGroup
	takers  sync.WaitGroup
	// started is closed by Start, and leaving by Leave.
	started, leaving chan struct{}
	// releasing bounds the draining of taken-over lanes, and may be read once leaving is closed.
	releasing context.Context

	// storeSteady says that something has got through to the store in each of the last beats.
	storeSteady atomic.Bool

	mu    sync.Mutex
	lease coordination.Lease
	// sureUntil is the earliest moment at which the lease can lapse.
	sureUntil time.Time
	// ownLease is the one under which etcd names this node as its lane's holder.
	ownLease coordination.Lease
	// reticentUntil holds takeovers back while other nodes may be regaining their lanes.
	reticentUntil time.Time
	record        []byte
	heard         map[string]heard
	held          map[int]*holding
	shunned       map[int]shunning
	view          view
	rosters       []roster
	// changed is closed, and replaced, when view or held changes.
	changed chan struct{}
}

// nodeID is the same for all the members that one process becomes.
func nodeID(address string) string {
	sum := sha256.Sum256([]byte(address))
	return hex.EncodeToString(sum[:8])
}

// Own returns the node's own lane.
func (m *Member) Own() Lane { return m.own }

// PoolID names the pool, and its lake. It is the same on all nodes, for ever.
func (m *Member) PoolID() string { return m.poolID }

// Client returns the pool's etcd. The key "pool", and those under "lakes/", "nodes/" and "lanes/", are taken.
func (m *Member) Client() coordination.Client { return m.options.Client }

// Hook adds hooks. It must come before Start.
func (m *Member) Hook(h Hooks) { m.hooks = append(m.hooks, h) }

// Start begins to answer calls and to take lanes over.
func (m *Member) Start() {
	close(m.started)
	m.keepers.Go(m.recall)
}

// Ready returns nil while the node is sure that the pool counts its lane as its own.
// A node that is not sure may go on acknowledging, since only a seal ends that.
func (m *Member) Ready() error {
	if err := m.own.Log().Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.sure() {
		return errInDoubt
	}
	return nil
}

// sure requires mu.
func (m *Member) sure() bool { return m.ownLease == m.lease && time.Now().Before(m.sureUntil) }

// Held returns the node's own lane, and then those that it has taken over, by number.
// One of those can be closed at any moment; only a Handler is safe from that.
func (m *Member) Held() []Lane {
	m.mu.Lock()
	defer m.mu.Unlock()
	lanes := []Lane{m.own}
	for _, number := range slices.Sorted(maps.Keys(m.held)) {
		if h := m.held[number]; h.open && h != m.own {
			lanes = append(lanes, h)
		}
	}
	return lanes
}

// Leave gives up every lane, and then the lease. Taken-over lanes are drained for as long
// as ctx lasts. stop is called after the own lane's last call, and before its log is closed.
// Leave returns the error of closing that log.
func (m *Member) Leave(ctx context.Context, stop func()) error {
	m.mu.Lock()
	m.releasing = ctx
	close(m.leaving)
	m.mu.Unlock()
	// Taken-over lanes need the topics and schemas whose copies are in the own one.
	m.takers.Wait()
	m.shut(m.own)
	stop()
	err := m.close(m.own)
	m.quit()
	return err
}

// quit ends the lease, which frees all that was held under it at once.
func (m *Member) quit() {
	m.end()
	m.keepers.Wait()
	m.options.Metrics.follow(nil)
	m.revoke()
}

func (m *Member) revoke() {
	ctx, cancel := context.WithTimeout(context.Background(), m.beat)
	defer cancel()
	if err := m.options.Client.Revoke(ctx, m.currentLease()); err != nil {
		m.options.Logger.Warn("cannot end the lease; it lapses by itself", "cause", err)
	}
}

// lose fails the own lane's log, which is how the member's owner hears of it.
func (m *Member) lose(cause error) { m.own.claimed.Abandon(cause) }

// announce requires mu.
func (m *Member) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// briefly bounds one call to etcd, such that another fits in the lease.
func (m *Member) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 2*m.beat)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// pause waits for d, or for wake, and reports whether ctx still lasts.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-wake:
	}
	return ctx.Err() == nil
}

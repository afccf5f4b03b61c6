package lakewriter

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/config"
	"lakeward/internal/store"
)

// lanesRig is nodes with a writer and a lane each, on one lake whose clock a test moves on. It is their Cluster.
type lanesRig struct {
	*keptRig
	// as, if set, is the Cluster of the nodes that join.
	as             Cluster
	informed       chan struct{}
	leader, roused atomic.Int32
	orders         atomic.Pointer[Orders]

	nodesMu sync.Mutex
	nodes   map[int32]*rig
}

func newLanesRig(t *testing.T) *lanesRig {
	r := &lanesRig{keptRig: newKeptRig(t), informed: make(chan struct{}), nodes: map[int32]*rig{}}
	close(r.informed)
	r.leader.Store(-1)
	r.orders.Store(&Orders{})
	return r
}

func (r *lanesRig) Informed() <-chan struct{}       { return r.informed }
func (r *lanesRig) Orders(string) Orders            { return *r.orders.Load() }
func (r *lanesRig) Leads(lane int32, _ string) bool { return lane == r.leader.Load() }

func (r *lanesRig) Rouse(lane int32) { r.roused.Store(lane) }

func (r *lanesRig) each(do func(lane int32, n *rig)) {
	r.nodesMu.Lock()
	defer r.nodesMu.Unlock()
	for lane, n := range r.nodes {
		do(lane, n)
	}
}

func (r *lanesRig) Tell(table string, news News) {
	r.each(func(lane int32, n *rig) {
		if lane == r.leader.Load() {
			n.writer.Tend(n.log, table, news)
		}
	})
}

func (r *lanesRig) Hush(_ context.Context, table string, span time.Duration) {
	r.each(func(_ int32, n *rig) { n.writer.Hush(table, span) })
}

func (r *lanesRig) order(orders Orders) {
	r.orders.Store(&orders)
	r.each(func(_ int32, n *rig) { n.writer.Reconfigure("t") })
}

// join starts a node on a lane's data, or on a new lane if that is nil.
func (r *lanesRig) join(lane int32, data *vfs.MemFS) *rig {
	n := newRig(r.T)
	if n.lake, n.settings = r.lake, r.settings; data != nil {
		n.data = data
	}
	cluster := r.as
	if cluster == nil {
		cluster = r
	}
	n.openLog()
	n.writer = New(Options{
		Store:    func(string) store.Store { return datedStore{hookedStore{n.store(), &n.hook}, r.keptRig} },
		Settings: func(string) config.Topic { return n.settings }, MemoryBytes: 16 << 20, Cluster: cluster,
		Now: func() time.Time { return r.timeOf(time.Now()) },
	})
	r.must(n.writer.Attach(n.log, lane))
	r.nodesMu.Lock()
	defer r.nodesMu.Unlock()
	r.nodes[lane] = n
	r.Cleanup(func() { r.forget(n) })
	return n
}

func (r *lanesRig) forget(n *rig) {
	r.each(func(lane int32, other *rig) {
		if other == n {
			delete(r.nodes, lane)
		}
	})
}

// die returns what a taker gets.
func (r *lanesRig) die(n *rig) *vfs.MemFS {
	r.forget(n)
	n.kill()
	return n.data
}

// settle is keptRig's, for one node.
func (r *lanesRig) settle(n *rig) { (&keptRig{rig: n}).settle() }

func (r *lanesRig) pass(n *rig, hours int) {
	for ; hours > 0; hours -= 7 {
		r.leap(min(hours, 7))
		r.settle(n)
	}
}

func (r *lanesRig) until(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("never: %s", what)
		}
	}
}

// expectIDs is expect for the column id, in any order.
func (r *lanesRig) expectIDs(want ...string) {
	r.Helper()
	got := r.column("t", "id")
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		r.Fatalf("the ids are %q, want %q", got, want)
	}
}

// holdCommit keeps a node's next commit to a table from the store until release is called.
func holdCommit(n *rig, dir string) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	n.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "put" && strings.HasPrefix(name, dir+"/_delta_log/") {
			arrive()
			if err := awaitClose(ctx, released); err != nil {
				return err
			}
		}
		return call()
	})
	return arrived, func() { close(released) }
}

// countFiles counts the data files that a node begins from now on, beside its hook.
func countFiles(n *rig) *atomic.Int64 {
	count, inner := new(atomic.Int64), n.hook.Load()
	n.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "create" && strings.HasPrefix(name, "t/part-") {
			count.Add(1)
		}
		if inner == nil {
			return call()
		}
		return (*inner)(ctx, op, name, call)
	})
	return count
}

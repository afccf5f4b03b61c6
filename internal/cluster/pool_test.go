package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/lane"
	"lakeward/internal/store"
	"lakeward/wal"
)

const (
	lease = 5 * time.Second
	beat  = lease / beatsPerLease
)

var errKilled = errors.New("killed")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pool is real lanes on a simulated etcd, in simulated time.
type pool struct {
	*testing.T
	etcd *simulated.Server
	lake store.Store
	// stuck keeps takers from draining.
	stuck atomic.Bool

	mu      sync.Mutex
	started int
	callees map[string]Callee
	// takeovers counts by lane, and committed lists the records that takers have drained.
	takeovers map[int]int
	committed []string
}

func inPool(t *testing.T, test func(*pool)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		test(&pool{T: t, etcd: simulated.New(), lake: store.Local(vfs.NewMem(), "/lake"), callees: map[string]Callee{}, takeovers: map[int]int{}})
	})
}

// within waits for a condition, for at most the given simulated time.
func (p *pool) within(limit time.Duration, what string, condition func() bool) {
	p.Helper()
	for end := time.Now().Add(limit); !condition(); time.Sleep(beat / 20) {
		if time.Now().After(end) {
			p.Fatalf("not within %v: %s", limit, what)
		}
	}
}

func (p *pool) taken(number int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.takeovers[number]
}

func (p *pool) hasCommitted(want string) func() bool {
	return func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return fmt.Sprint(p.committed) == want
	}
}

// process is one node. It is its own transport, and its own way to the lake.
type process struct {
	*Member
	store.Store
	pool    *pool
	name    string
	etcd    *simulated.Client
	disk    vfs.FS
	options Options
	// storeDelay holds up reads and puts, and frozen all calls to the node.
	storeDelay atomic.Int64
	frozen     atomic.Bool
	left       bool
}

func (p *pool) prepare() *process {
	p.started++
	n := &process{Store: p.lake, pool: p, name: "node-" + strconv.Itoa(p.started), etcd: p.etcd.Connect(), disk: vfs.NewMem()}
	logger := slog.New(slog.DiscardHandler)
	if testing.Verbose() {
		logger = slog.New(slog.NewTextHandler(p.Output(), nil)).With("process", n.name)
	}
	n.options = Options{
		Client: n.etcd, Transport: wire{n}, Lake: n, Lease: lease, TakeoversMax: 2, TakeoverBytes: 1 << 20,
		Metrics: NewMetrics(prometheus.NewRegistry()), Logger: logger, Damaged: lane.Damaged,
		Claim: func(ctx context.Context, number int, _ bool) (Claimed, error) {
			l, err := lane.Claim(ctx, n, number, "/data/"+strconv.Itoa(number), lane.Options{WAL: wal.Options{FS: n.disk, MemoryBytes: 1}})
			if err != nil {
				return nil, err
			}
			return l, nil
		},
		Survey: func(ctx context.Context) (map[int]int64, error) {
			lanes, err := lane.Survey(ctx, n)
			sizes := map[int]int64{}
			for _, l := range lanes {
				sizes[l.Number] = l.BacklogBytes
			}
			return sizes, err
		},
	}
	return n
}

func (p *pool) start() *process { return p.prepare().join() }

func (n *process) join() *process {
	p := n.pool
	p.Helper()
	var err error
	n.Member, err = Join(p.Context(), n.options)
	must(p.T, err)
	n.left = false
	p.Cleanup(n.leave)
	n.Handle("who", func(_ context.Context, held Lane, request []byte) ([]byte, error) {
		if string(request) == "fail" {
			return nil, errors.New("as asked")
		}
		return fmt.Appendf(nil, "%s has %d in %d", n.name, held.Log().Extent("t").End, held.Number()), nil
	})
	n.Hook(Hooks{Acquired: func(l Lane) error {
		p.mu.Lock()
		p.takeovers[l.Number()]++
		p.mu.Unlock()
		if p.stuck.Load() {
			return nil
		}
		return p.drain(l)
	}})
	n.Start()
	return n
}

func (p *pool) drain(l Lane) error {
	extent := l.Log().Extent("t")
	if extent.Start == extent.End {
		return nil
	}
	err := l.Log().Read("t", extent.Start, extent.End, func(e wal.Entry) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.committed = append(p.committed, string(e.Data))
		return true
	})
	return errors.Join(err, l.Log().Append(func(tx *wal.Tx) { tx.Trim("t", extent.End) }).Wait(context.Background()))
}

func (n *process) produce(record string) error {
	return n.Own().Log().Append(func(tx *wal.Tx) { tx.Add("t", 1, []byte(record)) }).Wait(context.Background())
}

func (n *process) holding(record string) *process {
	n.pool.Helper()
	must(n.pool.T, n.produce(record))
	return n
}

func (n *process) leave() {
	if !n.left {
		n.left = true
		_ = n.Leave(context.Background(), func() {})
	}
}

// kill tells nobody, and takes no simulated time.
func (n *process) kill() {
	n.etcd.Intercept(func(context.Context, simulated.Call) simulated.Fate { return simulated.Lost })
	n.lose(errKilled)
	n.leave()
}

func (n *process) lanes() (numbers []int) {
	for _, l := range n.Held() {
		numbers = append(numbers, l.Number())
	}
	return numbers
}

func (n *process) holds(want string) func() bool {
	return func() bool { return fmt.Sprint(n.lanes()) == want }
}

func (n *process) lost() bool { return n.Own().Log().Err() != nil }

func (n *process) ask(number int) string {
	ctx, cancel := context.WithTimeout(context.Background(), 4*lease)
	defer cancel()
	answer, err := n.Call(ctx, number, "who", nil)
	if err != nil {
		return err.Error()
	}
	return string(answer)
}

func (n *process) reachStore(ctx context.Context) error {
	pause(ctx, time.Duration(n.storeDelay.Load()), nil)
	return ctx.Err()
}

func (n *process) Get(ctx context.Context, name string) ([]byte, error) {
	if err := n.reachStore(ctx); err != nil {
		return nil, err
	}
	return n.Store.Get(ctx, name)
}

func (n *process) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if err := n.reachStore(ctx); err != nil {
		return err
	}
	return n.Store.PutIfAbsent(ctx, name, data)
}

type wire struct{ *process }

func (w wire) Address() string { return w.name }

func (w wire) Serve(ctx context.Context, c Callee) {
	set := func(c Callee) {
		w.pool.mu.Lock()
		defer w.pool.mu.Unlock()
		w.pool.callees[w.name] = c
	}
	set(freezable{c, &w.frozen})
	<-ctx.Done()
	set(nil)
}

func (w wire) Call(ctx context.Context, address string, request []byte) ([]byte, error) {
	w.pool.mu.Lock()
	c := w.pool.callees[address]
	w.pool.mu.Unlock()
	if c == nil || !c.Admits(ctx, w.name) {
		return nil, errors.New("refused")
	}
	answer := c.Answer(ctx, request)
	return answer, ctx.Err()
}

type freezable struct {
	Callee
	frozen *atomic.Bool
}

func (f freezable) Answer(ctx context.Context, request []byte) []byte {
	if f.frozen.Load() {
		<-ctx.Done()
		return nil
	}
	return f.Callee.Answer(ctx, request)
}

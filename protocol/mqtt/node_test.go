package mqtt

import (
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"lakeward/broker"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/homes"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

// node is a WAL, a broker and a door on loopback, over a disk whose syncs can
// be held up or failed, and with a clock for sessions that can be put forward.
type node struct {
	t        testing.TB
	disk     *vfs.MemFS
	broker   broker.Options
	door     Options
	pooled   bool
	log      *wal.Log
	server   *Server
	address  string
	registry *prometheus.Registry
	syncGate sync.RWMutex
	failSync atomic.Bool
	noSpace  atomic.Bool
	ahead    atomic.Int64
	stopDoor func()
}

func start(t testing.TB, n *node) *node {
	n.t, n.registry = t, prometheus.NewRegistry()
	if n.disk == nil {
		n.disk = vfs.NewCrashableMem()
	}
	if n.broker.Lake == nil {
		n.broker.Lake = store.Local(vfs.NewMem(), "/lake")
	}
	n.broker.Registerer, n.door.Registerer = n.registry, n.registry
	n.door.now = func() time.Time { return time.Now().Add(time.Duration(n.ahead.Load())) }
	var err error
	n.log, err = wal.Open("data", wal.Options{MemoryBytes: 24 << 20, FS: errorfs.Wrap(n.disk, errorfs.InjectorFunc(n.inject))})
	must(t, err)
	if n.pooled {
		n.broker.Homes, err = homes.New(homes.Options{Log: n.log, Directory: simulated.New().Connect(), Lease: time.Second})
		must(t, err)
	}
	b, err := broker.New(n.log, n.broker)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	n.address, n.server = listener.Addr().String(), NewServer(b, n.door)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- n.server.Serve(ctx, listener) }()
	n.stopDoor = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		n.stopDoor()
		n.awaitMetric(0, "lakeward_request_memory_bytes")
		must(t, b.Close())
		_ = n.log.Close()
	})
	return n
}

func (n *node) inject(op errorfs.Op) error {
	if op.Kind == errorfs.OpFileWrite && n.noSpace.Load() {
		return syscall.ENOSPC
	}
	if op.Kind != errorfs.OpFileSyncData || !strings.HasSuffix(op.Path, ".log") {
		return nil
	}
	n.syncGate.RLock()
	defer n.syncGate.RUnlock()
	if n.failSync.Load() {
		return errorfs.ErrInjected
	}
	return nil
}

func (n *node) holdSyncs() (release func()) {
	n.syncGate.Lock()
	release = sync.OnceFunc(n.syncGate.Unlock)
	n.t.Cleanup(release)
	return release
}

// afterPowerLoss starts a node on what has been synced.
func (n *node) afterPowerLoss(downtime time.Duration) *node {
	next := &node{disk: n.disk.CrashClone(vfs.CrashCloneCfg{}), broker: n.broker, door: n.door}
	next.ahead.Store(n.ahead.Load() + int64(downtime))
	return start(n.t, next)
}

// metric sums the series that have all the given label values.
func (n *node) metric(name string, labels ...string) (sum float64) {
	families, err := n.registry.Gather()
	must(n.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			matches := 0
			for _, label := range m.GetLabel() {
				if slices.Contains(labels, label.GetValue()) {
					matches++
				}
			}
			if family.GetName() == name && matches == len(labels) {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func (n *node) await(what string, condition func() bool) {
	n.t.Helper()
	for deadline, tick := time.Now().Add(patience), time.Tick(2*time.Millisecond); !condition(); <-tick {
		if time.Now().After(deadline) {
			n.t.Fatal("timed out waiting for " + what)
		}
	}
}

func (n *node) awaitMetric(want int, name string, labels ...string) {
	n.t.Helper()
	n.await(name+" "+strings.Join(labels, " "), func() bool { return n.metric(name, labels...) == float64(want) })
}

func (n *node) awaitDrop(reason string) {
	n.t.Helper()
	n.await("a drop for "+reason, func() bool { return n.metric("lakeward_mqtt_connections_dropped_total", reason) > 0 })
}

func (n *node) sync() { must(n.t, n.log.Append(func(*wal.Tx) {}).Wait(n.t.Context())) }

// visit shows a table's records, once all that is appended is durable. It returns the number of entries.
func (n *node) visit(table string, visit func(entry.Entry, *entry.Record)) (entries int) {
	n.sync()
	var reader entry.Reader
	must(n.t, n.log.Read(table, n.log.Extent(table).Start, math.MaxInt64, func(stored wal.Entry) bool {
		e, err := entry.Parse(stored.Data)
		must(n.t, errors.Join(err, reader.Reset(e)))
		for record := (entry.Record{}); reader.Next(&record); {
			visit(e, &record)
		}
		entries++
		return true
	}))
	return entries
}

// values returns a table's values, joined by spaces.
func (n *node) values(table string) string {
	var values []string
	n.visit(table, func(_ entry.Entry, r *entry.Record) { values = append(values, string(r.Value)) })
	return strings.Join(values, " ")
}

func (n *node) awaitValues(table, want string) {
	n.t.Helper()
	n.await("the values "+want, func() bool { return n.values(table) == want })
}

// records returns a line for each of a table's records, with its value and headers.
func (n *node) records(table string) string {
	var lines []string
	n.visit(table, func(_ entry.Entry, r *entry.Record) {
		line := "null"
		if r.Value != nil {
			line = "<" + string(r.Value) + ">"
		}
		for key, value := range r.Headers() {
			line += " " + string(key) + "=" + string(value)
		}
		lines = append(lines, line)
	})
	return strings.Join(lines, "\n")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("got %q, want it to say %q", text, want)
	}
}

// inBothVersions runs a test for MQTT 3.1.1 and for 5.
func inBothVersions(t *testing.T, test func(t *testing.T, v version)) {
	t.Parallel()
	for name, v := range map[string]version{"3.1.1": v311, "5": v5} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

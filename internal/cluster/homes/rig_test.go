package homes_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/cluster/coordination"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/homes"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
	"lakeward/wal/waltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const topic = "orders"

// pool is brokers on lanes that are plain logs. A lane whose node is down is served by
// its caller, as after a takeover. Each lane's clock is a minute behind the one before.
type pool struct {
	t        *testing.T
	etcd     *simulated.Server
	lake     store.Store
	unitsMax int
	ahead    atomic.Int64 // of the real time
	lanes    []*lane
}

type lane struct {
	*pool
	number int
	etcd   *simulated.Client
	// calling, if set, stands between this lane's node and the others.
	calling   atomic.Pointer[func(ctx context.Context, serve func() ([]byte, error)) ([]byte, error)]
	directory coordination.Client
	// A sealable lane's log starts empty, and fails at its first write after sealed is set.
	sealable bool
	sealed   atomic.Bool
	starting atomic.Bool
	disk     *vfs.MemFS
	log      atomic.Pointer[wal.Log]
	node     atomic.Pointer[node]
}

type node struct {
	*broker.Broker
	homes *homes.Homes
}

func newPool(t *testing.T, lanes int, configure ...func(*pool)) *pool {
	p := &pool{t: t, etcd: simulated.New(), lake: store.Local(vfs.NewMem(), "/lake")}
	for _, c := range configure {
		c(p)
	}
	for number := range lanes {
		l := &lane{pool: p, number: number, etcd: p.etcd.Connect(), disk: vfs.NewCrashableMem()}
		l.directory = l.etcd
		p.lanes = append(p.lanes, l)
		l.open()
	}
	for _, l := range p.lanes {
		l.start()
	}
	t.Cleanup(func() {
		for _, l := range p.lanes {
			l.stop()
		}
		for _, l := range p.lanes {
			_ = l.log.Load().Close()
		}
	})
	// The first look-up fills the directory, and no test of a move should meet that.
	_, err := p.lanes[0].stream().Cursors(t.Context(), topic)
	must(t, err)
	return p
}

func (l *lane) now() time.Time {
	return time.Now().Add(time.Duration(l.ahead.Load()) - time.Duration(l.number)*time.Minute)
}

func (l *lane) open() {
	o := wal.Options{FS: l.disk, MemoryBytes: 1, Now: l.now}
	if l.sealable {
		o.FS = vfs.NewMem()
		o.Replica = waltest.Replica(func() error {
			if l.sealed.Load() {
				return errCut
			}
			return nil
		})
	}
	log, err := wal.Open("data", o)
	must(l.t, err)
	l.log.Store(log)
}

func (l *lane) options() broker.Options {
	return broker.Options{Lake: l.lake, Now: l.now, Settings: func(string) config.Topic {
		return config.Topic{Partitions: 4, Retention: config.Retention{Bytes: config.Unlimited, Age: config.Unlimited}}
	}}
}

func (l *lane) start() {
	n, o := new(node), l.options()
	var err error
	n.homes, err = homes.New(homes.Options{
		Lane: l.number, Log: l.log.Load(), Directory: l.directory, Lake: l.lake, Lease: 250 * time.Millisecond, UnitsMax: l.unitsMax, Now: l.now,
		Lanes: func(context.Context) ([]int, error) { return upTo(len(l.lanes)), nil },
		Leads: func() bool { return true },
		Call: func(ctx context.Context, number int, request []byte) ([]byte, error) {
			called := l.lanes[number]
			serve := func() ([]byte, error) {
				log := called.log.Load()
				if called.starting.Load() {
					return nil, errCut
				}
				return cmp.Or(called.node.Load(), n).homes.Serve(ctx, number, log, request)
			}
			if between := l.calling.Load(); between != nil {
				return (*between)(ctx, serve)
			}
			return serve()
		},
	})
	must(l.t, err)
	o.Homes = n.homes
	n.Broker, err = broker.New(l.log.Load(), o)
	must(l.t, err)
	l.node.Store(n)
}

func (l *lane) stop() {
	if n := l.node.Load(); n != nil {
		_ = n.Close()
	}
}

// crash loses the node, and all that its log had not synced.
func (l *lane) crash() {
	l.stop()
	l.disk = l.disk.CrashClone(vfs.CrashCloneCfg{})
	_ = l.log.Load().Close()
	l.node.Store(nil)
	l.open()
}

func (l *lane) restart() {
	l.starting.Store(true)
	defer l.starting.Store(false)
	l.crash()
	l.start()
}

func (l *lane) intercept(between func(ctx context.Context, serve func() ([]byte, error)) ([]byte, error)) {
	l.calling.Store(&between)
}

func (l *lane) mend() {
	l.calling.Store(nil)
	l.etcd.Intercept(nil)
}

// onSwap decides the fate of the lane's swaps.
func (l *lane) onSwap(fate func() simulated.Fate) {
	l.etcd.Intercept(func(_ context.Context, call simulated.Call) simulated.Fate {
		if call.Method == "Swap" {
			return fate()
		}
		return simulated.Served
	})
}

func (l *lane) stream() *broker.Stream { return l.node.Load().NewStream(auth.Anonymous) }

func (l *lane) newProducer() int64 {
	id, err := l.node.Load().NewProducerID(l.t.Context())
	must(l.t, err)
	return id
}

func (l *lane) sweep() { must(l.t, l.node.Load().homes.Sweep(l.t.Context())) }

// keys counts the lane's state under a prefix.
func (l *lane) keys(prefix string) (count int) {
	must(l.t, l.log.Load().Append(func(*wal.Tx) {}).Wait(l.t.Context()))
	must(l.t, l.log.Load().State([]byte(prefix), func(_, _ []byte) error { count++; return nil }))
	return count
}

func (p *pool) entries() int {
	records, _, err := p.etcd.Connect().List(p.t.Context(), "homes/")
	must(p.t, err)
	return len(records)
}

func plain(number int) []byte {
	var builder entry.Builder
	builder.Add(-1, nil, []byte("<"+strconv.Itoa(number)+">"))
	return builder.Batch()
}

// numbered is a producer's batch of one record, which holds its sequence.
func numbered(id int64, sequence int) []byte {
	batch, order := plain(sequence), binary.BigEndian
	order.PutUint64(batch[43:], uint64(id))
	order.PutUint16(batch[51:], 0)
	order.PutUint32(batch[53:], uint32(sequence))
	order.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

const patience = 30 * time.Second

func request(wait time.Duration, batch broker.Batch) broker.Request {
	batch.Topic = topic
	return broker.Request{Batches: []broker.Batch{batch}, Deadline: time.Now().Add(wait)}
}

func produce(s *broker.Stream, wait time.Duration, batch broker.Batch) error {
	return s.Produce(context.Background(), request(wait, batch)).Wait(time.Now().Add(patience))[0].Err
}

// send expects a producer's batches to be acknowledged.
func (l *lane) send(id int64, sequences ...int) {
	l.t.Helper()
	for _, sequence := range sequences {
		if err := produce(l.stream(), patience, broker.Batch{Data: numbered(id, sequence)}); err != nil && !errors.Is(err, broker.ErrAlreadyStored) {
			l.t.Fatalf("lane %d, sequence %d: %v", l.number, sequence, err)
		}
	}
}

// fail expects a batch to be refused because its move does not end.
func (l *lane) fail(s *broker.Stream, id int64, sequence int) {
	l.t.Helper()
	_, _ = s.EnsureTopics(l.t.Context(), []string{topic})
	expect(l.t, produce(s, 20*time.Millisecond, broker.Batch{Data: numbered(id, sequence)}), broker.ErrMoving)
}

var recordPattern = regexp.MustCompile(`<(\d+)>`)

// stored returns all lanes' records, in the order in which a table would give them.
func (p *pool) stored() (numbers []int) {
	var all []wal.Entry
	for _, l := range p.lanes {
		log := l.log.Load()
		must(p.t, log.Read(topic, 0, log.Extent(topic).End, func(e wal.Entry) bool {
			e.Data = bytes.Clone(e.Data)
			all = append(all, e)
			return true
		}))
	}
	slices.SortFunc(all, func(a, b wal.Entry) int {
		return cmp.Or(cmp.Compare(a.TimeMicros, b.TimeMicros), cmp.Compare(a.Offset, b.Offset))
	})
	for _, e := range all {
		found := recordPattern.FindAllSubmatch(e.Data, -1)
		number, _ := strconv.Atoi(string(found[len(found)-1][1]))
		numbers = append(numbers, number)
	}
	return numbers
}

func (p *pool) expectStored(want ...int) {
	p.t.Helper()
	if got := p.stored(); !slices.Equal(got, want) {
		p.t.Fatalf("the lanes hold %v, want %v", got, want)
	}
}

// gate holds whoever passes it first, until it is opened.
type gate struct {
	once            sync.Once
	reached, opened chan struct{}
}

func newGate() *gate { return &gate{reached: make(chan struct{}), opened: make(chan struct{})} }

func (g *gate) pass() {
	first := false
	if g.once.Do(func() { first = true }); first {
		close(g.reached)
		<-g.opened
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

package lakewriter

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
)

// farStore adds a delay, and up to a tenth more, to each request, half before it takes effect and half after, and counts them.
type farStore struct {
	store.Store
	delay               time.Duration
	reads, writes, lost *atomic.Int64
}

func (s farStore) trip(count *atomic.Int64) (back func()) {
	count.Add(1)
	time.Sleep(s.delay/2 + rand.N(s.delay/10))
	return func() { time.Sleep(s.delay / 2) }
}

func (s farStore) Get(ctx context.Context, name string) ([]byte, error) {
	defer s.trip(s.reads)()
	return s.Store.Get(ctx, name)
}

func (s farStore) Open(ctx context.Context, name string) (store.Reader, error) {
	defer s.trip(s.reads)()
	return s.Store.Open(ctx, name)
}

func (s farStore) Create(ctx context.Context, name string) (store.Writer, error) {
	defer s.trip(s.writes)()
	return s.Store.Create(ctx, name)
}

func (s farStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	defer s.trip(s.writes)()
	err := s.Store.PutIfAbsent(ctx, name, data)
	if err != nil {
		s.lost.Add(1)
	}
	return err
}

func (s farStore) Put(ctx context.Context, name string, data []byte) error {
	defer s.trip(s.writes)()
	return s.Store.Put(ctx, name, data)
}

func (s farStore) List(ctx context.Context, dir, after string) ([]string, error) {
	defer s.trip(s.writes)() // It has the price of a put.
	return s.Store.List(ctx, dir, after)
}

func (s farStore) Walk(ctx context.Context, dir string, visit func(store.Object) error) error {
	defer s.trip(s.writes)()
	return s.Store.Walk(ctx, dir, visit)
}

func (s farStore) Delete(ctx context.Context, name string) error {
	defer s.trip(new(atomic.Int64))()
	return s.Store.Delete(ctx, name)
}

// firstLeads is a cluster without orders, whose first lane does the upkeep.
type firstLeads struct{ informed chan struct{} }

func (c firstLeads) Informed() <-chan struct{}                 { return c.informed }
func (firstLeads) Orders(string) Orders                        { return Orders{} }
func (firstLeads) Leads(lane int32, _ string) bool             { return lane == 0 }
func (firstLeads) Rouse(int32)                                 {}
func (firstLeads) Tell(string, News)                           {}
func (firstLeads) Hush(context.Context, string, time.Duration) {}

// reporter is a benchmark, or a test that stands in for one.
type reporter interface {
	testing.TB
	ReportMetric(value float64, unit string)
}

// BenchmarkLanes has 64 lanes, each with its own Writer, begin a table at the same moment and keep
// committing to it. A commit's lag is from its oldest record's append until its lane knows that it
// has landed. In the uneven run, each range's file takes up to a second longer, as on busy nodes.
// The slow store cannot take ten commits a second. The rates leave out the warm-up, and the lags do not.
func BenchmarkLanes(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(lanesRuns)) {
		b.Run(name, func(b *testing.B) { lanesRuns[name](b) })
	}
}

var lanesRuns = map[string]func(reporter){
	"even":   func(b reporter) { benchmarkLanes(b, 30*time.Millisecond, 0, 15*time.Second, 10*time.Second) },
	"uneven": func(b reporter) { benchmarkLanes(b, 30*time.Millisecond, time.Second, 15*time.Second, 10*time.Second) },
	"slow":   func(b reporter) { benchmarkLanes(b, 100*time.Millisecond, 0, time.Minute, time.Minute) },
}

var simulateLanes = flag.Bool("lanes", false, "run BenchmarkLanes in simulated time")

type loggedMetrics struct{ *testing.T }

func (l loggedMetrics) ReportMetric(value float64, unit string) { l.Logf("%.1f %s", value, unit) }

// TestLanesInSimulatedTime is the benchmark as if each lane had cores of its own, whatever else the machine does.
func TestLanesInSimulatedTime(t *testing.T) {
	if !*simulateLanes {
		t.Skip("it takes -lanes")
	}
	for _, name := range slices.Sorted(maps.Keys(lanesRuns)) {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { lanesRuns[name](loggedMetrics{t}) }) })
	}
}

func benchmarkLanes(b reporter, delay, uneven, warmUp, lagMax time.Duration) {
	const lanes, span, sendEvery = 64, 45 * time.Second, 250 * time.Millisecond
	near := store.Local(vfs.NewMem(), "/lake")
	far := farStore{near, delay, new(atomic.Int64), new(atomic.Int64), new(atomic.Int64)}
	var busy atomic.Pointer[hook]
	busy.Store(new(hook(func(_ context.Context, op, name string, call func() error) error {
		if op == "create" && strings.HasPrefix(name, "t/part-") {
			time.Sleep(rand.N(uneven + 1))
		}
		return call()
	})))
	settings := config.Topic{
		Format: config.FormatAuto, Timezone: time.UTC, CommitInterval: 5 * time.Second, Lake: "/lake",
		Upkeep: config.Upkeep{Scope: config.UpkeepOwn, FileSizeBytes: 128 << 20},
	}
	cluster := firstLeads{make(chan struct{})}
	close(cluster.informed)

	var mu sync.Mutex
	var lags []time.Duration
	var sent atomic.Int64
	var running sync.WaitGroup
	start := time.Now().Add(2 * time.Second)
	for lane := range int32(lanes) {
		log, err := wal.Open("/data", wal.Options{FS: vfs.NewMem(), MemoryBytes: 8 << 20})
		if err != nil {
			b.Fatal(err)
		}
		w := New(Options{
			Store:    func(string) store.Store { return hookedStore{far, &busy} },
			Settings: func(string) config.Topic { return settings }, MemoryBytes: 16 << 20, Cluster: cluster,
		})
		if err := w.Attach(log, lane); err != nil {
			b.Fatal(err)
		}
		running.Go(func() {
			time.Sleep(time.Until(start))
			var appended []time.Time
			var committed int64
			for ; time.Since(start) < warmUp+span || committed < int64(len(appended)); time.Sleep(sendEvery) {
				for _, s := range w.Tables() {
					if reached := int64(len(appended)) - s.PendingRecords; reached > committed && !s.LastCommit.IsZero() {
						mu.Lock()
						lags = append(lags, s.LastCommit.Sub(appended[committed]))
						mu.Unlock()
						committed = reached
					}
				}
				if time.Since(start) < warmUp+span {
					var batch entry.Builder
					batch.Add(-1, nil, fmt.Appendf(nil, `{"id":%d}`, sent.Add(1)))
					appended = append(appended, time.Now())
					if err := log.Append(func(tx *wal.Tx) { tx.Add("t", 1, batch.Entry(entry.Header{})) }).Wait(b.Context()); err != nil {
						b.Error(err)
						break
					}
				}
			}
			if err := w.Detach(b.Context(), log); err != nil {
				b.Error(err)
			}
			_ = log.Close()
		})
	}
	counts := func() [4]int64 {
		table, err := delta.Open(b.Context(), near, "t")
		if err != nil {
			b.Fatal(err)
		}
		return [4]int64{table.Version(), far.lost.Load(), far.reads.Load(), far.writes.Load()}
	}
	time.Sleep(time.Until(start.Add(warmUp)))
	before := counts()
	time.Sleep(span)
	after := counts()
	running.Wait()

	table, err := delta.Open(b.Context(), near, "t")
	if err != nil {
		b.Fatal(err)
	}
	files, err := table.Files(b.Context())
	var rows int64
	for _, f := range files {
		rows += f.Rows
	}
	if err != nil || rows != sent.Load() {
		b.Errorf("the table has %d rows of %d: %v", rows, sent.Load(), err)
	}
	for i, unit := range []string{"commits/s", "lost-races/s", "reads/s", "writes/s"} {
		b.ReportMetric(float64(after[i]-before[i])/span.Seconds(), unit)
	}
	slices.Sort(lags)
	b.ReportMetric(lags[len(lags)/2].Seconds(), "p50-lag-s")
	b.ReportMetric(lags[len(lags)*99/100].Seconds(), "p99-lag-s")
	b.ReportMetric(lags[len(lags)-1].Seconds(), "max-lag-s")
	b.ReportMetric(float64(len(files)), "files")
	b.ReportMetric(0, "ns/op")
	if worst := lags[len(lags)-1]; worst >= lagMax {
		b.Errorf("a commit's lag was %v; the median is %v, with %v", worst, lags[len(lags)/2], after)
	}
}

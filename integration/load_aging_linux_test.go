package integration

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/pflag"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/readers"
	"lakeward/internal/store"
	"lakeward/lakewriter"
	"lakeward/wal"
)

var agingCommits = flag.Int("commits", 100_000, "how many commits BenchmarkAging makes")

const (
	agingYoung, agingGrowthMax, agingFilesMax = 1000, 1.5, 300
	// agingCycle is the commits from one clean-up to the next.
	agingCycle = 3 * 3600
)

// agingLake is a local lake whose clock moves on a second with each commit of records.
type agingLake struct {
	store.Store
	start  time.Time
	landed chan struct{}

	mu sync.Mutex
	// ticks are the real times of the seconds.
	ticks []time.Duration
}

func (l *agingLake) now() time.Time { return l.timeOf(time.Now()) }

func (l *agingLake) timeOf(actual time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	seconds, _ := slices.BinarySearch(l.ticks, actual.Sub(l.start))
	return l.start.Add(time.Duration(seconds) * time.Second).Round(0)
}

func (l *agingLake) Walk(ctx context.Context, dir string, visit func(store.Object) error) error {
	return l.Store.Walk(ctx, dir, func(o store.Object) error { o.Modified = l.timeOf(o.Modified); return visit(o) })
}

func (l *agingLake) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	err := l.Store.PutIfAbsent(ctx, name, data)
	if err == nil && strings.Contains(string(data), `{"txn":`) {
		l.mu.Lock()
		l.ticks = append(l.ticks, time.Since(l.start))
		l.mu.Unlock()
		l.landed <- struct{}{}
	}
	return err
}

// agingFigures are those of a run of commits.
type agingFigures struct{ commitMillis, meanMillis, cpuMillis, heapMiB, peakMiB, residentMiB float64 }

// BenchmarkAging commits once a second by the table's clock, with the default settings. It measures
// the first commits and the last cycle. There the rest of each second is skipped only once the process
// is idle, so every checkpoint, merge and clean-up is made and counted; in between it is always
// skipped. A commit's time runs from its records being in the WAL to its being in the log.
func BenchmarkAging(b *testing.B) {
	dir, ctx := b.TempDir(), b.Context()
	lake := &agingLake{Store: store.Local(vfs.Default, dir), start: time.Now(), landed: make(chan struct{}, 1), ticks: make([]time.Duration, 0, *agingCommits)}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags, config.NodeSettings()...)
	defaults, _, err := config.Load(flags, nil)
	must(b, err)
	settings := defaults.Topic("aging")
	settings.CommitInterval = time.Microsecond
	log, err := wal.Open(filepath.Join(dir, "data"), wal.Options{MemoryBytes: 16 << 20})
	must(b, err)
	defer func() { must(b, log.Close()) }()
	writer := lakewriter.New(lakewriter.Options{
		Store: func(string) store.Store { return lake }, Settings: func(string) config.Topic { return settings },
		Now: lake.now, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	must(b, writer.Attach(log, 0))
	defer func() { must(b, writer.Detach(ctx, log)) }()

	const rowsEach = 10
	sent, filesMax := 0, 0
	times := make([]float64, 0, agingCycle)
	run := func(commits int, paced bool) (f agingFigures) {
		times = times[:0]
		var heaps []float64
		cpu := agingCPUMillis(b)
		for i := range commits {
			var batch entry.Builder
			for range rowsEach {
				batch.Add(-1, nil, fmt.Appendf(nil, `{"id":%d,"user":"u%d","amount":%d.5}`, sent, sent*7919%1000, sent%997))
				sent++
			}
			must(b, log.Append(func(tx *wal.Tx) { tx.Add("aging", rowsEach, batch.Entry(entry.Header{})) }).Wait(ctx))
			durable := time.Now()
			<-lake.landed
			times = append(times, time.Since(durable).Seconds()*1000)
			if f.meanMillis += times[i] / float64(commits); i%10 == 0 {
				heaps = append(heaps, agingHeapMiB())
			}
			for busy := paced; busy && time.Since(durable) < time.Second; {
				before := agingCPUMillis(b)
				time.Sleep(2 * time.Millisecond)
				busy, f.peakMiB = agingCPUMillis(b)-before > 0.4, max(f.peakMiB, agingHeapMiB())
			}
		}
		slices.Sort(times)
		slices.Sort(heaps)
		f.commitMillis, f.cpuMillis = times[len(times)/2], (agingCPUMillis(b)-cpu)/float64(commits)
		f.heapMiB, f.residentMiB = heaps[len(heaps)/2], peakResidentMiB(b, os.Getpid())
		return f
	}
	// inspect checks the rows, and returns delta-rs's time to open the table and list its files.
	inspect := func() float64 {
		table, err := delta.Open(ctx, lake, "aging")
		must(b, err)
		files, err := table.Files(ctx)
		must(b, err)
		filesMax = max(filesMax, len(files))
		out := strings.Fields(string(readers.Run(b, "testdata/upkeep_open.py", filepath.Join(dir, "aging"))))
		if out[0] != strconv.Itoa(sent) {
			b.Errorf("delta-rs finds %s different rows of %d", out[0], sent)
		}
		millis, err := strconv.ParseFloat(out[1], 64)
		must(b, err)
		return millis
	}

	run(agingYoung/5, true)
	young := run(agingYoung-agingYoung/5, true)
	youngOpen := inspect()
	last := min(agingCycle, *agingCommits-agingYoung)
	for left := *agingCommits - agingYoung - last; left > 0; left -= agingCycle {
		run(min(left, agingCycle), false)
	}
	old := run(last, true)
	oldOpen := inspect()

	grown := func(what, unit string, before, after float64) {
		report(b, fmt.Sprintf("%s, %.3g to %.3g %s", what, before, after, unit), after/before, agingGrowthMax, "times")
	}
	grown("median commit time", "ms", young.commitMillis, old.commitMillis)
	grown("mean commit time", "ms", young.meanMillis, old.meanMillis)
	grown("median live heap", "MiB", young.heapMiB, old.heapMiB)
	grown("peak live heap", "MiB", young.peakMiB, old.peakMiB)
	grown("peak resident memory", "MiB", young.residentMiB, old.residentMiB)
	report(b, "live files", float64(filesMax), agingFilesMax, "files")
	b.Logf("CPU time for each commit, with the WAL, checkpoints and upkeep: %.3g to %.3g ms", young.cpuMillis, old.cpuMillis)
	b.Logf("delta-rs opens the table in %.3g ms at %d commits, and in %.3g ms at %d", youngOpen, agingYoung, oldOpen, *agingCommits)
}

// agingHeapMiB is what the last collection found in use.
func agingHeapMiB() float64 {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return float64(heap[0].Value.Uint64()) / (1 << 20)
}

func agingCPUMillis(b *testing.B) float64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
}

//go:build interop && linux

package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/bench"
)

// BenchmarkRecovery kills the node that has all producers, at the default lease.
func BenchmarkRecovery(b *testing.B) {
	const kills, target = 8, (5 + 3) * time.Second
	p := newPool(b, layout{})
	p.grow(3)
	tr, all := p.send(allClients...), map[string][]time.Duration{}
	for i := range kills {
		for name, took := range kill(tr, p.nodes[i%3], i%2 == 1) {
			all[name] = append(all[name], took)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		took := slices.Sorted(slices.Values(all[name]))
		b.ReportMetric(took[kills/2].Seconds(), name+"-median-s")
		if b.ReportMetric(took[kills-1].Seconds(), name+"-worst-s"); took[kills-1] > target {
			b.Errorf("%s was acknowledged again after %v", name, all[name])
		}
	}
	tr.finish()
}

func eventRows(b *testing.B) *bench.Rows {
	rows, err := bench.Generate(b.Context(), bench.Data{Workload: bench.Event, Seed: 1}, 1_000_000)
	must(b, err)
	return rows
}

// run is a load, from its first send to its last commit.
type run struct {
	bench.Sent
	cpuSeconds, puts, requests float64
}

func measure(p *pool, l bench.Load) run {
	l.Topic, l.InFlight, l.Compression, l.OpensAtOnce = "events", bench.MaxInFlight, "none", true
	producer, err := bench.Connect(patient(p.t), p.kafka(), l)
	must(p.t, err)
	defer producer.Close()
	const cpu, puts, requests, committed = "process_cpu_seconds_total", requestsTotal + `{kind="put"}`, requestsTotal, "lakeward_rows_committed_total"
	rowsBefore, before := p.total(committed), run{puts: p.total(puts), requests: p.total(requests), cpuSeconds: p.total(cpu)}
	sent, err := producer.Send(patient(p.t))
	must(p.t, err)
	p.await("the last commit", func() bool {
		time.Sleep(250 * time.Millisecond) // Being asked costs the nodes too.
		return p.total(committed)-rowsBefore == float64(sent.Rows)
	})
	return run{sent, p.total(cpu) - before.cpuSeconds, p.total(puts) - before.puts, p.total(requests) - before.requests}
}

const requestsTotal = "lakeward_store_requests_total"

// BenchmarkAcknowledgement adds 30 ms to each store request of three nodes with the default settings.
func BenchmarkAcknowledgement(b *testing.B) {
	const delay, target, rowsPerSecond = 30 * time.Millisecond, 100, 10_000
	p := newPool(b, layout{})
	p.grow(3)
	rows := eventRows(b)
	for _, c := range []struct {
		name string
		send func(time.Duration) []bench.Sample
	}{
		// Its batches do not grow while they wait, so five of them must outlast a round trip.
		{"3 connections, 20 ms linger", func(d time.Duration) []bench.Sample {
			return measure(p, bench.Load{Rows: rows, Connections: 3, BatchBytes: 64 << 10, Linger: 20 * time.Millisecond, RowsPerSecond: rowsPerSecond, Duration: d}).Samples
		}},
		{"12 franz-go clients, 5 ms linger", pacedFranzGo(p, 12, 5*time.Millisecond, rowsPerSecond)},
	} {
		c.send(time.Second)
		for _, added := range []time.Duration{0, delay} {
			for _, n := range p.live() {
				n.toStore.delay.Store(int64(added))
			}
			latency := bench.LatencyOf(c.send(6*time.Second), func(s bench.Sample) time.Time { return s.Acknowledged })
			b.Logf("%s, %v added: p50 %.1f ms, p99 %.1f ms", c.name, added, latency.P50Millis, latency.P99Millis)
			if latency.P50Millis >= target || latency.P50Millis < float64(added.Milliseconds()) {
				b.Errorf("want a p50 between the delay and %d ms", target)
			}
		}
	}
}

// pacedFranzGo gives rows to idempotent clients in turn, and times each from when it was due.
func pacedFranzGo(p *pool, count int, linger time.Duration, rowsPerSecond int) func(time.Duration) []bench.Sample {
	clients := make([]*kgo.Client, count)
	for i := range clients {
		clients[i] = newFranzGo(p, kgo.ProducerLinger(linger))
	}
	next := bench.Data{Workload: bench.Event, Format: bench.JSON, Seed: 1}.Generator()
	return func(d time.Duration) []bench.Sample {
		samples := make([]bench.Sample, int(d.Seconds())*rowsPerSecond)
		failures, ctx, start := make([]error, len(samples)), patient(p.t), time.Now()
		for i := range samples {
			samples[i].Due = start.Add(time.Duration(i) * time.Second / time.Duration(rowsPerSecond))
			time.Sleep(time.Until(samples[i].Due))
			clients[i%count].Produce(ctx, kgo.SliceRecord(next(nil)), func(_ *kgo.Record, err error) {
				samples[i].Acknowledged, failures[i] = time.Now(), err
			})
		}
		for _, c := range clients {
			must(p.t, c.Flush(ctx))
		}
		must(p.t, cmp.Or(failures...))
		return samples
	}
}

// BenchmarkCPU gives the same rows, on the same connections, to a pool of one node and one of four, in turns.
func BenchmarkCPU(b *testing.B) {
	const rounds, target = 3, 1.3
	rows := eventRows(b)
	for _, c := range []struct {
		name string
		load bench.Load
	}{
		{"flat-out", bench.Load{Rows: rows, Connections: 16, BatchBytes: bench.DefaultBatchBytes, Count: 4_000_000}},
		{"small-batches", bench.Load{Rows: rows, Connections: 64, BatchBytes: 16 << 10, Count: 1_000_000}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var pools []*pool
			for _, nodes := range []int{1, nodesMax} {
				p := newPool(b, layout{direct: true, flags: []string{"--commit-interval", "1s"}})
				p.grow(nodes)
				measure(p, c.load)
				pools = append(pools, p)
			}
			var ratios []float64
			for range rounds {
				one, four := measure(pools[0], c.load), measure(pools[1], c.load)
				b.Logf("one node: %v; four: %v", one, four)
				ratios = append(ratios, four.cpuSeconds/one.cpuSeconds)
			}
			var shares []string
			for _, n := range pools[1].live() {
				shares = append(shares, fmt.Sprintf("%.2f", n.metric(acknowledgedRecords)/pools[1].total(acknowledgedRecords)))
			}
			slices.Sort(ratios)
			b.Logf("ratios %.2f; the four nodes' shares of the rows %v", ratios, shares)
			if b.ReportMetric(ratios[rounds/2], "four/one"); ratios[rounds/2] > target {
				b.Errorf("want at most %v", target)
			}
		})
	}
}

func (r run) String() string {
	return fmt.Sprintf("%.0f thousand rows per CPU-second, %.0f puts in %.0f requests", float64(r.Rows)/r.cpuSeconds/1000, r.puts, r.requests)
}

func BenchmarkShare(b *testing.B) {
	took := takeShare(b, 3)
	if b.ReportMetric(took.Seconds(), "s"); took > time.Minute {
		b.Errorf("a new node took %v to get its share", took)
	}
}

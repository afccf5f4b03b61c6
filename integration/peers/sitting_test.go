//go:build interop && linux

package peers

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lakeward/internal/bench"
)

// sitting is one section as it is being measured.
type sitting struct {
	testing.TB
	*rig
	name  string
	taken section
}

func (r *rig) sit(tb testing.TB, name string) *sitting {
	return &sitting{tb, r, name, section{Date: time.Now().Format(time.DateOnly), Machine: machine(tb), Scale: r.scale}}
}

func machine(tb testing.TB) string {
	var system unix.Sysinfo_t
	must(tb, unix.Sysinfo(&system))
	info, err := os.ReadFile("/proc/cpuinfo")
	must(tb, err)
	model := runtime.GOARCH
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		model = string(match[1])
	}
	return fmt.Sprintf("%d cores of %s, %.0f GiB", runtime.NumCPU(), model, float64(system.Totalram)*float64(system.Unit)/(1<<30))
}

type contender struct {
	name string
	run  func() run
}

// contest has the contenders take turns, in the opposite order every other round, and stores their runs.
func (s *sitting) contest(name string, contenders ...contender) {
	for round := 1; round <= s.rounds; round++ {
		for _, c := range contenders {
			r := s.turn(c, fmt.Sprintf("%s, round %d", name, round))
			r.Case, r.Contender, r.Round = name, c.name, round
			s.taken.Runs = append(s.taken.Runs, r)
		}
		slices.Reverse(contenders)
	}
	all, err := readResults(s.docs.results())
	must(s, err)
	all[s.name] = s.taken
	must(s, all.write(s.docs.results()))
}

// warm gives each contender a turn that does not count.
func (s *sitting) warm(contenders ...contender) {
	if s.sample {
		return
	}
	for _, c := range contenders {
		s.turn(c, "warming up")
	}
}

// turn reports as it goes, since a benchmark's own log appears only at its end.
func (s *sitting) turn(c contender, occasion string) run {
	r := c.run()
	fmt.Printf("%s %s, %s: %s: %d rows, %.1f s, %.1f CPU-seconds, %.1f of them compiling\n",
		time.Now().Format(time.TimeOnly), s.name, occasion, c.name, r.Rows, r.Seconds, r.CPUSeconds, r.CompilerCPUSeconds)
	return r
}

// count and duration scale a run's length.
func (p plan) count(rows int) int { return max(1, int(p.scale*float64(rows))) }

func (p plan) duration(seconds float64) time.Duration {
	return time.Duration(p.scale * seconds * float64(time.Second))
}

// job is a load, and what a contender needs to know of it.
type job struct {
	bench.Load
	data bench.Data
	// opening has the first rows apart, since Rows keeps its batches for only one size.
	opening *bench.Rows
}

// newJob sends flat out, and has no end yet.
func (s *sitting) newJob(data bench.Data) job {
	const connections = 4
	generate := func(limit int) *bench.Rows {
		rows, err := bench.Generate(s.Context(), data, limit)
		must(s, err)
		return rows
	}
	limit := 0
	if s.sample {
		limit = data.Workload.DefaultRows / 16
	}
	return job{bench.Load{Rows: generate(limit), Partitions: runtime.NumCPU(), Connections: connections}, data, generate(firstRows)}
}

// firstRows are committed before the clock starts, so that no side's run holds the making of its table.
const firstRows = 100

func (j job) first() bench.Load {
	return bench.Load{Rows: j.opening, Topic: j.Topic, Partitions: j.Partitions, Connections: 1, Count: firstRows, Compression: j.Compression}
}

func (j job) of(rows int) job {
	j.Count = rows
	return j
}

func (j job) at(rowsPerSecond int, duration time.Duration) job {
	j.RowsPerSecond, j.Duration = rowsPerSecond, duration
	return j
}

// send runs a load that has no table to wait for.
func (s *sitting) send(address string, l bench.Load, pids ...int) run {
	producer, err := bench.Connect(s.Context(), address, l)
	must(s, err)
	defer producer.Close()
	m := s.startMeter(pids...)
	sent, err := producer.Send(s.Context())
	must(s, err)
	r := m.stop()
	r.describe(sent)
	return r
}

func (r *run) describe(sent bench.Sent) {
	r.Rows, r.Requests, r.WireBytes = sent.Rows, sent.Requests, sent.WireBytes
	r.AcknowledgedSeconds = sent.End.Sub(sent.Start).Seconds()
	r.Seconds = r.AcknowledgedSeconds
	r.AcknowledgedMillis = percentilesOf(bench.LatencyOf(sent.Samples, func(s bench.Sample) time.Time { return s.Acknowledged }))
}

func percentilesOf(l bench.Latency) percentiles { return percentiles{l.P50Millis, l.P99Millis} }

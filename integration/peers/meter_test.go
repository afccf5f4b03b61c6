//go:build interop && linux

package peers

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"lakeward/internal/bench"
)

// meter counts what the servers of a run use, and what the others use meanwhile.
type meter struct {
	*sitting
	pids     []int
	start    time.Time
	before   map[int]float64
	compiled float64
}

func (s *sitting) usage(pid int) bench.Usage {
	usage, err := bench.UsageOf(pid)
	must(s, err)
	return usage
}

func (s *sitting) startMeter(pids ...int) meter {
	s.settle()
	m := meter{s, pids, time.Now(), map[int]float64{}, s.compilerCPUSeconds(pids)}
	for _, pid := range s.running() {
		must(s, bench.ResetPeak(pid))
		m.before[pid] = s.usage(pid).CPUSeconds
	}
	return m
}

func (m meter) stop() (r run) {
	r.Seconds = time.Since(m.start).Seconds()
	// On a large machine, an idle compiler's thread can end and take its time with it.
	r.CompilerCPUSeconds = max(0, m.compilerCPUSeconds(m.pids)-m.compiled)
	for pid, before := range m.before {
		usage := m.usage(pid)
		used := usage.CPUSeconds - before
		if !slices.Contains(m.pids, pid) {
			r.BystanderCores += used / r.Seconds
			continue
		}
		r.CPUSeconds += used
		r.ResidentBytes += usage.PeakBytes
		if m.broker != nil && pid == m.broker.PID() {
			r.KafkaCPUSeconds = used
		}
	}
	return r
}

// settle waits until the disk and the servers have finished with the last run: a
// JVM goes on compiling for a while. One that never rests shows in BystanderCores.
func (s *sitting) settle() {
	const (
		window   = 150 * time.Millisecond
		idleTick = 0.015
		patience = 6 * time.Second
	)
	if s.sample {
		return
	}
	runtime.GC()
	used := func() (seconds float64) {
		for _, pid := range s.running() {
			seconds += s.usage(pid).CPUSeconds
		}
		return seconds
	}
	for start := time.Now(); time.Since(start) < patience; {
		before := used()
		unix.Sync()
		time.Sleep(window)
		if used()-before < idleTick {
			return
		}
	}
}

// compilerCPUSeconds is the time of just-in-time compilers, which tells whether a JVM is warm.
func (s *sitting) compilerCPUSeconds(pids []int) (seconds float64) {
	for _, pid := range pids {
		threads, err := procfs.AllThreads(pid)
		must(s, err)
		for _, thread := range threads {
			// Other threads come and go.
			if stat, err := thread.Stat(); err == nil && strings.Contains(stat.Comm, " CompilerThre") {
				seconds += stat.CPUTime()
			}
		}
	}
	return seconds
}

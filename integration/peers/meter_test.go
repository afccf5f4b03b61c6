//go:build interop && linux

package peers

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lakeward/internal/bench"
)

// meter counts what the servers of a run use, and what the others use meanwhile.
type meter struct {
	*sitting
	pids   []int
	start  time.Time
	before map[int]float64
}

func (s *sitting) usage(pid int) bench.Usage {
	usage, err := bench.UsageOf(pid)
	must(s, err)
	return usage
}

func (s *sitting) startMeter(pids ...int) meter {
	s.settle()
	m := meter{s, pids, time.Now(), map[int]float64{}}
	for _, pid := range s.running() {
		must(s, bench.ResetPeak(pid))
		m.before[pid] = s.usage(pid).CPUSeconds
	}
	return m
}

func (m meter) stop() (r run) {
	r.Seconds = time.Since(m.start).Seconds()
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
		patience = 10 * time.Second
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

// compilerCPUSeconds is the time of a JVM's just-in-time compilers, which tells whether it is warm.
func (s *sitting) compilerCPUSeconds(pid int) (seconds float64) {
	const userField, systemField, ticksPerSecond = 11, 12, 100
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	must(s, err)
	for _, path := range threads {
		stat, _ := os.ReadFile(path) // Other threads come and go.
		if _, rest, found := strings.Cut(string(stat), " CompilerThre) "); found {
			for _, field := range []int{userField, systemField} {
				ticks, err := strconv.ParseFloat(strings.Fields(rest)[field], 64)
				must(s, err)
				seconds += ticks / ticksPerSecond
			}
		}
	}
	return seconds
}

package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process has taken of the machine.
type Usage struct {
	// CPUSeconds is user and system time, in steps of 10 ms.
	CPUSeconds float64
	// PeakBytes is the highest ResidentBytes since the start or ResetPeak.
	ResidentBytes, PeakBytes int64
}

// UsageOf works only on Linux.
func UsageOf(pid int) (Usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, fmt.Errorf("reading the usage of process %d: %w", pid, err)
	}
	times, timesErr := process.Stat()
	memory, memoryErr := process.NewStatus()
	if err := errors.Join(timesErr, memoryErr); err != nil {
		return Usage{}, fmt.Errorf("reading the usage of process %d: %w", pid, err)
	}
	return Usage{CPUSeconds: times.CPUTime(), ResidentBytes: int64(memory.VmRSS), PeakBytes: int64(memory.VmHWM)}, nil
}

// ResetPeak lowers a process's peak memory to its present one. It works only on Linux.
func ResetPeak(pid int) error {
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
		return fmt.Errorf("resetting the peak memory of process %d: %w", pid, err)
	}
	return nil
}

func ownCPUSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// usage has only the CPU time on other systems than Linux.
func (s *Server) usage(ctx context.Context) (Usage, error) {
	if runtime.GOOS == "linux" {
		return UsageOf(s.PID())
	}
	seconds, err := s.cpuSeconds(ctx)
	return Usage{CPUSeconds: seconds}, err
}

// cpuSeconds asks the server for the user and system time that it has used.
func (s *Server) cpuSeconds(ctx context.Context) (seconds float64, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading the server's CPU time from %s/metrics: %w", s.HTTPURL, err)
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.HTTPURL+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := newHTTPClient().Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if value, ok := strings.CutPrefix(lines.Text(), "process_cpu_seconds_total "); ok {
			return strconv.ParseFloat(value, 64)
		}
	}
	return 0, errors.Join(fmt.Errorf("the answer (%s) has no process_cpu_seconds_total", response.Status), lines.Err())
}

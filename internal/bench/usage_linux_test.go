package bench

import (
	"math"
	"os"
	"syscall"
	"testing"
)

func TestUsageFollowsAProcess(t *testing.T) {
	const sizeBytes = 64 << 20
	usage := func() Usage {
		u, err := UsageOf(os.Getpid())
		check(t, err)
		return u
	}
	memory, err := syscall.Mmap(-1, 0, sizeBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE)
	check(t, err)
	mapped := usage()
	check(t, syscall.Munmap(memory))
	freed := usage()
	check(t, ResetPeak(os.Getpid()))
	reset := usage()
	if mapped.ResidentBytes < sizeBytes || freed.PeakBytes-freed.ResidentBytes < sizeBytes/2 || reset.PeakBytes-reset.ResidentBytes > sizeBytes/2 {
		t.Errorf("mapped %+v, freed %+v, reset %+v", mapped, freed, reset)
	}
	if own := ownCPUSeconds(); reset.CPUSeconds == 0 && own > 0.05 || math.Abs(own-reset.CPUSeconds) > 0.2 {
		t.Errorf("%v CPU-seconds, and %v by getrusage", reset.CPUSeconds, own)
	}
}

package lane

import (
	"testing"
	"time"
)

func TestSegmentsGatherWhileTwoPutsAreInFlight(t *testing.T) {
	for _, c := range []struct {
		wait, put time.Duration
		// For an append each millisecond, for 600 ms.
		putsMax int
		longest time.Duration
	}{
		{5, 3, 121, 8},
		{5, 30, 42, 55},
		{5, 300, 14, 350},
		{1, 100, 62, 110},
		{100, 300, 7, 400},
	} {
		bubble(t, func(t *testing.T, m *memory) {
			path, o := far, testOptions()
			path.delay, o.SegmentWait = c.put*time.Millisecond, c.wait*time.Millisecond
			way := m.link(1, path)
			log := claimWith(t, way, o).Log()
			time.Sleep(o.SegmentWait)
			before, _ := way.counts()
			took := make(chan time.Duration, 600)
			for range cap(took) {
				sent, receipt := time.Now(), add(log, "a", "x")
				go func() { _ = receipt.Wait(t.Context()); took <- time.Since(sent) }()
				time.Sleep(time.Millisecond)
			}
			var longest time.Duration
			for range cap(took) {
				longest = max(longest, <-took)
			}
			must(t, log.Err())
			if after, _ := way.counts(); after-before > c.putsMax || longest > c.longest*time.Millisecond {
				t.Errorf("a wait of %v and puts of %v: %d puts, and an append took %v", o.SegmentWait, path.delay, after-before, longest)
			}
		})
	}
}

package wal

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

func processSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// BenchmarkAppendAndTrim appends a MiB in each round, and trims two trims behind.
// Beside a busy topic, quiet ones get a sixteenth, and never reach their retention.
func BenchmarkAppendAndTrim(b *testing.B) {
	const roundBytes = 1 << 20
	for _, c := range []struct{ entryBytes, quietTopics, roundsPerTrim int }{{256 << 10, 0, 16}, {64 << 10, 20, 16}, {2 << 10, 0, 16}, {2 << 10, 0, 2}} {
		for _, retainedMiB := range []int64{0, 64} {
			b.Run(fmt.Sprintf("entry=%dKiB/quiet=%d/trim=%dMiB/retention=%dMiB", c.entryBytes>>10, c.quietTopics, c.roundsPerTrim, retainedMiB), func(b *testing.B) {
				l, err := Open(b.TempDir(), Options{reclaimInterval: time.Second})
				must(b, err)
				data := make([]byte, c.entryBytes)
				var window [8]Receipt
				var ends [2]map[string]int64
				b.SetBytes(roundBytes)
				began := processSeconds(b)
				for i := 0; b.Loop(); i++ {
					must(b, window[i%len(window)].Wait(b.Context()))
					window[i%len(window)] = l.Append(func(tx *Tx) {
						for j := range roundBytes / c.entryBytes {
							topic := "busy"
							if j == 0 && c.quietTopics > 0 {
								topic = fmt.Sprint(i % c.quietTopics)
							}
							tx.Add(topic, 1, data)
						}
					})
					if i%c.roundsPerTrim > 0 {
						continue
					}
					slot := &ends[i/c.roundsPerTrim%len(ends)]
					for topic, end := range *slot {
						l.Append(func(tx *Tx) { tx.Trim(topic, end) })
						_, err := l.Expire(topic, Retention{Bytes: retainedMiB << 20, Age: 24 * time.Hour})
						must(b, err)
					}
					*slot = map[string]int64{}
					for _, topic := range l.Topics() {
						(*slot)[topic] = l.Extent(topic).End
					}
				}
				must(b, l.Close())
				b.ReportMetric((processSeconds(b)-began)/(float64(b.N)*roundBytes/1e9), "CPU-s/GB")
			})
		}
	}
}

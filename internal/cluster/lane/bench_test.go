package lane

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal"
)

func onRealDisk(b *testing.B) (dir string, o Options) {
	return b.TempDir(), Options{WAL: wal.Options{FS: vfs.Default}, NoRetention: true}
}

// BenchmarkSegmentWait appends 1 KiB each millisecond, to a store whose requests take 30 ms.
func BenchmarkSegmentWait(b *testing.B) {
	for _, wait := range []time.Duration{1, 5, 20, 50, 100, 250} {
		b.Run(fmt.Sprint(wait*time.Millisecond), func(b *testing.B) {
			dir, o := onRealDisk(b)
			o.SegmentWait = wait * time.Millisecond
			l, err := Claim(b.Context(), newMemory().link(1, far), 0, dir, o)
			must(b, err)
			defer kill(l)
			took, data := make([]time.Duration, b.N), strings.Repeat("x", 1<<10)
			var waiting sync.WaitGroup
			began := time.Now()
			for i := range took {
				time.Sleep(time.Until(began.Add(time.Duration(i) * time.Millisecond)))
				sent, receipt := time.Now(), add(l.Log(), "a", data)
				waiting.Go(func() { _ = receipt.Wait(b.Context()); took[i] = time.Since(sent) })
			}
			seconds := time.Since(began).Seconds()
			waiting.Wait()
			slices.Sort(took)
			b.ReportMetric(took[b.N/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[b.N*99/100].Seconds()*1000, "p99-ms")
			b.ReportMetric(float64(l.uploader.durableCount()-1)/seconds, "segments/s")
		})
	}
}

// sink is a store that forgets segments.
type sink struct{ *memory }

func (s sink) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if is(kindSegment, data) {
		return nil
	}
	return s.memory.PutIfAbsent(ctx, name, data)
}

// BenchmarkAppend compares a lane, without its store's client, with the WAL on the disk.
func BenchmarkAppend(b *testing.B) {
	for _, durability := range []string{"disk", "lake"} {
		b.Run(durability, func(b *testing.B) {
			dir, o := onRealDisk(b)
			var log *wal.Log
			if durability == "lake" {
				l, err := Claim(b.Context(), sink{newMemory()}, 0, dir, o)
				must(b, err)
				defer kill(l)
				log = l.Log()
			} else {
				var err error
				log, err = wal.Open(dir, o.WAL)
				must(b, err)
				defer func() { _ = log.Close() }()
			}
			data := make([]byte, 64<<10)
			b.SetBytes(int64(len(data)))
			for i := 1; b.Loop(); i++ {
				log.Append(func(tx *wal.Tx) { tx.Add("a", 1, data) })
				if i%512 == 0 {
					drain(b, log)
					_, err := log.Expire("a", wal.Retention{})
					must(b, err)
				}
			}
		})
	}
}

// BenchmarkClaim takes over a dead owner's lane, from a store whose requests take 30 ms.
func BenchmarkClaim(b *testing.B) {
	for _, c := range []struct {
		name           string
		entries, memos int
	}{{"empty", 0, 0}, {"256MiB", 4096, 0}, {"1M-keys", 0, 1_000_000}} {
		b.Run(c.name, func(b *testing.B) {
			m, data := newMemory(), strings.Repeat("x", 64<<10)
			dir, o := onRealDisk(b)
			l, err := Claim(b.Context(), m, 0, dir, o)
			must(b, err)
			for i := range c.memos {
				key := sha256.Sum256(fmt.Append(nil, i))
				l.Log().Append(func(tx *wal.Tx) { tx.SetMemo(key[:20], key[:24]) })
			}
			must(b, l.snapshot(b.Context()))
			for range c.entries {
				add(l.Log(), "a", data)
			}
			for b.Loop() {
				b.StopTimer()
				must(b, l.Log().Append(func(*wal.Tx) {}).Wait(b.Context()))
				kill(l)
				b.StartTimer()
				l, err = Claim(b.Context(), m.link(1, far), 0, dir, o)
				must(b, err)
			}
			kill(l)
		})
	}
}

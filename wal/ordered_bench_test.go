package wal

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkScanAtAnyOffset reads ten entries from a random place in Pebble's tables.
func BenchmarkScanAtAnyOffset(b *testing.B) {
	const entries = 100_000
	for _, holds := range []int{0, 1000, entries} {
		b.Run(fmt.Sprint("holds=", holds), func(b *testing.B) {
			l, err := Open(b.TempDir(), Options{reclaimInterval: time.Hour})
			must(b, err)
			defer func() { must(b, l.Close()) }()
			data := make([]byte, 100)
			commit(b, l, func(tx *Tx) {
				for i := range entries {
					if holds == 0 {
						tx.Add("a", 1, data)
					} else if tx.Hold("a", 1, 1, data); (i+1)%(entries/holds) == 0 {
						tx.Release("a", 1)
					}
				}
			})
			must(b, l.db.Flush())
			dice := rand.New(rand.NewPCG(1, 1))
			for b.Loop() {
				left := 10
				_, err := l.Scan(b.Context(), Scan{Topic: "a", From: dice.Int64N(entries), To: math.MaxInt64}, func(e *Scanned) bool {
					if !e.Release {
						left--
					}
					return left > 0
				})
				must(b, err)
			}
		})
	}
}

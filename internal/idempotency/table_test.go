package idempotency

import (
	"strconv"
	"testing"
	"time"

	"lakeward/wal"
)

// A new key is the worst case: it is looked for in every period.
func BenchmarkFindNewKeyAmongMillions(b *testing.B) {
	const keys, keysInAppend = 3_000_000, 1000
	log, err := wal.Open(b.TempDir(), wal.Options{MemoryBytes: 384 << 20})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	now := time.Now()
	table, err := Load(log, keys, func() time.Time { return now })
	for first := 0; first < keys && err == nil; first += keysInAppend {
		now = now.Add(Lifetime / (keys / keysInAppend))
		err = log.Append(func(tx *wal.Tx) {
			for i := range keysInAppend {
				table.Store(tx, NewID(strconv.Itoa(first+i)), Outcome{})
			}
		}).Wait(b.Context())
	}
	if _, found, _ := table.Find(NewID("5000")); err != nil || !found {
		b.Fatal(found, err)
	}
	for i := keys; b.Loop(); i++ {
		if _, found, err := table.Find(NewID(strconv.Itoa(i))); found || err != nil {
			b.Fatal(found, err)
		}
	}
}

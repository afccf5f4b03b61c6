package wal

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"
)

func describeAll(entries []Entry) (described []string) {
	for _, e := range entries {
		described = append(described, fmt.Sprintf("%d+%d %.5s", e.Offset, e.Count, e.Data))
	}
	return described
}

// heldKeys counts the keys that holds have in the store.
func heldKeys(t testing.TB, l *Log) (count int) {
	for _, prefix := range []byte{entryPrefix, openPrefix, releasePrefix} {
		must(t, l.scan([]byte{prefix}, nil, func(key, value []byte) error {
			if name, _, _ := parseEntry(append([]byte{prefix}, key...), value); prefix != entryPrefix || isHoldName(name) {
				count++
			}
			return nil
		}))
	}
	return count
}

func awaitHeldKeys(t testing.TB, l *Log, want int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); heldKeys(t, l) != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("holds have %d keys, want %d", heldKeys(t, l), want)
		}
	}
}

func TestHoldsAreReadAtTheirReleaseAndTrimmedWithIt(t *testing.T) {
	o := Options{FS: vfs.NewMem(), reclaimInterval: time.Hour}
	l := mustOpen(t, o)
	commit(t, l, func(tx *Tx) {
		tx.Hold("a", 7, 2, []byte("ke"), []byte("pt"))
		tx.Hold("a", 8, 3, []byte("gone"))
		tx.Add("a", 1, []byte("plain"))
		tx.Hold("a", 7, 1, []byte("too"))
	})
	equal(t, describeAll(readAll(t, l, "a", 0)), []string{"5+1 plain"})
	commit(t, l, func(tx *Tx) { discard(tx, "a", 6) })
	must(t, l.Close())

	l = mustOpen(t, o)
	topicBytes, totalBytes := l.Backlog("a")
	equal(t, []int64{topicBytes, totalBytes}, []int64{11, 11})
	commit(t, l, func(tx *Tx) { tx.Drop("a", 8); tx.Release("a", 7); tx.Release("a", 7); tx.Release("b", 7) })
	equal(t, describeAll(readAll(t, l, "a", 6)), []string{"0+2 kept", "6+1 too"})
	equal(t, l.Extent("a"), Extent{Start: 6, End: 8, StartPosition: 5, EndPosition: 12, Kept: 6, KeptPosition: 5})
	equal(t, heldKeys(t, l), 3)

	commit(t, l, func(tx *Tx) { discard(tx, "a", 8) })
	awaitHeldKeys(t, l, 0)
	_, totalBytes = l.Backlog("a")
	equal(t, totalBytes, 0)
}

func TestHoldsLeftByACrashAreSweptAndLeaveTheDisk(t *testing.T) {
	o := Options{FS: vfs.NewMem(), reclaimInterval: time.Hour}
	l := mustOpen(t, o)
	l.stopReclaim()
	for owner := range int64(sweptHoldsMax + 50) {
		commit(t, l, func(tx *Tx) { tx.Hold("a", owner, 1, make([]byte, 4000)); tx.Release("a", owner) })
	}
	must(t, l.db.Flush())
	commit(t, l, func(tx *Tx) { discard(tx, "a", math.MaxInt64) })
	must(t, l.Close())

	o.reclaimInterval = time.Millisecond
	l = mustOpen(t, o)
	awaitHeldKeys(t, l, 0)
	for deadline := time.Now().Add(time.Minute); l.tableBytes() > 100<<10; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("tables still take %d bytes", l.tableBytes())
		}
	}
}

func TestHoldsMatchAModel(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		o := Options{FS: vfs.NewMem(), MemoryBytes: memoryBytesMin, reclaimInterval: time.Hour}
		l, err := Open(testDir, o)
		must(t, err)
		defer func() { must(t, l.Close()) }()
		var next int64
		var readable []Entry
		held := map[int64][]Entry{}
		owner := rapid.Int64Range(0, 2)
		draw := func() Entry {
			e := Entry{Offset: next, Count: rapid.SampledFrom([]int{1, 3, countMax}).Draw(r, "count"), Data: fmt.Append(nil, next%1000)}
			next += int64(e.Count)
			return e
		}
		r.Repeat(map[string]func(*rapid.T){
			"add": func(*rapid.T) {
				e := draw()
				commit(t, l, func(tx *Tx) { tx.Add("a", e.Count, e.Data) })
				readable = append(readable, e)
			},
			"hold": func(r *rapid.T) {
				owner := owner.Draw(r, "owner")
				for range rapid.SampledFrom([]int{1, 2, pointDeletesMax + 1}).Draw(r, "entries") {
					e := draw()
					l.Append(func(tx *Tx) { tx.Hold("a", owner, e.Count, e.Data) })
					held[owner] = append(held[owner], e)
				}
			},
			"release": func(r *rapid.T) {
				owner := owner.Draw(r, "owner")
				commit(t, l, func(tx *Tx) { tx.Release("a", owner) })
				next += int64(min(len(held[owner]), 1))
				readable, held[owner] = append(readable, held[owner]...), nil
			},
			"drop": func(r *rapid.T) {
				owner := owner.Draw(r, "owner")
				commit(t, l, func(tx *Tx) { tx.Drop("a", owner) })
				held[owner] = nil
			},
			"trim": func(*rapid.T) {
				commit(t, l, func(tx *Tx) { discard(tx, "a", math.MaxInt64) })
				readable = nil
				keys := 0
				for _, entries := range held {
					keys += len(entries) + min(len(entries), 1)
				}
				awaitHeldKeys(t, l, keys)
			},
			"restart": func(*rapid.T) {
				must(t, l.Close())
				l, err = Open(testDir, o)
				must(t, err)
			},
			"": func(r *rapid.T) {
				// One entry a call, so that every cursor is used.
				var got []Entry
				extent := l.Extent("a")
				position := extent.StartPosition
				for at := (Cursor{Offset: extent.Start}); at.Offset < extent.End; {
					must(t, new(Loan).ReadAt(l, "a", at, extent.End, func(e Entry, behind Cursor) bool {
						position += int64(len(e.Data))
						equal(t, e.Position, position)
						e.Data, at = bytes.Clone(e.Data), behind
						got = append(got, e)
						return false
					}))
				}
				if !slices.Equal(describeAll(got), describeAll(readable)) {
					r.Fatalf("got %q, want %q", describeAll(got), describeAll(readable))
				}
				backlogBytes := position - extent.StartPosition
				for _, e := range slices.Concat(held[0], held[1], held[2]) {
					backlogBytes += int64(len(e.Data))
				}
				topicBytes, totalBytes := l.Backlog("a")
				equal(t, []int64{topicBytes, totalBytes}, []int64{backlogBytes, backlogBytes})
			},
		})
	})
}

func TestSalvageKeepsHolds(t *testing.T) {
	// In a table, the block of entry 10 starts with the release.
	t.Run("in Pebble", func(t *testing.T) { testSalvageKeepsHolds(t, inPebble, "wal/*.sst") })
	t.Run("in bulk files", func(t *testing.T) { testSalvageKeepsHolds(t, 0, "wal/*.bulk") })
}

func testSalvageKeepsHolds(t *testing.T, bulkEntryBytes int, files string) {
	dir := t.TempDir()
	l, err := Open(dir, Options{MemoryBytes: 48 << 20, bulkEntryBytes: bulkEntryBytes, reclaimInterval: time.Hour})
	must(t, err)
	commit(t, l, func(tx *Tx) {
		for i := range 9 {
			tx.Hold("a", int64(i%3), 1, payload(i))
		}
		tx.Add("a", 1, payload(9))
		tx.Release("a", 0)
		tx.Drop("a", 1)
		tx.Add("a", 1, payload(10))
		tx.Hold("a", 2, 1, payload(11))
	})
	must(t, l.db.Flush())
	must(t, l.db.Flush())
	must(t, l.Close())
	flushedLogsGone(t, dir)

	in, err := Inspect(t.Context(), dir, acceptAll)
	must(t, err)
	equal(t, in.Damage, nil)
	must(t, in.Close())

	for _, text := range []string{"<003>", "<005>", "<010>"} {
		edit(files, text, flip)(t, dir)
	}
	in, err = Inspect(t.Context(), dir, acceptAll)
	must(t, err)
	equal(t, len(in.Topics), 1)
	equal(t, []int64{in.Topics[0].LostHeld(10), in.Topics[0].LostHeld(11)}, []int64{2, 1})
	copied := t.TempDir()
	must(t, in.Salvage(t.Context(), copied, func(Loss) []byte { return []byte("lost") }))
	must(t, in.Close())

	l, err = Open(copied, Options{MemoryBytes: 24 << 20})
	must(t, err)
	defer func() { must(t, l.Close()) }()
	commit(t, l, func(tx *Tx) { tx.Release("a", 1); tx.Release("a", 2) })
	equal(t, describeAll(readAll(t, l, "a", 0)), []string{
		"9+1 <009>", "0+1 <000>", "0+1 lost", "6+1 <006>", "11+1 lost", "2+1 <002>", "2+1 lost", "8+1 <008>", "12+1 <011>",
	})
	equal(t, l.Extent("a").End, 14)
	equal(t, scanAll(t, l, 0), []string{
		"0+1 <000>", "2+1 <002>", "6+1 <006>", "8+1 <008>", "9+1 <009>", "10 release of 0", "11+1 lost", "12+1 <011>", "13 release of 2",
	})
	commit(t, l, func(tx *Tx) { discard(tx, "a", 14) })
	awaitHeldKeys(t, l, 0)
}

package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"lakeward/wal/internal/bulk"
)

const forever = math.MaxInt64

// expire returns once the expiry is durable.
func expire(t testing.TB, l *Log, topic string, r Retention) Retained {
	t.Helper()
	left, err := l.Expire(topic, r)
	must(t, err)
	commit(t, l, func(*Tx) {})
	return left
}

// shown describes all that a consumer is given of a topic.
func shown(t testing.TB, l *Log, topic string) (described []string) {
	t.Helper()
	for bounds := l.Bounds(topic); bounds.Kept < bounds.End; {
		var err error
		bounds.Kept, err = l.Scan(t.Context(), Scan{Topic: topic, From: bounds.Kept, To: bounds.End}, func(s *Scanned) bool {
			described = append(described, fmt.Sprintf("%d %.5s", s.Offset, s.Data))
			return true
		})
		must(t, err)
	}
	return described
}

func TestExpiryKeepsTheNewestTrimmedEntriesThatFit(t *testing.T) {
	var nowSeconds atomic.Int64
	l := mustOpen(t, Options{FS: vfs.NewMem(), bulkEntryBytes: 90, Now: func() time.Time { return time.Unix(nowSeconds.Load(), 0) }})
	topics := 0
	rapid.Check(t, func(r *rapid.T) {
		topics++
		name := fmt.Sprint("t", topics)
		type added struct{ offset, end, sizeBytes, seconds int64 }
		entries := make([]added, rapid.SampledFrom([]int{1, 5, cutStepsMax, cutStepsMax + 1, 3 * cutStepsMax}).Draw(r, "entries"))
		for i := range entries {
			e := added{sizeBytes: rapid.Int64Range(1, 100).Draw(r, "size"), seconds: nowSeconds.Add(1)}
			count := rapid.IntRange(1, 1000).Draw(r, "count")
			l.Append(func(tx *Tx) { e.offset = tx.Add(name, count, make([]byte, e.sizeBytes)) })
			e.end = e.offset + int64(count)
			entries[i] = e
		}
		commit(t, l, func(*Tx) {})
		start := len(entries) - rapid.IntRange(0, len(entries)-1).Draw(r, "pending")
		commit(t, l, func(tx *Tx) { tx.Trim(name, entries[start-1].end) })
		retention := Retention{Bytes: rapid.Int64Range(0, 5000).Draw(r, "bytes"), Age: time.Duration(rapid.IntRange(0, 200).Draw(r, "age")) * time.Second}

		kept, want := entries[start-1].end, Retained{}
		for i := start - 1; i >= 0; i-- {
			wait := retention.Age - time.Duration(nowSeconds.Load()-entries[i].seconds)*time.Second
			if wait <= 0 || want.Bytes+entries[i].sizeBytes > retention.Bytes {
				break
			}
			kept, want = entries[i].offset, Retained{want.Bytes + entries[i].sizeBytes, wait}
		}
		got, extent := expire(t, l, name, retention), l.Extent(name)
		if got != want || extent.Kept != kept || extent.StartPosition-extent.KeptPosition != want.Bytes || len(readAll(t, l, name, extent.Start)) != len(entries)-start {
			r.Fatalf("got %+v and %+v, want %+v from offset %d", got, extent, want, kept)
		}
	})
}

func TestRetainedEntriesSurviveMovesAndAPowerLoss(t *testing.T) {
	disk := vfs.NewCrashableMem()
	l := mustOpen(t, Options{FS: disk, reclaimInterval: time.Hour})
	commit(t, l, func(tx *Tx) {
		tx.Add("a", 1, large("old", 200_000))
		tx.Hold("a", 7, 1, large("txn", 10_000))
		tx.Add("a", 1, []byte("small"))
		tx.Release("a", 7)
		tx.Add("a", 1, large("new", 10_000))
	})
	commit(t, l, func(tx *Tx) { tx.Trim("a", forever) })
	_, backlogBytes := l.Backlog("a")
	equal(t, backlogBytes, 0)
	expire(t, l, "a", Retention{Bytes: 100_000, Age: forever})
	must(t, errors.Join(l.vacate(t.Context(), true), l.retireFree(t.Context())))
	equal(t, slices.Contains(filesWith(t, disk, "<new>"), bulk.Name(1)), false)

	l = mustOpen(t, Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})})
	equal(t, shown(t, l, "a"), []string{"1 <txn>", "2 small", "3 ", "4 <new>"})
	for _, want := range [][]string{{"a"}, nil} {
		trimmed, err := l.Trimmed(t.Context())
		must(t, err)
		equal(t, trimmed, want)
	}
	equal(t, expire(t, l, "a", Retention{}), Retained{})
	awaitHeldKeys(t, l, 0)
}

func TestHoldsKeepWhatTheirReadersWaitFor(t *testing.T) {
	for name, end := range map[string]func(*Tx, string, int64){"released": (*Tx).Release, "dropped": (*Tx).Drop} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := mustOpen(t, Options{FS: vfs.NewMem()})
				keptAfter := func(topic string, r Retention) int64 {
					commit(t, l, func(tx *Tx) { tx.Trim(topic, forever) })
					expire(t, l, topic, r)
					return l.Extent(topic).Kept
				}
				for _, topic := range []string{"a", "forced"} {
					commit(t, l, func(tx *Tx) {
						tx.Add(topic, 1, []byte("early"))
						tx.Hold(topic, 7, 1, []byte("held"))
						tx.Add(topic, 1, []byte("late"))
					})
				}
				time.Sleep(2 * holdGrace)
				equal(t, keptAfter("a", Retention{}), 1)
				equal(t, keptAfter("forced", Retention{Force: true}), 3)
				commit(t, l, func(tx *Tx) { end(tx, "a", 7); tx.Release("forced", 7) })
				equal(t, describeAll(readAll(t, l, "forced", 3)), []string{"1+1 held"})

				time.Sleep(holdGrace - time.Second)
				equal(t, keptAfter("a", Retention{}), 1)
				wait := expire(t, l, "a", Retention{}).Wait
				equal(t, 0 < wait && wait <= 2*time.Second, true)
				time.Sleep(wait)
				equal(t, keptAfter("a", Retention{}), l.Extent("a").End)
			})
		})
	}
}

func TestHiddenEntriesStayUntilTheyAreTrimmed(t *testing.T) {
	o := Options{FS: vfs.NewMem()}
	l := mustOpen(t, o)
	all := Retention{Bytes: forever, Age: forever}
	commit(t, l, func(tx *Tx) {
		tx.Add("a", 1, []byte("old"))
		tx.Hold("a", 7, 1, []byte("held"))
		tx.Hide("a", forever)
		tx.Hide("a", 1)
		tx.Add("a", 1, []byte("new"))
	})
	expire(t, l, "a", all)
	must(t, l.Close())
	l = mustOpen(t, o)
	equal(t, shown(t, l, "a"), []string{"2 new"})
	equal(t, describeAll(readAll(t, l, "a", 0)), []string{"0+1 old", "2+1 new"})
	commit(t, l, func(tx *Tx) { tx.Trim("a", forever) })
	equal(t, expire(t, l, "a", all).Bytes, 3)
}

func TestATrickleOfExpiriesRewritesWhatIsRetainedOnlyHourly(t *testing.T) {
	for place, sizeBytes := range map[string]int{"bulk": 10_000, "Pebble": 1000} {
		t.Run(place, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := vfs.NewMem()
				l := mustOpen(t, Options{FS: disk})
				commit(t, l, func(tx *Tx) {
					for i := range 20 {
						tx.Add("a", 1, large(i, sizeBytes))
					}
				})
				commit(t, l, func(tx *Tx) { tx.Trim("a", forever) })
				entryBytes := l.Extent("a").EndPosition / 20
				lingers := func(entry int, after time.Duration) bool {
					time.Sleep(after)
					return filesWith(t, disk, fmt.Sprintf("<%d>", entry)) != nil
				}
				all := Retention{Bytes: forever, Age: forever}

				expire(t, l, "a", Retention{Bytes: 19*entryBytes + entryBytes/2, Age: forever})
				equal(t, lingers(0, 59*time.Minute), true)
				equal(t, lingers(0, 2*time.Minute), false)
				commit(t, l, func(tx *Tx) { tx.Hide("a", 2) })
				expire(t, l, "a", all)
				equal(t, lingers(1, 16*time.Second), false)
				expire(t, l, "a", Retention{Bytes: 10 * entryBytes, Age: forever})
				equal(t, lingers(2, 16*time.Second), false)
				equal(t, lingers(19, 0), true)
			})
		})
	}
}

func TestReclaimFreesSparesAndTables(t *testing.T) {
	disk := vfs.NewMem()
	l := mustOpen(t, Options{FS: disk, reclaimInterval: time.Hour})
	for i := range 400 {
		commit(t, l, func(tx *Tx) { tx.Add("large", 1, large(i, 10_000)); tx.Add("small", 1, large(i, 7000)) })
	}
	commit(t, l, func(tx *Tx) { tx.Trim("large", forever); tx.Trim("small", forever) })
	usage, err := l.Usage()
	must(t, err)
	equal(t, []bool{usage.HeadroomBytes == 0, usage.RetainedHeadroomBytes > 2<<20}, []bool{true, true})
	for _, topic := range l.Topics() {
		expire(t, l, topic, Retention{Bytes: 50_000, Age: forever})
	}
	eventually(t, "there are spares", func() bool { return l.bulk.SpareBytes() > 0 })
	<-l.Reclaim()
	if bulkBytes := l.bulkBytes.Load() + l.bulk.SpareBytes(); bulkBytes > 100_000 || l.tableBytes() > 200_000 {
		t.Errorf("bulk files take %d bytes, and tables %d", bulkBytes, l.tableBytes())
	}
}

func TestADirectoryOfVersion2IsUpgraded(t *testing.T) {
	o := Options{FS: vfs.NewMem()}
	l := mustOpen(t, o)
	commit(t, l, func(tx *Tx) {
		tx.Add("a", 1, []byte("gone"))
		tx.Add("a", 1, []byte("plain"))
		tx.Hold("a", 7, 1, large("txn", 10_000))
		tx.Add("b", 2, []byte("other"))
	})
	commit(t, l, func(tx *Tx) { discard(tx, "a", 1) })
	// Version 2 had shorter counters, and no pointers.
	must(t, errors.Join(
		l.db.Set([]byte("ta"), appendIntegers(nil, 1, 2, 4, 9, 0, 3), pebble.Sync),
		l.db.Set([]byte("tb"), appendIntegers(nil, 0, 2, 0, 5, 0), pebble.Sync),
		l.db.DeleteRange([]byte{pointerPrefix}, []byte{pointerPrefix + 1}, pebble.Sync),
		l.Close()))
	writeFile(t, o.FS, o.FS.PathJoin(testDir, identityName), fmt.Appendf(nil, `{"version":2,"id":%q}`, l.ID()))

	l = mustOpen(t, o)
	version, err := (&Log{dir: testDir, options: o}).readIdentity()
	must(t, err)
	equal(t, version, 3)
	equal(t, l.Extent("a"), Extent{Start: 1, End: 2, StartPosition: 4, EndPosition: 9, Kept: 1, KeptPosition: 4})
	commit(t, l, func(tx *Tx) { tx.Release("a", 7) })
	commit(t, l, func(tx *Tx) { tx.Trim("a", forever) })
	must(t, l.Close())
	l = mustOpen(t, o)
	equal(t, shown(t, l, "a"), []string{"1 plain", "2 <txn>", "3 "})
	equal(t, shown(t, l, "b"), []string{"0 other"})
}

func TestSalvageKeepsRetainedEntriesAfterTheLastDamagedOne(t *testing.T) {
	original := t.TempDir()
	l, err := Open(original, Options{MemoryBytes: memoryBytesMin})
	must(t, err)
	commit(t, l, func(tx *Tx) {
		tx.Add("a", 1, payload(0))
		tx.Add("a", 1, payload(1))
		tx.Hold("a", 7, 1, payload(2))
		tx.Release("a", 7)
		tx.Add("a", 1, payload(4))
		tx.Add("a", 1, payload(5))
		tx.Hide("a", 1)
	})
	commit(t, l, func(tx *Tx) { tx.Trim("a", 5) })
	must(t, l.Close())

	for damaged, want := range map[string][]string{
		"":      {"1 <001>", "2 <002>", "3 ", "4 <004>", "5 <005>"},
		"<001>": {"2 <002>", "3 ", "4 <004>", "5 <005>"},
		"<002>": {"4 <004>", "5 <005>"},
		"<004>": {"5 <005>"},
	} {
		t.Run(damaged, func(t *testing.T) {
			dir, target := t.TempDir(), t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(original)))
			if damaged != "" {
				edit(filepath.Join(storeName, "*"+bulk.Suffix), strings.Repeat(damaged, 100), func(data []byte, at int) []byte {
					data[at] ^= 1
					return data
				})(t, dir)
			}
			in, err := Inspect(t.Context(), dir, acceptAll)
			must(t, err)
			defer func() { must(t, in.Close()) }()
			a := in.Topics[0]
			equal(t, strings.Contains(strings.Join(in.Damage, "\n"), "no record is lost"), damaged != "")
			equal(t, []int64{a.Start, int64(len(a.Lost)), a.LostHeld(a.Start), a.Unretained, a.ReadableBytes()}, []int64{5, 0, 0, int64(5 - len(want)), int64(len(payload(5)))})

			must(t, in.Salvage(t.Context(), target, func(Loss) []byte { return bytes.Repeat([]byte("lost"), 10) }))
			l, err := Open(target, Options{MemoryBytes: memoryBytesMin})
			must(t, err)
			defer func() { must(t, l.Close()) }()
			equal(t, shown(t, l, "a"), want)
			backlogBytes, _ := l.Backlog("a")
			equal(t, backlogBytes, int64(len(payload(5))))
			expire(t, l, "a", Retention{})
			equal(t, shown(t, l, "a"), []string{"5 <005>"})
		})
	}
}

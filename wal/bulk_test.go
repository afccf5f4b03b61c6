package wal

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"pgregory.net/rapid"

	"lakeward/wal/internal/bulk"
)

// large is an entry for a bulk file, whose text names it.
func large(name any, sizeBytes int) []byte {
	text := fmt.Sprintf("<%v>", name)
	return bytes.Repeat([]byte(text), sizeBytes/len(text)+1)[:sizeBytes]
}

// filesWithLarge returns the files that hold more of a large entry than the head beside its address.
func filesWithLarge(t *testing.T, disk vfs.FS, name any) []string {
	return filesWith(t, disk, string(large(name, 2*headBytes)))
}

func dataOf(entries []Entry) (data []string) {
	for _, e := range entries {
		data = append(data, string(e.Data))
	}
	return data
}

func TestPebbleGetsNoAddressBeforeItsRecordIsSynced(t *testing.T) {
	memory := vfs.NewCrashableMem()
	reached, gate := make(chan struct{}), make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	l := mustOpen(t, Options{FS: errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, bulk.Suffix) && op.Kind == errorfs.OpFileSyncData {
			close(reached)
			<-gate
		}
		return nil
	}))})
	receipt := l.Append(func(tx *Tx) { tx.Add("a", 1, large(0, 20_000)) })
	select {
	case <-reached:
	case <-receipt.outcome.done:
		t.Fatal("the entry was acknowledged without a sync of its bulk file")
	}
	if _, closer, err := l.db.Get(appendEntryKey(nil, "a", 0)); err == nil {
		t.Fatal("Pebble has the address already", closer.Close())
	}
	open()
	must(t, receipt.Wait(t.Context()))
	after := mustOpen(t, Options{FS: memory.CrashClone(vfs.CrashCloneCfg{})})
	equal(t, dataOf(readAll(t, after, "a", 0)), []string{string(large(0, 20_000))})
}

func TestAGroupIsSyncedInEachFileThatItSpans(t *testing.T) {
	memory := vfs.NewCrashableMem()
	data := large(0, 400_000)
	commit(t, mustOpen(t, Options{FS: memory}), func(tx *Tx) {
		for range 5 {
			tx.Add("a", 1, data)
		}
	})
	equal(t, len(filesWithLarge(t, memory, "0")), 3)
	equal(t, len(readAll(t, mustOpen(t, Options{FS: memory.CrashClone(vfs.CrashCloneCfg{})}), "a", 0)), 5)
}

// Entries of all sizes, holds, trims, moves and crashes, against lists.
func TestBulkFilesAgainstAModel(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		disk := vfs.NewCrashableMem()
		l := mustOpen(t, Options{FS: disk, reclaimInterval: time.Hour})
		defer func() { must(t, l.Close()) }()
		kept, held, serial := map[string][]string{}, map[string][]string{}, 0
		topic := rapid.SampledFrom([]string{"a", "b"})
		next := func(r *rapid.T) []byte {
			serial++
			return large(serial, rapid.SampledFrom([]int{10, 8 << 10, 9000, 9000, 30_000, 100_000}).Draw(r, "size"))
		}
		r.Repeat(map[string]func(*rapid.T){
			"add": func(r *rapid.T) {
				name, first, second := topic.Draw(r, "topic"), next(r), next(r)
				commit(t, l, func(tx *Tx) { tx.Add(name, 2, first); tx.Add(name, 1, second[:5], second[5:]) })
				kept[name] = append(kept[name], string(first), string(second))
			},
			"hold": func(r *rapid.T) {
				name, data := topic.Draw(r, "topic"), next(r)
				commit(t, l, func(tx *Tx) { tx.Hold(name, 7, 1, data) })
				held[name] = append(held[name], string(data))
			},
			"end the hold": func(r *rapid.T) {
				name := topic.Draw(r, "topic")
				if rapid.Bool().Draw(r, "release") {
					commit(t, l, func(tx *Tx) { tx.Release(name, 7) })
					kept[name] = append(kept[name], held[name]...)
				} else {
					commit(t, l, func(tx *Tx) { tx.Drop(name, 7) })
				}
				held[name] = nil
			},
			"trim": func(r *rapid.T) {
				name, count, to := topic.Draw(r, "topic"), rapid.IntRange(1, 4).Draw(r, "entries"), int64(0)
				must(t, new(Loan).ReadAt(l, name, Cursor{Offset: l.Extent(name).Start}, math.MaxInt64, func(_ Entry, behind Cursor) bool {
					kept[name], to, count = kept[name][1:], behind.Offset, count-1
					return count > 0 || behind.Held > 0
				}))
				commit(t, l, func(tx *Tx) { discard(tx, name, to) })
			},
			"vacate": func(*rapid.T) { must(t, l.vacate(t.Context(), true)) },
			"crash": func(r *rapid.T) {
				random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
				disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random})
				must(t, l.Close())
				l = mustOpen(t, Options{FS: disk, reclaimInterval: time.Hour})
			},
			"read": func(r *rapid.T) {
				for name, want := range kept {
					if got := dataOf(readAll(t, l, name, l.Extent(name).Start)); strings.Join(got, "|") != strings.Join(want, "|") {
						r.Fatalf("topic %s has %d entries that are not the %d stored", name, len(got), len(want))
					}
				}
			},
		})
		for _, name := range l.Topics() {
			equal(t, len(readAll(t, l, name, l.Extent(name).Start)), len(kept[name]))
			commit(t, l, func(tx *Tx) { tx.Drop(name, 7); discard(tx, name, math.MaxInt64) })
		}
		eventually(t, "no bulk file is left", func() bool {
			l.Append(func(*Tx) { offer(l.sweeps, struct{}{}) })
			must(t, l.vacate(t.Context(), true))
			return l.bulkBytes.Load()+l.bulk.SpareBytes() == 0
		})
		names, err := disk.List(testDir + "/" + storeName)
		must(t, err)
		equal(t, strings.Contains(fmt.Sprint(names), bulk.Suffix), false)
	})
}

func TestAStuckTopicKeepsNoFilesOfOthers(t *testing.T) {
	l := mustOpen(t, Options{FS: vfs.NewMem(), reclaimInterval: time.Hour})
	var want []string
	for i := range 40 {
		want = append(want, string(large(i, 10_000)))
		commit(t, l, func(tx *Tx) { tx.Add("stuck", 1, []byte(want[i])); tx.Add("busy", 1, large("x", 300_000)) })
	}
	commit(t, l, func(tx *Tx) { discard(tx, "busy", 40) })
	before, err := l.Usage()
	must(t, err)
	equal(t, before.DiskBytes > 12e6, true)

	// The reader's view of the addresses is older than the move.
	var got []string
	must(t, l.Read("stuck", 0, 40, func(e Entry) bool {
		if got = append(got, string(e.Data)); e.Offset == 0 {
			must(t, l.vacate(t.Context(), false))
			eventually(t, "the files have gone", func() bool { return l.bulkBytes.Load() < 2<<20 })
			l.bulk.Shed()
		}
		return true
	}))
	equal(t, got, want)
}

// retire trims topic "a" and waits until no bulk file is in use.
func retire(t *testing.T, l *Log) {
	commit(t, l, func(tx *Tx) { discard(tx, "a", math.MaxInt64); l.bulk.Rotate(); offer(l.removals, struct{}{}) })
	eventually(t, "the files are retired", func() bool { return l.bulkBytes.Load() == 0 })
}

func TestAReusedFileGivesUpWhatItHeldBefore(t *testing.T) {
	disk := vfs.NewMem()
	l := mustOpen(t, Options{FS: disk, reclaimInterval: time.Hour})
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, large("secret", 600_000)); tx.Add("a", 1, large("secret", 600_000)) })
	retire(t, l)
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, large("kept", 10_000)) })
	equal(t, filesWithLarge(t, disk, "secret")[1:], []string{"000003.bulk"}) // Either spare may have been taken.
	must(t, l.vacate(t.Context(), true))
	eventually(t, "no file has the secret", func() bool { return filesWithLarge(t, disk, "secret") == nil })
	equal(t, dataOf(readAll(t, l, "a", 2)), []string{string(large("kept", 10_000))})
}

func TestAFileThatIsReusedUnderAReaderIsNotDamage(t *testing.T) {
	var l *Log
	var armed atomic.Bool
	l = mustOpen(t, Options{reclaimInterval: time.Hour, FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, bulk.Suffix) && op.Kind == errorfs.OpFileReadAt && armed.CompareAndSwap(true, false) {
			retire(t, l)
			commit(t, l, func(tx *Tx) { tx.Add("b", 1, large("b", 10_000)) })
		}
		return nil
	}))})
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, large("a", 10_000)); l.bulk.Rotate() })
	l.bulk.Shed()
	armed.Store(true)
	wantError(t, l.Read("a", 0, 1, nil), "does not exist")
	must(t, l.Err())
}

func TestAnEntryThatIsTrimmedWhileItMovesStaysGone(t *testing.T) {
	var l *Log
	var armed atomic.Bool
	l = mustOpen(t, Options{reclaimInterval: time.Hour, FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, bulk.Suffix) && op.Kind == errorfs.OpFileReadAt && armed.CompareAndSwap(true, false) {
			commit(t, l, func(tx *Tx) { discard(tx, "a", 2) })
		}
		return nil
	}))})
	for i := range 3 {
		commit(t, l, func(tx *Tx) { tx.Add("a", 1, large(i, 10_000)) })
	}
	commit(t, l, func(tx *Tx) { discard(tx, "a", 1); l.bulk.Rotate() })
	l.bulk.Shed()
	armed.Store(true)
	must(t, l.vacate(t.Context(), true))
	eventually(t, "only the last entry is left", func() bool { return len(filesWithLarge(t, l.options.FS, 1)) == 0 })
	equal(t, dataOf(readAll(t, l, "a", 2)), []string{string(large(2, 10_000))})
}

func TestLentEntriesOutlastTheCacheAndTheirFiles(t *testing.T) {
	l := mustOpen(t, Options{FS: vfs.NewMem()})
	var loan Loan
	for round := range 3 {
		var want []string
		for i, size := range []int{10, 20_000, 2 << 20, 100, 30_000} {
			want = append(want, string(large(10*round+i, size)))
			commit(t, l, func(tx *Tx) { tx.Add("a", 1, []byte(want[i])) })
		}
		var got []Entry
		must(t, loan.ReadAt(l, "a", Cursor{Offset: l.Extent("a").Start}, math.MaxInt64, func(e Entry, _ Cursor) bool {
			got = append(got, Entry{Data: loan.Keep(e.Data)})
			return true
		}))
		for range 100 {
			commit(t, l, func(tx *Tx) { tx.Add("other", 1, large("x", 50_000)); discard(tx, "a", math.MaxInt64) })
		}
		equal(t, dataOf(got), want)
		loan.Return()
	}
}

func TestLentEntriesOutlastTheLog(t *testing.T) {
	l := mustOpen(t, Options{FS: vfs.NewMem(), MemoryBytes: memoryBytesDefault})
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, large(0, 10_000)) })
	var loan Loan
	defer loan.Return()
	var kept []byte
	must(t, loan.ReadAt(l, "a", Cursor{}, 1, func(e Entry, _ Cursor) bool { kept = loan.Keep(e.Data); return true }))
	must(t, l.Close())
	equal(t, string(kept), string(large(0, 10_000)))
}

func TestADamagedRecordStopsTheLog(t *testing.T) {
	disk := vfs.NewMem()
	l := mustOpen(t, Options{FS: disk})
	commit(t, l, func(tx *Tx) { tx.Add("a", 5, large("a", 90_000)); tx.Add("b", 1, large("b", 10_000)) })
	must(t, l.Close())
	damageLargest(t, disk, bulk.Suffix, flipMiddle)
	l = mustOpen(t, Options{FS: disk})
	equal(t, dataOf(readAll(t, l, "b", 0)), []string{string(large("b", 10_000))})
	err := l.Read("a", 0, 5, func(Entry) bool { return true })
	for _, text := range []string{"offsets 0 to 4", "000001.bulk at byte 0", "checksum", "lakeward check"} {
		wantError(t, err, text)
	}
	wantError(t, l.Err(), damageAdvice)
}

// A salvage would otherwise put them in the place of lost entries that got their offsets.
func TestOpenErasesRecordsThatWereNeverAcknowledged(t *testing.T) {
	memory := vfs.NewMem()
	var failing atomic.Bool
	l := mustOpen(t, Options{FS: errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".log") && op.Kind == errorfs.OpFileWrite && failing.Load() {
			return errorfs.ErrInjected
		}
		return nil
	}))})
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, large("kept", 10_000)) })
	failing.Store(true)
	wantError(t, l.Append(func(tx *Tx) {
		for range 10 {
			tx.Add("a", 1, large("orphan", 100_000))
		}
	}).Wait(t.Context()), "injected")
	wantError(t, l.Close(), "injected")
	equal(t, len(filesWith(t, memory, "<orphan>")), 2)
	equal(t, dataOf(readAll(t, mustOpen(t, Options{FS: memory}), "a", 0)), []string{string(large("kept", 10_000))})
	equal(t, filesWith(t, memory, "<orphan>"), nil)
}

func TestADirectoryOfVersion1IsUpgraded(t *testing.T) {
	dir, id := twentyEntries(t, inPebble)
	path := filepath.Join(dir, identityName)
	must(t, os.WriteFile(path, fmt.Appendf(nil, `{"version":1,"id":%q}`, id), 0o600))
	l, err := Open(dir, Options{})
	must(t, err)
	defer func() { must(t, l.Close()) }()
	equal(t, len(readAll(t, l, "a", 2)), 19)
	identity, err := os.ReadFile(path)
	must(t, err)
	equal(t, string(identity), fmt.Sprintf("{\"version\":3,\"id\":%q}\n", id))
}

func TestBacklogIsReadFromARealDisk(t *testing.T) {
	l, err := Open(t.TempDir(), Options{MemoryBytes: 6 << 20})
	must(t, err)
	defer func() { must(t, l.Close()) }()
	random := rand.New(rand.NewPCG(1, 0))
	want := map[string][]string{}
	for i := range 300 {
		name, data := fmt.Sprint(random.IntN(5)/4), large(i, 1+random.IntN(100_000))
		want[name] = append(want[name], string(data))
		l.Append(func(tx *Tx) { tx.Add(name, 1, data) })
	}
	commit(t, l, func(*Tx) {})
	l.bulk.Shed()
	for name := range want {
		equal(t, dataOf(readAll(t, l, name, 0)), want[name])
	}
}

// Each transaction is fetched by itself, into a buffer that is far larger.
func TestABacklogOfSmallTransactionsIsLentInLittleMemory(t *testing.T) {
	const rounds, sizeBytes = 200, 10_000
	var reads atomic.Int64
	l := mustOpen(t, Options{MemoryBytes: 16 << 20, reclaimInterval: time.Hour, FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, bulk.Suffix) && op.Kind == errorfs.OpFileReadAt {
			reads.Add(1)
		}
		return nil
	}))})
	var want []string
	commit(t, l, func(tx *Tx) {
		for i := range rounds {
			plain, held := large(2*i, sizeBytes), large(2*i+1, sizeBytes)
			tx.Add("a", 1, plain)
			tx.Hold("a", 7, 1, held)
			tx.Release("a", 7)
			want = append(want, string(plain), string(held))
		}
		l.bulk.Rotate()
	})
	l.bulk.Shed()

	var loan Loan
	defer loan.Return()
	var got []Entry
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, loan.ReadAt(l, "a", Cursor{}, math.MaxInt64, func(e Entry, _ Cursor) bool {
		got = append(got, Entry{Data: loan.Keep(e.Data)})
		return true
	}))
	runtime.ReadMemStats(&after)
	if takenBytes := after.TotalAlloc - before.TotalAlloc; takenBytes > 20*rounds*sizeBytes || reads.Load() > 2*rounds {
		t.Errorf("%d entries of %d bytes took %d bytes and %d reads", len(got), sizeBytes, takenBytes, reads.Load())
	}
	equal(t, dataOf(got), want)
}

// A check does not look at it, so nothing would tell why the log keeps stopping.
func TestADamagedRecordThatIsTrimmedStopsNoMove(t *testing.T) {
	disk := vfs.NewMem()
	l := mustOpen(t, Options{FS: disk, reclaimInterval: time.Hour})
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, large(0, 90_000)); tx.Add("a", 1, large(1, 10_000)) })
	commit(t, l, func(tx *Tx) { discard(tx, "a", 1) })
	must(t, l.Close())
	damageLargest(t, disk, bulk.Suffix, flipMiddle)
	l = mustOpen(t, Options{FS: disk, reclaimInterval: time.Hour})
	must(t, l.vacate(t.Context(), true))
	equal(t, dataOf(readAll(t, l, "a", 1)), []string{string(large(1, 10_000))})
}

func TestAFileThatStartsDuringAPurgeIsNoSpare(t *testing.T) {
	memory := vfs.NewMem()
	var syncs sync.RWMutex
	l := mustOpen(t, Options{reclaimInterval: time.Hour, FS: errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isLogSync(op) {
			syncs.RLock()
			defer syncs.RUnlock()
		}
		return nil
	}))})
	for range 2 {
		commit(t, l, func(tx *Tx) { tx.Add("a", 1, large("secret", 100_000)); l.bulk.Rotate() })
	}
	retire(t, l)
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, large("first", 10_000)) })

	syncs.Lock()
	resume := sync.OnceFunc(syncs.Unlock)
	defer resume()
	l.Append(func(tx *Tx) { tx.Set([]byte("key"), nil) })
	vacated := make(chan error, 1)
	go func() { vacated <- l.vacate(t.Context(), true) }()
	eventually(t, "the newest file has ended", func() (ended bool) {
		l.Append(func(*Tx) { ended = l.bulk.Head().Offset == 0 })
		return ended
	})
	l.Append(func(tx *Tx) { tx.Add("a", 1, large("second", 10_000)) })
	eventually(t, "the next one is written", func() bool { return filesWith(t, memory, "<second>") != nil })
	resume()
	must(t, <-vacated)
	eventually(t, "no file has the secret", func() bool { return filesWithLarge(t, memory, "secret") == nil })
}

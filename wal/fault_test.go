package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func isLogSync(op errorfs.Op) bool {
	return strings.HasSuffix(op.Path, ".log") && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData)
}

func TestNothingIsAcknowledgedOrReadBeforeTheSync(t *testing.T) {
	memory := vfs.NewCrashableMem()
	var gated atomic.Bool
	reached, gate := make(chan struct{}), make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	l := mustOpen(t, Options{FS: errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isLogSync(op) && gated.CompareAndSwap(true, false) {
			close(reached)
			<-gate
		}
		return nil
	}))})
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, []byte("synced")) })

	gated.Store(true)
	receipt := l.Append(func(tx *Tx) { tx.Add("a", 1, []byte("pending")); tx.Set([]byte("k"), []byte("v")) })
	barrier := l.Append(func(*Tx) {})
	<-reached
	eventually(t, "Pebble shows the unsynced entry", func() bool {
		_, closer, err := l.db.Get(appendEntryKey(nil, "a", 1))
		return err == nil && closer.Close() == nil
	})
	stateSeen := make(chan error, 1)
	go func() { stateSeen <- l.State(nil, func(_, _ []byte) error { return nil }) }()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if receipt.Wait(ctx) == nil || barrier.Wait(ctx) == nil || len(stateSeen) > 0 {
		t.Fatal("a receipt or a read of the state did not wait for the sync")
	}
	equal(t, len(readAll(t, l, "a", 0)), 1)
	equal(t, l.Extent("a").End, 1)
	equal(t, mustOpen(t, Options{FS: memory.CrashClone(vfs.CrashCloneCfg{})}).Extent("a").End, 1)

	open()
	must(t, errors.Join(receipt.Wait(t.Context()), <-stateSeen))
	after := mustOpen(t, Options{FS: memory.CrashClone(vfs.CrashCloneCfg{})})
	equal(t, len(readAll(t, after, "a", 0)), 2)
	equal(t, readState(t, after, ""), map[string]string{"k": "v"})
}

func TestWhatOpenFindsIsDurable(t *testing.T) {
	memory := vfs.NewCrashableMem()
	var failing atomic.Bool
	l := mustOpen(t, Options{FS: errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isLogSync(op) && failing.Load() {
			return errorfs.ErrInjected
		}
		return nil
	}))})
	failing.Store(true)
	wantError(t, l.Append(func(tx *Tx) { tx.Add("a", 1, []byte("written, not synced")) }).Wait(t.Context()), "injected")
	<-l.Failed()
	wantError(t, l.Close(), testDir)

	equal(t, mustOpen(t, Options{FS: memory}).Extent("a").End, 1)
	equal(t, mustOpen(t, Options{FS: memory.CrashClone(vfs.CrashCloneCfg{})}).Extent("a").End, 1)
}

// The workload creates, flushes, recycles log files, trims, moves, compacts and reopens.
func TestAnyIOCallMayFail(t *testing.T) {
	payload := func(offset int64) []byte { return bytes.Repeat([]byte{byte(offset)}, 3<<10<<(offset%2*4)) }
	run := func(failAt int64) (calls int64) {
		memory := vfs.NewCrashableMem()
		var count atomic.Int64
		disk := errorfs.Wrap(memory, errorfs.InjectorFunc(func(errorfs.Op) error {
			if count.Add(1) == failAt {
				return errorfs.ErrInjected
			}
			return nil
		}))
		var acknowledged int64
		for range 2 {
			l, err := Open(testDir, Options{FS: disk, MemoryBytes: 1, reclaimInterval: time.Hour})
			if err != nil {
				continue
			}
			for i := range 6 {
				var offset int64
				err := l.Append(func(tx *Tx) {
					offset = tx.Add("a", 1, payload(l.Extent("a").End))
					tx.Set([]byte("end"), fmt.Append(nil, offset+1))
					discard(tx, "a", offset-3)
				}).Wait(t.Context())
				if err == nil {
					acknowledged = offset + 1
				}
				if i < 2 && err == nil {
					_ = l.db.Flush()
				}
				if i == 4 && err == nil {
					_ = l.vacate(t.Context(), true)
					_ = l.reclaim(t.Context(), []span{{topic: l.topics["a"], end: l.Extent("a").Start}})
				}
			}
			_ = l.Close()
		}

		random := rand.New(rand.NewPCG(uint64(failAt), 0))
		l, err := Open(testDir, Options{MemoryBytes: 1, FS: memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: int(failAt % 2 * 50), RNG: random})})
		if err != nil {
			t.Fatalf("after failing call %d: %v", failAt, err)
		}
		extent := l.Extent("a")
		if extent.End < acknowledged || extent.End > 0 && readState(t, l, "")["end"] != fmt.Sprint(extent.End) {
			t.Fatalf("after failing call %d: %d acknowledged, extent %+v, state %v", failAt, acknowledged, extent, readState(t, l, ""))
		}
		for _, e := range readAll(t, l, "a", extent.Start) {
			if !bytes.Equal(e.Data, payload(e.Offset)) {
				t.Fatalf("after failing call %d: offset %d is wrong", failAt, e.Offset)
			}
		}
		must(t, l.Close())
		return count.Load()
	}
	for failAt := range run(0) {
		run(failAt + 1)
	}
}

func writeFile(t *testing.T, disk vfs.FS, name string, data []byte) {
	must(t, disk.MkdirAll(disk.PathDir(name), 0o750))
	file, err := disk.Create(name, vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = file.Write(data)
	must(t, errors.Join(err, file.Close()))
}

// damageLargest changes the largest store file that has the suffix.
func damageLargest(t *testing.T, disk vfs.FS, suffix string, damage func([]byte) []byte) {
	dir := testDir + "/" + storeName
	names, err := disk.List(dir)
	must(t, err)
	var largest []byte
	var path string
	for _, name := range names {
		file, err := disk.Open(dir + "/" + name)
		must(t, err)
		data, err := io.ReadAll(file)
		must(t, errors.Join(err, file.Close()))
		if strings.HasSuffix(name, suffix) && len(data) > len(largest) {
			largest, path = data, dir+"/"+name
		}
	}
	writeFile(t, disk, path, damage(largest))
}

func flipMiddle(data []byte) []byte {
	data[len(data)/2] ^= 0xff
	return data
}

func filled(t *testing.T, entryBytes int) (vfs.FS, *Log) {
	disk := vfs.NewMem()
	l := mustOpen(t, Options{FS: disk, bulkEntryBytes: inPebble})
	for range 20 {
		commit(t, l, func(tx *Tx) { tx.Add("a", 1, make([]byte, entryBytes)) })
	}
	return disk, l
}

func TestOpenRefusesWhatItCannotTrust(t *testing.T) {
	identityPath := testDir + "/" + identityName
	for name, c := range map[string]struct {
		damage func(*testing.T, vfs.FS)
		want   string
	}{
		"newer format":     {func(t *testing.T, d vfs.FS) { writeFile(t, d, identityPath, []byte(`{"version":4}`)) }, "run a newer Lakeward"},
		"damaged identity": {func(t *testing.T, d vfs.FS) { writeFile(t, d, identityPath, []byte(`{"ver`)) }, "FORMAT file is damaged"},
		"no identity":      {func(t *testing.T, d vfs.FS) { must(t, d.Remove(identityPath)) }, "FORMAT file is damaged or missing"},
		"no store":         {func(t *testing.T, d vfs.FS) { must(t, d.RemoveAll(testDir+"/"+storeName)) }, "the WAL is damaged"},
		"log cut short": {func(t *testing.T, d vfs.FS) {
			damageLargest(t, d, ".log", func(data []byte) []byte { return data[:100] })
		}, "has 0 of at least 20"},
		"flipped log byte": {func(t *testing.T, d vfs.FS) { damageLargest(t, d, ".log", flipMiddle) }, "the WAL is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			disk, l := filled(t, 10<<10)
			must(t, l.Close())
			c.damage(t, disk)
			for range 2 { // The first attempt must not have "repaired" anything.
				_, err := Open(testDir, Options{FS: disk})
				wantError(t, err, c.want)
			}
		})
	}
}

func TestShortenedLogIsKeptUntilTheOperatorDecides(t *testing.T) {
	disk, l := filled(t, 10<<10)
	must(t, l.Close())
	damageLargest(t, disk, ".log", flipMiddle)
	_, err := Open(testDir, Options{FS: disk})
	wantError(t, err, "run 'lakeward check'")
	damageLargest(t, disk, ".log", func(data []byte) []byte {
		equal(t, len(data) > 200<<10, true)
		return data
	})
	must(t, disk.Remove(testDir+"/"+witnessName))
	kept := len(readAll(t, mustOpen(t, Options{FS: disk}), "a", 0))
	equal(t, kept == 9 || kept == 10, true)
}

func TestDamagedTableStopsTheLog(t *testing.T) {
	disk, l := filled(t, 200)
	must(t, errors.Join(l.db.Flush(), l.Close()))
	damageLargest(t, disk, ".sst", flipMiddle)
	l = mustOpen(t, Options{FS: disk})
	wantError(t, l.Read("a", 0, 20, func(Entry) bool { return true }), `topic "a": offsets`)
	wantError(t, l.Err(), "checksum mismatch")
}

func TestOpenLeavesAForeignDirectoryAlone(t *testing.T) {
	disk := vfs.NewMem()
	writeFile(t, disk, testDir+"/notes.txt", nil)
	_, err := Open(testDir, Options{FS: disk})
	wantError(t, err, `holds "notes.txt"`)
	names, _ := disk.List(testDir)
	equal(t, names, []string{"notes.txt"})
}

func TestDirectoryInUse(t *testing.T) {
	dir := t.TempDir()
	l, err := Open(dir, Options{})
	must(t, err)
	_, err = Open(dir, Options{})
	wantError(t, err, "in use")
	usage, err := l.Usage()
	must(t, errors.Join(err, l.Close()))
	if usage.FreeBytes <= 0 || usage.CapacityBytes < usage.FreeBytes {
		t.Errorf("usage of a real disk: %+v", usage)
	}
}

func TestStalledFlushShowsAsCongestionAndBlocksNoAppend(t *testing.T) {
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	l := mustOpen(t, Options{FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".sst") {
			<-gate
		}
		return nil
	})), bulkEntryBytes: inPebble})
	var last Receipt
	for range 100 {
		last = l.Append(func(tx *Tx) { tx.Add("a", 1, make([]byte, 100<<10)) })
	}
	congested := func() bool { u, _ := l.Usage(); return u.Congested }
	eventually(t, "the log is congested", congested)
	open()
	must(t, last.Wait(t.Context()))
	equal(t, congested(), false)
}

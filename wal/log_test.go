package wal

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// A default only: -rapid.seed on the command line explores other cases.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

const (
	testDir = "var/data"
	// inPebble, as bulkEntryBytes, keeps every entry out of the bulk files.
	inPebble = math.MaxInt
)

func mustOpen(t testing.TB, o Options) *Log {
	t.Helper()
	if o.MemoryBytes == 0 {
		o.MemoryBytes = memoryBytesMin
	}
	l, err := Open(testDir, o)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func commit(t testing.TB, l *Log, build func(*Tx)) {
	t.Helper()
	must(t, l.Append(build).Wait(t.Context()))
}

// discard trims, and retains nothing.
func discard(tx *Tx, topic string, before int64) {
	tx.Trim(topic, before)
	if t := tx.log.topics[topic]; t != nil {
		tx.log.expire(t, t.extent.Start, t.extent.StartPosition)
	}
}

func readAll(t testing.TB, l *Log, topic string, from int64) (entries []Entry) {
	t.Helper()
	must(t, l.Read(topic, from, math.MaxInt64, func(e Entry) bool {
		e.Data = bytes.Clone(e.Data)
		entries = append(entries, e)
		return true
	}))
	return entries
}

func readState(t testing.TB, l *Log, prefix string) map[string]string {
	t.Helper()
	state := map[string]string{}
	must(t, l.State([]byte(prefix), func(key, value []byte) error {
		state[string(key)] = string(value)
		return nil
	}))
	return state
}

func TestEntriesStateAndClockSurviveARestart(t *testing.T) {
	now := int64(500)
	o := Options{FS: vfs.NewMem(), Now: func() time.Time { return time.UnixMicro(now) }, reclaimInterval: time.Hour}
	l := mustOpen(t, o)
	commit(t, l, func(tx *Tx) {
		tx.Add("a", 3, []byte("on"), []byte("e"))
		tx.Add("ab", 1, []byte("other"))
		tx.Set([]byte("b/1"), []byte("x"))
		tx.Set([]byte("b/2"), []byte("y"))
		tx.Set([]byte("w/\xff"), []byte("z"))
	})
	commit(t, l, func(tx *Tx) { tx.Delete([]byte("b/2")); discard(tx, "ab", 1) })
	id := l.ID()
	must(t, l.Close())

	now = 100
	l = mustOpen(t, o)
	commit(t, l, func(tx *Tx) { tx.Add("a", 2, []byte("two")); tx.Add("ab", 1, []byte("!")) })
	equal(t, l.ID(), id)
	equal(t, l.Topics(), []string{"a", "ab"})
	equal(t, readAll(t, l, "a", 1), []Entry{{0, 3, 3, 500, []byte("one")}, {3, 2, 6, 500, []byte("two")}})
	equal(t, l.Extent("ab"), Extent{Start: 1, End: 2, StartPosition: 5, EndPosition: 6, Kept: 1, KeptPosition: 5})
	equal(t, readState(t, l, "b/"), map[string]string{"b/1": "x"})
	equal(t, readState(t, l, "w/\xff"), map[string]string{"w/\xff": "z"})
	topicBytes, totalBytes := l.Backlog("a")
	equal(t, []int64{topicBytes, totalBytes}, []int64{6, 7})
}

func TestTrimKeepsWholeEntries(t *testing.T) {
	for before, start := range map[int64]int64{-1: 0, 0: 0, 9: 0, 10: 10, 15: 10, 20: 20, 30: 30, 99: 30} {
		l := mustOpen(t, Options{FS: vfs.NewMem()})
		for range 3 {
			commit(t, l, func(tx *Tx) { tx.Add("a", 10, make([]byte, eagerDeleteBytes)) })
		}
		commit(t, l, func(tx *Tx) { discard(tx, "a", before); discard(tx, "unknown", before) })
		position := start / 10 * eagerDeleteBytes
		equal(t, l.Extent("a"), Extent{Start: start, End: 30, StartPosition: position, EndPosition: 3 * eagerDeleteBytes, Kept: start, KeptPosition: position})
		equal(t, len(readAll(t, l, "a", start)), int(3-start/10))
		if start > 0 {
			wantError(t, l.Read("a", 0, 30, nil), "trimmed")
		}
	}
}

func TestReadReportsGapsAndDamage(t *testing.T) {
	for _, c := range []struct {
		lastOffset int64
		value      []byte
		want       string
	}{
		{1, nil, "offsets 0 to 1"}, {3, nil, "offsets 2 to 3"}, {5, nil, "offsets 4 to 5"},
		{3, []byte("short"), "malformed"},
	} {
		l := mustOpen(t, Options{FS: vfs.NewMem()})
		for range 3 {
			commit(t, l, func(tx *Tx) { tx.Add("a", 2, []byte("x")) })
		}
		if key := appendEntryKey(nil, "a", c.lastOffset); c.value == nil {
			must(t, l.db.Delete(key, pebble.Sync))
		} else {
			must(t, l.db.Set(key, c.value, pebble.Sync))
		}
		err := l.Read("a", 0, 6, func(Entry) bool { return true })
		wantError(t, err, `topic "a"`)
		wantError(t, err, c.want)
	}
}

func TestConcurrentAppendsGetTheirOwnOffsets(t *testing.T) {
	l := mustOpen(t, Options{FS: vfs.NewMem()})
	var notified atomic.Int64
	stop := l.Watch(func(topic string) { notified.Store(l.Extent(topic).End) })
	var sent sync.Map
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() {
			for i := range 100 {
				data := fmt.Sprint(w, "/", i)
				var offset int64
				err := l.Append(func(tx *Tx) { offset = tx.Add("a", 2, []byte(data)) }).Wait(t.Context())
				if err != nil || l.Extent("a").End <= offset {
					t.Errorf("offset %d: error %v, extent %v", offset, err, l.Extent("a"))
				}
				sent.Store(offset, data)
			}
		})
	}
	writers.Wait()
	entries := readAll(t, l, "a", 0)
	equal(t, len(entries), 800)
	for _, e := range entries {
		want, _ := sent.Load(e.Offset)
		equal(t, any(string(e.Data)), want)
	}
	stop()
	commit(t, l, func(tx *Tx) { tx.Add("a", 1) })
	equal(t, notified.Load(), 1600)
}

// verdicts is a replica that answers each group with its next value.
type verdicts chan error

func (verdicts) Pace() (time.Duration, int)   { return 0, 1 << 20 }
func (v verdicts) Send(*Changes) <-chan error { return v }
func (verdicts) Congested() bool              { return false }
func (verdicts) StopWaiting()                 {}

func TestReplicaDecidesTheWatermark(t *testing.T) {
	replica := make(verdicts, 1)
	l := mustOpen(t, Options{FS: vfs.NewMem(), Replica: replica})
	add := func(tx *Tx) { tx.Add("a", 1, []byte("payload")) }
	replica <- nil
	commit(t, l, add)
	replica <- errors.New("sealed by another node")
	wantError(t, l.Append(add).Wait(t.Context()), "sealed by another node")
	equal(t, l.Extent("a").End, 1)
}

func TestProveWritesOnlyToAReplica(t *testing.T) {
	replica := make(verdicts, 1)
	replica <- errors.New("sealed by another node")
	l := mustOpen(t, Options{FS: vfs.NewMem(), Replica: replica})
	commit(t, l, func(*Tx) {})
	var writes bool
	prove := func(tx *Tx) { writes = tx.Prove() }
	wantError(t, l.Append(prove).Wait(t.Context()), "sealed by another node")
	equal(t, writes, true)

	receipt := mustOpen(t, Options{FS: vfs.NewMem()}).Append(prove)
	equal(t, receipt.Done() && !writes, true)
}

func TestCloseDrainsAndThenRefuses(t *testing.T) {
	l := mustOpen(t, Options{FS: vfs.NewMem()})
	receipt := l.Append(func(tx *Tx) { tx.Add("a", 1) })
	must(t, l.Close())
	must(t, receipt.Wait(t.Context()))
	_, usageErr := l.Usage()
	for _, err := range []error{l.Append(nil).Wait(t.Context()), l.Read("a", 0, 1, nil), l.State(nil, nil), usageErr} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}
}

func TestPanicInBuildStoresNothing(t *testing.T) {
	disk := vfs.NewMem()
	l := mustOpen(t, Options{FS: disk})
	func() {
		defer func() { _ = recover() }()
		l.Append(func(tx *Tx) { tx.Add("a", 1); panic("bug") })
	}()
	wantError(t, l.Close(), "panicked")
	equal(t, mustOpen(t, Options{FS: disk}).Extent("a"), Extent{})
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for tick := time.Tick(2 * time.Millisecond); !condition(); <-tick {
		if ctx.Err() != nil {
			t.Fatal("timed out waiting until " + what)
		}
	}
}

func TestTrimmedEntriesLeaveTheDisk(t *testing.T) {
	for _, name := range []string{"idle/bulk", "restarted/bulk", "trickling/bulk", "idle/Pebble", "restarted/Pebble", "trickling/Pebble"} {
		t.Run(name, func(t *testing.T) {
			mode, place, _ := strings.Cut(name, "/")
			o := Options{FS: vfs.NewMem(), reclaimInterval: 20 * time.Millisecond}
			if place == "Pebble" {
				o.bulkEntryBytes = inPebble
			}
			first := o
			if mode == "restarted" {
				first.reclaimInterval = time.Hour
			}
			l := mustOpen(t, first)
			for i := range 200 {
				commit(t, l, func(tx *Tx) { tx.Add(fmt.Sprint("t", i%2), 1, make([]byte, 64<<10)) })
			}
			commit(t, l, func(tx *Tx) { discard(tx, "t0", 100); discard(tx, "t1", 99) })
			if mode == "restarted" {
				must(t, l.Close())
				l = mustOpen(t, o)
			}
			eventually(t, "the files have shrunk", func() bool {
				if mode == "trickling" {
					commit(t, l, func(tx *Tx) { tx.Add("t2", 1) })
					return l.tableBytes()+l.bulkBytes.Load() <= 2*l.memtableBytes()+128<<10
				}
				return directoryBytes(t, o.FS) < 256<<10
			})
			equal(t, len(readAll(t, l, "t1", 99)), 1)
		})
	}
}

func TestTrimmedEntriesLeaveTheDiskOfALogThatIsNeverIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{FS: vfs.NewMem()}
		l := mustOpen(t, o)
		erased := bytes.Repeat([]byte("secret"), bulkEntryBytesDefault)
		commit(t, l, func(tx *Tx) {
			tx.Add("erased", 1, erased[:100])
			tx.Add("erased", 1, erased)
			tx.Add("erased", 1, make([]byte, len(erased)))
		})
		commit(t, l, func(tx *Tx) { discard(tx, "erased", 2) })
		beat := func(span time.Duration) {
			for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(4 * time.Second) {
				commit(t, l, func(tx *Tx) { tx.Add("heartbeat", 1) })
			}
		}
		beat(59 * time.Minute)
		equal(t, len(filesWith(t, o.FS, "secret")), 2)
		beat(2 * time.Minute)
		equal(t, filesWith(t, o.FS, "secret"), nil)
		equal(t, len(readAll(t, l, "erased", 2)), 1)
	})
}

// filesWith returns the names of the store's files that hold a text.
func filesWith(t *testing.T, disk vfs.FS, text string) (found []string) {
	dir := disk.PathJoin(testDir, storeName)
	names, err := disk.List(dir)
	must(t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if file, err := disk.Open(disk.PathJoin(dir, name)); err == nil {
			data, err := io.ReadAll(file)
			must(t, errors.Join(err, file.Close()))
			if bytes.Contains(data, []byte(text)) {
				found = append(found, name)
			}
		}
	}
	return found
}

func directoryBytes(t *testing.T, disk vfs.FS) (total int64) {
	dir := disk.PathJoin(testDir, storeName)
	names, err := disk.List(dir)
	must(t, err)
	for _, name := range names {
		if info, err := disk.Stat(disk.PathJoin(dir, name)); err == nil {
			total += info.Size()
		}
	}
	return total
}

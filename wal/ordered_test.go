package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"pgregory.net/rapid"

	"lakeward/wal/internal/bulk"
)

func (e *Scanned) describe() string {
	if e.Release {
		return fmt.Sprintf("%d release of %d", e.Offset, e.Owner)
	}
	return fmt.Sprintf("%d+%d %.5s", e.Offset, e.Count, e.Data)
}

func scanOnce(ctx context.Context, l *Log, from int64) (found []string, next int64, err error) {
	next, err = l.Scan(ctx, Scan{Topic: "a", From: from, To: math.MaxInt64, AheadBytes: 1 << 30}, func(e *Scanned) bool {
		found = append(found, e.describe())
		return true
	})
	return found, next, err
}

func scanAll(t testing.TB, l *Log, from int64) []string {
	t.Helper()
	found, next, err := scanOnce(t.Context(), l, from)
	must(t, err)
	equal(t, next, l.Bounds("a").End)
	return found
}

func countPointers(t testing.TB, l *Log) (count int) {
	must(t, l.scan([]byte{pointerPrefix}, nil, func(_, _ []byte) error { count++; return nil }))
	return count
}

// scanModel is topic "a" as a plain list.
type scanModel struct {
	entries    []Scanned
	open       map[int64][]int64 // offsets by owner
	kept, next int64
}

func (m *scanModel) add(e Scanned) {
	e.Offset = m.next
	m.entries, m.next = append(m.entries, e), m.next+int64(e.Count)
}

func (m *scanModel) bounds() Bounds {
	b := Bounds{Kept: m.kept, Stable: m.next, End: m.next}
	for _, offsets := range m.open {
		b.Stable = max(min(b.Stable, offsets[0]), m.kept)
	}
	return b
}

func TestScanMatchesAModel(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		disk := vfs.NewCrashableMem()
		o := Options{FS: disk, MemoryBytes: memoryBytesMin, reclaimInterval: time.Hour, bulkEntryBytes: 100}
		l, err := Open(testDir, o)
		must(t, err)
		defer func() { must(t, l.Close()) }()
		m := scanModel{open: map[int64][]int64{}}
		owners := rapid.Int64Range(0, 2)
		apply := func(build func(*Tx)) { must(t, l.Append(build).Wait(t.Context())) }
		draw := func(r *rapid.T) Scanned {
			data := large(m.next%1000, rapid.SampledFrom([]int{6, 40, 300}).Draw(r, "bytes"))
			data[0] = rapid.ByteRange('x', 'z').Draw(r, "label")
			e := Scanned{Count: rapid.SampledFrom([]int{1, 1, 3, 3, countMax}).Draw(r, "count"), Data: data}
			m.add(e)
			return e
		}
		r.Repeat(map[string]func(*rapid.T){
			"add": func(r *rapid.T) {
				e := draw(r)
				apply(func(tx *Tx) { tx.Add("a", e.Count, e.Data); tx.Hold("ab", 0, 1, e.Data) })
			},
			"hold": func(r *rapid.T) {
				for range rapid.IntRange(1, 4).Draw(r, "entries") {
					owner, e := owners.Draw(r, "owner"), draw(r)
					m.open[owner] = append(m.open[owner], m.next-int64(e.Count))
					apply(func(tx *Tx) { tx.Hold("a", owner, e.Count, e.Data) })
				}
			},
			"release": func(r *rapid.T) {
				owner := owners.Draw(r, "owner")
				if apply(func(tx *Tx) { tx.Release("a", owner) }); m.open[owner] != nil {
					m.add(Scanned{Count: 1, Release: true, Owner: owner})
				}
				delete(m.open, owner)
			},
			"drop": func(r *rapid.T) {
				owner := owners.Draw(r, "owner")
				apply(func(tx *Tx) { tx.Drop("a", owner) })
				m.entries = slices.DeleteFunc(m.entries, func(e Scanned) bool { return slices.Contains(m.open[owner], e.Offset) })
				delete(m.open, owner)
			},
			"trim or expire": func(r *rapid.T) {
				before := rapid.Int64Range(m.kept, m.next).Draw(r, "before")
				if rapid.Bool().Draw(r, "retained") {
					apply(func(tx *Tx) { tx.Trim("a", before) })
					return
				}
				apply(func(tx *Tx) { discard(tx, "a", before) })
				m.kept = l.Extent("a").Start
			},
			"move": func(*rapid.T) {
				must(t, l.vacate(t.Context(), true))
				l.bulk.Shed()
			},
			"power loss": func(*rapid.T) {
				after := disk.CrashClone(vfs.CrashCloneCfg{})
				must(t, l.Close())
				disk, o.FS = after, after
				l, err = Open(testDir, o)
				must(t, err)
			},
			"": func(r *rapid.T) {
				bounds := m.bounds()
				equal(t, l.Bounds("a"), bounds)
				label, each := rapid.ByteRange('w', 'z').Draw(r, "wanted"), rapid.IntRange(1, 9).Draw(r, "entries a call")
				wanted := func(_ int64, head []byte) bool { return label == 'w' || head[0] == label }
				s := Scan{Topic: "a", From: m.kept, To: rapid.SampledFrom([]int64{bounds.Stable, bounds.End}).Draw(r, "to"), Wanted: wanted, AheadBytes: 1000}
				if len(m.entries) > 0 {
					s.From = max(m.kept, rapid.SampledFrom(m.entries).Draw(r, "first").Offset-rapid.Int64Range(0, 2).Draw(r, "before it"))
				}
				var got, want []string
				for _, e := range m.entries {
					if s.From < s.To && e.Offset+int64(e.Count) > s.From && e.Offset < s.To && (e.Release || wanted(0, e.Data)) {
						want = append(want, fmt.Sprint(e.describe(), len(e.Data)))
					}
				}
				for s.From < s.To {
					s.From, err = l.Scan(t.Context(), s, func(e *Scanned) bool {
						if e.Release || wanted(0, e.Data) {
							got = append(got, fmt.Sprint(e.describe(), len(e.Data)))
						}
						return len(got)%each != 0
					})
					must(t, err)
				}
				equal(t, got, want)
				if _, _, err := scanOnce(t.Context(), l, m.kept-1); !errors.Is(err, ErrNotKept) {
					r.Fatalf("below the start: %v", err)
				}
			},
		})
	})
}

// withGatedSyncs returns a log whose syncs wait from a call of pause until one of resume.
func withGatedSyncs(t *testing.T) (l *Log, pause, resume func()) {
	var gate atomic.Pointer[chan struct{}]
	l = mustOpen(t, Options{reclaimInterval: time.Hour, FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if closed := gate.Load(); closed != nil && isLogSync(op) {
			<-*closed
		}
		return nil
	}))})
	resume = func() {
		if closed := gate.Swap(nil); closed != nil {
			close(*closed)
		}
	}
	t.Cleanup(resume)
	return l, func() { gate.Store(new(make(chan struct{}))) }, resume
}

func TestScanTrustsNothingBeforeItsSync(t *testing.T) {
	before := []string{"0+1 plain", "1+1 ended", "2 release of 1", "3+1 open", "4+1 last"}
	for name, c := range map[string]struct {
		change func(*Tx)
		from   int64
		// pending is what a scan finds, and where it stops, until the change is synced.
		pending, after []string
		next           int64
		err            error
	}{
		"an entry":  {change: func(tx *Tx) { tx.Add("a", 1, []byte("new")) }, pending: before, next: 5, after: append(before[:5:5], "5+1 new")},
		"a hold":    {change: func(tx *Tx) { tx.Hold("a", 3, 1, []byte("new")) }, pending: before, next: 5, after: append(before[:5:5], "5+1 new")},
		"a release": {change: func(tx *Tx) { tx.Release("a", 2) }, pending: before, next: 5, after: append(before[:5:5], "5 release of 2")},
		"a drop":    {change: func(tx *Tx) { tx.Drop("a", 2) }, pending: before[:3], next: 3, after: append(before[:3:3], before[4])},
		"an expiry": {change: func(tx *Tx) { discard(tx, "a", 3); tx.log.deleteExpired(tx.log.topics["a"]) }, err: ErrNotKept},
		"a sweep": {from: 1, next: 1, err: ErrNotKept, change: func(tx *Tx) {
			discard(tx, "a", 3)
			tx.log.deleteHold(tx.log.topics["a"], hold{id: 1, entries: 1})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, pause, resume := withGatedSyncs(t)
				commit(t, l, func(tx *Tx) {
					tx.Add("a", 1, []byte("plain"))
					tx.Hold("a", 1, 1, []byte("ended"))
					tx.Release("a", 1)
					tx.Hold("a", 2, 1, []byte("open"))
					tx.Add("a", 1, []byte("last"))
				})
				pause()
				receipt := l.Append(c.change)
				synctest.Wait()
				equal(t, l.Bounds("a"), Bounds{Stable: 3, End: 5})
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				found, next, err := scanOnce(ctx, l, c.from)
				equal(t, found, c.pending)
				equal(t, next, c.next)
				equal(t, errors.Is(err, context.DeadlineExceeded), c.next < 5)

				// This one has its view before the sync too.
				raced := make(chan error)
				go func() { _, _, err := scanOnce(t.Context(), l, c.from); raced <- err }()
				synctest.Wait()
				resume()
				must(t, receipt.Wait(t.Context()))
				if err := <-raced; !errors.Is(err, c.err) {
					t.Fatalf("got %v, want %v", err, c.err)
				}
				found, _, _ = scanOnce(t.Context(), l, c.from)
				equal(t, found, c.after)
			})
		})
	}
}

func TestABulkFileThatGoesUnderAScanIsNotDamage(t *testing.T) {
	for name, c := range map[string]struct {
		from int64
		err  error
	}{"an expired entry": {1, ErrNotKept}, "a dropped hold": {2, nil}} {
		t.Run(name, func(t *testing.T) {
			var l *Log
			var armed atomic.Bool
			l = mustOpen(t, Options{reclaimInterval: time.Hour, FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
				if strings.HasSuffix(op.Path, bulk.Suffix) && op.Kind == errorfs.OpFileReadAt && armed.CompareAndSwap(true, false) {
					commit(t, l, func(tx *Tx) { tx.Drop("a", 1) })
					retire(t, l)
					commit(t, l, func(tx *Tx) { tx.Add("b", 1, large("b", 30_000)) })
				}
				return nil
			}))})
			commit(t, l, func(tx *Tx) {
				tx.Add("a", 2, large("a", 10_000))
				tx.Hold("a", 1, 1, large("h", 10_000))
				l.bulk.Rotate()
			})
			l.bulk.Shed()
			armed.Store(true)
			if found, _, err := scanOnce(t.Context(), l, c.from); found != nil || !errors.Is(err, c.err) || l.Err() != nil {
				t.Fatalf("got %q, %v, %v; want %v", found, err, l.Err(), c.err)
			}
		})
	}
}

// A stopped sequencer cannot say whether an expiry made the gap.
func TestScanPassesNoGapOnceTheLogHasStopped(t *testing.T) {
	l := mustOpen(t, Options{FS: vfs.NewMem(), reclaimInterval: time.Hour})
	commit(t, l, func(tx *Tx) {
		tx.Add("a", 1, []byte("plain"))
		tx.Hold("a", 1, 1, []byte("gone"))
		tx.Drop("a", 1)
	})
	next, err := l.Scan(t.Context(), Scan{Topic: "a", To: math.MaxInt64}, func(*Scanned) bool {
		l.failure.set(errors.New("the disk broke"))
		return true
	})
	wantError(t, err, "the disk broke")
	equal(t, next, 1)
}

func TestScanCallsAMissingEntryDamage(t *testing.T) {
	l := mustOpen(t, Options{FS: vfs.NewMem()})
	commit(t, l, func(tx *Tx) {
		tx.Add("a", 1, []byte("one"))
		tx.Add("a", 1, []byte("two"))
		tx.Add("a", 1, []byte("three"))
	})
	must(t, l.db.Delete(appendEntryKey(nil, "a", 1), pebble.Sync))
	found, next, err := scanOnce(t.Context(), l, 0)
	wantError(t, err, "offset 1 cannot be read")
	equal(t, fmt.Sprint(found, next), "[0+1 one] 1")
}

// withCountedReads returns a log, and the bytes that it has read from bulk files.
func withCountedReads(t *testing.T) (*Log, *atomic.Int64) {
	disk := countingFS{vfs.NewMem(), new(atomic.Int64)}
	return mustOpen(t, Options{FS: disk, MemoryBytes: 24 << 20, reclaimInterval: time.Hour}), disk.readBytes
}

type countingFS struct {
	vfs.FS
	readBytes *atomic.Int64
}

func (f countingFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := f.FS.Open(name, options...)
	if err != nil || !strings.HasSuffix(name, bulk.Suffix) {
		return file, err
	}
	return countingFile{file, f.readBytes}, nil
}

type countingFile struct {
	vfs.File
	readBytes *atomic.Int64
}

func (f countingFile) ReadAt(into []byte, at int64) (int, error) {
	f.readBytes.Add(int64(len(into)))
	return f.File.ReadAt(into, at)
}

func TestScanReadsOnlyWhatIsWantedFromTheDisk(t *testing.T) {
	const labels, entries, entryBytes = 10, 200, 64 << 10
	l, readBytes := withCountedReads(t)
	for i := range entries {
		commit(t, l, func(tx *Tx) {
			if data := large(i%labels, entryBytes); i%3 == 0 {
				tx.Add("a", 1, data)
			} else {
				tx.Hold("a", int64(i%7), 1, data)
			}
		})
	}
	commit(t, l, func(*Tx) { l.bulk.Rotate() })
	l.bulk.Shed()
	visited := 0
	wanted := func(_ int64, head []byte) bool { return bytes.HasPrefix(head, []byte("<4>")) }
	_, err := l.Scan(t.Context(), Scan{Topic: "a", To: entries, AheadBytes: 1 << 30, Wanted: wanted}, func(e *Scanned) bool {
		visited++
		return bytes.Equal(e.Data, large(4, entryBytes))
	})
	must(t, err)
	equal(t, visited, entries/labels)
	if most := int64(visited * (entryBytes + 2*bulk.Alignment)); readBytes.Load() == 0 || readBytes.Load() > most {
		t.Fatalf("read %d bytes, want up to %d", readBytes.Load(), most)
	}
}

func TestAScanJustBehindTheTableReadsFromMemory(t *testing.T) {
	const entryBytes, behind = 100 << 10, 20
	l, readBytes := withCountedReads(t)
	var loan Loan
	for offset := range int64(200) {
		commit(t, l, func(tx *Tx) { tx.Add("a", 1, large(offset, entryBytes)) })
		must(t, loan.ReadAt(l, "a", Cursor{Offset: offset}, offset+1, func(e Entry, _ Cursor) bool { return loan.Keep(e.Data) != nil }))
		loan.Return()
		equal(t, int64(len(scanAll(t, l, max(offset-behind, 0)))), min(offset, behind)+1)
	}
	equal(t, readBytes.Load(), 0)
}

func TestAScanIsBoundedAndFindsItsPlaceAmongManyHolds(t *testing.T) {
	const holds = scanStepsMax + 100
	l := mustOpen(t, Options{FS: vfs.NewMem(), MemoryBytes: 48 << 20, reclaimInterval: time.Hour})
	commit(t, l, func(tx *Tx) {
		for range holds {
			tx.Hold("a", 1, 1, []byte("gone"))
			tx.Drop("a", 1)
		}
		tx.Hold("a", 1, 1, []byte("kept"))
		tx.Release("a", 1)
	})
	found, next, err := scanOnce(t.Context(), l, 0)
	must(t, err)
	equal(t, fmt.Sprint(found, next), fmt.Sprint([]string{}, scanStepsMax))
	equal(t, scanAll(t, l, next), []string{fmt.Sprint(holds, "+1 kept"), fmt.Sprint(holds+1, " release of 1")})

	commit(t, l, func(tx *Tx) { discard(tx, "a", math.MaxInt64) })
	eventually(t, "the pointers are swept", func() bool { return countPointers(t, l) == 0 })
}

func TestATopicThatOnlyDropsHoldsKeepsNoPointers(t *testing.T) {
	l := mustOpen(t, Options{FS: vfs.NewMem(), reclaimInterval: time.Millisecond})
	commit(t, l, func(tx *Tx) {
		tx.Hold("a", 1, 1, []byte("gone"))
		tx.Hold("a", 2, 1, []byte("open"))
		tx.Drop("a", 1)
	})
	eventually(t, "one pointer is left", func() bool { return countPointers(t, l) == 1 })
	equal(t, scanAll(t, l, 0), []string{"1+1 open"})
	commit(t, l, func(tx *Tx) { tx.Drop("a", 2) })
	eventually(t, "none is left", func() bool { return countPointers(t, l) == 0 })
	equal(t, scanAll(t, l, 0), nil)
}

func TestTheHoldsOfAnOlderDirectoryAreFoundByOffset(t *testing.T) {
	disk := vfs.NewMem()
	l := mustOpen(t, Options{FS: disk})
	commit(t, l, func(tx *Tx) {
		tx.Hold("a", 1, 2, large("big", 10_000))
		tx.Hold("a", 2, 1, []byte("open"))
		tx.Hold("a", 1, 1, []byte("small"))
		tx.Release("a", 1)
	})
	must(t, l.db.DeleteRange([]byte{pointerPrefix}, []byte{pointerPrefix + 1}, pebble.Sync))
	must(t, l.Close())
	writeFile(t, disk, disk.PathJoin(testDir, identityName), fmt.Appendf(nil, `{"version":2,"id":%q}`, l.ID()))
	equal(t, scanAll(t, mustOpen(t, Options{FS: disk}), 0), []string{"0+2 <big>", "2+1 open", "3+1 small", "4 release of 1"})
}

func TestAwaitEndsWithTheSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, pause, resume := withGatedSyncs(t)
		ended := make(chan error, 1)
		await := func(end int64) {
			ended <- l.Await(t.Context(), []string{"b", "a"}, func() bool { return l.Bounds("a").End >= end })
		}
		go await(1)
		commit(t, l, func(tx *Tx) { tx.Add("b", 1, nil) })
		pause()
		l.Append(func(tx *Tx) { tx.Hold("a", 1, 1, nil) })
		synctest.Wait()
		equal(t, len(ended), 0)
		resume()
		must(t, <-ended)
		equal(t, len(l.waiters.byTopic), 0)

		go await(2)
		synctest.Wait()
		must(t, l.Close())
		equal(t, errors.Is(<-ended, ErrClosed), true)
	})
}

package delta

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/internal/store"
)

const roundTrip = 50 * time.Millisecond

// distantStore takes a round trip for each request for a commit, and counts them.
type distantStore struct {
	store.Store
	gets, puts, listed atomic.Int64
}

func (s *distantStore) Get(ctx context.Context, name string) ([]byte, error) {
	s.gets.Add(1)
	time.Sleep(roundTrip / 2)
	defer time.Sleep(roundTrip / 2)
	return s.Store.Get(ctx, name)
}

func (s *distantStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	s.puts.Add(1)
	time.Sleep(roundTrip / 2)
	defer time.Sleep(roundTrip / 2)
	return s.Store.PutIfAbsent(ctx, name, data)
}

func (s *distantStore) List(ctx context.Context, dir, after string) ([]string, error) {
	names, err := s.Store.List(ctx, dir, after)
	s.listed.Add(int64(len(names)))
	return names, err
}

func (s *distantStore) open(t *testing.T, peers *Peers) *Table {
	table, err := OpenWith(t.Context(), s, testDir, Options{Peers: peers})
	must(t, err)
	return table
}

func TestASteadyCommitTakesThreeRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLake(t)
		far := &distantStore{Store: l}
		table := l.grow(far.open(t, nil), 2)
		gets, puts, start := far.gets.Load(), far.puts.Load(), time.Now()
		l.grow(table, 1)
		equal(t, "gets, puts and round trips", []int64{far.gets.Load() - gets, far.puts.Load() - puts, int64(time.Since(start) / roundTrip)}, []int64{3, 1, 3})

		// Only the first commit beside another writer wastes a put.
		puts = far.puts.Load()
		for range 3 {
			l.write(commitName(table.Version()+1), addLine("theirs"))
			l.grow(table, 1)
		}
		equal(t, "puts", far.puts.Load()-puts, 4)
	})
}

func TestARangeIsNotRefusedOnAnOldVersion(t *testing.T) {
	l := newLake(t)
	table := l.grow(l.open(), 2)
	other := l.grow(l.open(), 1)
	l.land(table, next(other, "f"))
}

func TestCompactionWinsBesideBusyIngest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, peers := newLake(t), new(Peers)
		far := &distantStore{Store: l}
		ingest := l.grow(far.open(t, peers), 10)
		upkeep := far.open(t, peers)
		var running sync.WaitGroup
		var done atomic.Bool
		var slowest time.Duration
		running.Go(func() {
			for tick := time.Tick(100 * time.Millisecond); !done.Load(); <-tick {
				start := time.Now()
				if _, err := ingest.Commit(t.Context(), next(ingest, fmt.Sprint("g", ingest.Txn(testSource)))); err != nil {
					t.Error(err)
				}
				slowest = max(slowest, time.Since(start))
			}
		})
		for i := range 3 {
			time.Sleep(20 * time.Second) // The files are being merged.
			start := time.Now()
			outcome, err := upkeep.Replace(t.Context(), Replacement{
				TableID: testID, Base: upkeep.Schema(), Schema: upkeep.Schema(), SameRows: true,
				Remove: []string{fmt.Sprint("f", i)}, Add: []File{{Path: fmt.Sprint("merged", i), Size: 1}},
			})
			if took := time.Since(start); outcome != Landed || took > 5*time.Second {
				t.Errorf("compaction %v after %v: %v", outcome, took, err)
			}
		}
		done.Store(true)
		running.Wait()
		if slowest > 16*roundTrip {
			t.Errorf("a commit of ingest took %v", slowest)
		}
		equal(t, "puts", far.puts.Load(), l.open().Version()+1)
	})
}

func TestFilesCostOnlyTheNewCommits(t *testing.T) {
	l, peers := newLake(t), new(Peers)
	writer := l.grow(l.open(), 5)
	table, err := OpenWith(t.Context(), l, testDir, Options{Peers: peers})
	must(t, err)
	paths := func() (paths []string) {
		must(t, table.Refresh(t.Context()))
		files, err := table.Files(t.Context())
		must(t, err)
		for _, file := range files {
			paths = append(paths, fmt.Sprint(file.Path, "@", file.Version))
		}
		return paths
	}
	paths()
	l.grow(writer, 1)
	l.write(commitName(6), `{"remove":{"path":"f0"}}`, `{"remove":{"path":"f2"}}`)
	l.onGet = func(name string) error {
		if name > l.log().path(commitName(3)) {
			return nil
		}
		return errStore
	}
	equal(t, "files", paths(), []string{"f1@1", "f3@3", "f4@4", "f5@5"})

	l.onGet = nil
	l.write(commitName(3), addLine("theirs"))
	peers.Doubt()
	equal(t, "after an overwrite", paths(), []string{"f1@1", "theirs@3", "f4@4", "f5@5"})
}

func TestALongLogIsNotListedFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const last = 2000
		l := newLake(t)
		l.grow(l.open(), 1)
		for version := int64(1); version <= last; version++ {
			l.writeUnsynced(commitName(version), `{"commitInfo":{}}`)
		}
		l.checkpoint(last - 100)
		l.checkpoint(last - 10)
		far := &distantStore{Store: l}
		far.open(t, nil)
		l.write(checkpointName(last-10), "damaged")
		start := time.Now()
		equal(t, "version", far.open(t, nil).Version(), last)
		if took := time.Since(start); took > 25*roundTrip {
			t.Errorf("reading 100 commits took %v", took)
		}
		must(t, writeCheckpoint(t.Context(), far, last-50))
		if listed := far.listed.Load(); listed > last/2 {
			t.Errorf("%d names were listed", listed)
		}
	})
}

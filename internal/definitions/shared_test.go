package definitions

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/store"
	"lakeward/wal"
)

func startShared(t *testing.T, lake store.Store, announce Announcer) *Catalog {
	t.Helper()
	log, err := wal.Open("data", wal.Options{FS: vfs.NewMem(), MemoryBytes: 1})
	if err != nil {
		t.Fatal(err)
	}
	c, err := Open(log, Options{Lake: lake, Announce: announce})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close(); _ = log.Close() })
	<-c.Informed()
	return c
}

func TestCatalogsAnnounceToEachOtherAtOnce(t *testing.T) {
	lake := newLake()
	var nodes [2]atomic.Pointer[Catalog]
	for i := range nodes {
		// It waits for the other without the usual limit, so waiting for each other would never end.
		nodes[i].Store(startShared(t, lake, func(context.Context) { _ = nodes[1-i].Load().Refresh(t.Context()) }))
	}
	var creating sync.WaitGroup
	for i := range nodes {
		creating.Go(func() {
			for n := range 20 {
				name := fmt.Sprint("t", i, "-", n)
				_, err := nodes[i].Load().Ensure(name, 1).Wait(t.Context())
				if _, seen := nodes[1-i].Load().Topic(name); err != nil || !seen {
					t.Errorf("the other node lacks %s: %v", name, err)
				}
			}
		})
	}
	creating.Wait()
}

func TestATopicThatWasNotAnnouncedIsFoundOnDemand(t *testing.T) {
	lake := newLake()
	a, b := startShared(t, lake, func(context.Context) {}), startShared(t, lake, func(context.Context) {})
	ensure(t, a, "t", 1)
	b.Recheck(t.Context(), []string{"t"})
	if _, seen := b.Topic("t"); !seen {
		t.Error("the topic is unknown")
	}
}

func TestOrdersOutlastADeletion(t *testing.T) {
	lake := newLake()
	c, want := startShared(t, lake, func(context.Context) {}), Orders{Paused: true, Accepted: 2}
	ensure(t, c, "t", 1)
	for _, edit := range []func(*Topic){func(t *Topic) { t.Deleted = true }, func(t *Topic) { t.Orders = want }} {
		if _, err := c.Change("t", func(now Topic) (Topic, error) { edit(&now); return now, nil }).Wait(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	ensure(t, c, "t", 1)
	if got := startShared(t, lake, func(context.Context) {}).Definition("t"); !got.Exists() || got.Orders != want {
		t.Errorf("got %+v", got)
	}
}

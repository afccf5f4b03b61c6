package admission

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/wal"
)

func soon() time.Time { return time.Now().Add(5 * time.Second) }

func TestPoolServesBothEndsOfItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pool{capacity: 10, used: 10}
		var served []int
		for i := range 5 {
			go func() {
				if p.acquire(t.Context(), soon(), 10) {
					served = append(served, i)
					p.release(10)
				}
			}()
			synctest.Wait()
		}
		p.release(10)
		synctest.Wait()
		if want := []int{0, 4, 1, 3, 2}; !slices.Equal(served, want) {
			t.Errorf("served %v, want %v", served, want)
		}
	})
}

func TestLargeRequestsLeaveRoomForOrdinaryOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory(16 << 20)
		large, _ := m.Reserve(t.Context(), soon(), 15<<20)
		go func() {
			if _, err := m.Reserve(t.Context(), soon(), 15<<20); !errors.Is(err, ErrOverloaded) {
				t.Errorf("a second large request: %v", err)
			}
		}()
		synctest.Wait()
		ordinary, err := m.Reserve(t.Context(), time.Now(), 1<<20)
		if err != nil || !large.Wanted() || ordinary.Wanted() {
			t.Errorf("error %v; wanted: %v, %v", err, large.Wanted(), ordinary.Wanted())
		}
		time.Sleep(time.Minute)
		large.Release()
		ordinary.Release()
		ordinary.Release()
		if m.UsedBytes() != 0 {
			t.Errorf("%d bytes are still leased", m.UsedBytes())
		}
	})
}

func TestFillGrowsWithWhatArrives(t *testing.T) {
	lease, _ := NewMemory(1<<30).Reserve(t.Context(), soon(), 16<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := lease.Fill(bytes.NewReader(make([]byte, 5000)), 16<<20)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 2<<20 {
		t.Errorf("allocated %d bytes; error %v", allocated, err)
	}
	want := bytes.Repeat([]byte("0123456"), 1<<20)
	if got, err := lease.Fill(bytes.NewReader(want), len(want)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

type fakeStorage struct {
	sync.Mutex
	usage                  wal.Usage
	topicBytes, totalBytes int64
}

func (s *fakeStorage) Usage() (wal.Usage, error) {
	s.Lock()
	defer s.Unlock()
	return s.usage, nil
}

func (s *fakeStorage) Backlog(string) (int64, int64) {
	s.Lock()
	defer s.Unlock()
	return s.topicBytes, s.totalBytes
}

func (s *fakeStorage) drain() {
	s.Lock()
	defer s.Unlock()
	s.usage, s.topicBytes, s.totalBytes = wal.Usage{}, 0, 0
}

func runDisk(t *testing.T, storage *fakeStorage) *Disk {
	d := NewDisk(storage, 1000)
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	go d.Run(ctx)
	return d
}

func TestDiskWaitsThenRefusesAndRecovers(t *testing.T) {
	for reason, storage := range map[string]*fakeStorage{
		"topic_quota":   {topicBytes: 1, totalBytes: 1},
		"wal_budget":    {totalBytes: 900},
		"disk_full":     {usage: wal.Usage{CapacityBytes: 8000, FreeBytes: 2000, HeadroomBytes: 500}},
		"wal_congested": {usage: wal.Usage{Congested: true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := runDisk(t, storage)
			demands := []Demand{{Topic: "a", Bytes: 200, QuotaBytes: 100}}
			deadline := soon()
			refusal, _ := errors.AsType[*Refusal](d.Admit(t.Context(), deadline, nil, demands))
			if refusal == nil || refusal.Reason != reason || !time.Now().Equal(deadline) {
				t.Errorf("%s: got %v, %v early", reason, refusal, time.Until(deadline))
			}
			time.AfterFunc(time.Second, storage.drain)
			if err := d.Admit(t.Context(), soon(), nil, demands); err != nil {
				t.Errorf("%s: after draining: %v", reason, err)
			}
		})
	}
}

func TestFreeSpaceCountsWhatWasAdmittedSinceItWasMeasured(t *testing.T) {
	d := NewDisk(&fakeStorage{usage: wal.Usage{CapacityBytes: 8000, FreeBytes: 2000}}, 1<<20)
	first, _ := d.try([]Demand{{Bytes: 200}})
	second, _ := d.try([]Demand{{Bytes: 200}})
	if first != nil || second == nil {
		t.Errorf("got %v, then %v", first, second)
	}
}

func TestWaitersForAStuckTopicHoldNoMemoryThatOthersNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		storage := &fakeStorage{topicBytes: 1}
		d, m := runDisk(t, storage), NewMemory(8<<20)
		results := make(chan error, 50)
		for range cap(results) {
			lease, err := m.Reserve(t.Context(), time.Now(), 1<<20)
			if err != nil {
				t.Fatal(err)
			}
			go func() { results <- d.Admit(t.Context(), soon(), lease, []Demand{{Bytes: 1, QuotaBytes: 1}}) }()
			synctest.Wait()
		}
		storage.drain()
		admitted := 0
		for range cap(results) {
			if <-results == nil {
				admitted++
			}
		}
		if admitted != 2 {
			t.Errorf("admitted %d requests; only 2 still have their data", admitted)
		}
	})
}

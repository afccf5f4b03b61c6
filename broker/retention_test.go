package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"lakeward/broker/internal/retention"
	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/store"
	"lakeward/wal"
)

// boundedDisk tells its free space from the files that it holds.
type boundedDisk struct {
	vfs.FS
	capacityBytes int64
	othersBytes   atomic.Int64
}

func (d *boundedDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	freeBytes := d.capacityBytes - d.othersBytes.Load()
	names, _ := d.List("data/wal")
	for _, name := range names {
		if info, err := d.Stat("data/wal/" + name); err == nil {
			freeBytes -= info.Size()
		}
	}
	return vfs.DiskUsage{TotalBytes: uint64(d.capacityBytes), AvailBytes: uint64(max(freeBytes, 0))}, nil
}

// retaining is a broker, in a bubble, whose tables commit when they are told to.
type retaining struct {
	*Broker
	t      *testing.T
	disk   *boundedDisk
	admin  *Stream
	paused atomic.Bool
}

func withRetention(t *testing.T, capacityBytes, budgetBytes int64, run func(*retaining)) {
	synctest.Test(t, func(t *testing.T) {
		r := &retaining{t: t, disk: &boundedDisk{FS: vfs.NewMem(), capacityBytes: capacityBytes}}
		log, err := wal.Open("data", wal.Options{FS: r.disk, MemoryBytes: 1})
		wantErrors(t, []error{err}, nil)
		r.Broker, err = New(log, Options{
			Lake: store.Local(vfs.NewMem(), "/lake"), DiskBytes: budgetBytes,
			Settings: func(string) config.Topic {
				return config.Topic{Partitions: 2, QuotaBytes: budgetBytes / 2, Retention: config.Retention{Bytes: config.Unlimited, Age: 2 * time.Minute}}
			},
			Flush: func(_ context.Context, topic string) error {
				if r.paused.Load() {
					return errors.New("it is paused")
				}
				r.commit(topic)
				return nil
			},
		})
		wantErrors(t, []error{err}, nil)
		defer func() { _ = errors.Join(r.Close(), log.Close()) }()
		r.admin = r.NewStream(auth.Anonymous)
		run(r)
	})
}

// send fails unless each batch is acknowledged without a wait.
func (r *retaining) send(topic string, batches, valueBytes int) {
	r.t.Helper()
	for range batches {
		began := time.Now()
		ack := r.admin.Produce(r.t.Context(), Request{Batches: []Batch{{Topic: topic, Data: batchOf(valueBytes)}}, Deadline: later()})
		if err := ack.Wait(later())[0].Err; err != nil || time.Since(began) > 0 {
			r.t.Fatalf("a producer of %s waited for %v, and got %v", topic, time.Since(began), err)
		}
	}
}

func (r *retaining) commit(topic string) {
	_ = r.log.Append(func(tx *wal.Tx) { tx.Trim(topic, math.MaxInt64) }).Wait(context.Background())
}

func (r *retaining) configure(name, value string) {
	r.t.Helper()
	wantErrors(r.t, r.admin.AlterTopics(r.t.Context(), []Alteration{{Topic: "a", Configs: []ConfigEdit{{Name: name, Value: value}}}}, false), nil)
}

// expect compares, after a while, a topic's first offset for consumers and its first stored one.
func (r *retaining) expect(topic string, first, kept int64) {
	r.t.Helper()
	time.Sleep(2 * time.Second)
	if got := [2]int64{r.bounds(topic).Start, r.log.Extent(topic).Kept}; got != [2]int64{first, kept} {
		r.t.Fatalf("topic %s is shown and stored from %v, want %d and %d", topic, got, first, kept)
	}
}

func (r *retaining) retainedBytes(topic string) int64 {
	e := r.log.Extent(topic)
	return e.StartPosition - e.KeptPosition
}

func (r *retaining) givenWay(reason string) float64 {
	return testutil.ToFloat64(r.metrics.givenWay.WithLabelValues(reason))
}

func TestRetentionFollowsATopicsConfigs(t *testing.T) {
	withRetention(t, 1<<40, 1<<30, func(r *retaining) {
		r.send("a", 10, 10_000)
		time.Sleep(time.Minute)
		r.send("a", 10, 10_000)
		r.commit("a")
		r.send("a", 1, 10_000)
		r.expect("a", 0, 0)
		r.configure("retention.bytes", "155000")
		r.expect("a", 5, 5)
		time.Sleep(53 * time.Second)
		r.expect("a", 5, 5)
		time.Sleep(time.Second)
		r.expect("a", 10, 10)
		r.configure("retention.ms", "-1")
		time.Sleep(2 * time.Minute)
		r.expect("a", 10, 10)
		r.configure("retention.ms", "0")
		r.expect("a", 20, 20)
		r.commit("a")
		r.expect("a", 21, 21)
		if given := r.givenWay(retention.ForBudget) + r.givenWay(retention.ForSpace); given > 0 {
			r.t.Errorf("%v bytes gave way", given)
		}
	})
}

func TestRetainedRecordsGiveWayToTheBacklogFairly(t *testing.T) {
	const budgetBytes, batchBytes = 4 << 20, 20_000
	withRetention(t, 1<<40, budgetBytes, func(r *retaining) {
		// More than its quota passes through the largest.
		for topic, rounds := range map[string]int{"small": 1, "large": 4, "largest": 12} {
			for range rounds {
				r.send(topic, 10, batchBytes)
				r.commit(topic)
			}
		}
		r.expect("largest", 0, 0)
		r.send("stuck", 90, batchBytes)
		r.expect("small", 0, 0)
		r.expect("large", 0, 0)
		r.send("behind", 50, batchBytes)
		r.expect("small", 0, 0)
		_, backlogBytes := r.log.Backlog("")
		large, largest := r.retainedBytes("large"), r.retainedBytes("largest")
		if used := backlogBytes + r.retainedBytes("small") + large + largest; large != largest || used > budgetBytes || used < budgetBytes*3/4 {
			r.t.Errorf("the large topics retain %d and %d bytes, and %d of the budget are used", large, largest, used)
		}
		r.send("further", 60, batchBytes)
		r.expect("small", 10, 10)
		r.expect("stuck", 0, 0)
		var expiredBytes int64
		for _, topic := range r.log.Topics() {
			expiredBytes += r.log.Extent(topic).KeptPosition
		}
		if got := r.givenWay(retention.ForBudget); got != float64(expiredBytes) {
			r.t.Errorf("%v bytes are said to have given way, want %d", got, expiredBytes)
		}
	})
}

func TestRetainedRecordsGiveWayBeforeTheDiskIsFull(t *testing.T) {
	const capacityBytes, roundBytes = 24 << 20, 200_000
	for place, batchBytes := range map[string]int{"bulk files": 20_000, "Pebble": 5000} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			withRetention(t, capacityBytes, 1<<30, func(r *retaining) {
				r.send("small", 1, batchBytes)
				r.commit("small")
				for round := range 3 * capacityBytes / 2 / roundBytes {
					topic := fmt.Sprint("t", round%2)
					r.send(topic, roundBytes/batchBytes, batchBytes)
					r.commit(topic)
					time.Sleep(200 * time.Millisecond)
				}
				r.expect("small", 0, 0)
				if retained := r.retainedBytes("t0") + r.retainedBytes("t1"); retained < capacityBytes/12 || r.givenWay(retention.ForSpace) == 0 {
					r.t.Errorf("%d bytes are retained, and %v gave way", retained, r.givenWay(retention.ForSpace))
				}

				// Another program leaves less than admission needs.
				space, _ := r.disk.GetDiskUsage("")
				r.disk.othersBytes.Store(int64(space.AvailBytes) - capacityBytes/8 + 1)
				time.Sleep(time.Second)
				r.send("t0", 1, batchBytes)
			})
		})
	}
}

func TestARecreatedTopicShowsNothingOfItsPredecessor(t *testing.T) {
	withRetention(t, 1<<40, 1<<30, func(r *retaining) {
		r.send("a", 3, 10)
		wantErrors(r.t, errorsOf(r.admin.DeleteTopics(r.t.Context(), []Deletion{{Topic: "a"}})), nil)
		r.expect("a", 3, 3)
		// A producer's batch was under way, and its table is behind.
		r.log.Append(func(tx *wal.Tx) { tx.Add("a", 2, []byte("late")) })
		r.send("a", 1, 10)
		r.expect("a", 5, 3)
		r.commit("a")
		r.expect("a", 5, 5)
		r.configure("retention.ms", "2h")
		r.expect("a", 5, 5)
	})
}

func TestDeleteRecords(t *testing.T) {
	withRetention(t, 1<<40, 1<<30, func(r *retaining) {
		try := func(s *Stream, topic string, before map[int32]int64, want error) {
			r.t.Helper()
			starts, errs := s.DeleteRecords(r.t.Context(), []RecordDeletion{{topic, before}})
			if wantErrors(r.t, errs, want); want == nil && starts[0] != r.bounds(topic).Start {
				r.t.Fatalf("the start is said to be %d", starts[0])
			}
		}
		all := map[int32]int64{0: -1, 1: -1}
		r.send("a", 4, 10)
		r.commit("a")
		r.send("a", 4, 10)
		r.paused.Store(true)
		writer := r.NewStream(auth.NewPrincipal("app", auth.Grants{Read: []string{"*"}, Write: []string{"*"}}))
		try(writer, "a", all, ErrForbidden)
		try(writer, "b", all, ErrForbidden)
		try(r.admin, "b", all, ErrUnknownTopic)
		try(r.admin, "a", map[int32]int64{0: 2}, ErrSomePartitions)
		try(r.admin, "a", map[int32]int64{0: 2, 2: 2}, ErrUnknownPartition)
		try(r.admin, "a", map[int32]int64{0: 2, 1: 9}, ErrBeyondEnd)
		try(r.admin, "a", map[int32]int64{0: 2, 1: -2}, ErrBeyondEnd)
		try(r.admin, "a", all, ErrUncommitted)
		r.expect("a", 0, 0)
		try(r.admin, "a", map[int32]int64{0: 2, 1: -1}, nil)
		try(r.admin, "a", map[int32]int64{0: 1, 1: 1}, nil)
		r.expect("a", 2, 2)

		r.paused.Store(false)
		wantErrors(r.t, []error{r.log.Append(func(tx *wal.Tx) { tx.Hold("a", 7, 1, []byte("open")) }).Wait(r.t.Context())}, nil)
		try(r.admin, "a", all, ErrUncommitted)
		wantErrors(r.t, []error{r.log.Append(func(tx *wal.Tx) { tx.Drop("a", 7) }).Wait(r.t.Context())}, nil)
		try(r.admin, "a", all, nil)
		r.expect("a", 9, 8)
	})
}

package coordinationtest

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/internal/cluster/coordination"
)

// Run tests a client that has no keys yet. It takes a little over the shortest lease, a second.
func Run(t *testing.T, client coordination.Client) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	s := suite{t, ctx, client}
	s.swaps()
	s.race()
	s.watches()
	s.leases()
}

type suite struct {
	*testing.T
	ctx    context.Context
	client coordination.Client
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) swap(key string, revision int64, value string, lease coordination.Lease, want bool) coordination.Record {
	s.Helper()
	current, swapped, err := s.client.Swap(s.ctx, key, revision, []byte(value), lease)
	s.must(err)
	if found := s.get(key); swapped != want || !reflect.DeepEqual(found, current) || swapped && (string(found.Value) != value || found.Revision <= revision) {
		s.Fatalf("swapping %q at %d: %v, gives %+v, and leaves %+v", key, revision, swapped, current, found)
	}
	return current
}

func (s suite) get(key string) coordination.Record {
	s.Helper()
	record, err := s.client.Get(s.ctx, key)
	if s.must(err); record.Key != key {
		s.Errorf("%q is read as %q", key, record.Key)
	}
	return record
}

func (s suite) swaps() {
	s.swap("a/2", 5, "absent", coordination.Forever, false)
	first := s.swap("a/2", 0, "first", coordination.Forever, true)
	s.swap("a/2", 0, "present", coordination.Forever, false)
	second := s.swap("a/2", first.Revision, "\x00\xff", coordination.Forever, true)
	s.swap("a/2", first.Revision, "stale", coordination.Forever, false)
	lower := s.swap("a/1", 0, "lower", coordination.Forever, true)
	outside := s.swap("ab", 0, "outside", coordination.Forever, true)
	records, revision, err := s.client.List(s.ctx, "a/")
	if s.must(err); !reflect.DeepEqual(records, []coordination.Record{lower, second}) || revision < outside.Revision {
		s.Errorf("the list at %d is %+v", revision, records)
	}
	for _, at := range []int64{first.Revision, second.Revision} {
		deleted, err := s.client.Delete(s.ctx, "a/2", at)
		if s.must(err); deleted != (at == second.Revision) || deleted != (s.get("a/2").Revision == 0) {
			s.Errorf("deleting at %d: %v", at, deleted)
		}
	}
}

func (s suite) race() {
	var racers sync.WaitGroup
	var winners atomic.Int32
	for range 8 {
		racers.Go(func() {
			if _, swapped, err := s.client.Swap(s.ctx, "race", 0, []byte("mine"), coordination.Forever); err != nil {
				s.Error(err)
			} else if swapped {
				winners.Add(1)
			}
		})
	}
	if racers.Wait(); winners.Load() != 1 {
		s.Errorf("%d swaps of one key succeeded", winners.Load())
	}
}

func (s suite) watches() {
	quiet := func(after int64) {
		s.Helper()
		ctx, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
		defer cancel()
		if err := s.client.Watch(ctx, "w/", after); !errors.Is(err, context.DeadlineExceeded) {
			s.Errorf("watching what does not change: %v", err)
		}
	}
	before := s.swap("other", 0, "v", coordination.Forever, true)
	written := s.swap("w/1", 0, "v", coordination.Forever, true)
	s.must(s.client.Watch(s.ctx, "w/", before.Revision))
	s.swap("other", before.Revision, "w", coordination.Forever, true)
	quiet(written.Revision)
	woken := make(chan error, 1)
	go func() { woken <- s.client.Watch(s.ctx, "w/", written.Revision) }()
	_, err := s.client.Delete(s.ctx, "w/1", written.Revision)
	s.must(errors.Join(err, <-woken))
}

func (s suite) leases() {
	long, err := s.client.Grant(s.ctx, time.Hour)
	s.must(err)
	earlier, err := s.client.Grant(s.ctx, time.Hour)
	s.must(err)
	// A key belongs to the lease of its last write.
	moved := s.swap("l/1", 0, "v", earlier, true)
	moved = s.swap("l/1", moved.Revision, "v", long, true)
	s.must(errors.Join(s.client.Revoke(s.ctx, earlier), s.client.Revoke(s.ctx, earlier), s.client.Renew(s.ctx, long)))
	if _, _, err := s.client.Swap(s.ctx, "l/2", 0, nil, earlier); !errors.Is(err, coordination.ErrLapsed) {
		s.Errorf("writing under a revoked lease: %v", err)
	}
	if s.get("l/1").Revision != moved.Revision {
		s.Error("a key went with its earlier lease")
	}
	if s.must(s.client.Revoke(s.ctx, long)); s.get("l/1").Revision != 0 {
		s.Error("a key outlived its revoked lease")
	}

	asked := time.Now()
	short, err := s.client.Grant(s.ctx, time.Second)
	s.must(err)
	written, _, err := s.client.Swap(s.ctx, "l/3", 0, nil, short)
	if !errors.Is(err, coordination.ErrLapsed) { // A slow machine can take that long.
		s.must(err)
		for s.get("l/3").Revision != 0 {
			s.must(s.client.Watch(s.ctx, "l/", written.Revision))
		}
	}
	if err := s.client.Renew(s.ctx, short); !errors.Is(err, coordination.ErrLapsed) || time.Since(asked) < time.Second {
		s.Errorf("renewing a lease that lapsed after %v: %v", time.Since(asked), err)
	}
}

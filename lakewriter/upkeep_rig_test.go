package lakewriter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/store"
)

// keptRig is a rig with upkeep, whose clock a test moves on. The lake's follows it.
type keptRig struct {
	*rig
	// calls counts the reads and listings of the store.
	calls atomic.Int64

	mu    sync.Mutex
	leaps []time.Time // each by an hour
	// skew is how far the writer's clock is ahead of the lake's.
	skew time.Duration
}

func newKeptRig(t *testing.T) *keptRig {
	r := &keptRig{rig: newRig(t)}
	r.settings.Upkeep = config.Upkeep{Scope: config.UpkeepOwn, FileSizeBytes: 128 << 20, FileRetention: 12 * time.Hour, LogRetention: 24 * time.Hour}
	return r
}

func (r *keptRig) timeOf(actual time.Time) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	hours, _ := slices.BinarySearchFunc(r.leaps, actual, time.Time.Compare)
	return actual.Add(time.Duration(hours) * time.Hour).Round(0)
}

type datedStore struct {
	hookedStore
	r *keptRig
}

func (s datedStore) Get(ctx context.Context, name string) ([]byte, error) {
	s.r.calls.Add(1)
	return s.hookedStore.Get(ctx, name)
}

func (s datedStore) List(ctx context.Context, dir, after string) ([]string, error) {
	s.r.calls.Add(1)
	return s.Store.List(ctx, dir, after)
}

func (s datedStore) Walk(ctx context.Context, dir string, visit func(store.Object) error) error {
	s.r.calls.Add(1)
	return s.Store.Walk(ctx, dir, func(o store.Object) error { o.Modified = s.r.timeOf(o.Modified); return visit(o) })
}

func (r *keptRig) start() *keptRig {
	r.openLog()
	settings := r.settings
	r.writer = New(Options{
		Store:    func(string) store.Store { return datedStore{hookedStore{r.store(), &r.hook}, r} },
		Settings: func(string) config.Topic { return settings }, MemoryBytes: 16 << 20,
		Now: func() time.Time {
			now := r.timeOf(time.Now())
			r.mu.Lock()
			defer r.mu.Unlock()
			return now.Add(r.skew)
		},
	})
	r.must(r.writer.Attach(r.log, 0))
	return r
}

func (r *keptRig) leap(hours int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaps = append(r.leaps, slices.Repeat([]time.Time{time.Now()}, hours)...)
}

func (r *keptRig) keeper() *keeper { return r.writer.tables()[0].keeper }

// settle returns once both of the keeper's loops have done what is due. A signal is taken
// only between two rounds, and each round does one step.
func (r *keptRig) settle() {
	k := r.keeper()
	for range 6 {
		k.wakeCompactor <- struct{}{}
		k.wakeCleaner <- struct{}{}
	}
}

func (r *keptRig) pass(hours int) {
	for ; hours > 0; hours -= 7 {
		r.leap(min(hours, 7))
		r.settle()
	}
}

// trickle commits the ids from one to before another singly, and returns all up to there.
func (r *keptRig) trickle(from, to int) string {
	var ids []string
	for id := range to {
		if ids = append(ids, fmt.Sprint(id)); id >= from {
			r.land("t", fmt.Sprintf(`{"id":%d}`, id))
		}
	}
	return strings.Join(ids, " ")
}

func (r *keptRig) liveFiles(dir string) []delta.LiveFile {
	files, err := r.table(dir).Files(r.Context())
	r.must(err)
	return files
}

func (r *keptRig) expectFiles(dir string, live, stored int) {
	r.Helper()
	found := 0
	r.must(r.store().Walk(r.Context(), dir, func(o store.Object) error {
		if strings.Contains(o.Name, "/part-") {
			found++
		}
		return nil
	}))
	if got := len(r.liveFiles(dir)); got != live || found != stored {
		r.Fatalf("%s has %d live files and %d in all, want %d and %d", dir, got, found, live, stored)
	}
}

func (r *keptRig) plant(name string) string {
	r.must(r.store().Put(r.Context(), name, []byte("x")))
	return name
}

func (r *keptRig) expectThere(want bool, names ...string) {
	r.Helper()
	for _, name := range names {
		if _, err := r.store().Get(r.Context(), name); (err == nil) != want {
			r.Errorf("%s: %v; want it there: %v", name, err, want)
		}
	}
}

// stall makes the calls that match hang until their context ends, and tells of the first.
func (r *keptRig) stall(matches func(op, name string) bool) <-chan struct{} {
	stalled := make(chan struct{})
	once := sync.OnceFunc(func() { close(stalled) })
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if !matches(op, name) {
			return call()
		}
		once()
		<-ctx.Done()
		return ctx.Err()
	})
	return stalled
}

// loseAllPatience makes the search for orphans give up at once where it would wait for a commit.
func (r *keptRig) loseAllPatience() {
	r.settle()
	k := r.keeper()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.interval = -outlastMax
}

func (r *keptRig) unhook() { r.hook.Store(nil) }

package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"lakeward/internal/store"
)

// dice is a seeded generator that goroutines share.
type dice struct {
	mu  sync.Mutex
	rng *rand.Rand
}

func newDice(seed, stream uint64) *dice { return &dice{rng: rand.New(rand.NewPCG(seed, stream))} }

func (d *dice) below(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rng.IntN(n)
}

func (d *dice) chance(percent int) bool { return d.below(100) < percent }
func (d *dice) fork() *dice             { return newDice(uint64(d.below(1<<62)), 0) }

// upTo returns a time in whole milliseconds, so that events of different nodes often coincide.
func (d *dice) upTo(most time.Duration) time.Duration {
	return time.Duration(d.below(int(most.Milliseconds())+1)) * time.Millisecond
}

func pick[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }

var (
	errDead     = errors.New("the process is dead")
	errInjected = errors.New("injected fault")
)

// tally counts the faults that really happened, over all seeds.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(fault string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[fault]++
}

// weather is the faults of one life. Rates are percentages of the calls.
type weather struct {
	// The process dies at its crashAt-th call of the kind crashOn, after hanging in it if hang.
	crashOn string
	crashAt int
	hang    bool
	// The WAL stops at its first failed call, so it has a place, not a rate.
	dataFailsAt int
	lakeFails   int
	slowSyncs   int
	// oddPuts is how often a put's answer and its effect disagree, or it loses a race.
	oddPuts  int
	lostAcks int
}

// process is one life's way to the disks. Once it is dead, nothing gets through.
type process struct {
	weather
	dice  *dice
	tally *tally

	crashCalls, dataCalls atomic.Int64
	dead                  chan struct{}
	dying                 sync.Once
}

func (p *process) die() { p.dying.Do(func() { close(p.dead) }) }

func (p *process) isDead() bool {
	select {
	case <-p.dead:
		return true
	default:
		return false
	}
}

func (p *process) mount(name string, disk *vfs.MemFS) vfs.FS {
	return errorfs.Wrap(tearingFS{disk, p, name}, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpGetDiskUsage {
			return nil
		}
		return p.call(name, op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData)
	}))
}

// call decides the fate of one I/O call.
func (p *process) call(disk string, isSync bool) error {
	if p.isDead() {
		return errDead
	}
	if isSync && p.dice.chance(p.slowSyncs) {
		p.tally.add("slow sync")
		time.Sleep(time.Duration(p.dice.below(2000)) * time.Microsecond)
	}
	kind := disk
	if isSync && strings.HasSuffix(p.crashOn, " sync") {
		kind += " sync"
	}
	switch {
	case kind == p.crashOn && p.crashCalls.Add(1) == int64(p.crashAt):
		if p.hang {
			time.Sleep(15 * time.Millisecond)
		}
		p.tally.add("crash in a " + kind + " call")
		p.die()
	case disk == "data" && p.dataCalls.Add(1) == int64(p.dataFailsAt), disk == "lake" && p.dice.chance(p.lakeFails):
		p.tally.add("failed " + disk + " call")
		return errInjected
	}
	if p.isDead() {
		return errDead
	}
	return nil
}

// tearingFS lets part of a failing write through.
type tearingFS struct {
	vfs.FS
	process *process
	name    string
}

func (f tearingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.FS.Create(name, category)
	return tearingFile{file, f}, err
}

func (f tearingFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.FS.ReuseForWrite(from, to, category)
	return tearingFile{file, f}, err
}

type tearingFile struct {
	vfs.File
	fs tearingFS
}

func (f tearingFile) Write(data []byte) (int, error) {
	p := f.fs.process
	if p.isDead() {
		return 0, errDead
	}
	if err := p.call(f.fs.name, false); err != nil {
		p.tally.add("torn write")
		n, _ := f.File.Write(data[:p.dice.below(len(data)+1)])
		return n, err
	}
	return f.File.Write(data)
}

// network holds the puts that have been given up on but may still arrive, even
// in a later life.
type network struct {
	mu      sync.Mutex
	delayed []func(lake store.Store)
}

func (n *network) deliver(lake store.Store, d *dice, percent int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(n.delayed) > 0 && d.chance(percent) {
		n.delayed[0](lake)
		n.delayed = n.delayed[1:]
	}
}

// faultyStore makes puts behave as an object store's can.
type faultyStore struct {
	store.Store
	// direct reaches the same lake without faults, as other machines do.
	direct   store.Store
	process  *process
	network  *network
	calendar *calendar
}

func (s faultyStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	p := s.process
	s.network.deliver(s.direct, p.dice, 25)
	s.calendar.perhapsLeap()
	if p.isDead() || !p.dice.chance(p.oddPuts) {
		return s.Store.PutIfAbsent(ctx, name, data)
	}
	switch p.dice.below(4) {
	case 0:
		if err := s.Store.PutIfAbsent(ctx, name, data); err != nil {
			return err
		}
		p.tally.add("put that landed but failed")
		return errInjected
	case 1: // A client library retries silently, and meets its own object.
		_ = s.Store.PutIfAbsent(ctx, name, data)
	case 2:
		data := append([]byte{}, data...)
		s.network.mu.Lock()
		defer s.network.mu.Unlock()
		s.network.delayed = append(s.network.delayed, func(lake store.Store) {
			if lake.PutIfAbsent(context.Background(), name, data) == nil {
				p.tally.add("put that landed late")
			}
		})
		return errInjected
	case 3:
		if strings.HasSuffix(name, ".json") && strings.Contains(name, "_delta_log") && !strings.HasSuffix(name, "00000.json") &&
			s.direct.PutIfAbsent(ctx, name, []byte(`{"commitInfo":{"operation":"another writer"}}`+"\n")) == nil {
			p.tally.add("lost race")
		}
	}
	return s.Store.PutIfAbsent(ctx, name, data)
}

// clock is the wall clock, which sometimes steps back.
type clock struct {
	dice  *dice
	tally *tally
	back  atomic.Int64
}

func (c *clock) now() time.Time {
	if c.dice.chance(2) {
		c.tally.add("clock stepped back")
		c.back.Add(int64(pick(c.dice, time.Millisecond, time.Second, time.Hour)))
	}
	return time.Now().Round(0).Add(-time.Duration(c.back.Load()))
}

package faults

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/cluster/lane"
	"lakeward/internal/node"
	"lakeward/internal/store"
)

// trouble is what can befall a node for a while.
type trouble string

const (
	// paused holds all that the node sends and receives, and lets it go on afterwards.
	paused       trouble = "paused"
	cutFromEtcd  trouble = "cut off from etcd"
	cutFromStore trouble = "cut off from the store"
	cutFromPeers trouble = "cut off from its peers"
	// deceived has lost its lease and does not know, as one that is continued after a
	// pause does not at first. It goes on taking batches, and only a seal stops it.
	deceived trouble = "unaware that its lease has lapsed"
	// slowToDelete fails to delete what another node has listed, and deletes what is newer.
	// A claimer can then read all that it expects, in a lane that has moved on.
	slowToDelete trouble = "slow to delete"
)

// host is one process of a pool, and its ways to everything else.
type host struct {
	pool  *pool
	name  string
	dice  *dice
	disk  *vfs.MemFS
	etcd  farEtcd
	peers farPeers
	skew  atomic.Int64

	// node is set once it has started.
	node atomic.Pointer[node.Node]
	// running ends with SIGTERM, and alive with the process.
	running, alive  context.Context
	terminate, halt context.CancelFunc
	// remains is the disk as the process left it, if that is not lost. It may be read once exited is closed.
	remains *vfs.MemFS
	dying   sync.Once
	exited  chan struct{}
	err     error

	mu    sync.Mutex
	until map[trouble]time.Time
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (h *host) trace(format string, args ...any) {
	if *tracing {
		h.pool.tell(h.name+": "+format, args...)
	}
}

func (h *host) now() time.Time { return h.pool.calendar.now().Add(time.Duration(h.skew.Load())) }

func (h *host) run() {
	defer close(h.exited)
	defer h.die()
	p := h.pool
	c, o := *p.config, node.Options{
		FS: h.disk, Now: h.now, Logger: slog.New(hostLog{upkeepTally{p.tally}, h}), SnapshotBytes: p.snapshotBytes,
		Store: func(string) store.Store { return farStore{p.store, h} },
	}
	if !p.solo {
		o.Coordination, o.Peers = h.etcd, &h.peers
	}
	n, err := node.StartUntil(h.running, &c, o)
	if err == nil {
		h.node.Store(n)
		defer context.AfterFunc(h.alive, n.Abort)()
		err = n.Run(h.running)
	}
	// A node that is told to stop may have to leave records to another.
	// A lane hands on only the text of a failed put's error.
	expected := strings.Contains(fmt.Sprint(err), errInjected.Error()) || p.solo && errors.Is(err, lane.ErrSealed)
	if h.running.Err() == nil && !expected {
		h.err = fmt.Errorf("blocked: %s ended by itself: %w", h.name, err)
	}
	p.tell("%s exits: %v", h.name, err)
}

// die is kill -9, unless the process has ended already.
func (h *host) die() {
	h.dying.Do(func() {
		if h.pool.keepsDisks {
			h.remains = h.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: pick(h.dice, 0, 50, 100), RNG: rand.New(rand.NewPCG(1, uint64(h.dice.below(1<<62))))})
		}
		h.halt()
	})
}

func (h *host) afflict(t trouble, d time.Duration) {
	h.pool.tell("%s is %s for %v", h.name, t, d)
	h.pool.tally.add("node " + string(t))
	h.mu.Lock()
	h.until[t] = time.Now().Add(max(d, time.Until(h.until[t])))
	h.mu.Unlock()
	if t == deceived {
		h.etcd.Lapse()
	}
}

func (h *host) left(t trouble) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Until(h.until[t])
}

func (h *host) suffers(t trouble) bool { return h.left(t) > 0 }

// outwait is a call that hangs because of a trouble, and then fails.
func (h *host) outwait(ctx context.Context, t trouble, most time.Duration) error {
	if err := sleep(ctx, min(h.left(t), most)); err != nil {
		return err
	}
	return errInjected
}

// pass is called at each step that the node takes outside itself. A trap may spring there.
func (h *host) pass(step string) error {
	if h.alive.Err() != nil {
		return errDead
	}
	if t := h.pool.spring(step); t != nil {
		h.pool.tell("%s %s %s", h.name, t.effect, step)
		h.pool.tally.add(string(t.effect) + " " + step)
		switch t.effect {
		case dies:
			h.die()
		case pauses:
			h.afflict(paused, t.duration)
		case stalls:
			_ = sleep(h.alive, t.duration)
		case fails:
			return errInjected
		}
	}
	for h.suffers(paused) && h.alive.Err() == nil {
		_ = sleep(h.alive, h.left(paused))
	}
	if h.alive.Err() != nil {
		return errDead
	}
	return nil
}

// hostLog counts what a node says it has done.
type hostLog struct {
	upkeepTally
	host *host
}

func (l hostLog) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l hostLog) WithGroup(string) slog.Handler      { return l }

func (l hostLog) Handle(ctx context.Context, record slog.Record) error {
	select {
	case <-l.host.alive.Done():
		return nil
	default:
	}
	for words, deed := range map[string]string{"took a lane over": "takeover", "lost the lane": "node that lost its lane and went on"} {
		if strings.Contains(record.Message, words) {
			l.add(deed)
		}
	}
	if *tracing {
		text := record.Message
		record.Attrs(func(a slog.Attr) bool { text += fmt.Sprint(" ", a); return true })
		l.host.trace("%s", text)
	}
	return l.upkeepTally.Handle(ctx, record)
}

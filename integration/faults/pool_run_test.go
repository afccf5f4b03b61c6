package faults

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/lane"
	"lakeward/internal/config"
	"lakeward/internal/store"
)

const (
	lease = 5 * time.Second
	// laneKindAt is the place of the byte that tells a lane's objects apart.
	laneKindAt = 5
)

// pool is one seed of several nodes. It must be played inside synctest.
type pool struct {
	*run
	store   store.Store
	etcd    *simulated.Server
	config  *config.Config
	clients []*client
	began   time.Time
	// unsettled says that the tables were not complete in time.
	unsettled bool

	// solo is one node at a time, with its WAL in the lake and no etcd.
	solo          bool
	keepsDisks    bool
	snapshotBytes int64
	paddingBytes  int
	storeDelay    time.Duration
	// These are percentages, and hold while stormy is set.
	oddCalls, oddEtcdCalls, oddPeerCalls, lostAcks, stragglers int
	stormy                                                     atomic.Bool

	// pending is all that is on its way between the parts.
	pending sync.WaitGroup
	// lines is the nodes' work on connections, abandoned ones included.
	lines sync.WaitGroup
	// proposals holds the first type for the column v that was put under each commit's name.
	proposals sync.Map
	// listed holds the names that a walk has seen.
	listed sync.Map

	mu    sync.Mutex // also for story
	hosts []*host
	traps []*trap
}

func newPool(seed uint64, tally *tally, defaults config.Config) *pool {
	d := newDice(seed, 5)
	p := &pool{
		run:  &run{dice: d, tally: tally, lake: vfs.NewMem(), topics: []string{"a", "b"}[:pick(d, 1, 1, 1, 1, 2)], heals: d.chance(15)},
		etcd: simulated.New(), config: &defaults, began: time.Now(),
		solo: d.chance(12), keepsDisks: d.chance(25), snapshotBytes: pick[int64](d, 1, 512<<10, 512<<10, 2<<20, 0), paddingBytes: pick(d, 8, 8, 8, 8, 4000),
		storeDelay: pick(d, 0, 2*time.Millisecond, 30*time.Millisecond, 30*time.Millisecond),
		oddCalls:   pick(d, 0, 2, 10), oddEtcdCalls: pick(d, 0, 3, 15), oddPeerCalls: pick(d, 0, 10, 30), lostAcks: pick(d, 0, 5, 20), stragglers: pick(d, 0, 3, 10),
	}
	p.store = p.directLake()
	c := p.config
	c.Kafka, c.HTTP, c.Cluster.Lease, c.Cluster.SegmentWait = "", "", lease, pick[time.Duration](d, 1, 5, 50)*time.Millisecond
	c.Defaults.Format, c.Defaults.Widen, c.Defaults.CommitInterval = config.FormatJSON, p.heals, pick[time.Duration](d, 2, 5, 5, 5)*time.Second
	c.MemoryBytes, c.Defaults.Upkeep = 16<<20, config.Upkeep{Scope: config.UpkeepOff}
	if d.chance(8) {
		c.Defaults.PartitionBy = "shard"
	}
	if p.mergesAcrossClocks = d.chance(12); p.mergesAcrossClocks {
		c.Defaults.Upkeep = config.Upkeep{Scope: config.UpkeepOwn, FileSizeBytes: 64 << 10, FileRetention: fileRetention, LogRetention: 24 * time.Hour}
	}
	for i := range 3 + d.below(2) {
		kind := "idempotent"
		if i > 1 {
			kind = pick(d, "idempotent", "plain", "keyed", "keyed", "persistent", "persistent")
		}
		c := &client{pool: p, topics: p.topics, timeout: pick(d, time.Second, lease, 3*lease), restless: pick(d, 0, 10, 50), producer: &producer{
			name: fmt.Sprint(kind, i), idempotent: kind == "idempotent", keyed: kind == "keyed", persistent: kind == "persistent",
			v: pick(d, "7", "true", `"seven"`), dice: d.fork(), tally: tally, id: -1, sequences: map[string]int32{},
		}}
		if c.persistent {
			c.topics = p.topics[:1]
		}
		p.clients, p.producers = append(p.clients, c), append(p.producers, c.producer)
	}
	return p
}

func (p *pool) tell(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.story = append(p.story, fmt.Sprintf("%8.3fs ", time.Since(p.began).Seconds())+fmt.Sprintf(format, args...))
}

// launch starts a node, on the disk of one that has exited if there is one.
func (p *pool) launch() {
	h := &host{pool: p, dice: p.dice.fork(), disk: vfs.NewMem(), exited: make(chan struct{}), until: map[trouble]time.Time{}}
	h.alive, h.halt = context.WithCancel(context.Background())
	h.running, h.terminate = context.WithCancel(h.alive)
	h.peers.host, h.etcd = h, farEtcd{p.etcd.Connect(), h}
	h.etcd.Intercept(h.etcd.decide)
	if h.skew.Store(int64(pick[time.Duration](p.dice, 0, 0, 1, -1) * pick(p.dice, time.Millisecond, 3*time.Second, time.Hour))); h.skew.Load() != 0 {
		p.tally.add("skewed clock")
	}
	disk := "new disk"
	if p.keepsDisks {
		h.disk = vfs.NewCrashableMem()
	}
	p.mu.Lock()
	for _, old := range p.hosts {
		select {
		case <-old.exited:
			if disk = "start after a lost disk"; old.remains != nil {
				h.disk, old.remains, disk = old.remains, nil, "start on an old disk"
			}
		default:
		}
		if disk == "start on an old disk" {
			break
		}
	}
	h.name = fmt.Sprint("n", len(p.hosts))
	p.hosts = append(p.hosts, h)
	p.mu.Unlock()
	p.tally.add(disk)
	p.tell("%s: %s, clock off by %v", h.name, disk, time.Duration(h.skew.Load()))
	p.pending.Go(h.run)
}

func (p *pool) all() []*host {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.hosts)
}

// living returns the nodes that nobody has stopped.
func (p *pool) living() []*host {
	return slices.DeleteFunc(p.all(), func(h *host) bool { return h.running.Err() != nil })
}

func (p *pool) find(name string) *host {
	hosts := p.all()
	return hosts[slices.IndexFunc(hosts, func(h *host) bool { return h.name == name })]
}

// balance connects to a node that is ready, or was when the balancer last asked.
func (p *pool) balance(d *dice) *line {
	hosts := slices.DeleteFunc(p.all(), func(h *host) bool {
		n := h.node.Load()
		return n == nil || h.alive.Err() != nil || n.Ready() != nil && d.chance(80)
	})
	if len(hosts) == 0 {
		return nil
	}
	return pick(d, hosts...).accept()
}

func (p *pool) play() error {
	d := p.dice
	p.tell("solo: %v, snapshots: %d, store delay: %v, odd calls: %d%%, to etcd %d%%, to peers %d%%, widening: %v, upkeep: %v",
		p.solo, p.snapshotBytes, p.storeDelay, p.oddCalls, p.oddEtcdCalls, p.oddPeerCalls, p.heals, p.config.Defaults.Upkeep.Scope != config.UpkeepOff)
	if d.chance(15) {
		if err := p.createTable(p.topics[0]); err != nil {
			return err
		}
	}
	defer p.pending.Wait()
	defer func() {
		for _, h := range p.all() {
			h.halt()
		}
	}()
	p.stormy.Store(true)
	if p.launch(); p.solo {
		p.tally.add("one node without etcd")
	} else {
		for range pick(d, 1, 1, 1, 2) {
			p.launch()
		}
	}
	if d.chance(70) { // The clients' first batches then reach different nodes at once.
		time.Sleep(time.Second)
		p.set(&trap{step: "before put of commit", effect: stalls, duration: d.upTo(lease)})
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var clients sync.WaitGroup
	for _, c := range p.clients {
		clients.Go(func() { c.run(ctx) })
	}
	p.storm()
	p.stormy.Store(false)
	p.tell("the storm is over")
	// Without etcd, whoever starts last has the lane, so only one must be left.
	for _, h := range p.living() {
		if p.solo && len(p.living()) > 1 {
			h.die()
		}
	}
	supervised := make(chan struct{})
	go func() { defer close(supervised); p.supervise(ctx) }()
	defer func() { cancel(); <-supervised }()
	defer time.AfterFunc(patience, cancel).Stop()
	clients.Wait()
	// A request must not linger until days have passed, and its producer is forgotten.
	p.lines.Wait()
	blocked := ctx.Err() != nil
	if !blocked {
		p.awaitTables(ctx)
	}
	cancel()
	<-supervised
	if !blocked && p.config.Defaults.Upkeep.Scope != config.UpkeepOff {
		p.age()
	}
	stopped := p.stop()
	if stopped != nil {
		p.tell("%v", stopped)
	}
	p.pending.Wait()
	if names, _ := p.store.List(context.Background(), p.topics[0]+"~rejected", ""); len(names) > 0 {
		p.tally.add("rejected record")
	}
	return cmp.Or(p.check(), stopped)
}

// supervise starts a node whenever there is none.
func (p *pool) supervise(ctx context.Context) {
	for ctx.Err() == nil {
		if len(p.living()) == 0 {
			p.launch()
		}
		_ = sleep(ctx, time.Second)
	}
}

// awaitTables gives the pool its time to commit every lane, with no help from a stop.
func (p *pool) awaitTables(ctx context.Context) {
	for sleep(ctx, lease/2) == nil {
		if p.settled() {
			return
		}
	}
	p.unsettled = true
}

// age lets days go by, so that upkeep deletes what it may.
func (p *pool) age() {
	for range 3 {
		p.calendar.leap(pick(p.dice, 13*time.Hour, 25*time.Hour))
		for _, h := range p.living() {
			for _, topic := range p.topics {
				if n := h.node.Load(); n != nil && n.Ready() == nil {
					n.Writer().Reconfigure(topic)
				}
			}
		}
		time.Sleep(2 * time.Second)
	}
}

// stop ends the nodes as an operator would. Nobody tampers with the tables, so none may be parked.
func (p *pool) stop() (err error) {
	for _, h := range p.living() {
		if n := h.node.Load(); n != nil {
			for _, table := range n.Tables() {
				if table.State == "parked" {
					err = fmt.Errorf("blocked: %s has parked table %s: %s", h.name, table.Name, table.Reason)
				}
			}
		}
		h.terminate()
	}
	for _, h := range p.all() {
		select {
		case <-h.exited:
			err = cmp.Or(err, h.err)
		case <-time.After(patience):
			err = cmp.Or(err, fmt.Errorf("blocked: %s does not stop", h.name))
			h.halt()
		}
	}
	if p.unsettled {
		err = cmp.Or(err, fmt.Errorf("blocked: records were not in their tables %v after the storm", patience))
	}
	return err
}

// settled reports whether every lane in the lake says that it is drained.
func (p *pool) settled() bool {
	lanes, err := lane.Survey(context.Background(), p.store)
	return err == nil && lane.Undrained(lanes) == ""
}

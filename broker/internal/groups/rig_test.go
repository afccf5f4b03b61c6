package groups

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/internal/definitions"
	"lakeward/internal/group"
	"lakeward/wal"
)

const (
	session   = 10 * time.Second
	rebalance = time.Minute
)

// rig is a coordinator on a disk that can lose power, in a bubble of simulated time.
type rig struct {
	*testing.T
	Client
	disk     *vfs.MemFS
	bytesMax int64
	close    func()

	mu      sync.Mutex
	topics  map[string]uuid.UUID
	skipped time.Duration
}

func run(t *testing.T, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, disk: vfs.NewCrashableMem(), bytesMax: 64 << 20, topics: map[string]uuid.UUID{"a": uuid.New(), "b": uuid.New()}}
		r.open()
		defer func() { r.close() }()
		test(r)
		r.audit()
	})
}

func (r *rig) open() {
	log, err := wal.Open("data", wal.Options{FS: r.disk, MemoryBytes: 24 << 20})
	r.want(err, nil)
	c, err := Load(log, Options{
		BytesMax: r.bytesMax, Logger: slog.New(slog.DiscardHandler),
		Now: func() time.Time {
			r.mu.Lock()
			defer r.mu.Unlock()
			return time.Now().Add(r.skipped)
		},
		Topic: func(name string) (definitions.Topic, bool) {
			r.mu.Lock()
			defer r.mu.Unlock()
			id, ok := r.topics[name]
			return definitions.Topic{ID: id, Partitions: 1000}, ok
		},
	})
	r.want(err, nil)
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	r.Client, r.close = c.For(auth.Anonymous), func() {
		cancel()
		running.Wait()
		r.want(log.Close(), nil)
	}
}

// crash loses power, and starts again after an hour.
func (r *rig) crash() {
	r.disk = r.disk.CrashClone(vfs.CrashCloneCfg{})
	r.close()
	time.Sleep(time.Hour)
	r.open()
}

// skip moves the clock of expiry, and waits for a sweep.
func (r *rig) skip(d time.Duration) {
	r.mu.Lock()
	r.skipped += d
	r.mu.Unlock()
	time.Sleep(sweepInterval)
	synctest.Wait()
}

// audit holds the running counts against what they count.
func (r *rig) audit() {
	r.Helper()
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	var size int64
	for id, g := range r.c.groups {
		size += int64(groupBytes + len(id) + len(g.invited)*invitationBytes + len(g.staged)*stagingBytes)
		joining := 0
		for _, m := range g.members {
			if size += m.sizeBytes(); m.join != nil {
				joining++
			}
		}
		for p, o := range g.offsets {
			size += o.sizeBytes(p)
		}
		for _, staged := range g.staged {
			for p, o := range staged {
				size += o.sizeBytes(p)
			}
		}
		r.same(g.joining, joining)
		r.same(g.State == group.Empty, len(g.members) == 0)
	}
	r.same(r.c.usedBytes, size)
}

func (r *rig) want(got, want error) {
	r.Helper()
	if !errors.Is(got, want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) same(got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) state() group.State {
	r.Helper()
	synctest.Wait()
	d, err := r.Describe(r.Context(), "g")
	r.want(err, nil)
	return d.State
}

// consumer is a member of group "g".
type consumer struct {
	r       *rig
	request group.Join
	group.Joined
	wait func(context.Context) (group.Joined, error)
}

func (r *rig) consumer(instance string, protocols ...string) *consumer {
	c := &consumer{r: r, request: group.Join{
		Group: "g", Identity: group.Identity{Instance: instance}, ProtocolType: "consumer",
		Profile: group.Profile{Client: "test", SessionTimeout: session, RebalanceTimeout: rebalance, Topics: []string{"a"}},
	}}
	if protocols == nil {
		protocols = []string{"range"}
	}
	for _, name := range protocols {
		c.request.Protocols = append(c.request.Protocols, group.Protocol{Name: name, Metadata: []byte(name)})
	}
	return c
}

func (c *consumer) ask() *consumer {
	c.wait = c.r.Join(c.request)
	return c
}

func (c *consumer) answer() error {
	joined, err := c.wait(c.r.Context())
	if joined.Member != "" {
		c.Joined, c.request.Member = joined, joined.Member
	}
	return err
}

func (c *consumer) claim() group.Claim {
	return group.Claim{Group: "g", Identity: c.request.Identity, Generation: c.Generation}
}

func (c *consumer) beat() error { return c.r.Heartbeat(c.claim()) }

// beatFor keeps a session alive for a while, and expects the same answer throughout.
func (c *consumer) beatFor(d time.Duration, want error) {
	c.r.Helper()
	for range d / time.Second {
		time.Sleep(time.Second)
		c.r.want(c.beat(), want)
	}
}

// sync gives each member its own id and the generation, if the consumer leads.
func (c *consumer) sync() func(context.Context) (group.Synced, error) {
	assignments := map[string][]byte{}
	for _, m := range c.Members {
		assignments[m.Member] = fmt.Append(nil, m.Member, c.Generation)
	}
	return c.r.Sync(group.Sync{Claim: c.claim(), Assignments: assignments})
}

func (c *consumer) assignment() string {
	c.r.Helper()
	synced, err := c.sync()(c.r.Context())
	c.r.want(err, nil)
	return string(synced.Assignment)
}

// settle takes consumers through a rebalance. Those that have asked already don't ask again.
func (r *rig) settle(consumers ...*consumer) {
	r.Helper()
	for _, c := range consumers {
		if c.wait == nil {
			c.ask()
		}
	}
	var waits []func(context.Context) (group.Synced, error)
	for _, c := range consumers {
		r.want(c.answer(), nil)
		c.wait, waits = nil, append(waits, c.sync())
	}
	for i, wait := range waits {
		synced, err := wait(r.Context())
		r.want(err, nil)
		r.same(string(synced.Assignment), fmt.Sprint(consumers[i].Member, consumers[0].Generation))
	}
}

func (r *rig) pair(first, second string) (a, b *consumer) {
	a, b = r.consumer(first), r.consumer(second)
	r.settle(a, b)
	return a, b
}

var outsider = group.Claim{Group: "g", Generation: -1}

func at(topic string, offset int64) []group.Offset {
	return []group.Offset{{Partition: group.Partition{Topic: topic}, Offset: offset}}
}

func (r *rig) commit(claim group.Claim, offset int64) error {
	offsets := at("a", offset)
	return errors.Join(r.Commit(r.Context(), claim, offsets), offsets[0].Err)
}

func (r *rig) offsets() string {
	r.Helper()
	found, err := r.Offsets(r.Context(), "g", nil, false)
	r.want(err, nil)
	var all []string
	for _, o := range found {
		all = append(all, fmt.Sprintf("%s=%d%s", o.Topic, o.Offset, o.Metadata))
	}
	return strings.Join(all, " ")
}

package groups

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"lakeward/internal/definitions"
	"lakeward/internal/group"
	"lakeward/wal"
)

// Options configures Load. All are required.
type Options struct {
	// Refuse, if set, returns why no group is served, or nil.
	Refuse func() error
	// BytesMax bounds the memory of all groups, members and offsets.
	BytesMax int64
	// Topic looks up a topic that exists.
	Topic func(name string) (definitions.Topic, bool)
	// Now is the clock by which idle groups expire. Sessions use the real one.
	Now    func() time.Time
	Logger *slog.Logger
}

// Coordinator holds all groups. It is safe for concurrent use.
//
// mu guards everything, and is taken before the WAL's sequencer, so no batch
// waits while groups are read, though the calls about transactions do. Whoever
// changes a group notes the changes to the WAL's state, and unlock appends them
// as one. So receipt covers all that anyone has seen under mu.
type Coordinator struct {
	log     *wal.Log
	options Options
	metrics *metrics

	mu     sync.Mutex
	groups map[string]*state
	// staging lists, by producer id, the groups that have offsets in its transaction.
	staging   map[int64][]*state
	usedBytes int64
	// serial orders all offsets by when they were sent.
	serial  uint64
	changes []change
	receipt wal.Receipt
	stopped bool
}

// state is one group.
type state struct {
	id string
	header
	members   map[string]*member
	instances map[string]*member
	// invited has the member ids that were given out and have not joined, and until when they may.
	invited map[string]time.Time
	// joining counts the members whose Join is held.
	joining int
	// A phase of a rebalance ends at deadline, and Joining not before gathered.
	deadline, gathered time.Time
	// timer fires at due, which is zero or at or before everything that the group waits for.
	timer *time.Timer
	due   time.Time

	offsets map[group.Partition]offset
	// staged has the offsets of open transactions, by producer id.
	staged map[int64]map[group.Partition]offset
}

func newState(id string) *state {
	return &state{
		id: id, header: header{State: group.Empty},
		members: map[string]*member{}, instances: map[string]*member{}, invited: map[string]time.Time{},
		offsets: map[group.Partition]offset{}, staged: map[int64]map[group.Partition]offset{},
	}
}

func refusal(id string, err error) error { return fmt.Errorf("group %.600q: %w", id, err) }

// Load reads the groups from the WAL's state. Members get their whole session
// again, since they could not be heard while the server was down.
func Load(log *wal.Log, o Options) (*Coordinator, error) {
	c := &Coordinator{log: log, options: o, groups: map[string]*state{}, staging: map[int64][]*state{}}
	c.metrics = newMetrics(c)
	c.mu.Lock()
	defer c.unlock()
	if err := log.State([]byte(keyPrefix), c.load); err != nil {
		return nil, err
	}
	for _, g := range c.groups {
		// The calls that a rebalance held are gone, so it starts over.
		if g.State != group.Empty && (g.State != group.Stable || g.members[g.Leader] == nil) {
			g.State = group.Stable
			c.rebalance(g)
		}
	}
	return c, nil
}

// Run ends sessions and forgets idle groups until ctx ends.
func (c *Coordinator) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for c.resume(); ; {
		select {
		case <-ticker.C:
			c.sweep()
		case <-ctx.Done():
			c.stop()
			return
		}
	}
}

func (c *Coordinator) resume() {
	c.mu.Lock()
	defer c.unlock()
	for _, g := range c.groups {
		c.review(g)
	}
}

func (c *Coordinator) stop() {
	c.mu.Lock()
	defer c.unlock()
	c.stopped = true
	for _, g := range c.groups {
		g.stopTimer()
	}
}

func (c *Coordinator) unlock() {
	if len(c.changes) > 0 {
		c.receipt = c.log.Append(c.write)
		c.changes = nil
	}
	c.mu.Unlock()
}

// Append is the log's, for a step that may call Stage and Settle.
func (c *Coordinator) Append(step func(*wal.Tx)) wal.Receipt {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.receipt = c.log.Append(func(tx *wal.Tx) {
		step(tx)
		c.write(tx)
	})
	c.changes = nil
	return c.receipt
}

// durable waits until all that has happened to groups is.
func (c *Coordinator) durable(ctx context.Context) error {
	c.mu.Lock()
	receipt := c.receipt
	c.mu.Unlock()
	if receipt.Wait(ctx) != nil {
		return group.ErrUnavailable
	}
	return nil
}

// do runs a step under mu.
func (c *Coordinator) do(step func() error) error {
	c.mu.Lock()
	defer c.unlock()
	return c.metrics.refused(step())
}

// doDurably also waits until all that the step saw and did is durable.
func (c *Coordinator) doDurably(ctx context.Context, step func() error) error {
	err := c.do(step)
	if unconfirmed := c.durable(ctx); unconfirmed != nil {
		return unconfirmed
	}
	return err
}

// reply is the answer to a call that may be held.
type reply[T any] struct {
	value T
	err   error
}

// held takes exactly one reply, without blocking.
type held[T any] chan reply[T]

// answer replies to the call, if there is one.
func (h *held[T]) answer(value T, err error) {
	if *h != nil {
		*h <- reply[T]{value, err}
		*h = nil
	}
}

// hold runs a step that either fails or sees to it that its call is answered.
func hold[T any](c *Coordinator, step func(held[T]) error) (wait func(context.Context) (T, error)) {
	var none T
	call := make(held[T], 1)
	if err := c.do(func() error { return step(call) }); err != nil {
		call <- reply[T]{none, err}
	}
	return func(ctx context.Context) (T, error) {
		select {
		case r := <-call:
			if err := c.durable(ctx); err != nil {
				return none, err
			}
			return r.value, r.err
		case <-ctx.Done():
			return none, group.ErrUnavailable
		}
	}
}

package faults

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"lakeward/broker"
	"lakeward/internal/auth"
)

var errNeverArrived = errors.New("the request never reached a broker")

// line is a connection through the balancer. The node works through its requests
// in order, also after the client has given up on it.
type line struct {
	host   *host
	broker *broker.Broker
	// ctx ends when the node closes the connection.
	ctx      context.Context
	requests chan request
	// These are the node's side.
	stream *broker.Stream
	hold   *broker.Resumable
}

type request struct {
	delay time.Duration
	// begin returns what remains to be waited for, if anything.
	begin    func() (finish func())
	answered chan struct{}
}

// accept returns nil if the node does not serve.
func (h *host) accept() *line {
	b, over := h.node.Load().Broker()
	if b == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(h.alive)
	l := &line{host: h, broker: b, ctx: ctx, requests: make(chan request, inFlightMax), stream: b.NewStream(auth.Anonymous)}
	h.pool.pending.Go(func() {
		defer cancel()
		select {
		case <-over:
			_ = h.pass("") // A paused process closes nothing.
		case <-ctx.Done():
		}
	})
	h.pool.lines.Go(func() {
		defer cancel()
		for l.serveNext() {
		}
		l.hold.Release()
	})
	return l
}

func (l *line) serveNext() bool {
	select {
	case <-l.ctx.Done():
		return false
	case r, open := <-l.requests:
		if !open || sleep(l.ctx, r.delay) != nil || l.host.pass("") != nil {
			return false
		}
		finish := r.begin()
		l.host.pool.pending.Go(func() {
			if finish != nil {
				finish()
			}
			if l.host.pass("") == nil {
				close(r.answered)
			}
		})
		return true
	}
}

// client takes a producer to whichever node the balancer picks.
type client struct {
	*producer
	pool   *pool
	topics []string
	// timeout is how long it waits for an answer, and restless how often it reconnects for no reason.
	timeout  time.Duration
	restless int
	streamID string

	line *line
	// latest is the node that it has last connected to.
	latest atomic.Pointer[host]
}

// run sends batches until the storm is over, and returns once all are acknowledged or ctx ends.
func (c *client) run(ctx context.Context) {
	defer c.hangUp()
	for c.pool.stormy.Load() && c.fatal == nil && ctx.Err() == nil {
		c.queue(c.makeBatches(c.topics, pick(c.dice, 1, 1, 2, 7), c.pool.paddingBytes))
		for len(c.waiting) > 0 && c.fatal == nil && ctx.Err() == nil {
			if !c.connect() || !c.deliver() {
				_ = sleep(ctx, 100*time.Millisecond+c.dice.upTo(400*time.Millisecond))
			}
		}
		if c.dice.chance(c.restless) {
			c.hangUp()
		}
		_ = sleep(ctx, c.dice.upTo(pick(c.dice, 0, time.Second, 4*time.Second)))
	}
}

func (c *client) hangUp() {
	if c.line != nil {
		close(c.line.requests)
		c.line = nil
	}
}

func (c *client) ask(begin func() (finish func())) <-chan struct{} {
	r := request{delay: c.dice.upTo(2 * time.Millisecond), begin: begin, answered: make(chan struct{})}
	if c.pool.stormy.Load() && c.dice.chance(c.pool.stragglers) {
		r.delay = c.timeout + c.dice.upTo(pick(c.dice, 600*time.Millisecond, lease))
	}
	c.line.requests <- r
	return r.answered
}

// hear hangs up if there is no answer.
func (c *client) hear(answered <-chan struct{}) bool {
	timer := time.NewTimer(c.timeout)
	defer timer.Stop()
	select {
	case <-answered:
		if !c.pool.stormy.Load() || !c.dice.chance(c.pool.lostAcks) {
			return true
		}
		c.tally.add("lost acknowledgement")
	case <-c.line.ctx.Done():
	case <-timer.C:
	}
	c.hangUp()
	return false
}

// connect reports whether there is a line on which batches can be sent.
func (c *client) connect() bool {
	if c.line != nil {
		return true
	}
	if c.line = c.pool.balance(c.dice); c.line == nil {
		return false
	}
	c.streams++
	c.latest.Store(c.line.host)
	if c.persistent && c.resume() || !c.persistent && c.identify() {
		return true
	}
	c.hangUp()
	return false
}

// call reports whether the client has heard that do succeeded.
func (c *client) call(do func(context.Context, *line) error) bool {
	var err error
	l := c.line
	if !c.hear(c.ask(func() func() {
		ctx, cancel := context.WithTimeout(l.ctx, 2*lease)
		defer cancel()
		err = do(ctx, l)
		return nil
	})) {
		return false
	}
	if errors.Is(err, broker.ErrUnknownStream) {
		c.fatal = err
	}
	return err == nil
}

func (c *client) identify() bool {
	var id int64
	if c.idempotent && c.id < 0 && c.call(func(ctx context.Context, l *line) (err error) {
		id, err = l.broker.NewProducerID(ctx)
		return err
	}) {
		c.id = id
	}
	return !c.idempotent || c.id >= 0
}

// resume opens the persistent stream, whose position counts the batches that are stored.
func (c *client) resume() bool {
	l, id := c.line, c.streamID
	if !c.call(func(ctx context.Context, l *line) (err error) {
		if id == "" {
			l.hold, err = l.stream.CreateResumable(ctx, c.topics[0], nil)
		} else {
			l.hold, err = l.stream.Resume(ctx, id, func(string, []byte) error { return nil })
		}
		return err
	}) {
		return false
	}
	c.streamID = l.hold.ID
	ahead := int(l.hold.Position) - (len(c.batches) - len(c.waiting))
	if ahead < 0 || ahead > len(c.waiting) {
		c.fatal = fmt.Errorf("its stream was resumed at %d, with %d batches made and %d unacknowledged", l.hold.Position, len(c.batches), len(c.waiting))
		return false
	}
	for _, b := range c.waiting[:ahead] {
		c.tally.add("stream resumed beyond its acknowledgements")
		b.vouched = true
	}
	c.waiting = c.waiting[ahead:]
	return true
}

func (c *client) post(b *batch) (*send, <-chan struct{}) {
	l, s := c.line, c.newSend(c.streams, b)
	s.result.Err = errNeverArrived
	r := broker.Request{Client: s.name, Batches: []broker.Batch{{Topic: b.topic, Data: c.encode(b)}}}
	return s, c.ask(func() func() {
		if c.latest.Load() != l.host && c.storesOnce() {
			c.tally.add("original racing its retry on another node")
		}
		r.Deadline = time.Now().Add(c.timeout)
		if c.keyed {
			var repeat bool
			if s.result, repeat = l.stream.ProduceOnce(l.ctx, r, b.records[0].key, r.Deadline); repeat {
				c.tally.add("repeated idempotency key")
			}
			return nil
		}
		if c.persistent {
			r.Batches[0].Cursor = l.hold.Move(int64(b.place), int64(b.place+1))
		}
		ack := l.stream.Produce(l.ctx, r)
		return func() { s.result = ack.Wait(time.Now().Add(patience))[0] }
	})
}

// deliver pipelines the waiting batches, and reports whether all were acknowledged.
func (c *client) deliver() bool {
	window := 1 + c.dice.below(inFlightMax)
	if c.keyed {
		window = 1
	}
	var sends []*send
	var answers []<-chan struct{}
	for len(c.waiting) > 0 {
		for len(sends) < min(window, len(c.waiting)) {
			s, answered := c.post(c.waiting[len(sends)])
			sends, answers = append(sends, s), append(answers, answered)
		}
		if !c.hear(answers[0]) {
			return false
		}
		if !sends[0].acknowledged() {
			c.refused(sends[0].result.Err, answers[1:])
			return false
		}
		sends, answers, c.waiting = sends[1:], answers[1:], c.waiting[1:]
	}
	return true
}

// refused takes the refusal of a batch all of whose forerunners are acknowledged.
func (c *client) refused(err error, behind []<-chan struct{}) {
	// An abandoned line may take a stream back, and the client then resumes it.
	if !broker.Retriable(err) && (!c.persistent || errors.Is(err, broker.ErrUnknownStream)) {
		c.fatal = err
	}
	if c.persistent || c.dice.chance(50) {
		c.hangUp()
	}
	for _, answered := range behind {
		if c.line != nil {
			c.hear(answered)
		}
	}
}

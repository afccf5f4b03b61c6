package zerobus

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"lakeward/broker"
	"lakeward/internal/auth"
)

var (
	errStopping = status.Error(codes.Unavailable, "the server is stopping; connect again")
	// errExpired is no UNAUTHENTICATED, on which the SDKs would give up rather than get a new token.
	errExpired = status.Error(codes.Unavailable, "the stream's credentials have run out; connect again with new ones")
)

// call is one EphemeralStream or PersistentStream. It has three goroutines. The
// reader parses messages and hands them to the feed. The acknowledger waits for
// each entry's sync in turn. The handler waits for nothing but timers: its return
// is the only thing that interrupts a read or a send.
type call struct {
	server    *serving
	method    method
	principal *auth.Principal
	stream    *broker.Stream
	input     *input

	sending sync.Mutex
	output  grpc.ServerStream

	// stop ends the storing, with the call's status as the cause, or io.EOF for success.
	stop context.CancelCauseFunc
	// opened brings the feed, once the first message has been answered.
	opened chan *feed
}

func (s *serving) serveCall(m method, output grpc.ServerStream) (err error) {
	ctx := output.Context()
	defer func() { err = s.metrics.ended(ctx, m.name, err) }()
	principal, leave, err := s.admit(ctx)
	if err != nil {
		return err
	}
	defer leave()
	s.metrics.streams.Inc()
	defer s.metrics.streams.Dec()
	c := &call{server: s, method: m, principal: principal, stream: s.broker.NewStream(principal), output: output, opened: make(chan *feed, 1)}
	if c.input, err = newInput(ctx); err != nil {
		return err
	}
	// The SDKs send their first message only once they have the headers.
	if err := output.SendHeader(nil); err != nil {
		return err
	}
	ctx, c.stop = context.WithCancelCause(ctx)
	defer c.stop(nil)
	s.workers.Go(func() { c.stop(c.start(ctx)) })
	if err := c.supervise(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (c *call) supervise(ctx context.Context) error {
	o := &c.server.options
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var (
		stopping, stopped = c.server.stopping.Done(), ctx.Done()
		lost              <-chan struct{}
		graceOver, giveUp <-chan time.Time
		acknowledged      = make(chan error, 1)
		f                 *feed
		closing           error
	)
	// announce gives a client the time to take its acknowledgements, so that it sends nothing twice.
	announce := func(why error) {
		if closing != nil {
			return
		}
		if closing, graceOver = why, time.After(o.Grace); f == nil {
			c.stop(why)
		} else {
			c.server.workers.Go(func() { c.signalClose(o.Grace) })
		}
	}
	for {
		select {
		case f = <-c.opened:
			c.server.workers.Go(func() { acknowledged <- f.acknowledge(ctx) })
			if f.hold != nil {
				lost = f.hold.Lost()
			}
		case <-ticker.C:
			if err := c.input.watch(o.StallTimeout); err != nil {
				c.stop(err)
			} else if err := checkRevoked(c.principal); err != nil {
				c.stop(err)
			} else if c.principal.Valid() != nil {
				announce(errExpired)
			}
		case <-stopping:
			stopping = nil
			announce(errStopping)
		case <-graceOver:
			c.stop(closing)
		case <-lost:
			lost = nil
			c.stop(f.hold.Err())
		case <-stopped:
			if f == nil && len(c.opened) == 0 {
				return context.Cause(ctx)
			}
			// A client that does not read its acknowledgements must not keep its place.
			stopped, giveUp = nil, time.After(o.StallTimeout)
		case <-giveUp:
			return status.Error(codes.Unavailable, "the last acknowledgements could not be sent; connect again")
		case err := <-acknowledged:
			return err
		}
	}
}

func checkRevoked(principal *auth.Principal) error {
	if err := principal.Revoked(); err != nil {
		return status.Error(codes.Unauthenticated, err.Error())
	}
	return nil
}

// start answers the first message, and then reads the others.
func (c *call) start(ctx context.Context) error {
	data, lease, err := c.input.next(func(size int) (*broker.Lease, error) { return c.stream.Reserve(ctx, c.deadline(), size) })
	if err != nil {
		return err
	}
	t, response, err := c.open(ctx, data)
	lease.Release()
	if err != nil {
		return err
	}
	if t.hold != nil {
		c.server.workers.Go(func() {
			<-c.output.Context().Done()
			t.hold.Release()
		})
	}
	if err := c.send(response); err != nil {
		return err
	}
	f := newFeed(c, t, clientOf(ctx))
	c.opened <- f
	return f.read(ctx)
}

func (c *call) deadline() time.Time { return time.Now().Add(c.server.options.StallTimeout) }

func (c *call) response() message { return newMessage(c.method.name + "Response") }

func (c *call) send(response message) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.output.SendMsg(response.Interface())
}

func (c *call) signalClose(grace time.Duration) {
	response := c.response()
	duration := response.child("close_stream_signal").child("duration")
	duration.set("seconds", int64(grace/time.Second))
	duration.set("nanos", int32(grace%time.Second))
	if err := c.send(response); err != nil {
		c.stop(err)
	}
}

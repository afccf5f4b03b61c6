package zerobus

import (
	"context"
	"errors"
	"io"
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
	// output is the reader's for the first answer, and then the acknowledger's.
	output grpc.ServerStream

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
	c := &call{server: s, method: m, principal: principal, stream: s.broker.NewStream(principal).Through("gRPC"), output: output, opened: make(chan *feed, 1)}
	if c.input, err = newInput(ctx); err != nil {
		return err
	}
	// The SDKs send their first message only once they have the headers.
	if err := output.SendHeader(nil); err != nil {
		return err
	}
	ctx, c.stop = context.WithCancelCause(ctx)
	defer c.stop(nil)
	left := make(chan struct{})
	s.workers.Go(func() {
		defer close(left)
		if c.stop(c.start(ctx)); isPlanned(context.Cause(ctx)) {
			c.input.discard()
		}
	})
	switch err = c.supervise(ctx); {
	case err == io.EOF: //nolint:errorlint // A lake's failure can wrap one too.
		return nil
	case isPlanned(err):
		// An SDK whose send fails drops the acknowledgements that it has yet to read, so it gets to leave first.
		select {
		case <-left:
		case <-time.After(linger):
		}
	}
	return err
}

func (c *call) supervise(ctx context.Context) error {
	o := &c.server.options
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var (
		stopping, stopped = c.server.stopping.Done(), ctx.Done()
		lost              <-chan struct{}
		giveUp            <-chan time.Time
		acknowledged      = make(chan error, 1)
		f                 *feed
	)
	for {
		select {
		case f = <-c.opened:
			c.server.workers.Go(func() { acknowledged <- f.acknowledge(ctx) })
			if f.hold != nil {
				lost = f.hold.Lost()
			}
		case <-ticker.C:
			if err := c.input.watch(c.server.patience()); err != nil {
				c.stop(err)
			} else if err := checkRevoked(c.principal); err != nil {
				c.stop(err)
			} else if c.principal.Valid() != nil {
				c.stop(errExpired)
			}
		case <-stopping:
			stopping = nil
			c.stop(errStopping)
		case <-lost:
			lost = nil
			c.stop(f.hold.Err())
		case <-stopped:
			if f == nil && len(c.opened) == 0 {
				return context.Cause(ctx)
			}
			// A client that does not read its acknowledgements must not keep its place.
			stopped, giveUp = nil, time.After(o.stallTimeout)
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
	if lease == nil {
		// A lease has paid for a larger one.
		if err := c.principal.Throttle(ctx, c.deadline(), len(data)); err != nil {
			return status.Error(codes.ResourceExhausted, err.Error())
		}
	}
	t, response, err := c.open(ctx, data)
	lease.Release()
	if err != nil {
		c.stream.NoteRefusal(t.table, clientOf(ctx), err)
		return err
	}
	if t.hold != nil {
		c.server.workers.Go(func() {
			<-c.output.Context().Done()
			t.hold.Release()
		})
	}
	if err := c.output.SendMsg(response.Interface()); err != nil {
		return err
	}
	f := newFeed(c, t, clientOf(ctx))
	c.opened <- f
	return f.read(ctx)
}

func (c *call) deadline() time.Time { return time.Now().Add(c.server.patience()) }

func (c *call) response() message { return newMessage(c.method.name + "Response") }

// isPlanned says whether a call ends with the close signal.
func isPlanned(err error) bool { return errors.Is(err, errStopping) || errors.Is(err, errExpired) }

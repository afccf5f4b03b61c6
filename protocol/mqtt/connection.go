package mqtt

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"lakeward/broker"
	"lakeward/protocol/internal/tcp"
	"lakeward/protocol/mqtt/internal/packet"
	"lakeward/protocol/mqtt/internal/sessions"
)

const (
	inputBytes = 8 << 10
	// controlBytesMax bounds all packets but PUBLISH.
	controlBytesMax = 64 << 10
	// strangeBodiesMax bounds the CONNECTs that have memory from the budget, which users' records need.
	strangeBodiesMax = 16
	aliasesMax       = 64
	// receiveMax is how many messages a client of MQTT 5 is told to have in flight.
	receiveMax = 1024
	// endingGrace is how long a connection that is to end goes on with what has arrived.
	endingGrace = time.Second
)

// errGoodbye ends a connection of which nothing is left to say.
var errGoodbye = errors.New("the client disconnected")

// connection has two goroutines. The reader gathers messages for as long as
// more have arrived, appends them, and queues their answer. The writer waits for
// each answer's sync in turn and sends it.
type connection struct {
	publisher
	socket    *tcp.Socket
	input     *bufio.Reader
	answers   *answers
	keepAlive time.Duration
	will      *sessions.Will
	aliases   map[uint16][]byte
	gathered  *gathering // nil if there is nothing
	// bodyLease covers a control packet that does not fit the input, until it has been parsed.
	bodyLease *broker.Lease
	within    bool // A header has been read, and its body has not.

	// The latest message's topic, and its table.
	topic []byte
	table string
}

func (s *Server) serveConnection(ctx context.Context, socket *tcp.Socket) {
	c := &connection{publisher: publisher{server: s}, socket: socket, input: bufio.NewReaderSize(socket, inputBytes)}
	welcome, err := c.connect(ctx)
	if err != nil {
		c.reject(ctx, err)
		return
	}
	c.answers = newAnswers(socket, c.peer, s.options.stallTimeout)
	c.answers.add(answer{packets: welcome})
	// A move would store the will of a device that is well, or leave its session behind.
	socket.Enlist(c.will != nil || c.session.ExpirySeconds > 0)

	// A client that publishes and leaves at once, or is taken over, loses nothing that has arrived.
	graced, endGrace := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	workers.Go(func() {
		select {
		case <-ctx.Done():
			tcp.Pause(graced, endingGrace)
			endGrace()
		case <-graced.Done():
		}
	})
	for err == nil {
		if err = graced.Err(); err == nil {
			err = c.readPacket(graced)
		}
	}
	if err = cmp.Or(c.flush(graced), err); errors.Is(err, tcp.ErrDismissed) {
		c.dismiss(graced)
		err = errGoodbye
	}
	endGrace()
	c.session.Close(c.will)

	if !errors.Is(err, errGoodbye) {
		told, logged := explain(ctx, err)
		if socket.Dropped(logged); told != nil {
			c.answers.add(answer{packets: c.peer.AppendDisconnect(nil, told)})
		}
	}
	c.answers.close()
	workers.Wait()
}

// peek returns the next bytes. Before it waits for them, it stores what is gathered.
func (c *connection) peek(ctx context.Context, size int) ([]byte, error) {
	c.socket.Poll()
	if data, err := c.input.Peek(size); err == nil {
		return data, nil
	}
	if err := c.flush(ctx); err != nil {
		return nil, err
	}
	if !c.within && c.input.Buffered() == 0 {
		if err := c.socket.NextRequest(c.input, c.keepAlive*3/2, c.answers.owed); err != nil {
			return nil, err
		}
	}
	c.socket.ContinueRequest(nil)
	return c.input.Peek(size)
}

func (c *connection) readHeader(ctx context.Context) (h packet.Header, err error) {
	c.within = false
	for size := packet.HeaderBytesMin; h.Bytes == 0; size++ {
		start, err := c.peek(ctx, size)
		if err != nil {
			return h, err
		}
		if h, err = packet.ParseHeader(start); err != nil {
			return h, err
		}
	}
	c.within = true
	_, err = c.input.Discard(h.Bytes)
	return h, err
}

func (c *connection) checkSize(h packet.Header) error {
	limit := controlBytesMax
	if h.Type == packet.PUBLISH {
		limit = c.server.options.packetBytesMax
	}
	if size := h.Bytes + h.BodyBytes; size > limit {
		return packet.Errorf(packet.TooLarge, "the %v has %d bytes and the limit is %d", h.Type, size, limit)
	}
	return nil
}

// readBody returns a body that is valid until the next read. It must be followed by dropBody.
func (c *connection) readBody(ctx context.Context, size int) ([]byte, error) {
	body, err := c.peek(ctx, min(size, inputBytes))
	if err != nil {
		return nil, err
	}
	if size == len(body) {
		_, err = c.input.Discard(size)
		return body, err
	}
	// Connections that each held one lease and waited for another would wait for each other.
	if err := c.flush(ctx); err != nil {
		return nil, err
	}
	if c.bodyLease, err = c.server.broker.Reserve(ctx, c.budgetDeadline(), size); err != nil {
		return nil, overloaded(err)
	}
	body = make([]byte, size)
	c.socket.ContinueRequest(c.bodyLease)
	_, err = io.ReadFull(c.input, body)
	return body, err
}

func (c *connection) dropBody() {
	if c.bodyLease != nil {
		c.bodyLease.Release()
		c.bodyLease = nil
	}
}

func (c *connection) readPacket(ctx context.Context) error {
	if c.socket.Overdue() {
		return tcp.ErrDismissed
	}
	h, err := c.readHeader(ctx)
	if err != nil {
		return err
	}
	return c.handle(ctx, h)
}

func (c *connection) handle(ctx context.Context, h packet.Header) error {
	if err := c.checkSize(h); err != nil {
		return err
	}
	if h.Type == packet.PUBLISH && h.BodyBytes > inputBytes {
		return c.publishLarge(ctx, h)
	}
	defer c.dropBody()
	body, err := c.readBody(ctx, h.BodyBytes)
	switch {
	case err != nil:
		return err
	case h.Type == packet.PUBLISH:
		return c.publish(ctx, h, body)
	case h.Type == packet.PUBREL:
		return c.release(ctx, body)
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	return c.control(h.Type, body)
}

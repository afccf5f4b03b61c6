package kafka

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/protocol/internal/tcp"
)

const (
	// connectionBufferBytes is all that a connection holds outside the budget.
	connectionBufferBytes = 4 << 10
	// frameBytesMax is Kafka's own default. A larger length is not a request.
	frameBytesMax = 100 << 20
	frameBytesMin = 2 + 2 + 4 + 2

	// A connection stops reading while its unwritten answers weigh this much.
	// A unit is about the memory of one partition's answer.
	pendingWeightMax = 1024
	answerWeightMin  = 8
	weightBytes      = 256
)

// connection has two goroutines. The reader handles requests one after the
// other, up to the append, and queues an answer for each. The writer waits for
// each answer's sync, or a fetch's records, in turn and sends it.
type connection struct {
	server  *Server
	stream  *broker.Stream
	session session
	socket  *tcp.Socket
	input   *bufio.Reader

	pending chan answer
	room    *semaphore.Weighted

	fetching fetching

	client   string // of the latest request
	software string // the client library's name, if ApiVersions gave one
	// backlogDeadline is the deadline of a request that was refused for
	// overload while later ones had already arrived.
	backlogDeadline time.Time
}

// header is a request's header.
type header struct {
	key         kmsg.Key
	version     int16
	correlation int32
	flexible    bool
}

// answer is a response that is encoded, or still waits for a sync or for records.
type answer struct {
	weight  int64
	encoded []byte
	produce *produceAnswer
	fetch   *fetchAnswer
}

func malformed(format string, args ...any) error { return tcp.Dropf("malformed", format, args...) }

func (s *Server) serveConnection(ctx context.Context, socket *tcp.Socket) {
	c := &connection{
		server:  s,
		stream:  s.broker.NewStream(auth.Nobody),
		socket:  socket,
		input:   bufio.NewReaderSize(socket, connectionBufferBytes),
		pending: make(chan answer, pendingWeightMax/answerWeightMin),
		room:    semaphore.NewWeighted(pendingWeightMax),
	}
	var writer sync.WaitGroup
	writer.Go(func() {
		if err := c.writeAnswers(ctx); err != nil {
			socket.Dropped(err)
			socket.End(nil)
			for a := range c.pending {
				c.done(a)
			}
		}
	})
	err := c.readRequests(ctx)
	socket.Dropped(err)
	c.fetching.hurry()
	close(c.pending)
	writer.Wait()
	if errors.Is(err, tcp.ErrDismissed) {
		socket.HangUp(func() error { return c.readStraggler(ctx) })
	}
}

func (c *connection) readRequests(ctx context.Context) (err error) {
	for err = c.greet(); err == nil; {
		if err = ctx.Err(); err == nil {
			err = cmp.Or(c.readRequest(ctx), c.session.refusal)
		}
	}
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

func (c *connection) readRequest(ctx context.Context) error {
	if err := c.socket.NextRequest(c.input, c.server.options.idleTimeout, c.owesAnswers); err != nil {
		return err
	}
	c.socket.ContinueRequest(nil)
	if c.session.raw {
		return c.saslRaw(ctx)
	}
	prefix, err := c.input.Peek(4)
	if err != nil {
		return err
	}
	if tcp.BeginsTLS(prefix) {
		return malformed("it began a TLS handshake, and this port is plaintext; start the server with --tls-cert, or take SSL out of the client's security.protocol")
	}
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	if size < frameBytesMin || size > frameBytesMax {
		return malformed("it began with % x, which is not a Kafka request of up to %d bytes; check the port and security.protocol", prefix, frameBytesMax)
	}
	if _, err := c.input.Discard(4); err != nil {
		return err
	}
	if prefix, err = c.input.Peek(frameBytesMin); err != nil {
		return err
	}
	key, version := kmsg.Key(binary.BigEndian.Uint16(prefix)), int16(binary.BigEndian.Uint16(prefix[2:]))
	api, ok := findAPI(key)
	if !ok || key != kmsg.ApiVersions && !api.serves(version) {
		return tcp.Dropf("unsupported", "it sent %s (key %d) version %d, which is not served; see docs/kafka.md", key.Name(), key, version)
	}
	if key != kmsg.Produce && size > api.bytesMax {
		return malformed("it sent a %s request of %d bytes and the limit is %d", key.Name(), size, api.bytesMax)
	}
	if err := c.permit(key, size); err != nil {
		return err
	}
	c.server.requests.WithLabelValues(key.Name()).Inc()
	if key != kmsg.Fetch {
		c.fetching.hurry()
	}

	// A client earns a reservation by filling the buffer, not by naming a size.
	start, err := c.input.Peek(min(size, connectionBufferBytes))
	if err != nil {
		return err
	}
	if key == kmsg.Produce {
		return c.produce(ctx, start, size)
	}
	return c.control(ctx, api, start, size)
}

// enqueue blocks while the client is behind with reading its answers.
func (c *connection) enqueue(ctx context.Context, a answer) error {
	a.weight = min(answerWeightMin+a.weight, pendingWeightMax)
	// A request that was handled is answered, also during a shutdown.
	if err := c.room.Acquire(context.WithoutCancel(ctx), a.weight); err != nil {
		return err
	}
	c.pending <- a
	return nil
}

// writeAnswers sends answers that are ready together in one write.
func (c *connection) writeAnswers(ctx context.Context) error {
	var out []byte
	for a := range c.pending {
		if a.fetch != nil || a.produce != nil && !a.produce.ack.Ready() {
			if err := c.flush(&out); err != nil {
				c.done(a)
				return err
			}
		}
		var err error
		switch {
		case a.fetch != nil:
			err = c.answerFetch(ctx, a.fetch)
		case a.produce != nil:
			out = a.produce.appendTo(out)
		default:
			out = append(out, a.encoded...)
		}
		if err == nil && (len(c.pending) == 0 || len(out) >= connectionBufferBytes) {
			err = c.flush(&out)
		}
		c.done(a)
		if err != nil {
			return err
		}
	}
	return nil
}

// done gives back what an answer held while it was queued.
func (c *connection) done(a answer) {
	a.fetch.release()
	c.room.Release(a.weight)
}

func (c *connection) flush(out *[]byte) error {
	if len(*out) == 0 {
		return nil
	}
	err := c.socket.Send(*out)
	if *out = (*out)[:0]; cap(*out) > 2*connectionBufferBytes {
		*out = nil
	}
	return err
}

func appendResponse(dst []byte, h header, response kmsg.Response) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, 0, 0, 0, 0), uint32(h.correlation))
	// A client reads ApiVersions before it knows whether there are tags.
	if h.flexible && h.key != kmsg.ApiVersions {
		dst = append(dst, 0)
	}
	dst = response.AppendTo(dst)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

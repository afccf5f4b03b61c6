package zerobus

import (
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"lakeward/broker"
)

// rawCall is an EphemeralStream over net/http, which can send parts of a message.
type rawCall struct {
	t        *testing.T
	body     *io.PipeWriter
	response *http.Response
}

func prefix(size int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(size)) }

func (n *node) rawCall(t *testing.T, changes ...func(*http.HTTP2Config)) *rawCall {
	transport := &http.Transport{Protocols: new(http.Protocols), HTTP2: new(http.HTTP2Config)}
	for _, change := range changes {
		change(transport.HTTP2)
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	reader, writer := io.Pipe()
	request := &http.Request{
		Method: http.MethodPost, URL: &url.URL{Scheme: "http", Host: n.address, Path: "/" + serviceName + "/" + ephemeral.name},
		Header: http.Header{"Content-Type": {"application/grpc"}}, Body: reader,
	}
	response, err := transport.RoundTrip(request.WithContext(t.Context()))
	must(t, err)
	t.Cleanup(func() {
		_, _ = writer.Close(), response.Body.Close()
		transport.CloseIdleConnections()
	})
	return &rawCall{t, writer, response}
}

func (c *rawCall) create() *rawCall {
	data, err := proto.Marshal(parseText(c.t, "EphemeralStreamRequest", createJSON))
	must(c.t, err)
	return c.write(prefix(len(data)), data)
}

func (c *rawCall) write(parts ...[]byte) *rawCall {
	_, err := c.body.Write(slices.Concat(parts...))
	must(c.t, err)
	return c
}

func (c *rawCall) expectEnd(code, text string) {
	c.t.Helper()
	_, err := io.Copy(io.Discard, c.response.Body)
	if got := c.response.Trailer; err != nil || got.Get("Grpc-Status") != code || !strings.Contains(got.Get("Grpc-Message"), text) {
		c.t.Fatalf("got %v and %v, want status %s with %q", got, err, code, text)
	}
}

func TestBrokenFraming(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	silent, stalled := n.rawCall(t), n.rawCall(t).create().write(prefix(100), make([]byte, 99))
	idle := n.dial().create(ephemeral, createJSON)

	n.rawCall(t).create().write([]byte{1, 0, 0, 0, 0}).expectEnd("12", "compressed")
	n.rawCall(t).create().write(prefix(1<<32-1)).expectEnd("11", "4294967295 bytes")
	for _, part := range [][]byte{{0, 0}, prefix(1), append(prefix(1<<20), make([]byte, 2*smallBytesMax)...)} {
		cut := n.rawCall(t).create().write(part)
		must(t, cut.body.Close())
		cut.expectEnd("3", "ended within a message")
	}
	relax := n.hurry()
	silent.expectEnd("14", "stopped before the end")
	stalled.expectEnd("14", "stopped before the end")
	relax()
	idle.send(record(0, "after a pause")).expectAck(0)
	n.expectValues("after a pause")
}

func TestASlowClientHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	// Two such messages do not fit, and no time-out comes to the rescue.
	n := start(t, &node{broker: broker.Options{MemoryBytes: 12 * size}, door: Options{stallTimeout: 2 * patience}})
	// Naming a size takes no memory.
	n.rawCall(t).create().write(prefix(size))
	slow := n.rawCall(t).create().write(prefix(size), make([]byte, size-1))
	n.awaitMetric(size, "lakeward_request_memory_bytes")

	s := n.dial().create(ephemeral, createJSON)
	s.send(record(0, strings.Repeat("x", size))).expectAck(0)
	slow.expectEnd("14", "too slowly while others waited")
}

func TestAClientThatReadsNoAcknowledgementsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	// Its window has room for one acknowledgement, and the server queues some thousands more.
	deaf := n.rawCall(t, func(c *http.HTTP2Config) { c.MaxReceiveBufferPerStream = 64 }).create()
	var sent atomic.Int64
	var sender sync.WaitGroup
	defer sender.Wait()
	defer func() { _, _ = deaf.body.Close(), deaf.response.Body.Close() }()
	sender.Go(func() {
		// A large message is acknowledged by itself, and one without records needs no sync.
		padding := textField(99, make([]byte, smallBytesMax))
		for ; ; sent.Add(1) {
			data := textField(3, append(binary.AppendUvarint([]byte{0x08}, uint64(sent.Load())), textField(3, padding)...))
			if _, err := deaf.body.Write(append(prefix(len(data)), data...)); err != nil {
				return
			}
		}
	})
	other := n.dial().create(ephemeral, createJSON)
	for offset, still := 0, 0; still < 100; offset++ {
		before := sent.Load()
		other.send(record(offset, "x")).expectAck(int64(offset))
		if still++; sent.Load() != before || before < 4000 {
			still = 0
		}
	}
	n.awaitMetric(0, "lakeward_request_memory_bytes")
}

func TestStreamsThatMixSizesShareLittleMemory(t *testing.T) {
	t.Parallel()
	// A large message takes all of its share, so no gathered one can have memory beside it.
	n := start(t, &node{broker: broker.Options{MemoryBytes: 128 << 10}, door: Options{stallTimeout: 2 * patience}})
	s := n.dial().create(ephemeral, createJSON)
	release := n.holdSyncs()
	s.send(record(0, "a"))
	n.awaitMetric(1, "lakeward_grpc_messages_total")
	s.send(record(1, "b"), record(2, strings.Repeat("c", 2*smallBytesMax)))
	n.awaitMetric(2, "lakeward_grpc_messages_total")
	release()
	s.expectAck(2)
}

func TestLimitsOnStreamsAndConnections(t *testing.T) {
	t.Parallel()
	n := start(t, &node{door: Options{StreamsMax: 1, ConnectionsMax: 1}})
	c := n.dial()
	s := c.create(ephemeral, createJSON)
	c.call(ephemeral, createJSON).expectEnd(codes.ResourceExhausted, "1 streams are open")

	extra, err := net.Dial("tcp", n.address)
	must(t, err)
	n.awaitMetric(1, "lakeward_grpc_connections_dropped_total", "connection_limit")
	must(t, extra.Close())

	must(t, s.CloseSend())
	s.expectEnd(codes.OK, "")
	c.create(ephemeral, createJSON)
	must(t, c.Close())
	n.awaitMetric(0, "lakeward_grpc_connections")
	n.awaitMetric(1, "lakeward_grpc_calls_total", "Canceled")
	n.dial().create(ephemeral, createJSON)
}

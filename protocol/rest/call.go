package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/entry"
)

const (
	bodyBytesMax = 16 << 20
	// startBytes is all of a body that is held outside the budget.
	startBytes     = 4 << 10
	clientBytesMax = 256
	// answerWait bounds the work on a request whose body has arrived.
	answerWait = 20 * time.Second
)

// budgetWait is how long a request waits for memory, its rate or the disk. Only tests change it.
var budgetWait = 5 * time.Second

// call is one request. Its context also ends when the door stops.
type call struct {
	*http.Request
	writer  http.ResponseWriter
	control *http.ResponseController
	// body takes the place of the request's own.
	body     *watchedBody
	topic    string
	broker   *broker.Broker
	stream   *broker.Stream
	refusals *prometheus.CounterVec
	// dismissed says that the server's owner had set Connection: close, to move the client to another node.
	dismissed bool
}

func (c *call) countRefusal(err error) {
	c.refusals.WithLabelValues(c.Pattern, strconv.Itoa(statusOf(err))).Inc()
}

func (c *call) spareConnection() {
	if !c.dismissed {
		c.writer.Header().Del("Connection")
	}
}

func (c *call) bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.Context(), answerWait)
}

var starts = sync.Pool{New: func() any { return new([startBytes]byte) }}

// readBody reads and inflates a writer's body. The lease has room for a copy of it.
func (c *call) readBody(bytesMax int) (*broker.Lease, []byte, error) {
	if err := c.stream.Principal().Check(auth.Write, c.topic); err != nil {
		return nil, nil, err
	}
	codec, err := codecOf(c.Header)
	if err != nil {
		return nil, nil, err
	}
	body := broker.Body{Topic: c.topic, Client: c.client(), Size: int(c.ContentLength), BytesMax: bytesMax, Wait: budgetWait}
	// One that is too large is refused before a client that waits to be asked has sent it.
	if body.Size <= bytesMax {
		if body.Start, err = c.readStart(); err != nil {
			return nil, nil, err
		}
	}
	if body.Codec = cmp.Or(codec, sniff(body.Start)); !c.body.ended() {
		body.Rest = func(lease *broker.Lease) io.Reader {
			c.body.hold(lease)
			return c.body
		}
		defer c.body.hold(nil)
	}
	lease, data, err := c.stream.Receive(c.Context(), body)
	if errors.Is(err, broker.ErrInvalid) {
		err = fmt.Errorf("%w; check Content-Encoding, and give curl a compressed file with --data-binary, not -d", err)
	}
	return lease, data, err
}

func (c *call) readStart() ([]byte, error) {
	start := starts.Get().(*[startBytes]byte)
	defer starts.Put(start)
	n, err := io.ReadFull(c.body, start[:])
	if err != nil && !c.body.ended() {
		return nil, err
	}
	if c.body.ended() && int64(n) < c.ContentLength {
		return nil, errBody
	}
	return bytes.Clone(start[:n]), nil
}

func codecOf(header http.Header) (entry.Codec, error) {
	switch name := strings.Join(header.Values("Content-Encoding"), ", "); strings.ToLower(name) {
	case "", "identity":
		return entry.Uncompressed, nil
	case "gzip", "x-gzip":
		return entry.Gzip, nil
	case "zstd":
		return entry.Zstd, nil
	default:
		return 0, fmt.Errorf("%w %.64q; use gzip, zstd or none", errEncoding, name)
	}
}

// sniff knows a compressed file that is sent without its header. No other body begins like one.
func sniff(start []byte) entry.Codec {
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return entry.Gzip
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return entry.Zstd
	}
	return entry.Uncompressed
}

func (c *call) client() string {
	agent := c.UserAgent()
	return strings.ToValidUTF8(agent[:min(len(agent), clientBytesMax)], "\ufffd")
}

func (c *call) request(lease *broker.Lease, batches ...broker.Batch) broker.Request {
	return broker.Request{Client: c.client(), Batches: batches, Lease: lease, Deadline: time.Now().Add(budgetWait)}
}

// produce stores all of the batches or none, and waits until they are durable.
// The error is the cause of a refusal, never ErrWithheld.
func (c *call) produce(lease *broker.Lease, batches ...broker.Batch) (results []broker.Result, err error) {
	results = c.stream.Produce(c.Context(), c.request(lease, batches...)).Wait(time.Now().Add(answerWait))
	for _, result := range results {
		if result.Err != nil && (err == nil || errors.Is(err, broker.ErrWithheld)) {
			err = result.Err
		}
	}
	return results, err
}

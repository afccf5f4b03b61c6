package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/protocol/internal/tcp"
)

// controlAmplification is how many times its size a request other than
// Produce is charged, for its decoded form and its answer.
const controlAmplification = 32

// control handles every request but Produce. A small one needs no memory from
// the budget, so clients keep their metadata however loaded the server is.
func (c *connection) control(ctx context.Context, api api, start []byte, size int) error {
	frame := start
	var lease *broker.Lease
	var err error
	switch {
	case size == len(start):
		_, err = c.input.Discard(size)
	case c.stranger() || api.key == kmsg.SASLAuthenticate:
		frame, err = c.readUnbudgeted(size)
	default:
		deadline := time.Now().Add(c.server.options.stallTimeout)
		if lease, err = c.server.broker.Reserve(ctx, deadline, size*controlAmplification); err != nil {
			return tcp.Dropf("overloaded", "%v", err)
		}
		defer lease.Release()
		c.socket.ContinueRequest(lease)
		frame, err = lease.Fill(c.input, size)
	}
	if err != nil {
		return err
	}

	d := decodeBytes(frame)
	h, client := d.header()
	if d.err != nil {
		return d.err
	}
	if c.client != string(client) {
		c.client = string(client)
	}
	response, err := c.respond(ctx, api, h, d)
	if err != nil {
		return err
	}
	if f, ok := response.(*fetchAnswer); ok {
		f.header = h
		return c.enqueueFetch(ctx, f, lease)
	}
	return c.send(ctx, h, response, lease)
}

func (c *connection) respond(ctx context.Context, api api, h header, body decoder) (kmsg.Response, error) {
	if h.key == kmsg.ApiVersions {
		c.software = softwareOf(h, body)
		return apiVersions(api, h.version), nil
	}
	if err := checkCount(h, body); err != nil {
		return nil, err
	}
	request := h.key.Request()
	request.SetVersion(h.version)
	if err := request.ReadFrom(body.data); err != nil {
		return nil, malformed("its %s request, version %d, cannot be decoded: %v", h.key.Name(), h.version, err)
	}
	return api.handle(c, ctx, request)
}

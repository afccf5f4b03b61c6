package kafka

import (
	"context"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// owesAnswers also cuts a waiting fetch short, which would keep the connection from being quiet.
func (c *connection) owesAnswers() bool {
	c.fetching.hurry()
	if !c.room.TryAcquire(pendingWeightMax) {
		return true
	}
	c.room.Release(pendingWeightMax)
	return false
}

// readStraggler reads a request that can no longer be answered. Its client will send it
// again, so it is thrown away, unless it has acks=0: then this is its only chance.
func (c *connection) readStraggler(ctx context.Context) error {
	if err := c.socket.NextRequest(c.input, 0, nil); err != nil {
		return err
	}
	c.socket.ContinueRequest(nil)
	prefix, err := c.input.Peek(4)
	if err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(prefix))
	if size < frameBytesMin || size > frameBytesMax {
		return malformed("it sent a request of %d bytes", size)
	}
	if _, err := c.input.Discard(4); err != nil {
		return err
	}
	start, err := c.input.Peek(min(size, connectionBufferBytes))
	if err != nil {
		return err
	}
	if !isUnacknowledgedProduce(start) {
		_, err := c.input.Discard(size)
		return err
	}
	if err := c.permit(kmsg.Produce, size); err != nil {
		return err
	}
	return c.produce(ctx, start, size)
}

func isUnacknowledgedProduce(start []byte) bool {
	key, version := kmsg.Key(binary.BigEndian.Uint16(start)), int16(binary.BigEndian.Uint16(start[2:]))
	if api, _ := findAPI(key); key != kmsg.Produce || !api.serves(version) {
		return false
	}
	var r produceRequest
	d := decodeBytes(start)
	r.decodeStart(&d)
	return d.err == nil && r.acks == 0
}

package mqtt

import (
	"context"

	"lakeward/protocol/mqtt/internal/packet"
)

var errMove = packet.Error{Code: packet.UseAnotherServer, Text: "this node gives the connection up; connect again"}

// dismiss says goodbye after the last answer, and then reads what was already on its way.
func (c *connection) dismiss(ctx context.Context) {
	c.answers.add(answer{packets: c.peer.AppendDisconnect(nil, &errMove)})
	c.answers.close()
	c.socket.HangUp(func() error { return c.readStraggler(ctx) })
	c.socket.Dropped(c.flush(ctx))
}

// readStraggler stores a message with QoS 0, for which this is the only chance. The others
// would come again. A DISCONNECT still cancels the will.
func (c *connection) readStraggler(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h, err := c.readHeader(ctx)
	if err != nil {
		return err
	}
	if h.Type == packet.DISCONNECT || h.Type == packet.PUBLISH && h.QoS() == 0 {
		return c.handle(ctx, h)
	}
	if h.Type == packet.PUBLISH {
		// It may set a topic alias for those that follow.
		start, err := c.peek(ctx, min(h.BodyBytes, inputBytes))
		if err == nil {
			_, err = c.parseMessage(h, start)
		}
		if err != nil {
			return err
		}
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	c.socket.ContinueRequest(nil)
	_, err = c.input.Discard(h.BodyBytes)
	return err
}

package mqtt

import (
	"bytes"
	"context"
	"io"
	"time"

	"lakeward/protocol/mqtt/internal/packet"
)

// publish gathers a message whose packet lies in the input buffer.
func (c *connection) publish(ctx context.Context, h packet.Header, body []byte) error {
	m, err := c.parseMessage(h, body)
	if err != nil {
		return err
	}
	size := m.dataBytes()
	if c.gathered == nil || !c.gathered.makeRoom(ctx, c.stream, size, c.table) {
		if err := c.startGathering(ctx); err != nil {
			return err
		}
		if err := c.gathered.start(ctx, c.stream, c.budgetDeadline(), size); err != nil {
			return overloaded(err)
		}
	}
	m.Topic, m.Properties, m.Payload = c.gathered.keep(m.Topic), c.gathered.keep(m.Properties), c.gathered.keep(m.Payload)
	c.gathered.add(m, c.table)
	return nil
}

// publishLarge reads a packet into leased memory, and stores it by itself.
func (c *connection) publishLarge(ctx context.Context, h packet.Header) error {
	// A client earns a reservation by filling the buffer, not by naming a size.
	if _, err := c.peek(ctx, inputBytes); err != nil {
		return err
	}
	if err := c.startGathering(ctx); err != nil {
		return err
	}
	g := c.gathered
	if err := g.reserve(ctx, c.stream, c.budgetDeadline(), h.BodyBytes); err != nil {
		return overloaded(err)
	}
	body := g.newChunk(h.BodyBytes)[:h.BodyBytes]
	c.socket.ContinueRequest(g.lease)
	if _, err := io.ReadFull(c.input, body); err != nil {
		return err
	}
	m, err := c.parseMessage(h, body)
	if err != nil {
		return err
	}
	if err := g.extend(ctx, c.budgetDeadline()); err != nil {
		return overloaded(err)
	}
	g.add(m, c.table)
	return c.flush(ctx)
}

// parseMessage also sets the connection's table to the message's.
func (c *connection) parseMessage(h packet.Header, body []byte) (message, error) {
	p, err := packet.ParsePublish(c.peer.Version, h, body)
	switch {
	case err != nil:
		return message{}, err
	case p.Alias == 0:
	case p.Alias > aliasesMax:
		return message{}, packet.Errorf(packet.AliasInvalid, "the PUBLISH has the topic alias %d and the limit is %d", p.Alias, aliasesMax)
	case len(p.Topic) == 0:
		if p.Topic = c.aliases[p.Alias]; p.Topic == nil {
			return message{}, packet.Errorf(packet.ProtocolError, "the topic alias %d has not been set on this connection", p.Alias)
		}
	case c.aliases == nil:
		c.aliases = map[uint16][]byte{p.Alias: bytes.Clone(p.Topic)}
	default:
		c.aliases[p.Alias] = bytes.Clone(p.Topic)
	}
	if !bytes.Equal(p.Topic, c.topic) {
		c.topic, c.table = append(c.topic[:0], p.Topic...), tableOf(c.server.options.Routes, p.Topic)
	}
	m := message{Message: p.Message, id: p.ID, answer: [...]packet.Type{0, packet.PUBACK, packet.PUBREC}[p.QoS]}
	m.refusal = m.checkProperties()
	return m, nil
}

// release gathers a PUBREL, so that the second half of QoS 2 splits no batch.
func (c *connection) release(ctx context.Context, body []byte) error {
	id, err := packet.ParseRelease(c.peer.Version, body)
	if err != nil {
		return err
	}
	if c.gathered == nil || !c.gathered.takesRelease() {
		if err := c.startGathering(ctx); err != nil {
			return err
		}
	}
	c.gathered.addRelease(id)
	return nil
}

func (c *connection) budgetDeadline() time.Time { return time.Now().Add(c.server.options.stallTimeout) }

func (c *connection) startGathering(ctx context.Context) error {
	if err := c.flush(ctx); err != nil {
		return err
	}
	c.gathered = newGathering()
	return c.checkCredentials()
}

// flush stores what is gathered and queues its answer.
func (c *connection) flush(ctx context.Context) error {
	g := c.gathered
	if g == nil {
		return nil
	}
	c.gathered = nil
	a, err := c.store(ctx, g)
	c.server.metrics.count(g.messages)
	g.free()
	c.answers.add(a)
	return err
}

package mqtt

import (
	"lakeward/protocol/mqtt/internal/packet"
)

// control handles the packets that have nothing to do with messages.
func (c *connection) control(kind packet.Type, body []byte) error {
	if kind == packet.DISCONNECT {
		return c.disconnect(body)
	}
	if err := c.checkCredentials(); err != nil {
		return err
	}
	switch kind {
	case packet.PINGREQ:
		if len(body) > 0 {
			return packet.Errorf(packet.Malformed, "the PINGREQ has a body")
		}
		c.answers.add(answer{packets: packet.AppendPong(nil)})
		return nil
	case packet.SUBSCRIBE, packet.UNSUBSCRIBE:
		return c.subscribe(kind, body)
	}
	return packet.Errorf(packet.ProtocolError, "a %v has no place here", kind)
}

// subscribe keeps the connection, since many devices subscribe to commands as well as publish.
func (c *connection) subscribe(kind packet.Type, body []byte) error {
	id, filters, err := packet.ParseFilters(c.peer.Version, kind, body)
	c.dropBody() // The answer may wait for the client to read.
	switch {
	case err != nil:
		return err
	case kind == packet.UNSUBSCRIBE:
		c.answers.add(answer{packets: c.peer.AppendUnsubscribed(nil, id, filters)})
	default:
		const why = "this server only stores messages; read them from their tables"
		c.server.port.Warn("subscribe", "refused an MQTT subscription: "+why, "client", c.client)
		c.answers.add(answer{packets: c.peer.AppendSubscribeRefusal(nil, id, filters, why)})
	}
	return nil
}

func (c *connection) disconnect(body []byte) error {
	d, err := packet.ParseDisconnect(c.peer.Version, body)
	switch {
	case err != nil:
		return err
	case d.SessionExpirySeconds > 0 && c.session.ExpirySeconds == 0:
		return packet.Errorf(packet.ProtocolError, "the DISCONNECT has a session expiry, and the CONNECT had none")
	case d.SessionExpirySeconds >= 0:
		c.session.ExpirySeconds = uint32(d.SessionExpirySeconds)
	}
	if d.Code == packet.Success {
		c.will = nil
	}
	return errGoodbye
}

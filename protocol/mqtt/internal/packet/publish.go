package packet

// Message is what a PUBLISH or a will has to say.
type Message struct {
	Topic, Payload []byte
	Properties     Properties
	UserProperties int
	Retain         bool
}

func (m *Message) count(p Property) {
	if p.ID == UserProperty {
		m.UserProperties++
	}
}

// Publish is a PUBLISH. It has a Topic, an Alias or both.
type Publish struct {
	Message
	QoS       byte
	ID, Alias uint16
}

// QoS is that of a PUBLISH.
func (h Header) QoS() byte { return h.flags >> 1 & 3 }

// ParsePublish decodes a PUBLISH.
func ParsePublish(version Version, h Header, body []byte) (p Publish, err error) {
	d := decoder{kind: PUBLISH, data: body}
	p.QoS, p.Retain = h.QoS(), h.flags&1 != 0
	if p.QoS == 3 {
		d.fail(Malformed, "has QoS 3")
	}
	if p.Topic = d.topic(); p.QoS > 0 {
		p.ID = d.id()
	}
	p.Properties = d.properties(version, inPublish, func(property Property) {
		if p.count(property); property.ID == topicAlias {
			p.Alias = uint16(property.number)
		}
	})
	if len(p.Topic) == 0 && p.Alias == 0 {
		d.fail(ProtocolError, "has no topic")
	}
	p.Payload = d.data
	return p, d.err
}

// ParseRelease returns the packet id of a PUBREL.
func ParseRelease(version Version, body []byte) (uint16, error) {
	d := decoder{kind: PUBREL, data: body}
	id := d.id()
	d.reason(version, inRelease, ignore)
	return id, d.end()
}

// reason reads the code and the properties with which a packet of MQTT 5 may end.
func (d *decoder) reason(version Version, allowed uint64, visit func(Property)) (code Code) {
	if version == V5 && len(d.data) > 0 {
		if code = Code(d.number(1)); len(d.data) > 0 {
			d.properties(version, allowed, visit)
		}
	}
	return code
}

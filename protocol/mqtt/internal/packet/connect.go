package packet

// NeverExpires is the session expiry of a session that is kept for good.
const NeverExpires = 1<<32 - 1

// Connect is a CONNECT, in the terms of MQTT 5.
type Connect struct {
	Peer
	ClientID             []byte
	CleanStart           bool
	KeepAliveSeconds     uint16
	SessionExpirySeconds uint32
	// User, Password and AuthMethod are nil if they were not sent.
	User, Password, AuthMethod []byte
	// Will has a Topic if there is one.
	Will             Message
	WillDelaySeconds uint32
}

const (
	flagReserved = 1 << iota
	flagCleanStart
	flagWill
	flagWillQoSLow
	flagWillQoSHigh
	flagWillRetain
	flagPassword
	flagUser
)

// VersionBytes is how much of a CONNECT's body ParseVersion needs at most.
const VersionBytes = 2 + len("MQIsdp") + 1

// ParseVersion returns the version in which to answer a CONNECT, even with an error.
func ParseVersion(start []byte) (Version, error) {
	d := decoder{kind: CONNECT, data: start}
	name, version := string(d.binary()), Version(d.number(1))
	switch {
	case name != "MQTT" && name != "MQIsdp":
		return 0, Errorf(Malformed, "the CONNECT does not name MQTT as its protocol; check the port")
	case name != "MQTT" || version != V311 && version != V5:
		return V311, Errorf(UnsupportedVersion, "protocol level %d is not served; set the client to MQTT 3.1.1 or 5", version)
	}
	return version, nil
}

// ParseConnect decodes a CONNECT. Its Peer is of use even after an error.
func ParseConnect(body []byte) (c Connect, err error) {
	if c.Version, err = ParseVersion(body); err != nil {
		return c, err
	}
	d := decoder{kind: CONNECT, data: body[2+len("MQTT")+1:]}
	flags := d.number(1)
	const willQoS = flagWillQoSLow | flagWillQoSHigh
	if flags&flagReserved != 0 || flags&willQoS == willQoS || flags&flagWill == 0 && flags&(willQoS|flagWillRetain) != 0 ||
		c.Version == V311 && flags&(flagUser|flagPassword) == flagPassword {
		d.fail(Malformed, "has flags that do not go together")
	}
	c.CleanStart, c.KeepAliveSeconds = flags&flagCleanStart != 0, uint16(d.number(2))
	if c.Version == V311 && !c.CleanStart {
		c.SessionExpirySeconds = NeverExpires
	}
	d.properties(c.Version, inConnect, func(p Property) {
		switch p.ID {
		case sessionExpiry:
			c.SessionExpirySeconds = p.number
		case packetMaximum:
			c.packetBytesMax = p.number
		case requestProblemInfo:
			c.terse = p.number == 0
		case authMethod:
			c.AuthMethod = p.Value
		}
	})
	c.ClientID = d.text()
	if flags&flagWill != 0 {
		c.Will.Retain = flags&flagWillRetain != 0
		c.Will.Properties = d.properties(c.Version, inWill, func(p Property) {
			if c.Will.count(p); p.ID == willDelay {
				c.WillDelaySeconds = p.number
			}
		})
		if c.Will.Topic, c.Will.Payload = d.topic(), d.binary(); len(c.Will.Topic) == 0 {
			d.fail(TopicInvalid, "has a will without a topic")
		}
	}
	if flags&flagUser != 0 {
		c.User = d.text()
	}
	if flags&flagPassword != 0 {
		c.Password = d.binary()
	}
	return c, d.end()
}

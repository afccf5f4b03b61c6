package mqtt

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	five "github.com/eclipse/paho.golang/packets"
	three "github.com/eclipse/paho.mqtt.golang/packets"
)

type version byte

const (
	v311 version = 4
	v5   version = 5
)

// pick returns what is expected of this version.
func (v version) pick(of311, of5 string) string {
	if v == v5 {
		return of5
	}
	return of311
}

// client speaks through Eclipse Paho's two codecs, which share nothing with the door's.
type client struct {
	t testing.TB
	version
	net.Conn
	input *bufio.Reader
	// These are of the latest packet that was received in MQTT 5.
	properties five.Properties
}

type hello struct {
	id, user, password string
	// kept asks for the session to be resumed and kept, in MQTT 5 for an hour unless properties say otherwise.
	kept       bool
	keepAlive  uint16
	will       *publish
	properties five.Properties
	tls        *tls.Config
}

type publish struct {
	topic, payload string // The topic is "a" by default.
	qos            byte
	id             uint16
	retain         bool
	properties     five.Properties
}

func (n *node) dial(v version, secured *tls.Config) *client {
	conn, err := net.Dial("tcp", n.address)
	must(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	must(n.t, conn.SetDeadline(time.Now().Add(patience)))
	c := &client{t: n.t, version: v, Conn: conn}
	if secured != nil {
		secured.ServerName = "localhost"
		c.Conn = tls.Client(conn, secured)
	}
	c.input = bufio.NewReader(c.Conn)
	return c
}

// greet sends a CONNECT and leaves its answer unread.
func (n *node) greet(v version, h hello) *client {
	c := n.dial(v, h.tls)
	c.send(v.connect(h))
	return c
}

func (n *node) connect(v version, h hello) *client {
	n.t.Helper()
	return n.greet(v, h).expect("CONNACK")
}

func (n *node) resume(v version, h hello) *client {
	n.t.Helper()
	return n.greet(v, h).expect("CONNACK present")
}

func encode5(p five.Packet) []byte {
	var out bytes.Buffer
	_, _ = p.WriteTo(&out)
	return out.Bytes()
}

func encode3(p three.ControlPacket) []byte {
	var out bytes.Buffer
	if err := p.Write(&out); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func (v version) connect(h hello) []byte {
	will := cmp.Or(h.will, &publish{})
	if v == v311 {
		return encode3(&three.ConnectPacket{
			FixedHeader: three.FixedHeader{MessageType: three.Connect}, ProtocolName: "MQTT", ProtocolVersion: 4,
			ClientIdentifier: h.id, CleanSession: !h.kept, Keepalive: h.keepAlive,
			UsernameFlag: h.user+h.password != "", Username: h.user, PasswordFlag: h.password != "", Password: []byte(h.password),
			WillFlag: h.will != nil, WillTopic: cmp.Or(will.topic, "a"), WillMessage: []byte(will.payload), WillRetain: will.retain,
		})
	}
	if h.kept {
		h.properties.SessionExpiryInterval = cmp.Or(h.properties.SessionExpiryInterval, new(uint32(3600)))
	}
	return encode5(&five.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: h.id, CleanStart: !h.kept, KeepAlive: h.keepAlive, Properties: &h.properties,
		UsernameFlag: h.user != "", Username: h.user, PasswordFlag: h.password != "", Password: []byte(h.password),
		WillFlag: h.will != nil, WillTopic: cmp.Or(will.topic, "a"), WillMessage: []byte(will.payload), WillRetain: will.retain, WillProperties: &will.properties,
	})
}

func (v version) publish(p publish) []byte {
	if p.properties.TopicAlias == nil {
		p.topic = cmp.Or(p.topic, "a")
	}
	if v == v311 {
		return encode3(&three.PublishPacket{
			FixedHeader: three.FixedHeader{MessageType: three.Publish, Qos: p.qos, Retain: p.retain}, TopicName: p.topic, MessageID: p.id, Payload: []byte(p.payload),
		})
	}
	return encode5(&five.Publish{Topic: p.topic, QoS: p.qos, PacketID: p.id, Retain: p.retain, Properties: &p.properties, Payload: []byte(p.payload)})
}

func (v version) qos0(payload string) []byte { return v.publish(publish{payload: payload}) }

func (v version) qos1(id uint16, payload string) []byte {
	return v.publish(publish{qos: 1, id: id, payload: payload})
}

func (v version) qos2(id uint16, payload string) []byte {
	return v.publish(publish{qos: 2, id: id, payload: payload})
}

func (v version) to(topic string, id uint16, payload string) []byte {
	return v.publish(publish{topic: topic, qos: 1, id: id, payload: payload})
}

func (v version) release(id uint16) []byte {
	if v == v311 {
		return encode3(&three.PubrelPacket{FixedHeader: three.FixedHeader{MessageType: three.Pubrel, Qos: 1}, MessageID: id})
	}
	return encode5(&five.Pubrel{PacketID: id, Properties: &five.Properties{}})
}

var ping, goodbye = []byte{0xC0, 0}, []byte{0xE0, 0}

// send writes packets at once, so that they arrive together.
func (c *client) send(packets ...[]byte) *client {
	c.t.Helper()
	_, err := c.Write(bytes.Join(packets, nil))
	must(c.t, err)
	return c
}

// receive describes the next packet by its type, its id, and its codes other than 0.
func (c *client) receive() string {
	c.t.Helper()
	if _, err := c.input.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) {
		return "silence"
	} else if err != nil {
		return "closed"
	}
	var kind byte
	var id uint16
	var codes []byte
	var present bool
	if c.version == v311 {
		first, _ := c.input.Peek(1)
		kind = first[0] >> 4
		p, err := three.ReadPacket(c.input)
		must(c.t, err)
		switch id = p.Details().MessageID; p := p.(type) {
		case *three.ConnackPacket:
			codes, present = []byte{p.ReturnCode}, p.SessionPresent
		case *three.SubackPacket:
			codes = p.ReturnCodes
		}
	} else {
		p, err := five.ReadPacket(c.input)
		must(c.t, err)
		kind, id = p.Type, p.PacketID()
		properties := &five.Properties{}
		switch p := p.Content.(type) {
		case *five.Connack:
			codes, properties, present = []byte{p.ReasonCode}, p.Properties, p.SessionPresent
		case *five.Puback:
			codes, properties = []byte{p.ReasonCode}, p.Properties
		case *five.Pubrec:
			codes, properties = []byte{p.ReasonCode}, p.Properties
		case *five.Pubcomp:
			codes = []byte{p.ReasonCode}
		case *five.Suback:
			codes, properties = p.Reasons, p.Properties
		case *five.Unsuback:
			codes = p.Reasons
		case *five.Disconnect:
			codes, properties = []byte{p.ReasonCode}, p.Properties
		}
		c.properties = *properties
	}
	text := three.PacketNames[kind]
	if id != 0 {
		text += fmt.Sprint(" ", id)
	}
	for _, code := range codes {
		if code != 0 {
			text += fmt.Sprintf(" %#02x", code)
		}
	}
	if present {
		text += " present"
	}
	return text
}

// expect takes what receive returns, with commas between.
func (c *client) expect(packets string) *client {
	c.t.Helper()
	for want := range strings.SplitSeq(packets, ", ") {
		if got := c.receive(); got != want {
			c.t.Fatalf("got %s (%s), want %s of %s", got, c.properties.ReasonString, want, packets)
		}
	}
	return c
}

// expectEnd wants the connection closed, in MQTT 5 with a DISCONNECT of that code.
func (c *client) expectEnd(code string) *client {
	c.t.Helper()
	return c.expect(c.pick("closed", "DISCONNECT "+code+", closed"))
}

func (c *client) expectSilence() {
	c.t.Helper()
	must(c.t, c.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	c.expect("silence")
	must(c.t, c.SetReadDeadline(time.Now().Add(patience)))
}

// vanish closes without a DISCONNECT, and returns once the server has closed too.
func (c *client) vanish() {
	must(c.t, c.Conn.(*net.TCPConn).CloseWrite())
	_, err := io.Copy(io.Discard, c.input)
	must(c.t, errors.Join(err, c.Close()))
}

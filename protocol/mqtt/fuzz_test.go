package mqtt

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"

	five "github.com/eclipse/paho.golang/packets"

	"lakeward/broker"
)

// script is a client that has sent all that it has to say.
type script struct {
	net.Conn
	input  io.Reader
	output bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)  { return s.input.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.output.Write(p) }

// FuzzConnection wants no panic, no memory left leased, and answers that Paho can read.
func FuzzConnection(f *testing.F) {
	properties := five.Properties{TopicAlias: new(uint16(1)), ContentType: "x", User: []five.User{{Key: "k", Value: "v"}}}
	for _, v := range []version{v311, v5} {
		f.Add(v == v5, bytes.Join([][]byte{
			v.qos0("p"), v.qos2(1, "q"), ping, v.release(1), v.to("a b", 2, "r"), v.publish(publish{topic: "a", properties: properties}),
			[]byte("\x82\x07\x00\x01\x00\x00\x01a\x00"), goodbye,
		}, nil))
	}
	n := start(f, &node{broker: broker.Options{TopicsMax: 4}})
	f.Fuzz(func(t *testing.T, isV5 bool, packets []byte) {
		v := map[bool]version{false: v311, true: v5}[isV5]
		conn, other := net.Pipe()
		defer other.Close() //nolint:errcheck // It only lends its deadlines and addresses.
		s := &script{Conn: conn, input: bytes.NewReader(append(v.connect(kept), packets...))}
		n.server.port.ServeConn(t.Context(), s, n.server.serveConnection)
		c := &client{t: t, version: v, input: bufio.NewReader(&s.output)}
		answer := c.receive()
		for contains(t, answer, "CONNACK"); answer != "closed"; {
			answer = c.receive()
		}
	})
}

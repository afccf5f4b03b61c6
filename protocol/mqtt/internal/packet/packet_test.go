package packet

import (
	"bytes"
	"fmt"
	"testing"

	paho "github.com/eclipse/paho.golang/packets"
	paho311 "github.com/eclipse/paho.mqtt.golang/packets"
)

func encode(p paho.Packet) []byte {
	var out bytes.Buffer
	_, _ = p.WriteTo(&out)
	return out.Bytes()
}

var sampleProperties = paho.Properties{ContentType: "text/plain", CorrelationData: []byte{0}, User: []paho.User{{Key: "k", Value: "v"}, {Key: "k"}}}

// split returns a packet's header and body, if it is whole.
func split(data []byte) (h Header, body []byte, ok bool) {
	if len(data) < HeaderBytesMin {
		return h, nil, false
	}
	h, err := ParseHeader(data)
	return h, data[h.Bytes:], err == nil && h.Bytes > 0 && h.Bytes+h.BodyBytes == len(data)
}

func describe(list Properties) string {
	var p paho.Properties
	for property := range list.All() {
		switch property.ID {
		case ContentType:
			p.ContentType = string(property.Value)
		case ResponseTopic:
			p.ResponseTopic = string(property.Value)
		case CorrelationData:
			p.CorrelationData = property.Value
		case UserProperty:
			p.User = append(p.User, paho.User{Key: string(property.Name), Value: string(property.Value)})
		}
	}
	return describePaho(&p)
}

func describePaho(p *paho.Properties) string {
	if p == nil {
		p = &paho.Properties{}
	}
	return fmt.Sprintf("%q %q %q %q", p.ContentType, p.ResponseTopic, p.CorrelationData, p.User)
}

// FuzzPublish holds what is accepted, in either version, to what Paho reads.
func FuzzPublish(f *testing.F) {
	f.Add(encode(&paho.Publish{Topic: "a/b", QoS: 2, PacketID: 7, Retain: true, Payload: []byte("p"), Properties: &sampleProperties}))
	f.Add(encode(&paho.Publish{Properties: &paho.Properties{TopicAlias: new(uint16(3)), MessageExpiry: new(uint32(9))}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, body, ok := split(data)
		if !ok || h.Type != PUBLISH {
			return
		}
		const format = "%q %q %d %d %v %s"
		if p, err := ParsePublish(V5, h, body); err == nil {
			read, err := paho.ReadPacket(bytes.NewReader(data))
			if err != nil {
				t.Fatal(err)
			}
			o := read.Content.(*paho.Publish)
			same(t, fmt.Sprintf(format, p.Topic, p.Payload, p.QoS, p.ID, p.Retain, describe(p.Properties)), fmt.Sprintf(format, o.Topic, o.Payload, o.QoS, o.PacketID, o.Retain, describePaho(o.Properties)))
			same(t, p.UserProperties, len(o.Properties.User))
			same(t, p.Alias, orZero(o.Properties.TopicAlias))
		}
		if p, err := ParsePublish(V311, h, body); err == nil {
			read, err := paho311.ReadPacket(bytes.NewReader(data))
			if err != nil {
				t.Fatal(err)
			}
			o := read.(*paho311.PublishPacket)
			same(t, fmt.Sprintf(format, p.Topic, p.Payload, p.QoS, p.ID, p.Retain, ""), fmt.Sprintf(format, o.TopicName, o.Payload, o.Qos, o.MessageID, o.Retain, ""))
		}
	})
}

// FuzzConnect does the same for a CONNECT of MQTT 5, and wants no panic from 3.1.1's.
func FuzzConnect(f *testing.F) {
	f.Add(encode(&paho.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "c", KeepAlive: 60, CleanStart: true, UsernameFlag: true, Username: "u", PasswordFlag: true, Password: []byte{255},
		Properties: &paho.Properties{SessionExpiryInterval: new(uint32(9)), MaximumPacketSize: new(uint32(99)), AuthMethod: "m"},
		WillFlag:   true, WillTopic: "w", WillMessage: []byte("p"), WillRetain: true, WillProperties: &sampleProperties,
	}))
	f.Add([]byte("\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01c"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, body, ok := split(data)
		if !ok || h.Type != CONNECT {
			return
		}
		c, err := ParseConnect(body)
		if err != nil || c.Version != V5 {
			return
		}
		read, err := paho.ReadPacket(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		const format = "%q %v %d %d %d %q %q %q %q %q %v %s"
		o := read.Content.(*paho.Connect)
		same(t,
			fmt.Sprintf(format, c.ClientID, c.CleanStart, c.KeepAliveSeconds, c.SessionExpirySeconds, c.packetBytesMax, c.AuthMethod,
				c.User, c.Password, c.Will.Topic, c.Will.Payload, c.Will.Retain, describe(c.Will.Properties)),
			fmt.Sprintf(format, o.ClientID, o.CleanStart, o.KeepAlive, orZero(o.Properties.SessionExpiryInterval), orZero(o.Properties.MaximumPacketSize), o.Properties.AuthMethod,
				o.Username, o.Password, o.WillTopic, o.WillMessage, o.WillRetain, describePaho(o.WillProperties)))
	})
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func same[T comparable](t *testing.T, ours, pahos T) {
	t.Helper()
	if ours != pahos {
		t.Fatalf("we read %v, and Paho %v", ours, pahos)
	}
}

func BenchmarkPublishAgainstPaho(b *testing.B) {
	data := encode(&paho.Publish{Topic: "devices/42/readings", QoS: 1, PacketID: 7, Payload: make([]byte, 200), Properties: &sampleProperties})
	b.Run("own", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			h, body, _ := split(data)
			if _, err := ParsePublish(V5, h, body); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("paho", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := paho.ReadPacket(bytes.NewReader(data)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

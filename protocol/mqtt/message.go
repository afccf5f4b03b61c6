package mqtt

import (
	"errors"
	"fmt"
	"hash/crc32"

	"lakeward/broker"
	"lakeward/internal/entry"
	"lakeward/protocol/mqtt/internal/packet"
)

const userPropertiesMax = 1000

// message is a PUBLISH or a will on its way to the broker, or a PUBREL among them.
type message struct {
	packet.Message
	answer       packet.Type // 0 if it gets none
	id           uint16
	will, repeat bool
	// It is the record of that index in the gathering's batch of that index.
	batch, record int32
	refusal       error
}

func (m *message) isRelease() bool { return m.answer == packet.PUBCOMP }

// isRecord reports whether the message is to be stored.
func (m *message) isRecord() bool { return !m.isRelease() && !m.repeat && m.refusal == nil }

func (m *message) dataBytes() int { return len(m.Topic) + len(m.Properties) + len(m.Payload) }

func (m *message) checkProperties() error {
	if m.UserProperties > userPropertiesMax {
		return fmt.Errorf("the message has %d user properties and the limit is %d", m.UserProperties, userPropertiesMax)
	}
	return nil
}

// advise names the MQTT topic in a refusal of its table's name.
func (m *message) advise(refusal error) error {
	if errors.Is(refusal, broker.ErrTopicName) {
		return fmt.Errorf("the MQTT topic %.100q needs a route in --mqtt-routes, or another name: %w", m.Topic, refusal)
	}
	return refusal
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// digest leaves out the properties, since aliases and expiry change when a message is sent again.
func (m *message) digest() uint32 {
	return crc32.Update(crc32.Checksum(m.Topic, castagnoli), castagnoli, m.Payload)
}

var yes = []byte("true")

// addTo adds the message's record to a batch. It returns the scratch space for headers.
func (m *message) addTo(builder *entry.Builder, headers []entry.RecordHeader) []entry.RecordHeader {
	headers = append(headers[:0], entry.RecordHeader{Key: "mqtt.topic", Value: m.Topic})
	value := m.Payload
	if m.Retain {
		if headers = append(headers, entry.RecordHeader{Key: "mqtt.retain", Value: yes}); len(value) == 0 {
			value = nil // This is how MQTT deletes a topic's value.
		}
	}
	if m.will {
		headers = append(headers, entry.RecordHeader{Key: "mqtt.will", Value: yes})
	}
	for p := range m.Properties.All() {
		header := entry.RecordHeader{Value: p.Value}
		switch p.ID {
		case packet.ContentType:
			header.Key = "mqtt.content_type"
		case packet.ResponseTopic:
			header.Key = "mqtt.response_topic"
		case packet.CorrelationData:
			header.Key = "mqtt.correlation_data"
		case packet.UserProperty:
			header.Key = string(p.Name)
		default:
			continue
		}
		headers = append(headers, header)
	}
	builder.Add(-1, nil, value, headers...)
	return headers
}

package packet

import (
	"fmt"
	"iter"
)

// PropertyID names a property of MQTT 5.
type PropertyID byte

// The properties that describe a message.
const (
	ContentType     PropertyID = 0x03
	ResponseTopic   PropertyID = 0x08
	CorrelationData PropertyID = 0x09
	UserProperty    PropertyID = 0x26
)

const (
	payloadFormat       PropertyID = 0x01
	messageExpiry       PropertyID = 0x02
	subscriptionID      PropertyID = 0x0B
	sessionExpiry       PropertyID = 0x11
	assignedClientID    PropertyID = 0x12
	authMethod          PropertyID = 0x15
	authData            PropertyID = 0x16
	requestProblemInfo  PropertyID = 0x17
	willDelay           PropertyID = 0x18
	requestResponseInfo PropertyID = 0x19
	serverReference     PropertyID = 0x1C
	reasonString        PropertyID = 0x1F
	receiveMaximum      PropertyID = 0x21
	aliasMaximum        PropertyID = 0x22
	topicAlias          PropertyID = 0x23
	packetMaximum       PropertyID = 0x27
)

// The properties that a client may put in each place, as a bit for each id.
const (
	inMessage    = 1<<payloadFormat | 1<<messageExpiry | 1<<ContentType | 1<<ResponseTopic | 1<<CorrelationData | 1<<UserProperty
	inPublish    = inMessage | 1<<topicAlias
	inWill       = inMessage | 1<<willDelay
	inRelease    = 1<<reasonString | 1<<UserProperty
	inDisconnect = inRelease | 1<<sessionExpiry | 1<<serverReference
	inSubscribe  = 1<<subscriptionID | 1<<UserProperty
	inConnect    = 1<<sessionExpiry | 1<<authMethod | 1<<authData | 1<<requestProblemInfo | 1<<requestResponseInfo |
		1<<receiveMaximum | 1<<aliasMaximum | 1<<UserProperty | 1<<packetMaximum
)

// Property is one property. Only a user property has a Name.
type Property struct {
	ID          PropertyID
	Name, Value []byte
	number      uint32
}

// Properties is an encoded list that has been checked.
type Properties []byte

// All yields the properties in the order in which they were sent.
func (list Properties) All() iter.Seq[Property] {
	return func(yield func(Property) bool) {
		for d := (decoder{data: list}); len(d.data) > 0; {
			if !yield(d.property(PropertyID(d.number(1)))) {
				return
			}
		}
	}
}

func (d *decoder) property(id PropertyID) Property {
	p := Property{ID: id}
	switch id {
	case payloadFormat, requestProblemInfo, requestResponseInfo:
		if p.number = d.number(1); p.number > 1 {
			d.fail(ProtocolError, fmt.Sprintf("has a property %#02x that is neither 0 nor 1", byte(id)))
		}
	case receiveMaximum, aliasMaximum, topicAlias:
		p.number = d.number(2)
	case messageExpiry, sessionExpiry, willDelay, packetMaximum:
		p.number = d.number(4)
	case subscriptionID:
		p.number = uint32(d.varint())
	case CorrelationData, authData:
		p.Value = d.binary()
	case UserProperty:
		p.Name, p.Value = d.text(), d.text()
	default:
		p.Value = d.text()
	}
	switch {
	case p.number != 0:
	case id == topicAlias:
		d.fail(AliasInvalid, "has the topic alias 0")
	case id == receiveMaximum || id == packetMaximum || id == subscriptionID:
		d.fail(ProtocolError, fmt.Sprintf("has a property %#02x of 0", byte(id)))
	}
	return p
}

// properties checks a list, which MQTT 3.1.1 does not have, and shows each to visit.
func (d *decoder) properties(version Version, allowed uint64, visit func(Property)) Properties {
	if version != V5 {
		return nil
	}
	list := d.take(d.varint())
	rest := d.data
	var seen uint64
	for d.data = list; len(d.data) > 0; {
		id := PropertyID(d.number(1))
		switch bit := uint64(1) << id; {
		case allowed&bit == 0:
			d.fail(Malformed, fmt.Sprintf("cannot have the property %#02x", byte(id)))
		case seen&bit != 0 && id != UserProperty:
			d.fail(ProtocolError, fmt.Sprintf("has the property %#02x twice", byte(id)))
		default:
			seen |= bit
			visit(d.property(id))
		}
	}
	if d.err == nil {
		d.data = rest
	}
	return list
}

func ignore(Property) {}

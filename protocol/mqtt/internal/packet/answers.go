package packet

import (
	"bytes"
	"encoding/binary"
	"strings"
)

const (
	reasonBytesMax = 500
	// reasonFramingBytesMax is the most that a packet has beside its reason and its list of codes.
	reasonFramingBytesMax = 16
)

// Peer encodes answers as one client can take them.
type Peer struct {
	Version        Version
	packetBytesMax uint32 // 0 is no limit
	terse          bool   // It wants a reason only when it is disconnected.
}

// Welcome is what a CONNACK tells a client that is let in.
type Welcome struct {
	SessionPresent bool
	// The rest is for MQTT 5 only.
	AssignedClientID       string
	ReceiveMax, AliasesMax uint16
	PacketBytesMax         uint32
}

func appendPacket(dst []byte, kind Type, parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	dst = binary.AppendUvarint(append(dst, byte(kind)<<4), uint64(size))
	for _, part := range parts {
		dst = append(dst, part...)
	}
	return dst
}

func appendText(list []byte, id PropertyID, text string) []byte {
	if text == "" {
		return list
	}
	return append(binary.BigEndian.AppendUint16(append(list, byte(id)), uint16(len(text))), text...)
}

func withLength(list []byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(list))), list...)
}

// reason returns a list of properties with as much of the text as the client has room for.
func (p Peer) reason(text string, codes int) []byte {
	room := int64(reasonBytesMax)
	if p.packetBytesMax > 0 {
		room = max(0, min(room, int64(p.packetBytesMax)-int64(reasonFramingBytesMax+codes)))
	}
	text = strings.ToValidUTF8(text[:min(len(text), int(room))], "")
	// Clients may take a control character for a malformed packet.
	return withLength(appendText(nil, reasonString, strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7F && r <= 0x9F {
			return ' '
		}
		return r
	}, text)))
}

func (p Peer) problem(text string, codes int) []byte {
	if p.terse {
		text = ""
	}
	return p.reason(text, codes)
}

// AppendWelcome appends a CONNACK that lets the client in.
func (p Peer) AppendWelcome(dst []byte, w Welcome) []byte {
	start := []byte{0, byte(Success)}
	if w.SessionPresent {
		start[0] = 1
	}
	if p.Version != V5 {
		return appendPacket(dst, CONNACK, start)
	}
	order := binary.BigEndian
	list := order.AppendUint16([]byte{byte(receiveMaximum)}, w.ReceiveMax)
	list = order.AppendUint16(append(list, byte(aliasMaximum)), w.AliasesMax)
	list = order.AppendUint32(append(list, byte(packetMaximum)), w.PacketBytesMax)
	return appendPacket(dst, CONNACK, start, withLength(appendText(list, assignedClientID, w.AssignedClientID)))
}

// AppendRejection appends a CONNACK that turns the client away, if its version has one for the fault.
func (p Peer) AppendRejection(dst []byte, fault *Error) []byte {
	if p.Version == V5 {
		return appendPacket(dst, CONNACK, []byte{0, byte(fault.Code)}, p.reason(fault.Text, 0))
	}
	if code, has := connectCodes[fault.Code]; has && p.Version == V311 {
		return appendPacket(dst, CONNACK, []byte{0, code})
	}
	return dst
}

// AppendDisconnect appends a DISCONNECT, which only MQTT 5 lets a server send.
func (p Peer) AppendDisconnect(dst []byte, fault *Error) []byte {
	if p.Version != V5 {
		return dst
	}
	return appendPacket(dst, DISCONNECT, []byte{byte(fault.Code)}, p.reason(fault.Text, 0))
}

// AppendAck appends a PUBACK, PUBREC or PUBCOMP of success.
func AppendAck(dst []byte, kind Type, id uint16) []byte {
	return append(dst, byte(kind)<<4, 2, byte(id>>8), byte(id))
}

// AppendRefusal appends a PUBACK, PUBREC or PUBCOMP of failure, which only MQTT 5 has.
func (p Peer) AppendRefusal(dst []byte, kind Type, id uint16, code Code, text string) []byte {
	return appendPacket(dst, kind, []byte{byte(id >> 8), byte(id), byte(code)}, p.problem(text, 0))
}

// AppendSubscribeRefusal appends a SUBACK that refuses each filter.
func (p Peer) AppendSubscribeRefusal(dst []byte, id uint16, filters int, text string) []byte {
	start := binary.BigEndian.AppendUint16(nil, id)
	if p.Version != V5 {
		return appendPacket(dst, SUBACK, start, bytes.Repeat([]byte{byte(Unspecified)}, filters))
	}
	return appendPacket(dst, SUBACK, start, p.problem(text, filters), bytes.Repeat([]byte{byte(ImplementationError)}, filters))
}

// AppendUnsubscribed appends an UNSUBACK for filters that nobody had subscribed to.
func (p Peer) AppendUnsubscribed(dst []byte, id uint16, filters int) []byte {
	if p.Version != V5 {
		return AppendAck(dst, UNSUBACK, id)
	}
	return appendPacket(dst, UNSUBACK, []byte{byte(id >> 8), byte(id), 0}, bytes.Repeat([]byte{byte(NoSubscriptionExisted)}, filters))
}

// AppendPong appends a PINGRESP.
func AppendPong(dst []byte) []byte { return appendPacket(dst, PINGRESP) }

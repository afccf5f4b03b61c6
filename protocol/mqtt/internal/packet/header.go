package packet

// Version is the protocol level of a CONNECT.
type Version byte

// The versions that are served.
const (
	V311 Version = 4
	V5   Version = 5
)

// Type is a kind of packet.
type Type byte

// The types, in the order of their numbers.
const (
	CONNECT Type = iota + 1
	CONNACK
	PUBLISH
	PUBACK
	PUBREC
	PUBREL
	PUBCOMP
	SUBSCRIBE
	SUBACK
	UNSUBSCRIBE
	UNSUBACK
	PINGREQ
	PINGRESP
	DISCONNECT
	AUTH
)

func (t Type) String() string {
	return [...]string{
		"packet of type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
		"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
	}[t]
}

// The fixed header's size is between these.
const (
	HeaderBytesMin = 2
	HeaderBytesMax = 5
)

// Header is a packet's fixed header.
type Header struct {
	Type  Type
	flags byte
	// Bytes is the header's own size, or 0 if more of it must be read.
	Bytes     int
	BodyBytes int
}

// ParseHeader reads the header from a packet's start, of at least HeaderBytesMin.
func ParseHeader(start []byte) (Header, error) {
	h := Header{Type: Type(start[0] >> 4), flags: start[0] & 0x0F}
	var flags byte
	if h.Type == PUBREL || h.Type == SUBSCRIBE || h.Type == UNSUBSCRIBE {
		flags = 2
	}
	if h.Type == 0 || h.Type != PUBLISH && h.flags != flags {
		return h, Errorf(Malformed, "no packet begins with the byte %#02x", start[0])
	}
	for i, b := range start[1:] {
		h.BodyBytes |= int(b&0x7F) << (7 * i)
		if b < 0x80 {
			h.Bytes = i + 2
			break
		}
		if i+2 == HeaderBytesMax {
			return h, Errorf(Malformed, "the length of a %v has more than 4 bytes", h.Type)
		}
	}
	return h, nil
}

package packet

import "fmt"

// Code is one of MQTT 5's reason codes.
type Code byte

// The codes that the server sends or tells apart.
const (
	Success               Code = 0x00
	NoSubscriptionExisted Code = 0x11
	Unspecified           Code = 0x80
	Malformed             Code = 0x81
	ProtocolError         Code = 0x82
	ImplementationError   Code = 0x83
	UnsupportedVersion    Code = 0x84
	ClientIDInvalid       Code = 0x85
	BadCredentials        Code = 0x86
	NotAuthorized         Code = 0x87
	ServerUnavailable     Code = 0x88
	ServerBusy            Code = 0x89
	ShuttingDown          Code = 0x8B
	BadAuthMethod         Code = 0x8C
	KeepAliveTimeout      Code = 0x8D
	TakenOver             Code = 0x8E
	TopicInvalid          Code = 0x90
	IDNotFound            Code = 0x92
	ReceiveMaxExceeded    Code = 0x93
	AliasInvalid          Code = 0x94
	TooLarge              Code = 0x95
	QuotaExceeded         Code = 0x97
	PayloadInvalid        Code = 0x99
	UseAnotherServer      Code = 0x9C
)

// connectCodes are MQTT 3.1.1's. For any other fault it has the server just close.
var connectCodes = map[Code]byte{
	Success: 0, UnsupportedVersion: 1, ClientIDInvalid: 2, ServerUnavailable: 3, BadCredentials: 4, NotAuthorized: 5, TopicInvalid: 5,
}

// Error is a fault that ends a connection. Its text is fit for the client.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

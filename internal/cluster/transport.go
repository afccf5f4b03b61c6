package cluster

import "context"

// MessageBytesMax bounds a call's request, and its answer.
const MessageBytesMax = 8 << 20

// Transport carries calls between nodes. It lasts as long as its process, and is safe for concurrent use.
type Transport interface {
	// Address is what another node's Call takes to reach this one, and nobody else.
	Address() string
	// Serve hands calls to callee until ctx ends, and waits for those in flight.
	// Calls that come while nothing serves fail.
	Serve(ctx context.Context, callee Callee)
	// Call delivers a request at most once. After an error it may have been delivered.
	Call(ctx context.Context, address string, request []byte) ([]byte, error)
}

// Callee is the receiving end of calls.
type Callee interface {
	// Admits reports whether the address is that of a node of the pool.
	Admits(ctx context.Context, address string) bool
	Answer(ctx context.Context, request []byte) []byte
}

package rest

import (
	"context"
	"net"
	"sync/atomic"

	"lakeward/broker"
)

// connection keeps a stream from one request to the next.
type connection struct {
	stream atomic.Pointer[broker.Stream] // nil while a request has it
}

type connectionKey struct{}

// ConnContext is for an http.Server, and makes each connection one stream. Without
// it each request is.
func ConnContext(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, new(connection))
}

func connectionOf(ctx context.Context) *connection {
	if c, ok := ctx.Value(connectionKey{}).(*connection); ok {
		return c
	}
	return new(connection)
}

// borrow starts a new stream for another user, since a proxy lets users share a connection.
func (c *connection) borrow(b *broker.Broker, principal *broker.Principal) *broker.Stream {
	stream := c.stream.Swap(nil)
	if stream == nil || stream.Principal().Name() != principal.Name() {
		return b.NewStream(principal).Through("HTTP")
	}
	stream.Renew(principal)
	return stream
}

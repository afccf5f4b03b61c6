//go:build interop && linux

package cluster

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// relay is the network between one node and one server. While it is cut, it
// refuses nothing and delivers nothing, as a partition does. What it held arrives
// when it is mended, even if the sender has long given up: a put can land late.
type relay struct {
	address string
	// delay is added to each request's way, without slowing a stream of them.
	delay atomic.Int64

	mu   sync.Mutex
	open chan struct{} // closed while the relay is whole
}

func startRelay(t testing.TB, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &relay{address: listener.Addr().String(), open: make(chan struct{})}
	r.mend()
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	t.Cleanup(func() { cancel(); _ = listener.Close(); group.Wait() })
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() { r.serve(ctx, client, target) })
		}
	})
	return r
}

func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = make(chan struct{})
}

func (r *relay) mend() { close(r.gate()) }

func (r *relay) gate() chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open
}

func (r *relay) serve(ctx context.Context, client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()
	var group sync.WaitGroup
	group.Go(func() { r.carry(ctx, client, server, func() time.Duration { return time.Duration(r.delay.Load()) }) })
	r.carry(ctx, server, client, func() time.Duration { return 0 })
	group.Wait()
}

// carry passes on the bytes of one direction, and then their end.
func (r *relay) carry(ctx context.Context, from, to net.Conn, delay func() time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay())}
			if err != nil {
				return
			}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		select {
		case <-r.gate():
		case <-ctx.Done():
		}
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.(*net.TCPConn).CloseWrite()
}

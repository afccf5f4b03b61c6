package peer

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"lakeward/internal/cluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo admits one address. It holds the request "wait" until its context ends.
type echo struct {
	admitted string
	answers  atomic.Int32
	lapsed   atomic.Bool
}

func (e *echo) Admits(_ context.Context, address string) bool {
	return address == e.admitted && !e.lapsed.Load()
}

func (e *echo) Answer(ctx context.Context, request []byte) []byte {
	if e.answers.Add(1); string(request) == "wait" {
		<-ctx.Done()
	}
	return request
}

// tap keeps what crosses the wire to a listener.
type tap struct {
	net.Listener
	mu   sync.Mutex
	seen []byte
}

type tapped struct {
	net.Conn
	tap *tap
}

func (t *tap) Accept() (net.Conn, error) {
	conn, err := t.Listener.Accept()
	return tapped{conn, t}, err
}

func (c tapped) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.tap.mu.Lock()
	defer c.tap.mu.Unlock()
	c.tap.seen = append(c.tap.seen, p[:n]...)
	return n, err
}

func start(t *testing.T) (*Transport, *tap) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	wire := &tap{Listener: listener}
	transport, err := New(wire, "127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(transport.Close)
	return transport, wire
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting")
		}
	}
}

// serve returns once caller gets through.
func serve(t *testing.T, callee, caller *Transport) (e *echo, stop func()) {
	e = &echo{admitted: caller.Address()}
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { callee.Serve(ctx, e) })
	t.Cleanup(serving.Wait)
	await(t, func() bool { _, err := caller.Call(ctx, callee.Address(), nil); return err == nil })
	e.answers.Store(0)
	return e, func() { cancel(); serving.Wait() }
}

func TestCallsAreEncryptedAndBounded(t *testing.T) {
	caller, _ := start(t)
	callee, wire := start(t)
	e, _ := serve(t, callee, caller)
	request := bytes.Repeat([]byte("a secret"), cluster.MessageBytesMax/8)
	if answer, err := caller.Call(t.Context(), callee.Address(), request); err != nil || !bytes.Equal(answer, request) {
		t.Fatalf("%d bytes came back: %v", len(answer), err)
	}
	wire.mu.Lock()
	if len(wire.seen) < len(request) || bytes.Contains(wire.seen, []byte("a secret")) {
		t.Error("the request crossed in the clear")
	}
	wire.mu.Unlock()
	if _, err := caller.Call(t.Context(), callee.Address(), append(request, 0)); err == nil || e.answers.Load() != 1 {
		t.Errorf("a request above the limit: %v", err)
	}
}

func TestOnlyTheKeysOfThePoolGetThrough(t *testing.T) {
	caller, _ := start(t)
	callee, _ := start(t)
	other, _ := start(t)
	e, _ := serve(t, callee, caller)
	refused := func(what string, from *Transport, to, want string) {
		t.Helper()
		if _, err := from.Call(t.Context(), to, nil); err == nil || !strings.Contains(err.Error(), want) || e.answers.Load() != 0 {
			t.Errorf("%s: %v", what, err)
		}
	}
	refused("a node of another pool", other, callee.Address(), "")
	if _, err := other.Call(t.Context(), callee.Address(), nil); strings.Contains(fmt.Sprint(err), "it answers") {
		t.Errorf("a node of another pool got a connection: %v", err)
	}
	port, _ := split(callee.Address())
	_, key := split(other.Address())
	refused("a port that another process has now", caller, port+"/"+key, "another program")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	keyless, err := newTransport(listener, caller.Address(), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	defer keyless.Close()
	refused("an address without its key", keyless, callee.Address(), "")
	e.lapsed.Store(true)
	refused("a connection whose node has left", caller, callee.Address(), "403")
}

func TestServingEndsItsCallsAndCanBeginAgain(t *testing.T) {
	caller, _ := start(t)
	callee, _ := start(t)
	e, stop := serve(t, callee, caller)
	var calling sync.WaitGroup
	calling.Go(func() { _, _ = caller.Call(t.Context(), callee.Address(), []byte("wait")) })
	await(t, func() bool { return e.answers.Load() == 1 })
	stop()
	calling.Wait()
	if _, err := caller.Call(t.Context(), callee.Address(), nil); err == nil {
		t.Error("a call was answered while nothing served")
	}
	serve(t, callee, caller)
}

package peer

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"lakeward/internal/cluster"
)

const (
	// connectionsMax is one from each node of the largest pool.
	connectionsMax = cluster.LanesMax
	callsMax       = 1024
	// requestsBytesMax bounds the requests in flight. Each counts callBytes more than its size.
	requestsBytesMax = 4 * cluster.MessageBytesMax
	callBytes        = 8 << 10
	windowBytes      = 256 << 10

	handshakeTimeout = 3 * time.Second
	readTimeout      = 30 * time.Second
	pingInterval     = 5 * time.Second
	idleTimeout      = time.Minute
)

// Transport implements cluster.Transport.
type Transport struct {
	address  string
	server   *http.Server
	client   *http.Transport
	requests *semaphore.Weighted
	running  sync.WaitGroup
	desk     Desk
}

// addressKey finds, in a request's context, the address that it is for.
type addressKey struct{}

// New serves on a listener, which other nodes reach at host.
func New(listener net.Listener, host string) (*Transport, error) {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return newTransport(listener, net.JoinHostPort(host, port)+"/"+hex.EncodeToString(public), key)
}

func newTransport(listener net.Listener, address string, key ed25519.PrivateKey) (*Transport, error) {
	certificate, err := certify(key, address)
	if err != nil {
		return nil, err
	}
	t := &Transport{address: address, requests: semaphore.NewWeighted(requestsBytesMax)}
	secured := &tls.Config{
		Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"},
		// Both ends check the key that they are shown against an address, in place of a chain.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true, SessionTicketsDisabled: true, VerifyConnection: t.screen,
	}
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	limits := &http.HTTP2Config{
		MaxConcurrentStreams: callsMax, MaxReceiveBufferPerConnection: windowBytes, MaxReceiveBufferPerStream: windowBytes,
		SendPingTimeout: pingInterval, PingTimeout: pingInterval,
	}
	t.client = &http.Transport{
		Protocols: &protocols, HTTP2: limits, MaxConnsPerHost: 1, IdleConnTimeout: idleTimeout, DisableCompression: true,
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, secured) },
	}
	t.server = &http.Server{
		Handler: http.HandlerFunc(t.answer), Protocols: &protocols, HTTP2: limits, MaxHeaderBytes: 4 << 10,
		ReadHeaderTimeout: handshakeTimeout, ReadTimeout: readTimeout, IdleTimeout: 2 * idleTimeout,
		// Callers report their failures, and a port scan is not worth a line.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	t.running.Go(func() {
		_ = t.server.Serve(tls.NewListener(netutil.LimitListener(listener, connectionsMax), secured)) // It ends with Close.
	})
	return t, nil
}

func dial(ctx context.Context, secured *tls.Config) (net.Conn, error) {
	address, _ := ctx.Value(addressKey{}).(string)
	hostPort, _ := split(address)
	secured = secured.Clone()
	secured.VerifyConnection = func(state tls.ConnectionState) error {
		if address == "" || proven(&state) != address {
			return errors.New("another program has its port")
		}
		return nil
	}
	return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: handshakeTimeout}, Config: secured}).DialContext(ctx, "tcp", hostPort)
}

// Close releases the port and all connections.
func (t *Transport) Close() {
	_ = t.server.Close() // Calls that it cuts short are tried again.
	t.running.Wait()
	t.client.CloseIdleConnections()
}

// Address implements cluster.Transport.
func (t *Transport) Address() string { return t.address }

// Serve implements cluster.Transport.
func (t *Transport) Serve(ctx context.Context, callee cluster.Callee) { t.desk.Serve(ctx, callee) }

func (s *Service) admits(ctx context.Context, state *tls.ConnectionState) bool {
	caller := proven(state)
	return caller != "" && s.Admits(ctx, caller)
}

// screen ends a stranger's handshake, so that it keeps none of the connections.
func (t *Transport) screen(state tls.ConnectionState) error {
	if s := t.desk.Enter(); s != nil {
		defer s.Leave()
		if s.admits(s.Context, &state) {
			return nil
		}
	}
	return errors.New("not a node of this pool")
}

// answer checks the caller again, as a connection can outlive its node's lease.
func (t *Transport) answer(w http.ResponseWriter, r *http.Request) {
	s := t.desk.Enter()
	if s == nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	defer s.Leave()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.Context, cancel)()
	switch {
	case !s.admits(ctx, r.TLS):
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusForbidden)
		return
	case r.ContentLength < 0 || r.ContentLength > cluster.MessageBytesMax:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		return
	case !t.requests.TryAcquire(r.ContentLength + callBytes):
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	defer t.requests.Release(r.ContentLength + callBytes)
	// A caller that has stopped must not keep Serve from returning.
	cut := make(chan struct{})
	spare := context.AfterFunc(s.Context, func() {
		defer close(cut)
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now())
	})
	defer func() {
		if !spare() {
			<-cut
		}
	}()
	request := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, request); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = w.Write(s.Answer(ctx, request)) // The caller sees a failure too.
}

// Call implements cluster.Transport.
func (t *Transport) Call(ctx context.Context, address string, request []byte) (_ []byte, err error) {
	hostPort, key := split(address)
	defer func() {
		if err != nil {
			err = fmt.Errorf("the node at %s: %w", hostPort, err)
		}
	}()
	// Connections are kept by the URL's host, so each serves one key.
	target := url.URL{Scheme: "https", Host: key}
	r, err := http.NewRequestWithContext(context.WithValue(ctx, addressKey{}, address), http.MethodPost, target.String(), bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	response, err := t.client.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers %s", response.Status)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, cluster.MessageBytesMax+1))
	if len(answer) > cluster.MessageBytesMax {
		return nil, fmt.Errorf("its answer is above the limit of %d bytes", cluster.MessageBytesMax)
	}
	return answer, err
}

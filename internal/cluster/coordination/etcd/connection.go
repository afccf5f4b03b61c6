package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"

	"lakeward/internal/cluster/coordination"
	"lakeward/internal/config"
	"lakeward/internal/credentials"
)

const (
	// redialMax keeps an etcd that has come back from waiting for its nodes; gRPC's own is two minutes.
	redialMax   = 500 * time.Millisecond
	dialTimeout = 3 * time.Second
	// pingInterval is the least that gRPC allows.
	pingInterval = 10 * time.Second
)

// errStaleLogin ends a loop in etcd's client: it logs in anew when a token is refused, but
// shows that token while it does, for which early releases of 3.4 refuse it again.
var errStaleLogin = errors.New("etcd no longer knows this node's login")

// Client is safe for concurrent use.
type Client struct {
	settings config.Etcd
	alive    context.Context
	end      context.CancelFunc
	running  sync.WaitGroup
	// connecting is held while a connection is made.
	connecting chan struct{}
	current    atomic.Pointer[connection]
	// trouble is gRPC's account of the last call, which etcd's client reduces to a time-out.
	trouble atomic.Pointer[string]
}

// connection is one of etcd's clients, with one login.
type connection struct {
	*clientv3.Client
	running *sync.WaitGroup
	// revision is that of a recent listing.
	revision atomic.Int64
	// renewals holds the stream for leases, or nil, unless a renewal is under way.
	renewals chan *renewals

	mu      sync.Mutex
	watches map[string]*watch
}

// New checks that the credentials' files can be read, and sends nothing.
func New(settings config.Etcd) (*Client, error) {
	c := &Client{settings: settings, connecting: make(chan struct{}, 1)}
	if _, err := c.configure(); err != nil {
		return nil, fmt.Errorf("credentials for etcd: %w", err)
	}
	c.alive, c.end = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the client's connections. No call may be under way.
func (c *Client) Close() {
	c.end()
	if conn := c.current.Load(); conn != nil {
		c.discard(conn)
	}
	c.running.Wait()
}

// LocalHost returns this machine's address on the way to etcd. It sends nothing to etcd.
func (c *Client) LocalHost(ctx context.Context) (host string, err error) {
	for _, endpoint := range c.settings.Endpoints {
		var route net.Conn
		if route, err = new(net.Dialer).DialContext(ctx, "udp", endpoint); err == nil {
			host, _, err = net.SplitHostPort(route.LocalAddr().String())
			return host, errors.Join(err, route.Close())
		}
	}
	return "", fmt.Errorf("finding the way to etcd: %w", err)
}

// configure reads the files each time, so that they can be replaced.
func (c *Client) configure() (o clientv3.Config, err error) {
	o = clientv3.Config{
		Endpoints: c.settings.Endpoints, Username: c.settings.Credentials.User, Logger: zap.NewNop(),
		DialKeepAliveTime: pingInterval, DialKeepAliveTimeout: dialTimeout,
		DialOptions: []grpc.DialOption{
			// A proxy that is meant for the lake would hide the interface that reaches etcd.
			grpc.WithNoProxy(), grpc.WithChainUnaryInterceptor(c.intercept),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff: backoff.Config{BaseDelay: redialMax / 8, Multiplier: 2, Jitter: 0.2, MaxDelay: redialMax}, MinConnectTimeout: dialTimeout,
			}),
		},
	}
	if c.settings.TLS {
		if o.TLS, err = credentials.TLS(c.settings.Credentials); err != nil {
			return o, err
		}
	}
	if o.Username != "" {
		o.Password, err = credentials.Password(c.settings.Credentials)
	}
	return o, err
}

func (c *Client) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := call(ctx, method, request, reply, conn, options...)
	c.trouble.Store(new(status.Convert(err).Message()))
	if strings.HasSuffix(method, "/Authenticate") && isAny(err, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision) {
		return errStaleLogin
	}
	return err
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	if conn := c.current.Load(); conn != nil {
		return conn, nil
	}
	select {
	case c.connecting <- struct{}{}:
		defer func() { <-c.connecting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if conn := c.current.Load(); conn != nil {
		return conn, nil
	}
	o, err := c.configure()
	if err != nil {
		return nil, err
	}
	// The context bounds both the login and the client's life.
	life, end := context.WithCancel(c.alive)
	o.Context = life
	spare := context.AfterFunc(ctx, end)
	client, err := clientv3.New(o)
	if !spare() {
		if err == nil {
			_ = client.Close() // It can only report that its context has ended.
		}
		return nil, ctx.Err()
	} else if err != nil {
		end()
		return nil, err
	}
	context.AfterFunc(client.Ctx(), end)
	conn := &connection{Client: client, running: &c.running, renewals: make(chan *renewals, 1), watches: map[string]*watch{}}
	conn.renewals <- nil
	c.current.Store(conn)
	return conn, nil
}

func (c *Client) discard(conn *connection) {
	if c.current.CompareAndSwap(conn, nil) {
		_ = conn.Close() // It can only report that its context has ended.
	}
}

// do connects anew when etcd no longer takes the login, as after a restart or a change of password.
func (c *Client) do(ctx context.Context, call func(*connection) error) error {
	for again := true; ; again = false {
		conn, err := c.connect(ctx)
		if err != nil {
			return c.explain(err)
		}
		if err = call(conn); !isAny(err, errStaleLogin, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision, rpctypes.ErrAuthFailed) {
			return c.explain(err)
		}
		if c.discard(conn); !again {
			return c.explain(err)
		}
	}
}

func isAny(err error, kinds ...error) bool {
	err = rpctypes.Error(err)
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

func isLapse(err error) bool { return isAny(err, rpctypes.ErrLeaseNotFound) }

func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	where, trouble := strings.Join(c.settings.Endpoints, ","), ""
	if noted := c.trouble.Load(); noted != nil {
		_, trouble, _ = strings.Cut(*noted, "latest balancer error: ")
	}
	switch {
	case isLapse(err):
		return coordination.ErrLapsed
	case isAny(err, rpctypes.ErrAuthFailed, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: %s: %w; check --etcd-user and its password", coordination.ErrRefused, where, err)
	case isAny(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%w: %s: %w; let its user read and write the prefix %q", coordination.ErrRefused, where, err, c.settings.Prefix)
	case trouble == "" || !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled):
		return fmt.Errorf("etcd at %s: %w", where, err)
	case strings.Contains(trouble, "tls: "):
		return fmt.Errorf("%w: %s: %s; check --etcd-ca, --etcd-cert and --etcd-key", coordination.ErrRefused, where, trouble)
	}
	return fmt.Errorf("etcd at %s does not answer (%w): %s; check that it runs, and whether it asks for TLS", where, err, trouble)
}

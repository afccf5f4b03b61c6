package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/cluster"
	"lakeward/internal/cluster/coordination"
	"lakeward/internal/cluster/lane"
	"lakeward/internal/config"
	"lakeward/internal/registry/remote"
	"lakeward/internal/status"
	"lakeward/internal/store"
	"lakeward/lakewriter"
)

// httpGrace is how long requests may go on once everything else has stopped.
const httpGrace = time.Second

// ErrUncommitted is what Run returns after a clean stop that left records in the
// WAL. Nothing is lost: the next start commits them, or in a pool another node.
var ErrUncommitted = errors.New("some records are not in their tables yet")

// SettingsError is a start's failure on a setting, or on a file that one names. Another try would not mend it.
type SettingsError struct{ error }

func (e SettingsError) Unwrap() error { return e.error }

var errAborted = errors.New("the node was aborted")

// Options replaces a node's surroundings. The zero value is ready for production.
type Options struct {
	// FS holds the data directory, and the local lakes unless Store is set.
	FS vfs.FS
	// Store opens a lake. It is called once for each.
	Store  func(lake string) store.Store
	Now    func() time.Time
	Logger *slog.Logger
	// LogLevel, if set, is the Logger's, for a reload to change.
	LogLevel *slog.LevelVar
	// Coordination puts the node in a pool, in place of --etcd.
	Coordination coordination.Client
	// Peers carries the calls between the pool's nodes.
	Peers cluster.Transport
	// SnapshotBytes is how much a lane in the lake appends between two snapshots.
	SnapshotBytes int64
	// Version is the program's, for the metrics.
	Version string
}

// Node is all that lives as long as the process: ports, stores and the way to etcd. The
// rest is in its term. Its owner must call Run, once; the other methods are safe for concurrent use.
type Node struct {
	// config is as at the start. Of its topic settings, only the lakes still hold after a reload.
	config  *config.Config
	options Options
	files   files
	room    room
	metrics *prometheus.Registry

	doors            []*door
	httpListeners    []net.Listener
	guard            *auth.Guard
	existingRegistry *remote.Client
	lanes            lanes
	routing          routing
	reloads          reloads

	http      *http.Server
	places    places
	httpGroup errgroup.Group
	// httpFailed holds the first failure of an HTTP listener.
	httpFailed chan error

	// term is set before HTTP is served.
	term      atomic.Pointer[term]
	unaborted context.Context
	abort     context.CancelFunc
}

// Start binds the ports and recovers the data directory. Producers that connect
// are answered once Run is called.
func Start(c *config.Config, o Options) (*Node, error) {
	return StartUntil(context.Background(), c, o)
}

// StartUntil is Start for a node of a pool, which waits for etcd and the lake until ctx ends.
func StartUntil(ctx context.Context, c *config.Config, o Options) (_ *Node, err error) {
	o.fillDefaults()
	if o.Coordination != nil {
		pooled := *c
		pooled.Cluster.InLake, c = true, &pooled
	}
	n := &Node{config: c, options: o, metrics: prometheus.NewRegistry(), httpFailed: make(chan error, 1)}
	n.unaborted, n.abort = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			n.release()
		}
	}()
	if err := c.Cluster.Check(); err != nil {
		return nil, SettingsError{err}
	}
	if n.files, err = splitFiles(openFilesLimit(), c.MemoryBytes); err != nil {
		return nil, err
	}
	n.room = splitRoom(c, n.pooled(), &n.files)
	n.places.limit, n.places.taken = n.files.http, map[*placedConn]struct{}{}
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.prepareReloads()
	if n.guard, err = n.openGuard(); err != nil {
		return nil, SettingsError{err}
	}
	if err := n.connectRegistry(c.Registry); err != nil {
		return nil, SettingsError{err}
	}
	if n.pooled() {
		if err := n.preparePool(); err != nil {
			return nil, SettingsError{err}
		}
	}
	if err := checkSchemaFiles(c); err != nil {
		return nil, SettingsError{err}
	}
	// Ports come first, so that a refused start creates no directory.
	if err := n.bindDoors(c); err != nil {
		return nil, err
	}
	if c.HTTP != "" {
		if n.httpListeners, err = listen("http", c.HTTP); err != nil {
			return nil, err
		}
	}

	if err := n.startRouting(); err != nil {
		return nil, err
	}

	n.options.Store = lakeOpener(c, o, n.metrics)
	if err := probeLakes(c, n.options.Store, o.Logger); err != nil {
		return nil, err
	}
	if err := n.awaitTerm(ctx, nil); err != nil {
		return nil, err
	}
	return n, nil
}

func (o *Options) fillDefaults() {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Logger == nil {
		o.Logger = slog.Default()
	}
	if o.LogLevel == nil {
		o.LogLevel = new(slog.LevelVar)
	}
}

func (n *Node) pooled() bool {
	return n.options.Coordination != nil || len(n.config.Cluster.Etcd.Endpoints) > 0
}

// serveHTTP gives each request to the term that is the node's at that moment.
func (n *Node) serveHTTP(server *http.Server) {
	n.http = server
	n.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t := n.term.Load()
		if n.config.Cluster.InLake && t.serving() != nil {
			// The client's next try may reach another node.
			w.Header().Set("Connection", "close")
		}
		n.steer(w, r)
		t.routes.ServeHTTP(w, r)
	})
	n.http.ConnContext = connContext
	n.http.ConnState = n.places.track
	for _, l := range n.httpListeners {
		l = boundedListener{l, &n.places}
		if secured := n.guard.TLS(); secured != nil {
			l = tls.NewListener(l, secured)
		}
		n.httpGroup.Go(func() error {
			if err := n.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				select {
				case n.httpFailed <- fmt.Errorf("serving HTTP on %s: %w", l.Addr(), err):
				default:
				}
			}
			return nil
		})
	}
}

// Run serves until ctx ends or a part fails. Then it drains, answers the requests in flight, commits
// what the WAL holds, and releases everything. A lane in the lake that is lost is no such
// failure: the node closes its connections, takes a lane again, and goes on.
func (n *Node) Run(ctx context.Context) error {
	defer n.release()
	ctx, finished := n.drainAfter(ctx)
	defer finished()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.unaborted, cancel)()
	for {
		t := n.term.Load()
		failure := t.serve(ctx)
		lost := t.log.Err()
		if ctx.Err() != nil || !n.recovers(lost) {
			n.closeDoors()
			return n.outcome(t, failure)
		}
		n.options.Logger.Warn("lost the lane; closing connections, and taking one again", "lane", t.lane, "cause", lost)
		admit := n.turnAway()
		n.places.clear()
		_, _ = t.end() // It can only repeat why the lane was lost.
		admit()
		if err := n.awaitTerm(ctx, lost); ctx.Err() != nil && err != nil {
			return fmt.Errorf("%w: %w", ErrUncommitted, lost)
		} else if err != nil {
			return err
		}
	}
}

// outcome ends the last term.
func (n *Node) outcome(t *term, failure error) error {
	uncommitted, err := t.end()
	switch {
	case n.recovers(t.log.Err()):
		return fmt.Errorf("%w: %w", ErrUncommitted, t.log.Err())
	case errors.Is(err, lane.ErrSealed):
		return fmt.Errorf("%w; what was acknowledged is safe with it, but servers can share a lake with --durability lake only if each has --etcd", err)
	case err != nil:
		return err
	case failure != nil:
		return failure
	case uncommitted != nil:
		return fmt.Errorf("%w: %w", ErrUncommitted, uncommitted)
	}
	return nil
}

// Abort makes Run return without committing anything more, much as if the process had died.
func (n *Node) Abort() { n.abort() }

func (n *Node) closeDoors() {
	for _, d := range n.doors {
		for _, l := range d.listeners {
			_ = l.Close()
		}
	}
}

func (n *Node) release() {
	if n.http != nil {
		ctx, cancel := context.WithTimeout(context.Background(), httpGrace)
		defer cancel()
		if n.http.Shutdown(ctx) != nil {
			_ = n.http.Close()
		}
		_ = n.httpGroup.Wait()
	}
	for _, l := range n.httpListeners {
		_ = l.Close()
	}
	n.closeDoors()
	n.routing.close()
	n.lanes.close()
	if n.guard != nil {
		n.guard.Close()
	}
	n.abort()
}

// HTTPAddress is the bound address of the HTTP routes.
func (n *Node) HTTPAddress() string { return n.httpListeners[0].Addr().String() }

// Ready returns nil while new clients should come to this node.
func (n *Node) Ready() error { return n.term.Load().ready() }

// Tables reports the tables that the node writes.
func (n *Node) Tables() []status.Table { return n.term.Load().tables() }

// Writer returns the table path of the node's present lane.
func (n *Node) Writer() *lakewriter.Writer { return n.term.Load().writer }

// Broker returns the broker of the node's present lane, or nil if that cannot serve.
// over is closed when the lane's doors close their connections.
func (n *Node) Broker() (_ *broker.Broker, over <-chan struct{}) {
	t := n.term.Load()
	if t.serving() != nil {
		return nil, nil
	}
	return t.broker, t.over
}

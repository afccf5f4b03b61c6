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
	"lakeward/internal/config"
	"lakeward/internal/status"
	"lakeward/internal/store"
	"lakeward/lakewriter"
	"lakeward/protocol/rest"
	"lakeward/wal"
)

// lane is the number of a single node's only log.
const lane = 0

// httpGrace is how long requests may go on once everything else has stopped.
const httpGrace = time.Second

// ErrUncommitted is what Run returns after a clean stop that left records in the
// WAL. Nothing is lost: the next start commits them.
var ErrUncommitted = errors.New("some records are not in their tables yet")

var (
	errStarting = errors.New("starting")
	errStopping = errors.New("stopping")
)

// Options replaces a node's surroundings. The zero value is ready for production.
type Options struct {
	// FS holds the data directory, and the local lakes unless Store is set.
	FS vfs.FS
	// Store opens a lake. It is called once for each.
	Store  func(lake string) store.Store
	Now    func() time.Time
	Logger *slog.Logger
}

// Node is a started node. Its owner must call Run, once; the other methods are
// safe for concurrent use.
type Node struct {
	doors         []*door
	httpListeners []net.Listener
	guard         *auth.Guard

	http      *http.Server
	rest      *rest.Door
	places    places
	httpGroup errgroup.Group
	// httpFailed holds the first failure of an HTTP listener.
	httpFailed chan error

	// These, and the doors' servers, are set before started, and never after.
	log               *wal.Log
	broker            *broker.Broker
	writer            *lakewriter.Writer
	schemas           resolver
	started, stopping atomic.Bool
}

// Start binds the ports and recovers the data directory. Producers that connect
// are answered once Run is called.
func Start(c *config.Config, o Options) (_ *Node, err error) {
	o.fillDefaults()
	n := &Node{httpFailed: make(chan error, 1)}
	defer func() {
		if err != nil {
			n.closePorts()
		}
	}()
	files, err := splitFiles(openFilesLimit(), c.MemoryBytes)
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if n.guard, err = openGuard(c, o, registry); err != nil {
		return nil, err
	}
	if err := n.connectRegistry(c.Registry); err != nil {
		return nil, err
	}
	for _, settings := range c.SchemaFiles() {
		if err := lakewriter.CheckSchemaFile(settings); err != nil {
			return nil, err
		}
	}
	// Ports come first, so that a refused start creates no directory.
	if err := n.bindDoors(c); err != nil {
		return nil, err
	}
	if n.httpListeners, err = listen("http", c.HTTP); err != nil {
		return nil, err
	}

	o.Store = lakeOpener(c, o, registry)
	if err := probeLakes(c, o.Store, o.Logger); err != nil {
		return nil, err
	}

	setup := doorSetup{config: c, connectionsMax: files.doors, logger: o.Logger, registerer: registry}
	storage := n.newStorage(c, o, files, registry)
	// Health is served during recovery, so that a supervisor does not cut a long one short.
	n.serveHTTP(status.Source{
		Healthy: n.healthy, Ready: n.ready, Tables: n.Tables, Metrics: registry,
		Pause: tableAction(n.writer.Pause), Resume: tableAction(n.writer.Resume),
		Routes: func(mux *http.ServeMux) {
			n.restRoutes(mux, setup)
			n.tokenRoutes(mux)
			n.registryRoutes(mux)
			n.repairRoutes(mux)
		},
		Access: httpAccess(c, n.guard),
	}, files.http, o.Logger)

	if err := n.openStorage(storage); err != nil {
		return nil, err
	}
	n.openDoors(setup)
	n.started.Store(true)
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
}

func (n *Node) serveHTTP(source status.Source, connectionsMax int, logger *slog.Logger) {
	n.places.limit = connectionsMax
	n.http = status.NewServer(source, logger)
	n.http.ConnContext = rest.ConnContext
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

// Run serves until ctx ends or a part fails. Then it answers the requests in
// flight, commits what the WAL holds, and releases everything.
func (n *Node) Run(ctx context.Context) error {
	defer n.closePorts()
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range n.doors {
		for _, l := range d.listeners {
			group.Go(func() error { return d.server.Serve(ctx, l) })
		}
	}
	group.Go(func() (err error) {
		select {
		case <-ctx.Done():
		case <-n.log.Failed():
			err = n.log.Err()
		case err = <-n.httpFailed:
		}
		n.stopping.Store(true)
		n.log.StopWaiting()
		n.rest.Stop()
		return err
	})
	failure := group.Wait()
	failure = errors.Join(failure, n.broker.Close())

	// Draining has no deadline, as its end is near or the process can be killed
	// without harm. After a failure of the WAL it is pointless.
	drain, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	if n.log.Err() != nil {
		abandon()
	}
	uncommitted := n.writer.Detach(drain, n.log)
	n.schemas.close()
	switch err := n.log.Close(); {
	case err != nil:
		return err
	case failure != nil:
		return failure
	case uncommitted != nil:
		return fmt.Errorf("%w: %w", ErrUncommitted, uncommitted)
	}
	return nil
}

func (n *Node) closePorts() {
	if n.http != nil {
		ctx, cancel := context.WithTimeout(context.Background(), httpGrace)
		defer cancel()
		if n.http.Shutdown(ctx) != nil {
			_ = n.http.Close()
		}
		_ = n.httpGroup.Wait()
	}
	listeners := n.httpListeners
	for _, d := range n.doors {
		listeners = append(listeners, d.listeners...)
	}
	for _, l := range listeners {
		_ = l.Close()
	}
	if n.guard != nil {
		n.guard.Close()
	}
}

func (n *Node) healthy() error {
	if !n.started.Load() {
		return nil
	}
	return n.log.Err()
}

func (n *Node) ready() error {
	switch {
	case !n.started.Load():
		return errStarting
	case n.stopping.Load():
		return errStopping
	}
	return n.log.Err()
}

// tableAction puts the lakewriter's errors in the routes' terms.
func tableAction(do func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, table string) error {
		err := do(ctx, table)
		if errors.Is(err, lakewriter.ErrUnknownTable) {
			return fmt.Errorf("table %q: %w", table, status.ErrUnknownTable)
		}
		return err
	}
}

// HTTPAddress is the bound address of the HTTP routes.
func (n *Node) HTTPAddress() string { return n.httpListeners[0].Addr().String() }

// Tables reports the tables that the node writes.
func (n *Node) Tables() []status.Table {
	var tables []status.Table
	for _, t := range n.writer.Tables() {
		tables = append(tables, status.Table{
			Name: t.Name, Location: t.Location, State: t.State, Reason: t.Reason, Version: t.Version,
			PendingRecords: t.PendingRecords, PendingBytes: t.PendingBytes, LastCommit: t.LastCommit.UTC(), Rescuing: t.Rescuing,
			Watermark: t.Watermark, WatermarkHeldBy: t.WatermarkHeldBy, WatermarkNotice: t.WatermarkNotice,
			CatalogEntry: t.CatalogEntry, CatalogTrouble: t.CatalogTrouble,
		})
	}
	return tables
}

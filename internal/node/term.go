package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"lakeward/broker"
	"lakeward/internal/cluster"
	"lakeward/internal/status"
	"lakeward/lakewriter"
	"lakeward/protocol/rest"
	"lakeward/wal"
)

var (
	errStarting = errors.New("starting")
	// errNoLane leaves the cause to the log, since anybody may ask whether a node is ready.
	errNoLane   = errors.New("starting: waiting for a lane; the log says why")
	errStopping = errors.New("stopping")
)

// term is all that lives as long as the node's own log: on a disk, as long as the process.
// A node whose lane is lost closes its term and builds another, so no part has to survive that.
type term struct {
	*Node
	// metrics is gathered beside the node's, and starts from nothing in each term.
	metrics *prometheus.Registry
	routes  http.Handler
	rest    *rest.Door
	writer  *lakewriter.Writer
	// shared is nil outside a pool.
	shared *sharedTables
	// delayed says that an earlier term was lost, or could not begin.
	delayed bool
	begun   time.Time

	// These are set before started, and never after.
	log  *wal.Log
	lane int
	// member is nil outside a pool.
	member *cluster.Member
	// closeLog calls stop once nothing else uses the log, and then closes it.
	closeLog func(drain context.Context, stop func()) error
	broker   *broker.Broker
	schemas  resolver
	servers  map[*door]doorServer

	started, stopping atomic.Bool
	// over is closed when stopping is set.
	over chan struct{}
	// chores are the term's own goroutines. They end with over.
	chores sync.WaitGroup
}

// beginTerm makes a new term the node's, and opens its log.
func (n *Node) beginTerm(ctx context.Context, delayed bool) error {
	t := &term{Node: n, metrics: prometheus.NewRegistry(), delayed: delayed, begun: time.Now(), servers: map[*door]doorServer{}, over: make(chan struct{})}
	storage := t.newStorage()
	server := status.NewServer(status.Source{
		Healthy: t.healthy, Ready: t.ready, Tables: t.listTables, Metrics: t.gatherer(storage),
		Pause: tableAction(t.pauseTable), Resume: tableAction(t.resumeTable),
		Routes: func(mux *http.ServeMux) {
			t.restRoutes(mux)
			t.tokenRoutes(mux)
			t.loadRoutes(mux)
			t.registryRoutes(mux)
			t.repairRoutes(mux)
			if n.config.Pprof {
				status.ProfileRoutes(mux)
			}
		},
		Page:   t.statusPage(),
		Access: httpAccess(n.config, n.guard),
	}, n.options.Logger)
	t.routes = server.Handler
	n.term.Store(t)
	// Health is served during recovery, so that a supervisor does not cut a long one short.
	if n.http == nil {
		n.serveHTTP(server)
	}

	if err := t.openStorage(ctx, storage); err != nil {
		return err
	}
	t.openDoors()
	t.tendLanes()
	if t.shared != nil {
		t.chores.Go(t.shared.run)
	}
	t.started.Store(true)
	return nil
}

// serve runs the doors until ctx ends or a part fails, and answers the requests in flight.
func (t *term) serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	t.chores.Go(t.measure)
	for d, server := range t.servers {
		for _, l := range d.listeners {
			if t.config.Cluster.InLake {
				l = lend(l)
			}
			group.Go(func() error { return server.Serve(ctx, t.routing.drainable(l)) })
		}
	}
	group.Go(func() (err error) {
		select {
		case <-ctx.Done():
		case <-t.log.Failed():
			err = t.log.Err()
		case err = <-t.httpFailed:
		}
		t.stopping.Store(true)
		close(t.over)
		t.log.StopWaiting()
		t.rest.Stop()
		return err
	})
	return group.Wait()
}

// end commits what the log holds, and closes it. Draining has no deadline, as its end is
// near or the process can be killed without harm. After a failure of the log it is pointless.
func (t *term) end() (uncommitted, err error) {
	drain, abandon := context.WithCancel(t.unaborted)
	if t.log.Err() != nil {
		abandon()
	}
	t.chores.Go(func() {
		select {
		case <-t.log.Failed():
			abandon()
		case <-drain.Done():
		}
	})
	defer t.chores.Wait()
	defer abandon()

	// In a pool the broker stays to the last, for the producers that move away meanwhile.
	closeBroker := sync.OnceValue(t.broker.Close)
	if t.member == nil {
		_ = closeBroker() // It is reported below.
	}
	uncommitted = t.writer.Detach(drain, t.log)
	if t.shared != nil {
		t.shared.sendNews(drain)
	}
	err = t.closeLog(drain, func() {
		_ = closeBroker()
		t.schemas.close()
	})
	return uncommitted, errors.Join(err, closeBroker())
}

// healthy does not fail for a lane in the lake, which the node rebuilds by itself.
func (t *term) healthy() error {
	if !t.started.Load() || t.config.Cluster.InLake {
		return nil
	}
	return t.log.Err()
}

// serving returns nil while requests can be served.
func (t *term) serving() error {
	switch {
	case !t.started.Load() && t.delayed:
		return errNoLane
	case !t.started.Load():
		return errStarting
	case t.stopping.Load():
		return errStopping
	}
	return t.log.Err()
}

// ready returns nil while new clients should come here. Those that are
// here already are served even while the lease is in doubt.
func (t *term) ready() error {
	switch err := t.serving(); {
	case err == nil && t.routing.draining.Load():
		return errDraining
	case err != nil || t.member == nil:
		return err
	}
	return t.member.Ready()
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

func (t *term) tables() []status.Table { return described(t.writer.Tables()) }

func described(statuses []lakewriter.TableStatus) (tables []status.Table) {
	for _, s := range statuses {
		tables = append(tables, status.Table{
			Name: s.Name, Location: s.Location, State: s.State, Reason: s.Reason, Version: s.Version,
			PendingRecords: s.PendingRecords, PendingBytes: s.PendingBytes, LastCommit: s.LastCommit.UTC(), Rescuing: s.Rescuing,
			PendingAgeSeconds: float64(s.PendingAge.Milliseconds()) / 1000, RejectedRecords: s.RejectedRecords, RejectedReason: s.RejectedReason,
			Watermark: s.Watermark, WatermarkHeldBy: s.WatermarkHeldBy, WatermarkNotice: s.WatermarkNotice,
			CatalogEntry: s.CatalogEntry, CatalogTrouble: s.CatalogTrouble,
		})
	}
	return tables
}

package node

import (
	"encoding/json"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"lakeward/internal/cluster/load"
	"lakeward/internal/cores"
)

// routing is what a node does to get its share of the clients, and no more.
type routing struct {
	roster load.Roster
	// measured is the latest report, or nil.
	measured atomic.Pointer[load.Report]
	shed     prometheus.Counter
	// draining is set when a drain begins, and shut when it has closed the doors' ports.
	draining, shut atomic.Bool

	agents  []net.Listener
	workers sync.WaitGroup
}

// startRouting answers agent checks from before recovery, so that no balancer takes a bound port for a ready node.
func (n *Node) startRouting() (err error) {
	r, metrics := &n.routing, promauto.With(n.metrics)
	n.places.roster = &r.roster
	r.shed = metrics.NewCounter(prometheus.CounterOpts{Name: "lakeward_connections_shed_total", Help: "Connections given up for being hotter than the pool's other nodes."})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "lakeward_load_weight", Help: "The weight that balancers are told, from 1 to 100, or 0 for no new connections."},
		func() float64 { return float64(n.report().Weight) })
	if address := n.config.Cluster.AgentCheck; address != "" {
		r.agents, err = listen("agent-check", address)
	}
	for _, l := range r.agents {
		r.workers.Go(func() { load.ServeAgent(l, n.report) })
	}
	return err
}

func (r *routing) close() {
	for _, l := range r.agents {
		_ = l.Close() // Nobody is owed an answer.
	}
	r.workers.Wait()
}

// report has the state of this moment, since a drain counts on being noticed soon.
func (n *Node) report() load.Report {
	report := load.Report{Weight: 100}
	if measured := n.routing.measured.Load(); measured != nil {
		report = *measured
	}
	return report.In(n.state())
}

// state is Down only if no client can be served, as a balancer then cuts those that are here.
func (n *Node) state() load.State {
	switch t := n.term.Load(); {
	case n.routing.draining.Load():
		return load.Draining
	case t == nil || t.serving() != nil:
		return load.Down
	case t.ready() != nil:
		return load.Draining
	}
	return load.Ready
}

// measure runs for as long as the term serves.
func (t *term) measure() {
	gauge := load.NewGauge(&t.routing.roster, load.ProcessCPU(), rand.Uint64())
	ticker := time.NewTicker(load.Interval)
	defer ticker.Stop()
	var published load.Report
	for {
		select {
		case <-t.over:
			return
		case <-ticker.C:
		}
		usage := load.Usage{State: t.state(), CPU: load.ProcessCPU(), Cores: cores.Count()}
		usage.Memory, usage.Backlog = t.broker.Fullness()
		report, shed := gauge.Read(usage, t.peerReports())
		t.routing.measured.Store(&report)
		if shed > 0 {
			t.routing.shed.Add(float64(shed))
			t.options.Logger.Info("moving connections to cooler nodes", "connections", shed, "of", report.Connections, "bytes_per_second", report.BytesPerSecond)
		}
		// Each record is a revision in etcd, so a steady node writes none.
		if t.member != nil && report.Outdates(published) {
			record, _ := json.Marshal(report) // Its numbers are finite.
			t.member.Publish(record)
			published = report
		}
	}
}

// peerReports leaves out the nodes that have published nothing yet.
func (t *term) peerReports() (reports []load.Report) {
	if t.member == nil {
		return nil
	}
	for _, peer := range t.member.Nodes() {
		var report load.Report
		if !peer.Self && json.Unmarshal(peer.Record, &report) == nil {
			reports = append(reports, report)
		}
	}
	return reports
}

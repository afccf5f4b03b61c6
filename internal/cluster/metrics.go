package cluster

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics outlast the members that one process becomes, one after another.
type Metrics struct {
	member atomic.Pointer[Member]

	joins, leasesLapsed, renewalFailures, storeOutages prometheus.Counter
	takeovers, calls                                   *prometheus.CounterVec
	takeoverSeconds                                    prometheus.Histogram
}

// NewMetrics registers a pool's metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	with, s := promauto.With(registerer), &Metrics{}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	outcomes := func(name, help string, known ...string) *prometheus.CounterVec {
		v := with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"outcome"})
		for _, outcome := range known {
			v.WithLabelValues(outcome)
		}
		return v
	}
	// read runs under the member's mu.
	gauge := func(name, help string, outside float64, read func(*Member) int64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			m := s.member.Load()
			if m == nil {
				return outside
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			return float64(read(m))
		})
	}
	taken := func(measure func(*holding) int64) func(*Member) int64 {
		return func(m *Member) (sum int64) {
			for _, h := range m.held {
				if h.open && h != m.own {
					sum += measure(h)
				}
			}
			return sum
		}
	}

	s.joins = counter("lakeward_cluster_joins_total", "Times that this process has taken a lane as its own.")
	s.leasesLapsed = counter("lakeward_cluster_leases_lapsed_total", "Leases of this node that etcd let lapse.")
	s.renewalFailures = counter("lakeward_cluster_lease_failures_total", "Failed tries to renew the lease.")
	s.storeOutages = counter("lakeward_cluster_store_outages_total", "Times that this node let its lane go because the lake was out of reach.")
	s.takeovers = outcomes("lakeward_cluster_takeovers_total", "Takeovers that have ended.", "drained", "yielded", "failed")
	s.calls = outcomes("lakeward_cluster_calls_total", "Calls from this node to the holders of lanes.", "answered", "failed", "unanswered")
	s.takeoverSeconds = with.NewHistogram(prometheus.HistogramOpts{
		Name: "lakeward_cluster_takeover_seconds", Help: "Time to seal and open a lane that is taken over.", Buckets: prometheus.ExponentialBuckets(0.025, 2, 12),
	})
	gauge("lakeward_cluster_lane", "This node's own lane, or -1.", -1, func(m *Member) int64 { return int64(m.own.number) })
	gauge("lakeward_cluster_nodes", "Live nodes, as this one last saw them.", 0, func(m *Member) int64 { return int64(len(m.view.nodes)) })
	gauge("lakeward_cluster_lease_held", "1 while this node is sure of its lease.", 0, func(m *Member) int64 {
		if m.sure() {
			return 1
		}
		return 0
	})
	gauge("lakeward_cluster_lanes_taken", "Lanes that this node has taken over.", 0, taken(func(*holding) int64 { return 1 }))
	gauge("lakeward_cluster_taken_backlog_bytes", "Backlog of those lanes.", 0, taken((*holding).backlogBytes))
	gauge("lakeward_cluster_lanes_orphaned", "Lanes that may have records, and have no holder.", 0, func(m *Member) (n int64) {
		for _, keys := range m.view.lanes {
			if keys.orphaned() {
				n++
			}
		}
		return n
	})
	return s
}

func (s *Metrics) follow(m *Member) {
	if s.member.Store(m); m != nil {
		s.joins.Inc()
	}
}

package groups

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/auth"
	"lakeward/internal/group"
	"lakeward/internal/warn"
)

// metrics never has a group's id as a label, since clients make those up.
type metrics struct {
	c                                *Coordinator
	rebalances, commits              prometheus.Counter
	removed, refusals                *prometheus.CounterVec
	groups, members, offsets, memory *prometheus.Desc

	warn.Limiter
}

func newMetrics(c *Coordinator) *metrics {
	return &metrics{
		c: c, Limiter: warn.Limiter{Logger: c.options.Logger},
		rebalances: prometheus.NewCounter(prometheus.CounterOpts{Name: "lakeward_group_rebalances_total", Help: "Generations that consumer groups have begun."}),
		commits:    prometheus.NewCounter(prometheus.CounterOpts{Name: "lakeward_group_commits_total", Help: "Commits of a group's offsets."}),
		removed:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_group_members_removed_total", Help: "Members that left, were replaced or timed out."}, []string{"reason"}),
		refusals:   prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_group_refusals_total", Help: "Calls about groups that were refused."}, []string{"reason"}),
		groups:     prometheus.NewDesc("lakeward_groups", "Consumer groups.", []string{"state"}, nil),
		members:    prometheus.NewDesc("lakeward_group_members", "Members of all groups.", nil, nil),
		offsets:    prometheus.NewDesc("lakeward_group_offsets", "Committed offsets of all groups.", nil, nil),
		memory:     prometheus.NewDesc("lakeward_group_memory_bytes", "Memory charged to groups, their members and their offsets.", nil, nil),
	}
}

// Metrics returns the coordinator's collector.
func (c *Coordinator) Metrics() prometheus.Collector { return c.metrics }

func (m *metrics) counters() []prometheus.Collector {
	return []prometheus.Collector{m.rebalances, m.commits, m.removed, m.refusals}
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, counter := range m.counters() {
		counter.Describe(out)
	}
	for _, desc := range []*prometheus.Desc{m.groups, m.members, m.offsets, m.memory} {
		out <- desc
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, counter := range m.counters() {
		counter.Collect(out)
	}
	states := map[group.State]int{group.Empty: 0, group.Joining: 0, group.Syncing: 0, group.Stable: 0}
	var members, offsets int
	m.c.mu.Lock()
	for _, g := range m.c.groups {
		states[g.State]++
		members, offsets = members+len(g.members), offsets+len(g.offsets)
	}
	usedBytes := m.c.usedBytes
	m.c.mu.Unlock()
	for state, count := range states {
		out <- prometheus.MustNewConstMetric(m.groups, prometheus.GaugeValue, float64(count), string(state))
	}
	out <- prometheus.MustNewConstMetric(m.members, prometheus.GaugeValue, float64(members))
	out <- prometheus.MustNewConstMetric(m.offsets, prometheus.GaugeValue, float64(offsets))
	out <- prometheus.MustNewConstMetric(m.memory, prometheus.GaugeValue, float64(usedBytes))
}

// reasons leaves out what happens in a group's ordinary life.
var reasons = []struct {
	err   error
	label string
}{
	{group.ErrForbidden, "forbidden"},
	{auth.ErrForbidden, "forbidden"},
	{group.ErrFenced, "fenced"},
	{group.ErrFull, "limit"},
	{group.ErrMetadata, "limit"},
	{group.ErrProtocol, "protocol"},
	{group.ErrID, "invalid"},
	{group.ErrInvalid, "invalid"},
	{group.ErrSessionTimeout, "invalid"},
	{group.ErrUnknownPartition, "unknown_partition"},
}

// refused counts and logs a refusal, since most of Kafka's answers have room only for a code. It returns err.
func (m *metrics) refused(err error) error {
	for _, r := range reasons {
		if errors.Is(err, r.err) {
			m.refusals.WithLabelValues(r.label).Inc()
			m.Warn(r.label, "refused a call about a group", "error", err)
			break
		}
	}
	return err
}

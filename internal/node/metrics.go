package node

import (
	"runtime"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	dto "github.com/prometheus/client_model/go"
)

// gatherer adds what only the node knows to its parts' metrics, and returns them all.
func (t *term) gatherer(s *storage) prometheus.Gatherer {
	with := promauto.With(t.metrics)
	gauge := func(name, help string, read func() int64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "lakeward_build_info", Help: "Always 1. The labels say what is running.",
		ConstLabels: prometheus.Labels{"version": t.options.Version, "goversion": runtime.Version()},
	}).Set(1)
	gauge("lakeward_ready", "1 while /readyz answers 200.", func() int64 {
		if t.ready() != nil {
			return 0
		}
		return 1
	})
	gauge("lakeward_memory_budget_bytes", "The memory budget of the process.", func() int64 { return t.config.MemoryBytes })
	gauge("lakeward_http_connections", "Open HTTP connections.", func() int64 { return int64(t.places.len()) })
	gauge("lakeward_http_connections_limit", "The most HTTP connections, besides the probes' reserve.", func() int64 { return int64(t.places.limit) })

	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := prometheus.Gatherers{t.Node.metrics, t.metrics}.Gather()
		if t.started.Load() {
			families = withoutTables(families, func(name string) bool { return s.catalog.Definition(name).Deleted })
		}
		return families, err
	})
}

// withoutTables leaves out the series of deleted topics, whichever part has them. A table
// with pending records stays, as its alerts must. The parts keep counting, so a topic that
// comes back goes on from where it was.
func withoutTables(families []*dto.MetricFamily, deleted func(name string) bool) []*dto.MetricFamily {
	gone := map[string]bool{"": false}
	for _, family := range families {
		if family.GetName() == "lakeward_pending_records" {
			for _, m := range family.GetMetric() {
				if m.GetGauge().GetValue() > 0 {
					gone[tableOf(m)] = false
				}
			}
		}
	}
	return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
		family.Metric = slices.DeleteFunc(family.Metric, func(m *dto.Metric) bool {
			name := tableOf(m)
			if _, known := gone[name]; !known {
				gone[name] = deleted(name)
			}
			return gone[name]
		})
		return len(family.Metric) == 0
	})
}

func tableOf(m *dto.Metric) string {
	for _, label := range m.GetLabel() {
		if label.GetName() == "table" {
			return label.GetValue()
		}
	}
	return ""
}

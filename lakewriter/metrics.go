package lakewriter

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	commits, rows, rescued, rejected *prometheus.CounterVec
	blocked, lag                     *prometheus.GaugeVec
	rescuing                         *prometheus.GaugeVec
}

type tableMetrics struct {
	commits, rows, rescued, rejected prometheus.Counter
	blocked, lag                     prometheus.Gauge
	// rescuing is by column.
	rescuing *prometheus.GaugeVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory, labels := promauto.With(registerer), []string{"table"}
	counter := func(name, help string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		commits:  counter("lakeward_commits_total", "Commits made to the table."),
		rows:     counter("lakeward_rows_committed_total", "Rows committed to the table."),
		rescued:  counter("lakeward_rows_rescued_total", "Committed rows that have a value in _rescued."),
		rejected: counter("lakeward_records_rejected_total", "Records that commits have sent to the rejected table."),
		blocked:  gauge("lakeward_table_blocked", "1 while the table is parked or being retried."),
		lag:      gauge("lakeward_commit_lag_seconds", "How long the oldest record of the last commit had been in the WAL."),
		rescuing: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "lakeward_column_rescued_values", Help: "Values that did not fit the column since it was last repaired.",
		}, []string{"table", "column"}),
	}
}

func (m *metrics) of(table string) tableMetrics {
	return tableMetrics{
		commits:  m.commits.WithLabelValues(table),
		rows:     m.rows.WithLabelValues(table),
		rescued:  m.rescued.WithLabelValues(table),
		rejected: m.rejected.WithLabelValues(table),
		blocked:  m.blocked.WithLabelValues(table),
		lag:      m.lag.WithLabelValues(table),
		rescuing: m.rescuing.MustCurryWith(prometheus.Labels{"table": table}),
	}
}

package lakewriter

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	timingMetrics
	commits, rows, rescued, rejected *prometheus.CounterVec
	lag                              *prometheus.GaugeVec
	rescuing                         *jointGauge

	compactedFiles, compactedBytes, deletedFiles, expired, upkeepFailures *prometheus.CounterVec
	liveFiles                                                             *prometheus.GaugeVec
}

// timingMetrics have no values for a table without an event time.
type timingMetrics struct {
	watermark    *prometheus.GaugeVec
	late, future *prometheus.CounterVec
}

func (m timingMetrics) countTiming(table string, lateRows, futureRows int64) {
	m.late.WithLabelValues(table).Add(float64(lateRows))
	m.future.WithLabelValues(table).Add(float64(futureRows))
}

type tableMetrics struct {
	timingMetrics
	commits, rows, rescued, rejected prometheus.Counter
	lag                              prometheus.Gauge
	// rescuing is by column.
	rescuing *jointGauge

	// All but liveFiles include the rejected table. deletedFiles is by kind.
	compactedFiles, compactedBytes, expired, upkeepFailures prometheus.Counter
	deletedFiles                                            *prometheus.CounterVec
	// liveFiles has no value until upkeep has counted them.
	liveFiles *prometheus.GaugeVec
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
		timingMetrics: timingMetrics{
			watermark: gauge("lakeward_watermark_timestamp_seconds", "The table's watermark, in seconds since 1970."),
			late:      counter("lakeward_rows_late_total", "Committed rows whose event time was before the watermark."),
			future:    counter("lakeward_rows_future_total", "Committed rows whose event time was too far ahead to move the watermark."),
		},

		commits:  counter("lakeward_commits_total", "Commits made to the table."),
		rows:     counter("lakeward_rows_committed_total", "Rows committed to the table."),
		rescued:  counter("lakeward_rows_rescued_total", "Committed rows that have a value in _rescued."),
		rejected: counter("lakeward_records_rejected_total", "Records that commits have sent to the rejected table."),
		lag:      gauge("lakeward_commit_lag_seconds", "How long the oldest record of the last commit had been in the WAL."),
		rescuing: &jointGauge{parts: map[series]map[*table]float64{}, vec: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "lakeward_column_rescued_values", Help: "Values that did not fit the column since it was last repaired.",
		}, []string{"table", "column"})},

		compactedFiles: counter("lakeward_compacted_files_total", "Files that compaction has merged into others."),
		compactedBytes: counter("lakeward_compacted_bytes_total", "Bytes of the files that compaction has written."),
		expired:        counter("lakeward_rejected_records_expired_total", "Rejected records that have passed their retention."),
		upkeepFailures: counter("lakeward_upkeep_failures_total", "Compactions and clean-ups that failed, to be tried again."),
		liveFiles:      gauge("lakeward_table_files", "Data files in the table when compaction last looked."),
		deletedFiles: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "lakeward_deleted_files_total", Help: "Files that upkeep has deleted, by kind: removed, log or orphan.",
		}, []string{"table", "kind"}),
	}
}

func (m *metrics) of(table string) tableMetrics {
	return tableMetrics{
		timingMetrics: m.timingMetrics,

		commits:  m.commits.WithLabelValues(table),
		rows:     m.rows.WithLabelValues(table),
		rescued:  m.rescued.WithLabelValues(table),
		rejected: m.rejected.WithLabelValues(table),
		lag:      m.lag.WithLabelValues(table),
		rescuing: m.rescuing,

		compactedFiles: m.compactedFiles.WithLabelValues(table),
		compactedBytes: m.compactedBytes.WithLabelValues(table),
		expired:        m.expired.WithLabelValues(table),
		upkeepFailures: m.upkeepFailures.WithLabelValues(table),
		deletedFiles:   m.deletedFiles.MustCurryWith(prometheus.Labels{"table": table}),
		liveFiles:      m.liveFiles,
	}
}

package lakewriter

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	stateMetric = prometheus.NewDesc("lakeward_table_state",
		"1 for the state that the table is in: ok, retrying, parked or paused.", []string{"table", "state"}, nil)
	pendingMetric = prometheus.NewDesc("lakeward_pending_records",
		"Records that are acknowledged and not committed.", []string{"table"}, nil)
	pendingAgeMetric = prometheus.NewDesc("lakeward_pending_age_seconds",
		"Age of the oldest record that is acknowledged and not committed, or 0.", []string{"table"}, nil)
	intervalMetric = prometheus.NewDesc("lakeward_commit_interval_seconds",
		"The table's commit interval.", []string{"table"}, nil)
)

// statesByUrgency decides which state a table shows if its logs differ.
var statesByUrgency = []string{stateOK, statePaused, stateRetrying, stateParked}

// statusMetrics reads the tables at each scrape, so an age grows also while nothing is committed.
type statusMetrics struct{ writer *Writer }

func (statusMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{stateMetric, pendingMetric, pendingAgeMetric, intervalMetric} {
		out <- d
	}
}

func (m statusMetrics) Collect(out chan<- prometheus.Metric) {
	type sum struct {
		urgency int
		records int64
		age     time.Duration
	}
	sums := map[string]sum{}
	for _, status := range m.writer.Tables() {
		s := sums[status.Name]
		s.urgency = max(s.urgency, slices.Index(statesByUrgency, status.State))
		s.records += status.PendingRecords
		s.age = max(s.age, status.PendingAge)
		sums[status.Name] = s
	}
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	for name, s := range sums {
		gauge(stateMetric, 1, name, statesByUrgency[s.urgency])
		gauge(pendingMetric, float64(s.records), name)
		gauge(pendingAgeMetric, s.age.Seconds(), name)
		gauge(intervalMetric, m.writer.options.Settings(name).CommitInterval.Seconds(), name)
	}
}

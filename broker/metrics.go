package broker

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/warn"
)

// metrics labels only topics that exist, so the topic limit bounds its size.
type metrics struct {
	broker *Broker

	records, bytes, repeats, refusals             *prometheus.CounterVec
	transactionsEnded, givenWay                   *prometheus.CounterVec
	producers, transactionalIDs, transactionsOpen prometheus.Gauge
	syncSeconds                                   prometheus.Histogram
	backlogBytes, backlogRecords, retainedBytes   *prometheus.Desc
	quotaBytes                                    *prometheus.Desc
	all                                           []prometheus.Collector

	warn.Limiter
}

func newMetrics(b *Broker) *metrics {
	m := &metrics{broker: b, Limiter: warn.Limiter{Logger: b.options.Logger}}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		m.all = append(m.all, c)
		return c
	}
	gauge := func(name, help string, read func() int64) {
		m.all = append(m.all, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) }))
	}
	m.records = counter("lakeward_records_acknowledged_total", "Records made durable in the WAL.", "table")
	m.bytes = counter("lakeward_acknowledged_bytes_total", "Bytes of the batches made durable in the WAL, as they arrived.", "table")
	m.repeats = counter("lakeward_batches_repeated_total", "Batches acknowledged again and not stored again.", "table")
	m.refusals = counter("lakeward_batches_refused_total", "Batches refused. The table is empty if the topic does not exist.", "table", "reason")
	gauge("lakeward_request_memory_bytes", "Memory reserved for requests being read or synced.", b.memory.UsedBytes)
	gauge("lakeward_wal_disk_bytes", "Size of the WAL's files.", func() int64 { return b.disk.Usage().DiskBytes })
	gauge("lakeward_wal_disk_free_bytes", "Free space on the data directory's file system.", func() int64 { return b.disk.Usage().FreeBytes })
	gauge("lakeward_idempotency_keys", "Idempotency keys that are kept on the disk.", b.keys.Len)
	limit := func(name, help string, value int64) { gauge(name, help, func() int64 { return value }) }
	limit("lakeward_request_memory_limit_bytes", "The most memory for requests.", b.memory.LimitBytes())
	gauge("lakeward_consumer_memory_bytes", "Memory reserved for what consumers have not yet been sent.", b.readers.usedBytes.Load)
	limit("lakeward_consumer_memory_limit_bytes", "The most memory for consumers.", b.readers.memoryBytes)
	limit("lakeward_wal_budget_bytes", "The backlog that all topics together may have.", b.options.DiskBytes)
	gauge("lakeward_wal_disk_reserve_bytes", "Free space below which producers are refused.", b.disk.ReserveBytes)
	gauge("lakeward_topics", "Topics that exist.", func() int64 { return int64(len(b.topics.Topics())) })
	limit("lakeward_topics_limit", "The most topics.", int64(b.topics.TopicsMax()))
	limit("lakeward_idempotency_keys_limit", "The most idempotency keys.", b.options.keysMax)
	limit("lakeward_producers_limit", "The most pairs of idempotent producer and partition.", int64(b.options.ProducersMax))
	limit("lakeward_transactional_ids_limit", "The most transactional ids.", int64(b.options.ProducersMax))
	limit("lakeward_group_memory_limit_bytes", "The most memory for groups.", b.groupsBytesMax())
	m.producers = prometheus.NewGauge(prometheus.GaugeOpts{Name: "lakeward_producers", Help: "Pairs of idempotent producer and partition that are remembered."})
	m.producers.Set(float64(b.producers.Len()))
	m.transactionsEnded = counter("lakeward_transactions_ended_total", "Transactions that were committed, aborted, fenced or timed_out.", "outcome")
	m.transactionalIDs = prometheus.NewGauge(prometheus.GaugeOpts{Name: "lakeward_transactional_ids", Help: "Transactional ids that are remembered."})
	m.transactionsOpen = prometheus.NewGauge(prometheus.GaugeOpts{Name: "lakeward_transactions_open", Help: "Transactions that have begun and not ended."})
	m.countTransactions()
	m.syncSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "lakeward_wal_sync_seconds", Help: "Time from a request's append until it is durable.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
	})
	m.all = append(m.all, m.producers, m.transactionalIDs, m.transactionsOpen, m.syncSeconds, b.groups.Metrics())
	m.backlogBytes = prometheus.NewDesc("lakeward_wal_backlog_bytes", "Bytes in the WAL that have not been trimmed, open transactions included.", []string{"table"}, nil)
	m.backlogRecords = prometheus.NewDesc("lakeward_wal_backlog_records", "Records in the WAL that have not been trimmed.", []string{"table"}, nil)
	m.quotaBytes = prometheus.NewDesc("lakeward_wal_quota_bytes", "The backlog that the topic may have.", []string{"table"}, nil)
	m.retainedBytes = prometheus.NewDesc("lakeward_wal_retained_bytes", "Bytes of committed records that the WAL keeps for consumers.", []string{"table"}, nil)
	m.givenWay = newGivenWay()
	m.all = append(m.all, m.givenWay)
	return m
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, c := range m.all {
		c.Describe(out)
	}
	out <- m.backlogBytes
	out <- m.backlogRecords
	out <- m.quotaBytes
	out <- m.retainedBytes
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, c := range m.all {
		c.Collect(out)
	}
	for _, topic := range m.broker.log.Topics() {
		e := m.broker.log.Extent(topic)
		backlogBytes, _ := m.broker.log.Backlog(topic)
		out <- prometheus.MustNewConstMetric(m.backlogBytes, prometheus.GaugeValue, float64(backlogBytes), topic)
		out <- prometheus.MustNewConstMetric(m.backlogRecords, prometheus.GaugeValue, float64(e.End-e.Start), topic)
		out <- prometheus.MustNewConstMetric(m.quotaBytes, prometheus.GaugeValue, float64(m.broker.options.Settings(topic).QuotaBytes), topic)
		out <- prometheus.MustNewConstMetric(m.retainedBytes, prometheus.GaugeValue, float64(e.StartPosition-e.KeptPosition), topic)
	}
}

// countTransactions runs under the sequencer.
func (m *metrics) countTransactions() {
	ids, open := m.broker.transactions.Len()
	m.transactionalIDs.Set(float64(ids))
	m.transactionsOpen.Set(float64(open))
}

func (m *metrics) acknowledged(ack *Ack) {
	m.syncSeconds.Observe(time.Since(ack.started).Seconds())
	for i := range ack.items {
		if it := &ack.items[i]; it.repeat {
			m.repeats.WithLabelValues(it.topic).Inc()
		} else if it.Err == nil {
			m.records.WithLabelValues(it.topic).Add(float64(it.batch.Count))
			m.bytes.WithLabelValues(it.topic).Add(float64(it.size))
		}
	}
}

func (m *metrics) refused(it *item, client string) {
	reason := reasonOf(it.Err)
	m.refusals.WithLabelValues(it.topic, reason).Inc()
	if reason != "withheld" {
		m.Warn(reason, "refused a batch", "table", it.topic, "client", client, "error", it.Err)
	}
}

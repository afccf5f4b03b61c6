package broker

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/broker/internal/retention"
	"lakeward/internal/config"
)

// keep expires committed entries until ctx ends.
func (b *Broker) keep(ctx context.Context) {
	keeper := retention.Keeper{
		Log: b.log, BudgetBytes: b.options.DiskBytes, Shortage: b.disk.Shortage, Generation: b.topics.Generation,
		Settings: func(topic string) config.Retention {
			if b.Pooled() {
				return config.Retention{} // Nobody can read it, and it would lengthen each takeover.
			}
			return b.options.Settings(topic).Retention
		},
		GaveWay: func(reason string, bytes int64) {
			b.metrics.givenWay.WithLabelValues(reason).Add(float64(bytes))
			b.metrics.Warn("retention_"+reason, "committed records left the WAL before their retention ended, to make room for producers", "reason", reason)
		},
		Failed: func(err error) {
			b.metrics.Warn("retention", "cannot expire committed records; will try again", "error", err)
		},
	}
	keeper.Run(ctx)
}

func newGivenWay() *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "lakeward_wal_retention_given_way_bytes_total", Help: "Bytes of committed records that left the WAL early, for wal_budget or disk_space.",
	}, []string{"reason"})
	c.WithLabelValues(retention.ForBudget)
	c.WithLabelValues(retention.ForSpace)
	return c
}

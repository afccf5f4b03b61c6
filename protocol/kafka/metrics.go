package kafka

import (
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/warn"
)

// dropError is why the server closes a connection.
type dropError struct {
	reason  string // one of a few fixed words
	message string
}

func (e *dropError) Error() string { return e.message }

var errIdle = &dropError{"idle", "it was idle"}

func malformed(format string, args ...any) error {
	return &dropError{"malformed", fmt.Sprintf(format, args...)}
}

type metrics struct {
	connections     prometheus.Gauge
	requests, drops *prometheus.CounterVec
	warn.Limiter
}

func newMetrics(registerer prometheus.Registerer, logger *slog.Logger) (*metrics, error) {
	m := &metrics{
		connections: prometheus.NewGauge(prometheus.GaugeOpts{Name: "lakeward_kafka_connections", Help: "Open Kafka connections."}),
		requests:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_kafka_requests_total", Help: "Kafka requests read."}, []string{"api"}),
		drops:       prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_kafka_connections_dropped_total", Help: "Kafka connections that the server closed."}, []string{"reason"}),
		Limiter:     warn.Limiter{Logger: logger},
	}
	if registerer != nil {
		if err := errors.Join(registerer.Register(m.connections), registerer.Register(m.requests), registerer.Register(m.drops)); err != nil {
			return m, fmt.Errorf("registering the Kafka metrics: %w", err)
		}
	}
	return m, nil
}

// dropped ignores the errors of a client that simply went away.
func (m *metrics) dropped(conn net.Conn, err error) {
	drop, ok := errors.AsType[*dropError](err)
	if !ok {
		return
	}
	m.drops.WithLabelValues(drop.reason).Inc()
	if drop != errIdle {
		m.Warn(drop.reason, "closed a Kafka connection", "from", conn.RemoteAddr().String(), "error", err)
	}
}

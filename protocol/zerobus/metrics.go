package zerobus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"

	"lakeward/internal/warn"
)

type metrics struct {
	connections, streams prometheus.Gauge
	messages             prometheus.Counter
	calls, drops         *prometheus.CounterVec
	warn.Limiter
}

func newMetrics(registerer prometheus.Registerer, logger *slog.Logger, connectionsMax int) (*metrics, error) {
	m := &metrics{
		connections: prometheus.NewGauge(prometheus.GaugeOpts{Name: "lakeward_grpc_connections", Help: "Open gRPC connections."}),
		streams:     prometheus.NewGauge(prometheus.GaugeOpts{Name: "lakeward_grpc_streams", Help: "Open calls of EphemeralStream and PersistentStream."}),
		messages:    prometheus.NewCounter(prometheus.CounterOpts{Name: "lakeward_grpc_messages_total", Help: "Ingest messages passed to the WAL."}),
		calls:       prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_grpc_calls_total", Help: "Zerobus calls that have ended."}, []string{"method", "code"}),
		drops:       prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_grpc_connections_dropped_total", Help: "gRPC connections that the server closed."}, []string{"reason"}),
		Limiter:     warn.Limiter{Logger: logger},
	}
	limit := prometheus.NewGauge(prometheus.GaugeOpts{Name: "lakeward_grpc_connections_limit", Help: "The most gRPC connections."})
	limit.Set(float64(connectionsMax))
	var err error
	if registerer != nil {
		for _, c := range []prometheus.Collector{m.connections, limit, m.streams, m.messages, m.calls, m.drops} {
			err = errors.Join(err, registerer.Register(c))
		}
	}
	if err != nil {
		return m, fmt.Errorf("registering the gRPC metrics: %w", err)
	}
	return m, nil
}

// dropped takes one of a few fixed words as the reason.
func (m *metrics) dropped(conn net.Conn, reason, format string, args ...any) {
	m.drops.WithLabelValues(reason).Inc()
	m.Warn(reason, "closed a gRPC connection", "from", conn.RemoteAddr().String(), "error", fmt.Sprintf(format, args...))
}

// ended returns the call's outcome as a status.
func (m *metrics) ended(ctx context.Context, method string, err error) error {
	s := statusOf(err)
	m.calls.WithLabelValues(method, s.Code().String()).Inc()
	// The guard's refusals have a line of their own, which says more.
	if code := s.Code(); code != codes.OK && code != codes.Canceled && code != codes.Unauthenticated && !isPlanned(err) {
		m.Warn(code.String(), "ended a gRPC call", "from", connectionOf(ctx).RemoteAddr().String(), "method", method, "code", code.String(), "error", s.Message())
	}
	return s.Err()
}

package auth

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	attempts *prometheus.CounterVec
	// expiry is a vector without labels, so that it is absent without TLS.
	expiry *prometheus.GaugeVec
}

func newMetrics() *metrics {
	return &metrics{
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_authentications_total", Help: "Credentials that clients presented."}, []string{"login", "outcome"}),
		expiry:   prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "lakeward_tls_certificate_expiry_timestamp_seconds", Help: "When the server's certificate expires."}, nil),
	}
}

func (m *metrics) register(r prometheus.Registerer) error {
	if r == nil {
		return nil
	}
	return errors.Join(r.Register(m.attempts), r.Register(m.expiry))
}

func (m *metrics) attempted(login Login, err error) {
	outcome := "refused"
	if err == nil {
		outcome = "accepted"
	} else if errors.Is(err, ErrUnavailable) {
		outcome = "unavailable"
	}
	m.attempts.WithLabelValues(string(login), outcome).Inc()
}

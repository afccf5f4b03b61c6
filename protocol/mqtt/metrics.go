package mqtt

import (
	"github.com/prometheus/client_golang/prometheus"

	"lakeward/protocol/mqtt/internal/sessions"
)

type metrics struct {
	messages, wills             *prometheus.CounterVec
	accepted, repeated, refused prometheus.Counter
	evictions                   prometheus.Counter
	sessions                    prometheus.GaugeFunc
}

func newMetrics(table *sessions.Table) *metrics {
	outcome := []string{"outcome"}
	m := &metrics{
		messages:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_mqtt_messages_total", Help: "MQTT messages that were accepted, repeated or refused."}, outcome),
		wills:     prometheus.NewCounterVec(prometheus.CounterOpts{Name: "lakeward_mqtt_wills_total", Help: "MQTT wills that fell due, and were accepted or lost."}, outcome),
		evictions: prometheus.NewCounter(prometheus.CounterOpts{Name: "lakeward_mqtt_sessions_evicted_total", Help: "Idle MQTT sessions that were forgotten for want of room."}),
		sessions:  prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "lakeward_mqtt_sessions", Help: "MQTT sessions, connected or not."}, func() float64 { return float64(table.Len()) }),
	}
	m.accepted, m.repeated, m.refused = m.messages.WithLabelValues("accepted"), m.messages.WithLabelValues("repeated"), m.messages.WithLabelValues("refused")
	return m
}

func (m *metrics) all() []prometheus.Collector {
	return []prometheus.Collector{m.messages, m.wills, m.evictions, m.sessions}
}

// count follows the storing of messages.
func (m *metrics) count(messages []message) {
	var accepted, repeated, refused float64
	for i := range messages {
		switch message := &messages[i]; {
		case message.isRelease():
		case message.refusal != nil:
			refused++
		case message.repeat:
			repeated++
		default:
			accepted++
		}
	}
	m.accepted.Add(accepted)
	m.repeated.Add(repeated)
	m.refused.Add(refused)
}

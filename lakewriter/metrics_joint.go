package lakewriter

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// jointGauge shows, for a table's column, the sum of what each attached log says of it.
type jointGauge struct {
	vec *prometheus.GaugeVec

	mu    sync.Mutex
	parts map[series]map[*table]float64
}

type series struct{ table, column string }

func (g *jointGauge) set(t *table, value float64, column string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := series{t.name, column}
	if g.parts[s] == nil {
		g.parts[s] = map[*table]float64{}
	}
	g.parts[s][t] = value
	g.show(s)
}

func (g *jointGauge) drop(t *table, column string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := series{t.name, column}
	delete(g.parts[s], t)
	g.show(s)
}

func (g *jointGauge) show(s series) {
	if len(g.parts[s]) == 0 {
		delete(g.parts, s)
		g.vec.DeleteLabelValues(s.table, s.column)
		return
	}
	var sum float64
	for _, value := range g.parts[s] {
		sum += value
	}
	g.vec.WithLabelValues(s.table, s.column).Set(sum)
}

// retire takes a detached log's part out of the gauge.
func (m tableMetrics) retire(t *table) {
	for _, n := range t.currentProgress().Rescuing {
		m.rescuing.drop(t, n.Column)
	}
}

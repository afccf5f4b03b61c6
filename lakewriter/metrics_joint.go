package lakewriter

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// jointGauge shows, for a table, the sum of what each attached log says of it, up to a most.
type jointGauge struct {
	vec  *prometheus.GaugeVec
	most float64

	mu    sync.Mutex
	parts map[series]map[*table]float64
}

// series is a table's name and, if the gauge has that label, a column's.
type series struct {
	table, column string
	byColumn      bool
}

func seriesOf(t *table, column []string) series {
	if len(column) > 0 {
		return series{t.name, column[0], true}
	}
	return series{table: t.name}
}

func (g *jointGauge) set(t *table, value float64, column ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := seriesOf(t, column)
	if g.parts == nil {
		g.parts = map[series]map[*table]float64{}
	}
	if g.parts[s] == nil {
		g.parts[s] = map[*table]float64{}
	}
	g.parts[s][t] = value
	g.show(s)
}

func (g *jointGauge) drop(t *table, column ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := seriesOf(t, column)
	delete(g.parts[s], t)
	g.show(s)
}

func (g *jointGauge) show(s series) {
	var sum float64
	for _, value := range g.parts[s] {
		sum += value
	}
	switch {
	case !s.byColumn:
		g.vec.WithLabelValues(s.table).Set(min(sum, g.most))
	case len(g.parts[s]) > 0:
		g.vec.WithLabelValues(s.table, s.column).Set(min(sum, g.most))
	default:
		delete(g.parts, s)
		g.vec.DeleteLabelValues(s.table, s.column)
	}
}

// retire takes a detached log's part out of the gauges.
func (m tableMetrics) retire(t *table) {
	m.blocked.drop(t)
	for _, n := range t.currentProgress().Rescuing {
		m.rescuing.drop(t, n.Column)
	}
}

package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Interval is how often a gauge should be read.
const Interval = time.Second

// Usage is what a node has in use just now.
type Usage struct {
	State State
	// CPU is all the processor time that it has had, on so many cores.
	CPU   time.Duration
	Cores int
	// Memory and Backlog are shares of their budgets.
	Memory, Backlog float64
}

// Gauge smooths a node's load and sheds its connections. One goroutine uses it.
type Gauge struct {
	roster               *Roster
	read                 time.Time
	used                 time.Duration
	cpu, memory, backlog average
	shedder              shedder
}

// NewGauge starts measuring, from the processor time that has been used so far.
func NewGauge(roster *Roster, used time.Duration, seed uint64) *Gauge {
	return &Gauge{roster: roster, read: time.Now(), used: used, shedder: shedder{random: rand.New(rand.NewPCG(seed, 0))}}
}

// Read returns the node's report, and how many connections it has dismissed for being hotter than its peers.
func (g *Gauge) Read(u Usage, peers []Report) (report Report, shed int) {
	now := time.Now()
	elapsed := now.Sub(g.read)
	total, flows := g.roster.sample(elapsed)
	smooth := func(a *average, amount float64) float64 {
		return math.Round(1000*share(a.add(amount, elapsed, longMemory))) / 1000
	}
	report = Report{
		BytesPerSecond: int64(total.smooth), Connections: len(flows), CPU: smooth(&g.cpu, (u.CPU-g.used).Seconds()/float64(u.Cores)),
		Memory: smooth(&g.memory, u.Memory*elapsed.Seconds()), Backlog: smooth(&g.backlog, u.Backlog*elapsed.Seconds()),
	}
	g.read, g.used = now, u.CPU

	peers = slices.DeleteFunc(slices.Clone(peers), func(p Report) bool { return p.State != Ready })
	report.State, report.Weight = u.State, report.weigh(peers)
	chosen := g.shedder.choose(now, report, peers, flows, total.recent)
	g.roster.dismiss(chosen)
	return report, len(chosen)
}

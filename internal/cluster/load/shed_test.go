package load

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var seeds = flag.Int("seeds", 2, "how many seeds each simulation of shedding runs")

const megabyte = 1e6

// pool runs real gauges and rosters on a fake clock. Reports reach peers three seconds late,
// rates wobble by a fifth, and a dismissed client takes a second to move.
type pool struct {
	random  *rand.Rand
	nodes   []*simulatedNode
	clients []*client
	balance func(*pool, *client) *simulatedNode
	moves   int
	// heard is what the nodes had published in each of the last seconds.
	heard [3][]Report
}

type simulatedNode struct {
	roster            Roster
	gauge             *Gauge
	usage             Usage
	report, published Report
}

type client struct {
	rate      float64
	node      *simulatedNode
	listed    *Connection
	dismissed atomic.Bool
	moves     int
}

func atRandom(p *pool, _ *client) *simulatedNode { return p.nodes[p.random.IntN(len(p.nodes))] }

func sticky(_ *pool, c *client) *simulatedNode { return c.node }

// byWeight is HAProxy's leastconn.
func byWeight(p *pool, _ *client) *simulatedNode {
	cost := func(n *simulatedNode) float64 { return float64(n.roster.Len()+1) / float64(max(n.report.Weight, 1)) }
	return slices.MinFunc(p.nodes, func(a, b *simulatedNode) int { return int(math.Copysign(1, cost(a)-cost(b))) })
}

func simulate(t *testing.T, name string, balance func(*pool, *client) *simulatedNode, test func(*testing.T, *pool)) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprintf("%s/%d", name, seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, &pool{random: rand.New(rand.NewPCG(seed, 1)), balance: balance}) })
		})
	}
}

func (p *pool) addNode(rates ...float64) *simulatedNode {
	n := &simulatedNode{usage: Usage{State: Ready, Cores: 1}}
	n.gauge = NewGauge(&n.roster, 0, p.random.Uint64())
	p.nodes = append(p.nodes, n)
	for _, rate := range rates {
		c := &client{rate: rate}
		p.clients = append(p.clients, c)
		c.connect(n)
	}
	return n
}

// mixed returns rates that differ fourfold and have the given sum.
func (p *pool) mixed(count int, sum float64) []float64 {
	rates, total := make([]float64, count), 0.0
	for i := range rates {
		rates[i] = 1 + 3*p.random.Float64()
		total += rates[i]
	}
	for i := range rates {
		rates[i] *= sum / total
	}
	return rates
}

func (c *client) connect(n *simulatedNode) {
	c.node, c.listed = n, n.roster.Add(func() { c.dismissed.Store(true) })
}

func (p *pool) run(d time.Duration) {
	for range d / Interval {
		time.Sleep(Interval)
		var reports []Report
		for _, n := range p.nodes {
			if n.report.Outdates(n.published) {
				n.published = n.report
			}
			reports = append(reports, n.published)
		}
		p.heard = [3][]Report{p.heard[1], p.heard[2], reports}
		for _, c := range p.clients {
			c.listed.Count(int(c.rate * (0.8 + 0.4*p.random.Float64())))
			if c.dismissed.Swap(false) {
				c.listed.Remove()
				c.connect(p.balance(p, c))
				c.moves++
				p.moves++
			}
		}
		for i, n := range p.nodes {
			peers := slices.Clone(p.heard[0])
			if i < len(peers) {
				peers = slices.Delete(peers, i, i+1)
			}
			n.report, _ = n.gauge.Read(n.usage, peers)
		}
		synctest.Wait()
	}
}

// share is 1 for a node that takes just its part.
func (p *pool) share(n *simulatedNode) float64 {
	var own, all float64
	for _, c := range p.clients {
		if all += c.rate; c.node == n {
			own += c.rate
		}
	}
	return own / all * float64(len(p.nodes))
}

func (p *pool) expectStill(t *testing.T, d time.Duration) {
	t.Helper()
	before := p.moves
	if p.run(d); p.moves != before {
		t.Errorf("%d connections moved in %v", p.moves-before, d)
	}
}

func TestNewNodesTakeTheirShareWithinAMinuteAndThePoolSettles(t *testing.T) {
	for name, balance := range map[string]func(*pool, *client) *simulatedNode{"weighted": byWeight, "random": atRandom} {
		for _, size := range [][2]int{{1, 2}, {1, 4}, {3, 4}, {7, 8}} {
			simulate(t, fmt.Sprintf("%s/%d to %d", name, size[0], size[1]), balance, func(t *testing.T, p *pool) {
				for range size[0] {
					p.addNode(p.mixed(40, 40*megabyte)...)
				}
				p.expectStill(t, 20*time.Second)
				for len(p.nodes) < size[1] {
					p.addNode()
				}
				p.run(time.Minute)
				for i, n := range p.nodes {
					if share := p.share(n); share < 0.6 || share > 1.4 {
						t.Errorf("node %d has %.2f of its share", i, share)
					}
				}
				p.run(2 * time.Minute)
				if p.moves > 2*len(p.clients) {
					t.Errorf("%d connections moved %d times", len(p.clients), p.moves)
				}
				p.expectStill(t, 2*time.Minute)
			})
		}
	}
}

func TestWhatIsLeftAlone(t *testing.T) {
	for name, arrange := range map[string]func(*pool){
		"a light pool":         func(p *pool) { p.addNode(p.mixed(40, 200_000)...); p.addNode() },
		"a small difference":   func(p *pool) { p.addNode(p.mixed(40, 12*megabyte)...); p.addNode(p.mixed(40, 8*megabyte)...) },
		"one heavy connection": func(p *pool) { p.addNode(50*megabyte, 100, 100, 0); p.addNode(100); p.addNode() },
		"three on two nodes":   func(p *pool) { p.addNode(9*megabyte, 9*megabyte); p.addNode(9 * megabyte) },
		"a lone node":          func(p *pool) { p.addNode(p.mixed(40, 90*megabyte)...).usage.Memory = 1 },
		"a draining peer":      func(p *pool) { p.addNode(p.mixed(40, 9*megabyte)...); p.addNode().usage.State = Draining },
		"pinned connections": func(p *pool) {
			p.addNode(p.mixed(40, 9*megabyte)...)
			p.addNode()
			for _, c := range p.clients {
				c.listed.Pin()
			}
		},
		"a short burst": func(p *pool) {
			p.addNode(p.mixed(40, 10*megabyte)...)
			p.addNode(p.mixed(40, 10*megabyte)...)
			p.run(30 * time.Second)
			for _, c := range p.clients[:40] {
				c.listed.Count(int(12 * c.rate))
			}
		},
	} {
		simulate(t, name, atRandom, func(t *testing.T, p *pool) {
			arrange(p)
			p.expectStill(t, 2*time.Minute)
		})
	}
}

func TestAHeavyConnectionStaysAndItsNeighboursLeave(t *testing.T) {
	simulate(t, "random", atRandom, func(t *testing.T, p *pool) {
		hot := p.addNode(append([]float64{30 * megabyte}, p.mixed(20, 10*megabyte)...)...)
		p.addNode(p.mixed(20, 10*megabyte)...)
		if p.run(5 * time.Minute); p.clients[0].moves > 0 || p.share(hot) > 1.35 {
			t.Errorf("it moved %d times, and its node has %.2f of its share", p.clients[0].moves, p.share(hot))
		}
	})
}

func TestAStrainedNodeShedsAtTheSameRate(t *testing.T) {
	simulate(t, "weighted", byWeight, func(t *testing.T, p *pool) {
		strained := p.addNode(p.mixed(40, 10*megabyte)...)
		strained.usage.Backlog = 1
		p.addNode(p.mixed(40, 10*megabyte)...)
		if p.run(time.Minute); p.share(strained) > 0.85 {
			t.Errorf("it has %.2f of its share", p.share(strained))
		}
	})
}

func TestSheddingGivesUpIfConnectionsComeBack(t *testing.T) {
	simulate(t, "sticky", sticky, func(t *testing.T, p *pool) {
		p.addNode(p.mixed(8, 10*megabyte)...)
		p.addNode()
		// Without rests there would be 450 rounds of two.
		if p.run(30 * time.Minute); p.moves == 0 || p.moves > 30 {
			t.Errorf("%d moves", p.moves)
		}
		p.balance = byWeight
		fresh := p.addNode()
		if p.run(time.Minute); p.share(fresh) == 0 {
			t.Error("the rest outlasted a change of the pool")
		}
	})
}

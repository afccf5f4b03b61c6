//go:build interop && linux

package cluster

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

// A scenario leaves a pool with the nodes that it found, all ready.
type scenario struct {
	name string
	run  func(*traffic)
}

// live runs scenarios one after another, under the same producers, and then checks the table.
func live(tr *traffic, scenarios ...scenario) (lanes map[string]int) {
	for _, s := range scenarios {
		start := time.Now()
		tr.t.Logf("%s %s", start.Format(time.TimeOnly), s.name)
		s.run(tr)
		tr.awaitReady()
		tr.flow()
		tr.t.Logf("took %.0f s; the slowest acknowledgements: %v", time.Since(start).Seconds(), tr.longestWaits(start))
	}
	return tr.finish()
}

func wantMoves(t *testing.T, lanes map[string]int) {
	t.Helper()
	for name, count := range lanes {
		if count < 2 {
			t.Errorf("%s never left its first lane", name)
		}
	}
}

func TestInteropPoolOnASharedDirectory(t *testing.T) {
	t.Parallel()
	p := newPool(t, layout{directory: true, flags: quick()})
	p.grow(2)
	scenarios := []scenario{{"kill -9 with the disk deleted", kills(sized(1, 4))}}
	if *full {
		scenarios = append(scenarios, scenario{"a rolling restart", rollingRestart}, scenario{"a node stopped past its lease", pause})
	}
	wantMoves(t, live(p.send(sized(allClients[1:], allClients)...), scenarios...))
}

func TestInteropOneNodeWithoutEtcdLosesItsDisk(t *testing.T) {
	t.Parallel()
	p := newPool(t, layout{alone: true, flags: frugal})
	p.grow(1)
	live(p.send(sized(allClients[1:], allClients)...), scenario{"kill -9 with the disk deleted", func(tr *traffic) {
		for range sized(2, 10) {
			linger(tr)
			tr.nodes[0].kill()
			tr.grow(1)
			tr.flow()
		}
	}})
}

// linger lets traffic run for a while, so that a fault comes at any point of a commit's cycle.
func linger(tr *traffic) {
	tr.flowSince(time.Now().Add(rand.N(sized(300*time.Millisecond, 2*time.Second))))
}

func rollingRestart(tr *traffic) {
	for _, n := range tr.live() {
		if *full {
			tr.gather(n)
		}
		stop(n)
		n.start()
		tr.awaitReady()
		tr.flow()
	}
}

func kills(count int) func(*traffic) {
	return func(tr *traffic) {
		for i := range count {
			// Every other successor comes while the dead node's lease still runs.
			tr.t.Logf("acknowledged again after: %v", kill(tr, tr.live()[i%len(tr.live())], i%2 == 1))
		}
	}
}

// kill replaces the node that has all producers, and returns how long each was held up.
func kill(tr *traffic, n *node, replaceAtOnce bool) waits {
	tr.gather(n)
	linger(tr)
	moment := time.Now()
	n.kill()
	dead := time.Now()
	if replaceAtOnce {
		n.start()
	}
	took := tr.flowSince(dead)
	for name := range took {
		took[name] += dead.Sub(moment)
	}
	if !replaceAtOnce {
		n.start()
	}
	return took
}

func pause(tr *traffic) {
	n := tr.nodes[0]
	tr.gather(n)
	n.signal(syscall.SIGSTOP)
	// Its producers get on only when another node has taken its lane.
	tr.t.Logf("acknowledged again after: %v", tr.flowSince(time.Now().Add(5*pace)))
	tr.flowSince(time.Now().Add(lease() / 4))
	n.signal(syscall.SIGCONT)
	comeBack(tr, n)
}

// comeBack shows that a node which was given up serves again, unaided.
func comeBack(tr *traffic, n *node) {
	tr.flowSince(time.Now().Add(lease() / 4))
	tr.gather(n)
}

//go:build interop && linux

package cluster

import (
	"testing"
	"time"

	"lakeward/internal/cluster/clustertest"
)

func TestInteropPoolUnderLoad(t *testing.T) {
	t.Parallel()
	p := newPool(t, layout{etcd: clustertest.Options{TLS: true, Credentials: true}, flags: quick()})
	p.grow(1)
	wantMoves(t, live(p.send(allClients...),
		scenario{"1 to 4 to 1 nodes", outAndIn},
		scenario{"3 nodes", func(tr *traffic) { tr.grow(3) }},
		scenario{"a rolling restart", rollingRestart},
		scenario{"kill -9 with the disk deleted", kills(sized(3, 20))},
		scenario{"a node stopped past its lease", pause},
		scenario{"a node cut off from etcd", func(tr *traffic) { partition(tr, tr.nodes[1], tr.nodes[1].toEtcd) }},
		scenario{"a node cut off from the store", func(tr *traffic) { partition(tr, tr.nodes[2], tr.nodes[2].toStore) }},
		scenario{"etcd restarted", etcdOutages},
	))
}

func outAndIn(tr *traffic) {
	tr.grow(nodesMax)
	// The producers are too few to heat a node, so their connections are cut to spread them.
	tr.front.tell(tr.nodes[0], "shutdown sessions server @")
	tr.flow()
	for i := nodesMax - 1; i > 0; i-- {
		if *full || i == nodesMax-1 {
			tr.gather(tr.nodes[i])
		}
		linger(tr)
		stop(tr.nodes[i])
		tr.flow()
	}
}

func partition(tr *traffic, n *node, network *relay) {
	tr.gather(n)
	n.note("cut off")
	network.cut()
	start := time.Now()
	tr.await(n.name+" to fail /readyz", func() bool { return !n.ready() })
	tr.flowSince(time.Now().Add(lease() / 2))
	tr.t.Logf("the slowest acknowledgements while it was cut off: %v", tr.longestWaits(start))
	n.note("mended")
	network.mend()
	comeBack(tr, n)
}

func etcdOutages(tr *traffic) {
	if *full {
		tr.etcd.Restart()
		tr.flowSince(time.Now().Add(lease()))
	}
	tr.etcd.Stop()
	for _, n := range tr.live() {
		tr.await(n.name+" to doubt its lease", func() bool { return !n.ready() })
	}
	tr.etcd.Start()
	// A move needs etcd.
	tr.gather(tr.nodes[0])
}

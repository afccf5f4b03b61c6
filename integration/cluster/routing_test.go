//go:build interop && linux

package cluster

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// heavy is a producer of so many kB/s. Only bytes on the wire heat a node, so it does not compress.
func heavy(name string, kilobytes int, options ...kgo.Opt) client {
	const interval = 100 * time.Millisecond
	return namedFranzGo(name, interval, strings.Repeat(" ", kilobytes*100), append(options, kgo.ProducerBatchCompression(kgo.NoCompression()))...)
}

// straightTo goes around the balancer, whose address the nodes advertise.
func straightTo(n *node) kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, n.kafka())
	})
}

func TestInteropNewStreamsAvoidAHotNode(t *testing.T) {
	t.Parallel()
	const streams = 30
	p := newPool(t, layout{direct: true, flags: frugal})
	p.grow(3)
	hot := p.nodes[0]
	tr := p.send(heavy("hot", 3000, straightTo(hot)))
	p.await("the hot node's weight to fall", func() bool {
		return 3*p.front.weight(hot) < min(p.front.weight(p.nodes[1]), p.front.weight(p.nodes[2]))
	})

	const quiet = "quiet"
	for range streams {
		must(t, newFranzGo(p).ProduceSync(patient(t), &kgo.Record{Topic: quiet, Value: []byte(`{"n":1}`)}).FirstErr())
	}
	var landed []float64
	for _, n := range p.live() {
		landed = append(landed, n.metric(acknowledgedRecords+`{table="`+quiet+`"}`))
	}
	t.Logf("%d new streams landed as %v, the first node being hot", streams, landed)
	// An even spread would give it a third.
	if landed[0] > streams/5 || landed[0]+landed[1]+landed[2] != streams {
		t.Error("they did not avoid it")
	}
	tr.finish()
}

func TestInteropANewNodeTakesItsShare(t *testing.T) {
	t.Parallel()
	takeShare(t, sized(1, 3))
}

// takeShare adds a node to a busy pool, and returns how long after its start it
// has three quarters of an even share. No producer connects unless it is shed.
func takeShare(t testing.TB, nodes int) time.Duration {
	p := newPool(t, layout{direct: true, flags: frugal})
	p.grow(nodes)
	var clients []client
	for i := range 8 * nodes {
		clients = append(clients, heavy(fmt.Sprint("heavy-", i), 100))
	}
	tr, start := p.send(clients...), time.Now()
	p.grow(nodes + 1)
	newcomer := p.nodes[nodes]
	var share float64
	for share < 0.75/float64(nodes+1) {
		if time.Since(start) > patience {
			t.Fatalf("the new node has %.2f of the records", share)
		}
		own, all := newcomer.metric(acknowledgedRecords), p.total(acknowledgedRecords)
		tr.flowSince(time.Now().Add(2 * time.Second))
		share = (newcomer.metric(acknowledgedRecords) - own) / (p.total(acknowledgedRecords) - all)
	}
	took := time.Since(start)
	t.Logf("after %.0f s, node %d has %.2f of the records; %.0f connections were shed", took.Seconds(), nodes+1, share, p.total("lakeward_connections_shed_total"))
	tr.finish()
	return took
}

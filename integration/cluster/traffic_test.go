//go:build interop && linux

package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// traffic is a pool's producers, which all send to one table.
type traffic struct {
	*pool
	producers []*producer
}

func (p *pool) send(clients ...client) *traffic {
	p.t.Helper()
	tr := &traffic{pool: p}
	for _, start := range clients {
		tr.producers = append(tr.producers, start(p))
	}
	tr.flow()
	return tr
}

// flow waits until every producer has a record acknowledged that it has not sent yet.
func (tr *traffic) flow() {
	tr.t.Helper()
	tr.flowSince(time.Now())
}

// flowSince returns how long after a moment each producer was first acknowledged a record
// that it sent after that moment.
func (tr *traffic) flowSince(moment time.Time) waits {
	tr.t.Helper()
	took, reported := waits{}, time.Now()
	for _, p := range tr.producers {
		tr.await(p.name+" to be acknowledged", func() bool {
			receipts := tr.receipts(p)
			if time.Since(reported) > 15*time.Second && len(receipts) > 0 {
				last := receipts[len(receipts)-1]
				tr.t.Logf("%s is slow: %.1f s ago, it was acknowledged record %d after %.1f s", p.name, time.Since(last.acknowledged).Seconds(), len(receipts), last.acknowledged.Sub(last.sent).Seconds())
				reported = time.Now()
			}
			i := slices.IndexFunc(receipts, func(r receipt) bool { return r.sent.After(moment) })
			if i >= 0 {
				took[p.name] = receipts[i].acknowledged.Sub(moment)
			}
			return i >= 0
		})
	}
	return took
}

// receipts fails the test if the producer has seen a send fail.
func (tr *traffic) receipts(p *producer) []receipt {
	tr.t.Helper()
	receipts, failures := p.outcomes()
	if len(failures) > 0 {
		tr.t.Fatalf("%s saw %d sends fail, the first with: %s", p.name, len(failures), failures[0])
	}
	return receipts
}

// longestWaits is each producer's slowest acknowledgement since a moment.
func (tr *traffic) longestWaits(since time.Time) waits {
	longest := waits{}
	for _, p := range tr.producers {
		for _, r := range tr.receipts(p) {
			if r.sent.After(since) {
				longest[p.name] = max(longest[p.name], r.acknowledged.Sub(r.sent))
			}
		}
	}
	return longest
}

// waits are by producer.
type waits map[string]time.Duration

func (w waits) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(w)) {
		parts = append(parts, fmt.Sprintf("%s %.2f s", name, w[name].Seconds()))
	}
	return strings.Join(parts, ", ")
}

// gather moves every producer to one node, so that what happens to it next happens to them all.
func (tr *traffic) gather(n *node) {
	tr.t.Helper()
	tr.awaitReady()
	undo, before := tr.front.only(n), n.metric(acknowledgedRecords)
	tr.flow()
	tr.await(n.name+" to acknowledge", func() bool { return n.metric(acknowledgedRecords) != before })
	undo()
	tr.awaitReady()
}

// finish ends the producers, and checks the table as checkTable does.
func (tr *traffic) finish() (lanes map[string]int) {
	tr.t.Helper()
	want := map[string]expected{}
	for _, p := range tr.producers {
		sent := p.finish()
		if acknowledged := len(tr.receipts(p)); acknowledged != sent {
			tr.t.Errorf("%s sent %d records, and %d were acknowledged", p.name, sent, acknowledged)
		}
		want[p.name] = expected{sent, p.ordered}
	}
	return tr.checkTable(want)
}

//go:build interop && linux

package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakeward/internal/readers"
)

// expected are a producer's records, which are numbered from 0.
type expected struct {
	count   int
	ordered bool
}

// checkTable ends the nodes. The table must have each record once, in its producer's
// order. It returns how many lanes each producer has been through, one after another.
func (p *pool) checkTable(want map[string]expected) (lanes map[string]int) {
	t := p.t
	t.Helper()
	// A dead node's lane is drained by the others in their own time.
	for deadline, short := time.Now().Add(patience/3), true; short && time.Now().Before(deadline); {
		p.await("the backlog to be committed", func() bool { return p.total("lakeward_wal_backlog_records") == 0 })
		found := p.read()
		short = slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(name string) bool { return len(found[name].N) < want[name].count })
	}
	// A record that is stored twice can be the last to be committed.
	p.stop()
	found, total := p.read(), 0
	lanes = map[string]int{}
	for name, records := range want {
		if err := found[name].check(records); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		total += len(found[name].N)
		lanes[name] = len(slices.Compact(found[name].Lane))
		delete(found, name)
	}
	if len(found) > 0 {
		t.Errorf("the table has rows of %v", slices.Collect(maps.Keys(found)))
	}
	t.Logf("delta-rs read %d rows; lanes in turn: %v", total, lanes)
	return lanes
}

// rows are one producer's, by _meta.ingested_at and _meta.offset.
type rows struct{ N, Lane []int }

func (r rows) check(want expected) error {
	sent := want.count
	counts := make([]int, sent)
	for _, n := range r.N {
		if n >= sent {
			return fmt.Errorf("the table has record %d, of %d that were sent", n, sent)
		}
		counts[n]++
	}
	if n := slices.IndexFunc(counts, func(count int) bool { return count != 1 }); n >= 0 {
		return fmt.Errorf("the table has record %d %d times, and %d rows for %d records", n, counts[n], len(r.N), sent)
	}
	for i, n := range r.N {
		if want.ordered && n != i {
			return fmt.Errorf("row %d is record %d, from lane %d", i, n, r.Lane[i])
		}
	}
	return nil
}

// read has delta-rs read the table, by producer.
func (p *pool) read() (found map[string]rows) {
	p.t.Helper()
	var complaints strings.Builder
	cmd := readers.Command(patient(p.t), p.t, "testdata/read.py", p.lake+"/"+table)
	cmd.Env, cmd.Stderr = environment(p.storeVariables()...), &complaints
	out, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("delta-rs: %v\n%s", err, &complaints)
	}
	must(p.t, json.Unmarshal(out, &found))
	return found
}

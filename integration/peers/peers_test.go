//go:build interop && linux

package peers

import (
	"flag"
	"fmt"
	"os"
	"testing"
)

var (
	scale      = flag.Float64("scale", 1, "multiply every run's rows and seconds by this")
	roundCount = flag.Int("rounds", 3, "how many turns each contender takes")
	publish    = flag.Bool("publish", false, "store the results in docs/, and rewrite the tables and plots there")
	draft      = flag.String("draft", "", "without -publish: a folder that keeps the results, the page and the plots")
)

// sections run in this order. Memory is first because a JVM keeps what it has once
// needed, and Freshness is last because Spark's planner is the slowest to warm up.
var sections = []struct {
	name    string
	measure func(*sitting)
}{
	{memory, measureMemory},
	{sustained, measureSustained},
	{formats, measureFormats},
	{variants, measureVariants},
	{doors, measureDoors},
	{acknowledgement, measureAcknowledgement},
	{consuming, measureConsuming},
	{producers, measureProducers},
	{freshness, measureFreshness},
}

func BenchmarkPeers(b *testing.B) {
	if *scale <= 0 || *roundCount < 1 || *publish && *roundCount < 3 {
		b.Fatal("-scale must be above 0, and -rounds at least 1, or 3 with -publish")
	}
	out := published
	if !*publish {
		out = draftOf(b, *draft)
	}
	r := newRig(b, plan{scale: *scale, rounds: *roundCount, docs: out})
	for _, each := range sections {
		b.Run(each.name, func(b *testing.B) {
			for b.Loop() {
				each.measure(r.sit(b, each.name))
			}
		})
	}
	out.rewrite(b)
	all, err := readResults(out.results())
	must(b, err)
	// A benchmark's log is cut after ten lines.
	fmt.Print("\n", targetsTable(all))
}

// TestInteropBenchmarkRuns keeps the benchmark working. Its figures mean nothing.
func TestInteropBenchmarkRuns(t *testing.T) {
	out := draftOf(t, "")
	r := newRig(t, plan{scale: 0.002, rounds: 1, docs: out, sample: true})
	for _, each := range sections {
		t.Run(each.name, func(t *testing.T) { each.measure(r.sit(t, each.name)) })
	}
	out.rewrite(t)
	out.check(t)
	all, err := readResults(out.results())
	must(t, err)
	for name, table := range tables {
		if table(all) == notMeasured {
			t.Errorf("the table %q is empty", name)
		}
	}
}

// draftOf puts a copy of the page in dir, or in a temporary folder. Results that are there stay.
func draftOf(tb testing.TB, dir string) docs {
	tb.Helper()
	if dir == "" {
		dir = tb.TempDir()
	}
	out := docs(dir)
	page, err := os.ReadFile(published.page())
	must(tb, err)
	must(tb, os.MkdirAll(out.figures(), 0o750))
	must(tb, os.WriteFile(out.page(), page, 0o600))
	if _, err := os.Stat(out.results()); err != nil {
		must(tb, results{}.write(out.results()))
	}
	return out
}

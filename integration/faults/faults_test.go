package faults

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"lakeward/internal/readers"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed")
	seedCount = flag.Uint64("seeds", defaultSeeds(), "how many seeds to run")
)

// runsAtOnce is more than the cores, since a run mostly waits for its timers.
const runsAtOnce = 6

// everyFault must have happened once enough seeds have run.
var everyFault = []string{
	"power loss", "crash in a data call", "crash in a data sync call", "crash in a lake call", "crash in a lake sync call",
	"failed data call", "failed lake call", "slow sync", "torn write", "put that landed but failed", "put that landed late",
	"lost race", "lost acknowledgement", "request on an abandoned connection", "clock stepped back",
	"transaction: commit", "transaction: abort", "transaction: crash", "late end", "zombie's commit",
	"consumer: out of range", "consumer: marker", "consumer: record of an open transaction that aborted", "consumer: resumed from a committed offset",
	"overwrite", "repair: sent records again", "repair: cut short",
	"upkeep: compaction", "upkeep: vacuum", "upkeep: log clean-up", "upkeep: orphans",
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPromisesHoldUnderFaults(t *testing.T) {
	faults := &tally{counts: map[string]int{}}
	var next atomic.Uint64
	var runners sync.WaitGroup
	for range runsAtOnce {
		runners.Go(func() {
			for i := next.Add(1); i <= *seedCount && !t.Failed(); i = next.Add(1) {
				seed := *firstSeed + i - 1
				r := newRun(seed, faults)
				if err := r.play(); err != nil {
					t.Errorf("seed %d: %v\n%s\nagain: go test ./integration/faults -run Promises -seed %d -seeds 1 -count 50",
						seed, err, strings.Join(r.story, "\n"), seed)
				}
			}
		})
	}
	runners.Wait()
	if faults.report(t); *seedCount >= 100 {
		faults.require(t, everyFault)
	}
}

func (t *tally) report(test *testing.T) {
	for _, fault := range slices.Sorted(maps.Keys(t.counts)) {
		test.Logf("%8d %s", t.counts[fault], fault)
	}
}

func (t *tally) require(test *testing.T, every []string) {
	missing := slices.DeleteFunc(slices.Clone(every), func(fault string) bool { return t.counts[fault] > 0 })
	if len(missing) > 0 && !test.Failed() {
		test.Errorf("no seed had these faults: %q", missing)
	}
}

// The checker finds a table's files with our own log reader; delta-rs must find the same rows.
func TestDeltaRSReadsWhatTheCheckerRead(t *testing.T) {
	var dirs []string
	var want strings.Builder
	for seed := range uint64(8) {
		r := newRun(seed, &tally{counts: map[string]int{}})
		if err := r.play(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		lake := filepath.Join(t.TempDir(), "lake")
		if _, err := vfs.Clone(r.lake, vfs.Default, lakeDir, lake); err != nil {
			t.Fatal(err)
		}
		logs, _ := fs.Glob(os.DirFS(lake), "*/_delta_log")
		for _, log := range logs {
			name, _, _ := strings.Cut(log, "/")
			rows, err := r.readTable(name)
			if err != nil {
				t.Fatal(err)
			}
			slices.SortFunc(rows, func(a, b row) int { return int(a.Meta.Offset - b.Meta.Offset) })
			for _, row := range rows {
				fmt.Fprintln(&want, len(dirs), row.Meta.Offset, row.Meta.Key)
			}
			dirs = append(dirs, filepath.Join(lake, name))
		}
	}
	if got := string(readers.Run(t, "testdata/keys.py", dirs...)); got != want.String() || got == "" {
		t.Errorf("delta-rs read\n%s\nand the checker\n%s", got, &want)
	}
}

package faults

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/internal/config"
)

// failuresMax ends a run whose seeds keep failing.
const failuresMax = 5

var (
	poolSeedCount = flag.Uint64("pool-seeds", defaultSeeds()/3, "how many seeds to run with a pool")
	tracing       = flag.Bool("trace", false, "tell a failing pool's puts, swaps and log lines too")
)

// commonPoolFaults must have happened in 100 seeds.
var commonPoolFaults = []string{
	"kill -9", "start after a lost disk", "scaling in", "scaling out", "one node without etcd", "skewed clock",
	"node " + string(paused), "node " + string(deceived), "node " + string(cutFromEtcd), "node " + string(cutFromStore), "node " + string(cutFromPeers),
	"takeover", "node that lost its lane and went on", "segment that met another's seal", "commit that met another's commit",
	"late: put of segment", "late: deletion of segment", "landed but failed: put of segment", "deletion of snapshot",
	"etcd: failed call", "etcd: late write", "etcd: write that landed but failed", "call to a peer that failed, and arrived",
	"move", "lost acknowledgement", "original racing its retry on another node", "repeated idempotency key", "stream resumed beyond its acknowledgements",
	"rejected record",
}

// rarePoolFaults must have happened in 2,000 seeds.
func rarePoolFaults() []string {
	faults := []string{
		"start on an old disk", "second node without etcd", "clock stepped back", "etcd: restart", "node " + string(slowToDelete), "etcd: watch that lagged",
		"late: put of seal", "late: put of claim", "late: put of floor", "late: put of commit", "late: put of key",
		"landed but failed: put of seal", "landed but failed: put of commit", "seal that met another's segment", "claim that met another's claim",
		"move that lost its swap", "two nodes inferring different types",
		"upkeep: compaction", "upkeep: vacuum", "upkeep: log clean-up", "upkeep: orphans",
	}
	for _, step := range slices.Concat(moveSteps, takeoverSteps, ownerSteps) {
		for _, e := range []effect{dies, pauses, stalls, fails} {
			faults = append(faults, string(e)+" "+step)
		}
	}
	return faults
}

func TestPoolKeepsPromisesUnderFaults(t *testing.T) {
	defaults, err := config.FromArgs("--data="+dataDir, "--lake="+lakeDir, "--durability=lake")
	if err != nil {
		t.Fatal(err)
	}
	// A seed leaves little behind, so the collector would run all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(768 << 20))
	faults := &tally{counts: map[string]int{}}
	var current atomic.Uint64
	defer watch(&current)()
	// Libraries keep channels in sync.Pools, and those must not leave the bubble. Two collections empty them.
	defer func() { runtime.GC(); runtime.GC() }()
	synctest.Test(t, func(t *testing.T) {
		for seed, failures := *firstSeed, 0; seed < *firstSeed+*poolSeedCount && failures < failuresMax; seed++ {
			current.Store(seed)
			p := newPool(seed, faults, *defaults)
			if err := p.play(); err != nil {
				failures++
				t.Errorf("seed %d: %v\n%s\nagain: go test ./integration/faults -run Pool -seed %d -pool-seeds 1 -count 20 -trace",
					seed, err, strings.Join(p.story, "\n"), seed)
			}
		}
	})
	if faults.report(t); *poolSeedCount >= 100 {
		faults.require(t, commonPoolFaults)
	}
	if *poolSeedCount >= 2000 {
		faults.require(t, rarePoolFaults())
	}
}

// watch ends the process, with every stack, if the seed stays the same for long by the real clock.
func watch(seed *atomic.Uint64) (stop func()) {
	ticker, stopped := time.NewTicker(patience), make(chan struct{})
	go func() {
		for last := ^uint64(0); ; {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			now := seed.Load()
			if now == last {
				debug.SetTraceback("all")
				panic(fmt.Sprintf("seed %d hangs: the fake clock stands still while a goroutine spins, or waits for a mutex whose holder waits for the store, etcd or a peer", now))
			}
			last = now
		}
	}()
	return func() { ticker.Stop(); close(stopped) }
}

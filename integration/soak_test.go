//go:build interop && linux

package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	soakDuration = flag.Duration("soak", 6*time.Second, "how long TestInteropSoak samples the server; restarts and the last check come on top")
	soakSeed     = flag.Uint64("soak-seed", 0, "the seed of its kills, batches and disconnections (default: a random one)")
)

// soakFlags make every budget and retention small, so that what is bounded reaches its bound early.
var soakFlags = []string{
	"--memory=64MiB", "--disk=256MiB", "--retention-bytes=2MiB", "--file-retention=1m", "--log-retention=2m",
	"--columns=producer string, n long, price decimal(20,2), text string",
}

// soak is clients of every door, and the lives of the server that they outlast.
// Only the test's goroutine starts, samples and ends a server.
type soak struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	began  time.Time
	// dir holds the data directory, the lake and the logs. It is kept if the test fails.
	dir string

	*server
	// doors is the first life. The later ones take its addresses.
	doors        *server
	kills, stops int
	serverCPU    time.Duration

	producers []*soakProducer
	clients   []*soakClient
	running   sync.WaitGroup
	ending    atomic.Bool

	// The run has three parts: short lives, one long life, and the same short lives again.
	early, long, late []soakSample
	verdicts          []string
}

func TestInteropSoak(t *testing.T) {
	t.Parallel()
	k := newSoak(t)
	k.startProducers()
	k.startReaders()

	third := *soakDuration / 3
	lives := k.shortLives(third)
	k.liveThrough(lives, &k.early)
	k.liveThrough([]time.Duration{third}, &k.long)
	k.liveThrough(lives, &k.late)

	k.awaitClients()
	k.ending.Store(true)
	k.await("the last acknowledgements", func() bool {
		return t.Failed() || !slices.ContainsFunc(k.producers, func(p *soakProducer) bool { return !p.finished.Load() })
	})
	k.stop()
	k.bury()
	k.judgeRecords()
}

func newSoak(t *testing.T) *soak {
	dir, err := os.MkdirTemp("", "lakeward-soak-") //nolint:usetesting // A failed run keeps it.
	must(t, err)
	k := &soak{t: t, seed: *soakSeed, began: time.Now(), dir: dir}
	if k.seed == 0 {
		k.seed = 1 + rand.Uint64N(1e6)
	}
	k.random = rand.New(rand.NewPCG(k.seed, 0))
	t.Logf("seed %d, in %s", k.seed, dir)
	t.Cleanup(k.conclude)

	// On a loopback address of its own, no other test takes a port between two lives.
	free := fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(250), 1+rand.N(250))
	k.doors = &server{kafka: free, http: "http://" + free, grpc: free, mqtt: free}
	k.server = k.launch().ready()
	k.doors = k.server
	return k
}

func (k *soak) launch() *server {
	d := k.doors
	return launch(k.t, k.dir, binary, append([]string{
		"serve", "--kafka", d.kafka, "--http", d.http[len("http://"):], "--grpc", d.grpc, "--mqtt", d.mqtt,
	}, soakFlags...)...)
}

// shortLives cuts a span into random lengths: up to some 30, of a second or more on average.
func (k *soak) shortLives(span time.Duration) (lives []time.Duration) {
	for mean := max(span/30, time.Second); span > 0; span -= lives[len(lives)-1] {
		lives = append(lives, min(span, mean/5+time.Duration(k.random.Int64N(int64(mean*8/5)))))
	}
	return lives
}

// liveThrough samples the server for each of the lengths, and restarts it after each.
func (k *soak) liveThrough(lives []time.Duration, samples *[]soakSample) {
	interval := max(*soakDuration/900, 100*time.Millisecond)
	for _, length := range lives {
		k.awaitClients()
		// Counting the samples gives a slow machine as many as a quick one.
		ticks := time.Tick(interval)
		for range max(1, length/interval) {
			<-ticks
			*samples = append(*samples, k.sample())
			if k.t.Failed() {
				k.t.FailNow()
			}
		}
		k.restart()
	}
}

// awaitClients waits until each client has got further with this life.
func (k *soak) awaitClients() {
	before := make([]int64, len(k.clients))
	for i, c := range k.clients {
		before[i] = c.records.Load()
	}
	for i, c := range k.clients {
		k.await(c.name+" to get further", func() bool { return c.records.Load() > before[i] || k.t.Failed() })
	}
}

func (k *soak) restart() {
	// Just after a beat, the producers have requests under way.
	time.Sleep(untilSoakBeat() + time.Duration(k.random.Int64N(int64(soakBurst))))
	if k.kills > 7*k.stops {
		k.stop()
		k.stops++
	} else {
		k.kill()
		k.kills++
	}
	k.bury()
	k.server = k.launch()
	if k.random.IntN(6) == 0 {
		// Die during recovery too.
		time.Sleep(time.Duration(k.random.Int64N(int64(100 * time.Millisecond))))
		k.kill()
		k.kills++
		k.bury()
		k.server = k.launch()
	}
	k.ready()
}

// bury notes what a life that has ended cost, and moves its log to the evidence.
func (k *soak) bury() {
	k.serverCPU += k.cmd.ProcessState.UserTime() + k.cmd.ProcessState.SystemTime()
	k.keep(fmt.Sprintf("life-%03d.log", k.kills+k.stops), k.stderr.String())
	k.stderr = transcript{}
}

func (k *soak) keep(name, text string) {
	if err := os.WriteFile(filepath.Join(k.dir, name), []byte(text), 0o600); err != nil {
		k.t.Error(err)
	}
}

// verdict adds a row, with tabs between its cells, to the table that ends the run.
func (k *soak) verdict(passed bool, format string, args ...any) {
	word := "ok"
	if !passed {
		word = "FAILED"
		k.t.Fail()
	}
	k.verdicts = append(k.verdicts, word+"\t"+fmt.Sprintf(format, args...))
}

// conclude runs however the test has ended, once the last server has.
func (k *soak) conclude() {
	k.running.Wait()
	k.judgeGrowth()
	report := k.report()
	k.t.Log("\n" + report)
	if !k.t.Failed() {
		must(k.t, os.RemoveAll(k.dir))
		return
	}
	if k.server != nil && k.stderr.String() != "" {
		k.keep("life-last.log", k.stderr.String())
	}
	k.keep("report.txt", report)
	k.keep("samples.tsv", soakSampleRows(slices.Concat(k.early, k.long, k.late)))
	for _, c := range k.clients {
		k.t.Logf("%s: %d records; its last error: %v", c.name, c.records.Load(), c.lastError)
	}
	k.t.Logf("the data directory, the lake, the logs and all samples are kept in %s; -soak-seed %d repeats the schedule", k.dir, k.seed)
}

//go:build interop

package integration

import (
	"math"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	untilEnded = math.MaxInt
	// These are from the messages of error 19.
	diskFull, overQuota = "make room on it", "reached its quota"
)

// awaitMore waits until so many more records are acknowledged.
func (tr *traffic) awaitMore(s *server, topic string, rows int) {
	tr.t.Helper()
	rows += tr.rows(topic)
	s.await("acknowledgements for "+topic, func() bool { return tr.rows(topic) >= rows || tr.t.Failed() })
}

// conclude needs the server to drain by itself, and only then stops it.
func (tr *traffic) conclude(s *server) {
	tr.t.Helper()
	tr.end()
	s.awaitDrained()
	s.stop()
	tr.check(s)
}

func TestInteropFullDisk(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ lakeOnIt, squatter bool }{
		"tables fill it":                  {lakeOnIt: true},
		"the backlog fills it":            {},
		"a stranger fills WAL and lake's": {lakeOnIt: true, squatter: true},
		"a stranger fills the WAL's":      {squatter: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !ownMounts(t) {
				return
			}
			dir := t.TempDir()
			small := filepath.Join(dir, "small")
			if c.lakeOnIt {
				small = dir
			}
			disk := mountSmallDisk(t, small, 128)
			s, tr := serve(t, dir, "--data", filepath.Join(small, "data"), "--memory=128MiB", "--commit-interval=20ms"), newTraffic(t)
			for range 4 {
				tr.start(s, events(500), untilEnded, 50*time.Millisecond, "events")
			}
			tr.awaitMore(s, "events", 2000)

			keepFull, makeRoom := func() {}, func() { disk.resize(1024) }
			switch {
			case c.squatter:
				stranger := disk.squat()
				keepFull, makeRoom = stranger.fill, stranger.leave
				// A batch that was admitted just before gets error 7 for as long as its
				// write waits, so only a producer that starts later is sure to be refused.
				late := tr.connect(s)
				s.await("the disk to be seen full", func() bool { keepFull(); return s.metric("lakeward_wal_disk_free_bytes") < 1<<20 })
				tr.run(late, events(100), 1, 0, "events")
			case !c.lakeOnIt:
				makeRoom = freeze(t, s.table(""))
			}
			s.await("refusals", func() bool { keepFull(); return tr.refused(diskFull) >= 2 || t.Failed() })
			s.get("/healthz")
			makeRoom()
			tr.awaitMore(s, "events", 2000)
			tr.conclude(s)
		})
	}
}

// Whether the server is stopped or killed, a full disk must cost nothing that it
// acknowledged, and must not keep it from ending.
func TestInteropEndOnFullDisk(t *testing.T) {
	t.Parallel()
	if !ownMounts(t) {
		return
	}
	dir := t.TempDir()
	disk := mountSmallDisk(t, dir, 128)
	s, tr := serve(t, dir, "--commit-interval=1h"), newTraffic(t)
	for _, end := range []func(){func() { s.kill() }, func() { must(t, s.cmd.Process.Signal(syscall.SIGTERM)); s.exitCode() }} {
		tr.start(s, events(100), 20, 0, "events")
		tr.wait()
		stranger := disk.squat()
		// A producer id is the one write that is never refused.
		var asking sync.WaitGroup
		address := s.kafka
		asking.Go(func() {
			for w, err := dial(address); err == nil; w, err = dial(address) {
				_ = w.Close()
			}
		})
		s.await("the WAL to wait", func() bool { stranger.fill(); return strings.Contains(s.stderr.String(), "the WAL is waiting") })
		end()
		asking.Wait()
		stranger.leave()
		s = serve(t, dir, "--commit-interval=1h")
	}
	s.stop()
	tr.check(s)
}

// outage keeps the lake read-only under load until over says so. It returns the
// backlog at that time, and how long it then took to drain.
func outage(s *server, interval time.Duration, over func(*traffic) bool) (backlogBytes int64, drain time.Duration) {
	tr, topics := newTraffic(s.t), topicNames(4)
	for _, topic := range topics {
		tr.start(s, events(100), untilEnded, interval, topic)
	}
	for _, topic := range topics {
		s.awaitRows(topic, 1)
	}
	thaw := freeze(s.t, s.table(""))
	for _, topic := range topics {
		s.await(topic+" to be retried", func() bool { return s.states()[topic].State == "retrying" })
		tr.awaitMore(s, topic, 1000)
	}
	for !over(tr) && s.running() && !s.t.Failed() {
		time.Sleep(10 * time.Millisecond)
	}
	before := s.states()
	thaw()
	thawed := time.Now()
	for _, topic := range topics {
		backlogBytes += before[topic].PendingBytes
		s.awaitRows(topic, tr.rows(topic))
	}
	drain = time.Since(thawed)
	for _, topic := range topics {
		tr.awaitMore(s, topic, 1000)
	}
	tr.conclude(s)
	return backlogBytes, drain
}

func TestInteropLakeOutage(t *testing.T) {
	t.Parallel()
	if !ownMounts(t) {
		return
	}
	s := serve(t, t.TempDir(), "--commit-interval=50ms", "--disk=32MiB", "--quota=32MiB")
	deadline := time.Now().Add(patience)
	outage(s, 10*time.Millisecond, func(tr *traffic) bool {
		if time.Now().After(deadline) {
			t.Fatal("the WAL's budget was never reached")
		}
		return tr.refused("reached its budget") > 0
	})
}

// BenchmarkOutage sends 16 MB/s to a server with the default settings.
func BenchmarkOutage(b *testing.B) {
	if !ownMounts(b) {
		return
	}
	const duration = 5 * time.Minute
	s := serve(b, b.TempDir())
	var started time.Time
	backlogBytes, drain := outage(s, 25*time.Millisecond, func(*traffic) bool {
		if started.IsZero() {
			started = time.Now()
		}
		return time.Since(started) >= duration
	})
	report(b, "draining "+humanize.Bytes(uint64(backlogBytes))+" under load", drain.Seconds(), duration.Seconds(), "s")
}

func TestInteropOneStuckTable(t *testing.T) {
	t.Parallel()
	if !ownMounts(t) {
		return
	}
	s, tr := serve(t, t.TempDir(), "--commit-interval=50ms", "--quota=4MiB"), newTraffic(t)
	for _, topic := range []string{"stuck", "stuck", "free", "free"} {
		tr.start(s, events(100), untilEnded, 20*time.Millisecond, topic)
	}
	s.awaitRows("stuck", 1)
	thaw := freeze(t, s.table("stuck"))
	s.await("the quota", func() bool {
		return tr.refused(`"stuck": its backlog has `+overQuota) > 0 && s.states()["stuck"].State == "retrying"
	})

	// More than the quota passes through the other table, and a new one is created.
	stuck := tr.rows("stuck")
	s.awaitRows("free", tr.rows("free")+10_000)
	tr.start(s, events(1), 1, 0, "new")
	s.awaitRows("new", 1)
	if more := tr.rows("stuck") - stuck; more > 200 {
		t.Errorf("the stuck table took %d more records past its quota", more)
	}
	thaw()
	tr.awaitMore(s, "stuck", 1000)
	tr.conclude(s)
}

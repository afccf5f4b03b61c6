package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// growthMax is "about ten times".
const growthMax = 12

// BenchmarkScaling runs each job at one size and at ten times that. Wall time runs
// from the first request until the WAL is drained; CPU time is the whole process's.
func BenchmarkScaling(b *testing.B) {
	for _, job := range []struct {
		name string
		size int
		// interval is short, so that waiting for a commit does not flatter the small run.
		interval string
		prepare  func(size int) func(*server, *traffic)
	}{
		{"rows", 200_000, "100ms", scaleRows},
		{"topics", 100, "100ms", scaleTopics},
		{"columns", 200, "100ms", scaleColumns},
		{"versions", 500, "1ms", scaleVersions},
	} {
		b.Run(job.name, func(b *testing.B) {
			measure := func(size int) (wall, cpu float64) {
				s, tr, run := serve(b, b.TempDir(), "--commit-interval", job.interval), newTraffic(b), job.prepare(size)
				started := time.Now()
				run(s, tr)
				tr.wait()
				s.awaitDrained()
				wall = time.Since(started).Seconds()
				s.stop()
				tr.check(s)
				return wall, (s.cmd.ProcessState.UserTime() + s.cmd.ProcessState.SystemTime()).Seconds()
			}
			smallWall, smallCPU := measure(job.size)
			wall, cpu := measure(10 * job.size)
			report(b, fmt.Sprintf("wall time, %.2f s to %.2f s", smallWall, wall), wall/smallWall, growthMax, "times")
			report(b, fmt.Sprintf("CPU time, %.2f s to %.2f s", smallCPU, cpu), cpu/smallCPU, growthMax, "times")
		})
	}
}

func scaleRows(rows int) func(*server, *traffic) {
	const connections = 4
	b := events(500)
	return func(s *server, tr *traffic) {
		for range connections {
			tr.start(s, b, rows/connections/int(b.count), 0, "rows")
		}
	}
}

func scaleTopics(topics int) func(*server, *traffic) {
	const connections = 20
	b := events(20)
	return func(s *server, tr *traffic) {
		for range 3 {
			for some := range slices.Chunk(topicNames(topics), topics/connections) {
				tr.start(s, b, 1, 0, some...)
			}
			tr.wait()
			s.awaitDrained()
		}
	}
}

func scaleColumns(columns int) func(*server, *traffic) {
	b := newBatch(25, func(row int) []byte {
		value := []byte("{")
		for column := range columns {
			value = fmt.Appendf(value, `"c%04d":%d,`, column, 100_000+(row+1)*column*7919%900_000)
		}
		return append(value[:len(value)-1], '}')
	})
	return func(s *server, tr *traffic) {
		for range 4 {
			tr.start(s, b, 200, 0, "columns")
		}
	}
}

func scaleVersions(versions int) func(*server, *traffic) {
	b := events(1)
	return func(s *server, tr *traffic) {
		tr.start(s, b, 1000*versions, 500*time.Microsecond, "versions")
		s.await("the versions", func() bool {
			time.Sleep(10 * time.Millisecond) // Asking costs the server time.
			return s.states()["versions"].Version >= versions
		})
		tr.end()
	}
}

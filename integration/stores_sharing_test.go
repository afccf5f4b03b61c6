package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"lakeward/internal/store/cloudtest"
)

func TestIngestOnS3BesideDeltaRs(t *testing.T) {
	t.Parallel()
	const rounds, commitsEachStep, rowsEachCommit = 3, 4, 10
	l := newCloudLake(t, cloudtest.MinIO(t))
	s := l.serve()
	var ours, theirs, deleted []int
	send := func() {
		var records []string
		for range rowsEachCommit {
			records, ours = append(records, fmt.Sprintf(`{"id":%d}`, len(ours))), append(ours, len(ours))
		}
		s.produce("events", records...)
	}
	send()
	s.awaitNoBacklog("events")

	// First we lose a race: a commit is held up until delta-rs has taken its version.
	var held atomic.Bool
	taken := make(chan struct{})
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isCommitPut(r) {
			held.Store(true)
			select {
			case <-taken:
			case <-t.Context().Done():
			}
		}
		server.ServeHTTP(w, r)
	})
	send()
	s.await("a commit to be held", held.Load)
	must(t, l.outside("events", "append:-1000").Run())
	theirs = append(theirs, -1000)
	close(taken)
	s.awaitNoBacklog("events")

	// Then each step of delta-rs starts from a version that we overtake, and races our next commits.
	var steps []string
	for round := range rounds {
		kept, dropped := -2*round-1, -2*round-2
		steps = append(steps, fmt.Sprintf("late append:%d,%d", kept, dropped), "late optimize", fmt.Sprintf("late delete:%d,%d", dropped, 7*round), "late vacuum")
		theirs, deleted = append(theirs, kept), append(deleted, 7*round)
	}
	other := l.outside("events", steps...)
	out, err := other.StdoutPipe()
	must(t, err)
	must(t, other.Start())
	said := map[string]int{}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if said[lines.Text()]++; lines.Text() == "loaded" {
			for range commitsEachStep {
				send()
				s.awaitNoBacklog("events")
			}
		}
	}
	must(t, other.Wait())
	s.stop()

	l.wantIDs("events", append(slices.DeleteFunc(ours, func(id int) bool { return slices.Contains(deleted, id) }), theirs...))
	l.run(0, "agrees with its log", "check", "--lake", l.url, "events")
	if said["compacted"] != rounds || said["deleted 2 rows"] != rounds || said["vacuumed"] != rounds {
		t.Errorf("not every step of delta-rs had an effect: %v", said)
	}
}

package integration

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"lakeward/internal/store/cloudtest"
)

// requestsOfCommits counts what the store sees of so many commits of a busy table.
func requestsOfCommits(t *testing.T, commits int) (counts map[string]int, requests []string) {
	l := newCloudLake(t, cloudtest.MinIO(t))
	s := l.serve("--upkeep", "off")
	commit := func() {
		s.produce("events", `{"id":1}`)
		s.awaitNoBacklog("events")
	}
	commit()
	commit()
	var mu sync.Mutex
	counts = map[string]int{}
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		mu.Lock()
		kind := r.Method
		if r.URL.Query().Has("list-type") {
			kind = "LIST"
		}
		if strings.Contains(r.URL.Path+r.URL.Query().Get("prefix"), "/events/") {
			counts[kind]++
			requests = append(requests, kind+" "+r.URL.Path)
		}
		mu.Unlock()
		server.ServeHTTP(w, r)
	})
	for range commits {
		commit()
	}
	s.stop()
	mu.Lock()
	defer mu.Unlock()
	return counts, requests
}

func TestTheCostTableFollowsFromRealRequests(t *testing.T) {
	t.Parallel()
	// These are what docs/stores.md states: requests a commit, and dollars a million requests.
	const commits, puts, gets, putPrice, getPrice = 20, 2, 4, 5.0, 0.4
	counts, requests := requestsOfCommits(t, commits)
	// The slack is for the second reading of the commits before, and what a table does by the clock.
	if writes, reads := counts["PUT"]+counts["LIST"], counts["GET"]+counts["HEAD"]; writes/commits != puts || (reads+commits/2)/commits != gets {
		t.Errorf("%d commits took %v:\n%s", commits, counts, strings.Join(requests, "\n"))
	}
	page, err := os.ReadFile("../docs/stores.md")
	must(t, err)
	for _, seconds := range []int{1, 5, 15, 60, 300} {
		monthly := int(30*24*time.Hour/time.Second) / seconds
		row := fmt.Sprintf("| %d s | %s | %s | $%.2f |", seconds, humanize.Comma(int64(monthly*puts)), humanize.Comma(int64(monthly*gets)),
			float64(monthly)*(puts*putPrice+gets*getPrice)/1e6)
		if !strings.Contains(string(page), row) {
			t.Errorf("docs/stores.md lacks the row %s", row)
		}
	}
}

//go:build interop && linux

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"
)

type keyedAnswer struct {
	status   int
	Offset   int
	Replayed bool
}

// postKeyed repeats a request for as long as the node asks for that.
func postKeyed(t *testing.T, n *node, key, record int) (answer keyedAnswer) {
	for ctx := patient(t); ; time.Sleep(10 * pace) {
		status, body, err := post(ctx, observer, n.url(), fmt.Sprint("key-", key), (&producer{name: "http"}).record(record))
		if status == http.StatusServiceUnavailable {
			continue
		}
		if answer.status = status; err != nil || json.Unmarshal([]byte(body), &answer) != nil {
			t.Errorf("%s answered %d %s, %v", n.name, status, body, err)
		}
		return answer
	}
}

func TestInteropAnIdempotencyKeyHoldsAcrossNodes(t *testing.T) {
	t.Parallel()
	const keys = 12
	p := newPool(t, layout{direct: true, flags: quick()})
	p.grow(3)

	// All nodes get each request at once, and one of them stores it.
	var offsets []int
	for key := range keys {
		answers := make([]keyedAnswer, len(p.live()))
		var group sync.WaitGroup
		for i, n := range p.live() {
			group.Go(func() { answers[i] = postKeyed(t, n, key, key) })
		}
		group.Wait()
		stored := 0
		for _, a := range answers {
			if a.status != http.StatusOK || a.Offset != answers[0].Offset {
				t.Fatalf("key %d got %+v", key, answers)
			}
			if !a.Replayed {
				stored++
			}
		}
		// A request that was told to try again may have been stored all the same.
		if stored > 1 {
			t.Errorf("key %d got %+v", key, answers)
		}
		offsets = append(offsets, answers[0].Offset)
	}

	// No node that saw the keys is left.
	p.nodes[0].kill()
	p.nodes[1].kill()
	stop(p.nodes[2])
	last := p.nodes[3]
	last.start()
	p.awaitReady()
	for key, offset := range offsets {
		if got, want := postKeyed(t, last, key, key), (keyedAnswer{http.StatusOK, offset, true}); got != want {
			t.Errorf("key %d again got %+v, not %+v", key, got, want)
		}
		if got := postKeyed(t, last, key, keys); got.status != http.StatusUnprocessableEntity {
			t.Errorf("key %d with another record got %+v", key, got)
		}
	}
	p.checkTable(map[string]expected{"http": {count: keys}})
}

package broker

import (
	"hash/maphash"
	"sync"
	"time"
)

const (
	// retryWindow lies between the 250 ms after which a franz-go producer asks
	// again and the 5 s for which its admin client remembers an answer.
	retryWindow = 3 * time.Second
	// questionsMax bounds a generation of askers, at a few megabytes.
	questionsMax = 1 << 16
)

// askers remembers who was lately told that a topic does not exist. The zero
// value is ready for concurrent use.
type askers struct {
	mu            sync.Mutex
	seed          maphash.Seed
	young, mature map[uint64]time.Time
	turned        time.Time
}

type question struct{ principal, client, topic string }

// repeats notes a question, and reports whether it was also asked just before.
func (a *askers) repeats(q question, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.young == nil {
		a.seed = maphash.MakeSeed()
	}
	if a.young == nil || now.Sub(a.turned) > retryWindow || len(a.young) >= questionsMax {
		a.young, a.mature, a.turned = map[uint64]time.Time{}, a.young, now
	}
	key := maphash.Comparable(a.seed, q)
	last, ok := a.young[key]
	if !ok {
		last, ok = a.mature[key]
	}
	a.young[key] = now
	return ok && now.Sub(last) <= retryWindow
}

package broker

import (
	"hash/maphash"
	"sync"
	"time"
)

// These follow franz-go. Its admin client remembers an answer for 5 s. Its
// producer asks again after 250 ms or, by chance and once anything has failed
// for a while, after 5 s. It gives up when it has heard "unknown" five times.
const (
	quickRetryMax = 3 * time.Second
	// slowRetryMax leaves room for an answer that waited for the lake.
	slowRetryMax = 6*time.Second + creationWaitMax
	// A deleted topic takes more slow questions, since tools poll to see it gone.
	questionsForNew, questionsForDeleted = 2, 4

	// questionsMax bounds a generation of askers, at a few megabytes.
	questionsMax = 1 << 16
)

// askers remembers who has lately asked for a topic that does not exist. The
// zero value is ready for concurrent use.
type askers struct {
	mu            sync.Mutex
	seed          maphash.Seed
	young, mature map[uint64]asking
	turned        time.Time
}

type question struct{ principal, client, incarnation string }

// asking is a run of one question.
type asking struct {
	last  time.Time
	count int
}

// insists notes a question, and reports whether it is asked as a producer would.
func (a *askers) insists(q question, needed int, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.young == nil {
		a.seed = maphash.MakeSeed()
	}
	if a.young == nil || now.Sub(a.turned) > slowRetryMax || len(a.young) >= questionsMax {
		a.young, a.mature, a.turned = map[uint64]asking{}, a.young, now
	}
	key := maphash.Comparable(a.seed, q)
	run, ok := a.young[key]
	if !ok {
		run = a.mature[key]
	}
	switch pause := now.Sub(run.last); {
	case pause <= quickRetryMax:
		run.count = needed
	case pause <= slowRetryMax:
		run.count++
	default:
		run.count = 1
	}
	a.young[key] = asking{now, run.count}
	return run.count >= needed
}

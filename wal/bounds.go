package wal

import (
	"context"
	"sync"
)

// Bounds is the durable part of a topic in the order of its offsets.
// Kept <= Stable <= End, and none of them ever falls.
type Bounds struct {
	// Kept is the first offset still stored and not hidden. End follows the last that was given out,
	// to a hold too.
	Kept, End int64
	// Stable is where the oldest open hold begins, or End.
	Stable int64
}

// reach is what is published of a topic besides its extent.
type reach struct{ stable, next int64 }

// stable requires mu.
func (t *topic) stable() int64 {
	if len(t.holdIDs) > 0 {
		return t.holdIDs[0]
	}
	return t.next
}

// Bounds returns a topic's bounds, which are zero for an unknown topic.
func (l *Log) Bounds(topic string) Bounds {
	bounds, _ := l.bounds(topic)
	return bounds
}

// bounds also returns where the topic's own entries end.
func (l *Log) bounds(topic string) (b Bounds, ownEnd int64) {
	l.publishedMu.RLock()
	defer l.publishedMu.RUnlock()
	extent, r := l.published[topic], l.reached[topic]
	return Bounds{Kept: extent.First(), Stable: max(r.stable, extent.First()), End: r.next}, extent.End
}

// Await returns nil once ready does, which it asks at first and whenever the
// bounds of one of the topics have changed. No acknowledgement waits for it.
func (l *Log) Await(ctx context.Context, topics []string, ready func() bool) error {
	if ready() {
		return nil
	}
	changed := make(chan struct{}, 1)
	l.waiters.add(topics, changed)
	defer l.waiters.remove(topics, changed)
	for !ready() {
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-l.Failed():
			return l.Err()
		case <-l.waiters.closed:
			return ErrClosed
		}
	}
	return nil
}

// waiters is the calls of Await, by topic.
type waiters struct {
	// closed is closed once nothing more will be published.
	closed chan struct{}

	mu      sync.Mutex
	byTopic map[string]map[chan<- struct{}]struct{}
}

func (w *waiters) add(topics []string, changed chan<- struct{}) {
	for _, topic := range topics {
		w.mu.Lock() // For one topic at a time, as publish must not wait for a long list.
		if w.byTopic[topic] == nil {
			w.byTopic[topic] = map[chan<- struct{}]struct{}{}
		}
		w.byTopic[topic][changed] = struct{}{}
		w.mu.Unlock()
	}
}

func (w *waiters) remove(topics []string, changed chan<- struct{}) {
	for _, topic := range topics {
		w.mu.Lock()
		if delete(w.byTopic[topic], changed); len(w.byTopic[topic]) == 0 {
			delete(w.byTopic, topic)
		}
		w.mu.Unlock()
	}
}

func (w *waiters) wake(changes []change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range changes {
		for changed := range w.byTopic[c.topic.name] {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}

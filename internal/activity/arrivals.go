package activity

import (
	"maps"
	"strings"
	"sync"
	"time"
)

const (
	flowsMax    = 4096
	refusalsMax = 4
	// strangersMax bounds the refused names that are no topic's.
	strangersMax   = 64
	strangerAgeMax = time.Hour
	nameBytesMax   = 249
	clientBytesMax = 100
	// A flow's streams, rates and refusals are those of this window and the one before.
	window     = 30 * time.Second
	flowAgeMax = 5 * time.Minute
)

// Arrivals remembers what comes to a node's doors. It is safe for concurrent use.
type Arrivals struct {
	exists func(topic string) bool

	mu        sync.Mutex
	topics    map[string]*topic
	strangers map[string][]Refusal
	flows     map[flowKey]*flow
	swept     time.Time
}

type topic struct {
	received Series
	last     time.Time
	refusals []Refusal
}

type flowKey struct {
	Sender
	topic string
}

type flow struct {
	topic           *topic
	first, last     time.Time
	window          int64
	current, before tally
}

type tally struct{ streams, records, bytes, refused int64 }

// Stream lets a stream count once in each of its flows, without anyone having to
// note its end. The zero value is ready. One goroutine uses it.
type Stream struct {
	window  int64
	counted map[*flow]struct{}
}

// NewArrivals takes the test of whether a topic exists, which must not block.
func NewArrivals(exists func(topic string) bool) *Arrivals {
	return &Arrivals{exists: exists, topics: map[string]*topic{}, strangers: map[string][]Refusal{}, flows: map[flowKey]*flow{}}
}

// Accept notes a batch for a topic that exists. As a rule it does not allocate.
func (a *Arrivals) Accept(now time.Time, s *Stream, from Sender, name string, records, sizeBytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f := a.flow(now, s, from, name)
	f.current.records += int64(records)
	f.current.bytes += int64(sizeBytes)
	f.topic.received.Add(now, float32(records))
	f.topic.last = now
}

// Refuse notes a batch that was not stored, whatever name it was sent to.
func (a *Arrivals) Refuse(now time.Time, s *Stream, from Sender, name, reason, message string) {
	r := Refusal{Time: now, Reason: reason, Message: Clip(message, messageBytesMax), Client: Clip(from.Client, clientBytesMax), Count: 1}
	exists := a.exists(name)
	a.mu.Lock()
	defer a.mu.Unlock()
	if exists {
		f := a.flow(now, s, from, name)
		f.current.refused++
		f.topic.refusals = withRefusal(f.topic.refusals, r)
		return
	}
	name = Clip(name, nameBytesMax)
	if a.strangers[name] == nil && len(a.strangers) >= strangersMax {
		oldest, oldestTime := "", time.Time{}
		for known, refusals := range a.strangers {
			if oldestTime.IsZero() || refusals[0].Time.Before(oldestTime) {
				oldest, oldestTime = known, refusals[0].Time
			}
		}
		delete(a.strangers, oldest)
	}
	a.strangers[name] = withRefusal(a.strangers[name], r)
}

// flow requires mu.
func (a *Arrivals) flow(now time.Time, s *Stream, from Sender, name string) *flow {
	from.Client = from.Client[:min(len(from.Client), clientBytesMax)]
	f := a.flows[flowKey{from, name}]
	if f == nil {
		f = a.addFlow(now, from, name)
	}
	f.advance(now)
	f.last = now
	if s.window != f.window || s.counted == nil {
		s.window, s.counted = f.window, map[*flow]struct{}{}
	}
	if _, counted := s.counted[f]; !counted {
		s.counted[f] = struct{}{}
		f.current.streams++
	}
	return f
}

func (a *Arrivals) addFlow(now time.Time, from Sender, name string) *flow {
	if a.sweep(now); len(a.flows) >= flowsMax {
		from = Sender{}
		if f := a.flows[flowKey{from, name}]; f != nil {
			return f
		}
	}
	// Either could be part of a request's memory.
	from.Client, name = strings.Clone(from.Client), strings.Clone(name)
	if a.topics[name] == nil {
		a.topics[name] = &topic{}
	}
	f := &flow{topic: a.topics[name], first: now}
	a.flows[flowKey{from, name}] = f
	return f
}

// sweep runs only when something is added or asked for, and once a window at most.
func (a *Arrivals) sweep(now time.Time) {
	if now.Sub(a.swept).Abs() < window {
		return
	}
	a.swept = now
	maps.DeleteFunc(a.topics, func(name string, _ *topic) bool { return !a.exists(name) })
	maps.DeleteFunc(a.flows, func(k flowKey, f *flow) bool { return now.Sub(f.last) > flowAgeMax || a.topics[k.topic] == nil })
	maps.DeleteFunc(a.strangers, func(_ string, refusals []Refusal) bool { return now.Sub(refusals[0].Time) > strangerAgeMax })
}

func (f *flow) advance(now time.Time) {
	// Streams take their time before the lock, so it can lie a little behind.
	switch w := now.Unix() / int64(window/time.Second); w - f.window {
	case -1, 0:
	case 1:
		f.window, f.before, f.current = w, f.current, tally{}
	default:
		f.window, f.before, f.current = w, tally{}, tally{}
	}
}

// Report covers the topics that anything has come for.
func (a *Arrivals) Report(q Query, now time.Time) Doors {
	d := Doors{Topics: map[string]Intake{}}
	for name, t := range a.copyTopics(q, now) {
		d.Topics[name] = Intake{Received: t.received.Values(q.Now), LastReceived: t.last, Refusals: t.refusals}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, refusals := range a.strangers {
		// What was refused before a topic came to be is settled once something has come for it.
		if _, known := d.Topics[name]; !known && q.Covers(name) {
			d.Topics[name] = Intake{Refusals: refusals}
		}
	}
	for key, f := range a.flows {
		if q.Covers(key.topic) {
			d.Flows = append(d.Flows, f.report(key, now))
		}
	}
	return d
}

// copyTopics keeps producers waiting for as little as it can.
func (a *Arrivals) copyTopics(q Query, now time.Time) map[string]topic {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sweep(now)
	topics := map[string]topic{}
	for name, t := range a.topics {
		if q.Covers(name) {
			topics[name] = *t
		}
	}
	return topics
}

func (f *flow) report(key flowKey, now time.Time) Flow {
	f.advance(now)
	since := later(f.first, time.Unix((f.window-1)*int64(window/time.Second), 0))
	seconds := max(now.Sub(since), Step).Seconds()
	return Flow{
		Sender: key.Sender, Topic: key.topic, Streams: int(max(f.current.streams, f.before.streams)), LastSent: f.last,
		Refused:          f.current.refused + f.before.refused,
		RecordsPerSecond: float64(f.current.records+f.before.records) / seconds,
		BytesPerSecond:   float64(f.current.bytes+f.before.bytes) / seconds,
	}
}

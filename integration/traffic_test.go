package integration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakeward/internal/readers"
)

// traffic is producers that retry each batch until it is acknowledged, and the
// count of what the tables must therefore hold. It outlasts a server.
type traffic struct {
	t         testing.TB
	ctx       context.Context
	producers sync.WaitGroup
	ending    atomic.Bool

	mu           sync.Mutex
	acknowledged map[string]int
	refusals     map[string]int // by the message of error 19
}

func newTraffic(t testing.TB) *traffic {
	tr := &traffic{t: t, ctx: t.Context(), acknowledged: map[string]int{}, refusals: map[string]int{}}
	t.Cleanup(tr.producers.Wait)
	return tr
}

// send returns once the batch is acknowledged, or the test has failed or ended.
func (tr *traffic) send(w *wire, topic string, b batch) bool {
	for tr.ctx.Err() == nil {
		answer, err := w.produce(topic, b)
		if err == nil {
			err = tr.note(topic, b, answer.ErrorCode, answer.ErrorMessage)
		}
		if err != nil && tr.ctx.Err() == nil {
			tr.t.Errorf("producing to %s: %v", topic, err)
		}
		if err != nil || answer.ErrorCode == 0 {
			return err == nil
		}
	}
	return false
}

func (tr *traffic) note(topic string, b batch, code int16, message *string) error {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	switch code {
	case 0:
		tr.acknowledged[topic] += int(b.count)
	case kerr.NotEnoughReplicas.Code:
		tr.refusals[*message]++
	case kerr.RequestTimedOut.Code, kerr.LeaderNotAvailable.Code:
	default:
		return fmt.Errorf("error %d: %s", code, *message)
	}
	return nil
}

func (tr *traffic) connect(s *server) *wire {
	tr.t.Helper()
	w, err := dial(s.kafka)
	must(tr.t, err)
	if _, measured := tr.t.(*testing.B); measured {
		w.timeout = 30 * time.Second // as in Java and librdkafka
	}
	context.AfterFunc(tr.ctx, func() { _ = w.Close() })
	return w
}

// start adds a connection that sends the batch to each of the topics in turn, for
// so many rounds or until end is called, and at most once per interval.
func (tr *traffic) start(s *server, b batch, rounds int, interval time.Duration, topics ...string) {
	tr.t.Helper()
	tr.run(tr.connect(s), b, rounds, interval, topics...)
}

func (tr *traffic) run(w *wire, b batch, rounds int, interval time.Duration, topics ...string) {
	tr.producers.Go(func() {
		for round := 0; round < rounds && !tr.ending.Load(); round++ {
			next := time.Now().Add(interval)
			for _, topic := range topics {
				if !tr.send(w, topic, b) {
					return
				}
			}
			time.Sleep(time.Until(next))
		}
	})
}

// wait returns when all producers have done their rounds.
func (tr *traffic) wait() {
	tr.t.Helper()
	done := make(chan struct{})
	go func() { tr.producers.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(patience):
		tr.t.Fatal("gave up waiting for the producers")
	}
	if tr.t.Failed() {
		tr.t.FailNow()
	}
}

// end lets each producer finish its round.
func (tr *traffic) end() {
	tr.t.Helper()
	tr.ending.Store(true)
	tr.wait()
	tr.ending.Store(false)
}

func (tr *traffic) rows(topic string) int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.acknowledged[topic]
}

// refused counts the answers with error 19 whose message has these words.
func (tr *traffic) refused(words string) (count int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for message, n := range tr.refusals {
		if strings.Contains(message, words) {
			count += n
		}
	}
	return count
}

// check fails unless delta-rs finds each acknowledged record once.
func (tr *traffic) check(s *server) {
	tr.t.Helper()
	topics := slices.Sorted(maps.Keys(tr.acknowledged))
	var tables []string
	for _, topic := range topics {
		tables = append(tables, s.table(topic))
	}
	counts := decodeAll[struct{ Rows, Offsets int }](tr.t, readers.Run(tr.t, "testdata/count.py", tables...))
	if len(counts) == 0 || len(counts) != len(topics) {
		tr.t.Fatalf("%d tables were read for %d topics", len(counts), len(topics))
	}
	for i, got := range counts {
		if want := tr.acknowledged[topics[i]]; got.Rows != want || got.Offsets != want {
			tr.t.Errorf("%s: %d records were acknowledged, and it has %d rows with %d offsets", topics[i], want, got.Rows, got.Offsets)
		}
	}
}

type tableState struct {
	Name, State  string
	Version      int
	PendingBytes int64 `json:"pending_bytes"`
}

func (s *server) states() map[string]tableState {
	s.t.Helper()
	states := map[string]tableState{}
	for _, state := range decodeAll[struct{ Tables []tableState }](s.t, []byte(s.get("/v1/tables")))[0].Tables {
		states[state.Name] = state
	}
	return states
}

// awaitDrained waits until the WAL holds nothing for any table.
func (s *server) awaitDrained() {
	s.t.Helper()
	s.await("the backlog to drain", func() bool {
		states := s.states()
		for _, state := range states {
			if state.PendingBytes > 0 {
				// Asking costs the server time for each table.
				time.Sleep(time.Duration(len(states)) * 200 * time.Microsecond)
				return false
			}
		}
		return true
	})
}

func topicNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("topic-%d", i)
	}
	return names
}

package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	loadProducers = 3
	// roundRecords bounds what one producer sends to one process.
	roundRecords = 600
	// Every brokenEvery-th record is not JSON, so that the rejected table is under test too.
	brokenEvery = 97
)

// load is idempotent producers that outlive the servers they send to.
type load struct {
	t       *testing.T
	address atomic.Pointer[string]
	// allowed is how many records each producer may have sent.
	allowed, acknowledged atomic.Int64
	finish                func()
	// offsets holds, for each producer and record, the offset that acknowledged it.
	offsets [loadProducers][]int64
}

func startLoad(t *testing.T, rounds int) *load {
	l := &load{t: t}
	l.address.Store(new(string))
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	sending, stopSending := context.WithCancel(ctx)
	var group sync.WaitGroup
	l.finish = func() { stopSending(); group.Wait() }
	t.Cleanup(func() { cancel(); l.finish() })
	for p := range loadProducers {
		client, err := kgo.NewClient(
			kgo.SeedBrokers("127.0.0.1:0"), kgo.Dialer(l.dial),
			kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }), kgo.MetadataMinAge(10*time.Millisecond),
			// Small batches keep several in flight whenever the server dies.
			kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(512), kgo.MaxBufferedRecords(40),
			// Otherwise the client would hide a server that forgot its sequence numbers.
			kgo.StopProducerOnDataLossDetected(),
		)
		must(t, err)
		context.AfterFunc(ctx, client.Close)
		group.Go(func() {
			offsets := make([]int64, rounds*roundRecords)
			sent := 0
			for sending.Err() == nil {
				if int64(sent) == l.allowed.Load() {
					time.Sleep(time.Millisecond)
					continue
				}
				n := sent
				client.Produce(ctx, &kgo.Record{Topic: "load", Value: loadValue(p, n)}, func(r *kgo.Record, err error) {
					if err != nil && ctx.Err() == nil && !t.Failed() {
						t.Errorf("producer %d, record %d: %v", p, n, err)
					}
					offsets[n] = r.Offset
					l.acknowledged.Add(1)
				})
				sent++
			}
			if err := client.Flush(ctx); err != nil {
				t.Errorf("producer %d: %v", p, err)
			}
			l.offsets[p] = offsets[:sent]
		})
	}
	return l
}

func loadValue(producer, n int) []byte {
	value := fmt.Appendf(nil, `{"producer":%d,"n":%d}`, producer, n)
	if n%brokenEvery == brokenEvery-1 {
		return value[:len(value)-1]
	}
	return value
}

// dial follows the server from port to port.
func (l *load) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	address := *l.address.Load()
	if address == "" {
		return nil, &net.OpError{Op: "dial", Net: network, Err: net.ErrClosed}
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// round points the producers at a server, and waits until it has acknowledged that many records.
func (l *load) round(s *server, records int64) {
	l.t.Helper()
	target := l.acknowledged.Load() + records
	l.address.Store(&s.kafka)
	l.allowed.Add(roundRecords)
	s.await("acknowledgements", func() bool { return l.acknowledged.Load() >= target || l.t.Failed() })
	if l.t.Failed() {
		l.t.FailNow()
	}
}

// check lets the producers finish against a last server, and compares the tables with what they were told.
func (l *load) check(s *server) {
	t := l.t
	t.Helper()
	l.address.Store(&s.kafka)
	l.finish()
	s.stop()

	type row struct {
		Producer, N int
		Offset      int64
	}
	var next [loadProducers]int
	rows := read[row](s, "producer,n,_meta.offset", "load")[0]
	for _, r := range rows {
		if next[r.Producer]%brokenEvery == brokenEvery-1 {
			next[r.Producer]++
		}
		if offsets := l.offsets[r.Producer]; r.N != next[r.Producer] || r.N >= len(offsets) || r.Offset != offsets[r.N] {
			t.Fatalf("found %+v where record %d, at the offset that acknowledged it, was due", r, next[r.Producer])
		}
		next[r.Producer]++
	}
	broken, total := map[string]bool{}, 0
	for p, offsets := range l.offsets {
		total += len(offsets)
		for n := brokenEvery - 1; n < len(offsets); n += brokenEvery {
			broken[string(loadValue(p, n))] = true
		}
	}
	if len(rows) != total-len(broken) {
		t.Errorf("%d rows for %d acknowledged records", len(rows), total-len(broken))
	}
	for _, r := range read[rejectedRow](s, "value", "load~rejected")[0] {
		if !broken[string(r.Value)] {
			t.Errorf("%s was rejected twice, or wrongly", r.Value)
		}
		delete(broken, string(r.Value))
	}
	if len(broken) > 0 {
		t.Errorf("%d broken records are not in the rejected table", len(broken))
	}
	t.Logf("%d records in %d commits", total, len(s.logFiles("load", "*.json")))
}

func TestKillUnderIdempotentLoad(t *testing.T) {
	t.Parallel()
	const rounds = 50
	dir, flags := t.TempDir(), []string{"--commit-interval", "5ms", "--memory", "128MiB"}
	l := startLoad(t, rounds)
	for round := range rounds {
		s := serve(t, dir, flags...)
		commits := len(s.logFiles("load", "*.json"))
		l.round(s, 1+rand.Int64N(loadProducers*roundRecords/2))
		if round%2 == 1 {
			// Die just after a commit, before the work that follows it.
			s.await("a commit", func() bool { return len(s.logFiles("load", "*.json")) > commits })
		}
		l.address.Store(new(string))
		s.kill()
		if round%10 == 9 {
			// Die during recovery too. The pause only varies the moment.
			s = launch(t, dir, binary, append([]string{"serve"}, flags...)...)
			time.Sleep(rand.N(50 * time.Millisecond))
			s.kill()
		}
	}
	l.check(serve(t, dir, flags...))
}

func TestSIGTERMUnderIdempotentLoad(t *testing.T) {
	t.Parallel()
	const rounds = 3
	dir := t.TempDir()
	l := startLoad(t, rounds)
	for range rounds {
		s := serve(t, dir)
		l.round(s, roundRecords)
		l.address.Store(new(string))
		s.stop()
	}
	l.check(serve(t, dir))
}

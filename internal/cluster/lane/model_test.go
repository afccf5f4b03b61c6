package lane

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/wal"
)

var (
	seeds     = flag.Int("seeds", 12, "how many seeds the model test runs")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

// step is one append. Its content follows from its id, which is unique.
type step struct {
	id, parent int
	topic      string
	// kind is add, hold, release, drop or none.
	kind      string
	sizeBytes int
	key       string
	unset     bool
}

func (s *step) data() []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%07d,", s.id), s.sizeBytes/8)
}

func (s *step) build(tx *wal.Tx) {
	switch s.kind {
	case "add":
		tx.Add(s.topic, 1, s.data())
	case "hold":
		tx.Hold(s.topic, 7, 1, s.data())
	case "release":
		tx.Release(s.topic, 7)
	case "drop":
		tx.Drop(s.topic, 7)
	}
	id := []byte(strconv.Itoa(s.id))
	if s.unset {
		tx.Delete([]byte(s.key))
	} else {
		tx.Set([]byte(s.key), id)
	}
	tx.Set([]byte("last"), id)
	tx.SetMemo(id, id)
}

// history is every append that any owner has made: a tree, of which the lane is one path.
type history struct {
	mu    sync.Mutex
	steps []*step // by id; 0 is the root
	// claimed has the last step that each claim found, and acknowledged each one's that was.
	claimed, acknowledged []int
	// trimmed is the furthest that any owner has asked for.
	trimmed map[string]int64
}

func (h *history) path(last int) (steps []*step) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id := last; id != 0; id = h.steps[id].parent {
		steps = append(steps, h.steps[id])
	}
	slices.Reverse(steps)
	return steps
}

var topics = []string{"kept-up", "stuck", "mixed"}

// verify holds a log against the path that ends at its last step, and returns that.
func (h *history) verify(log *wal.Log) (last int, err error) {
	state := map[string]string{}
	if err := log.State(nil, func(key, value []byte) error { state[string(key)] = string(value); return nil }); err != nil {
		return 0, err
	}
	last, _ = strconv.Atoi(state["last"])
	delete(state, "last")

	type placed struct {
		at int64 // the offset of the entry, or of its release
		*step
	}
	wantState, next := map[string]string{}, map[string]int64{}
	ordered, held := map[string][]placed{}, map[string][]placed{}
	for _, s := range h.path(last) {
		if wantState[s.key] = strconv.Itoa(s.id); s.unset {
			delete(wantState, s.key)
		}
		if memo, err := log.Memo([]byte(strconv.Itoa(s.id))); err != nil {
			return 0, err
		} else if memo == nil {
			return 0, mismatchf("memo %d is lost", s.id)
		}
		switch {
		case s.kind == "add":
			ordered[s.topic] = append(ordered[s.topic], placed{next[s.topic], s})
		case s.kind == "hold":
			held[s.topic] = append(held[s.topic], placed{next[s.topic], s})
		case s.kind == "release" && len(held[s.topic]) > 0:
			for _, each := range held[s.topic] {
				ordered[s.topic] = append(ordered[s.topic], placed{next[s.topic], each.step})
			}
			held[s.topic] = nil
		case s.kind == "drop":
			held[s.topic] = nil
			continue
		default:
			continue
		}
		next[s.topic]++
	}
	if !maps.Equal(state, wantState) {
		return 0, mismatchf("the state is %v, not %v", state, wantState)
	}
	for _, topic := range topics {
		extent, bounds := log.Extent(topic), log.Bounds(topic)
		h.mu.Lock()
		trimmed := h.trimmed[topic]
		h.mu.Unlock()
		if bounds.End != next[topic] || extent.Start > trimmed {
			return 0, mismatchf("%s is %+v, %+v, but should end at %d and start by %d", topic, extent, bounds, next[topic], trimmed)
		}
		var got, want [][]byte
		for _, p := range ordered[topic] {
			if p.at >= extent.Start {
				want = append(want, p.data())
			}
		}
		err := log.Read(topic, extent.Start, extent.End, func(e wal.Entry) bool { got = append(got, bytes.Clone(e.Data)); return true })
		// Retained entries and open holds are found only by a scan, which starts at what is kept.
		held[topic] = slices.DeleteFunc(held[topic], func(p placed) bool { return p.at < extent.Kept })
		for at := extent.Kept; err == nil && at < bounds.End; {
			at, err = log.Scan(context.Background(), wal.Scan{Topic: topic, From: at, To: bounds.End}, func(e *wal.Scanned) bool {
				held[topic] = slices.DeleteFunc(held[topic], func(p placed) bool { return p.at == e.Offset && bytes.Equal(p.data(), e.Data) })
				return true
			})
		}
		if err != nil && log.Err() != nil {
			return 0, log.Err()
		} else if err != nil || len(held[topic]) > 0 || !slices.EqualFunc(got, want, bytes.Equal) {
			return 0, mismatchf("%s has %d entries for %d, and lacks %d held ones (%v)", topic, len(got), len(want), len(held[topic]), err)
		}
	}
	return last, nil
}

var errMismatch = errors.New("the log is not what was appended")

func mismatchf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errMismatch, fmt.Sprintf(format, args...))
}

// own claims the lane, appends for a while, and ends in one of several ways.
func (h *history) own(ctx context.Context, l *link, random *rand.Rand) error {
	o := testOptions()
	o.SegmentBytes, o.SnapshotBytes = 1<<(10+random.IntN(8)), 1+random.Int64N(8*requestWeight)
	o.partBytes = 1 << (8 + random.IntN(10)) // The log goes on between a snapshot's parts.
	skew := time.Duration(random.IntN(3)-1) * time.Hour
	o.WAL.Now = func() time.Time { return time.Now().Add(skew) }
	lane, err := Claim(ctx, l, 0, "copy", o)
	if err != nil {
		return err
	}
	defer func() { _ = lane.Close() }()
	log := lane.Log()
	last, err := h.verify(log)
	if err != nil {
		return err
	}
	h.mu.Lock()
	h.claimed = append(h.claimed, last)
	h.mu.Unlock()

	var waiting sync.WaitGroup
	defer waiting.Wait()
	for range random.IntN(60) {
		s := &step{
			parent: last, topic: topics[random.IntN(len(topics))], kind: "add",
			sizeBytes: 8 << random.IntN(13), key: "k" + strconv.Itoa(random.IntN(6)), unset: random.IntN(3) == 0,
		}
		if s.topic == "mixed" {
			s.kind = []string{"add", "hold", "hold", "release", "drop", "none"}[random.IntN(6)]
		}
		h.mu.Lock()
		s.id, last = len(h.steps), len(h.steps)
		h.steps = append(h.steps, s)
		h.mu.Unlock()
		receipt := log.Append(s.build)
		waiting.Go(func() {
			if receipt.Wait(context.Background()) == nil {
				h.mu.Lock()
				defer h.mu.Unlock()
				h.acknowledged = append(h.acknowledged, s.id)
			}
		})
		if s.topic != "stuck" && random.IntN(3) == 0 {
			end := log.Extent(s.topic).End
			h.mu.Lock()
			h.trimmed[s.topic] = max(h.trimmed[s.topic], end)
			h.mu.Unlock()
			log.Append(func(tx *wal.Tx) { tx.Trim(s.topic, end) })
			_, _ = log.Expire(s.topic, wal.Retention{Bytes: random.Int64N(20 << 10), Age: 5 * time.Hour, Force: true})
		}
		switch random.IntN(40) {
		case 0:
			log.Reclaim() // It moves entries between bulk files.
		case 1:
			l.set(func(c *conditions) {
				c.pausedUntil = time.Now().Add(time.Duration(random.IntN(2000)) * time.Millisecond)
			})
		}
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
	}
	if random.IntN(3) > 0 {
		lane.Abandon(errInjected)
	}
	return nil
}

// TestModel has owners overlap, pause and die on a store that fails in every way. Every
// claim must find exactly some run of the appends, and the last one all that any other
// has found or acknowledged.
func TestModel(t *testing.T) {
	acknowledged, claims := 0, 0
	for seed := *firstSeed; seed < *firstSeed+uint64(*seeds) && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			h := runModel(t, seed)
			acknowledged, claims = acknowledged+len(h.acknowledged), claims+len(h.claimed)
		})
	}
	t.Logf("%d claims and %d acknowledged appends", claims, acknowledged)
	if *seeds >= 10 && (claims < *seeds || acknowledged < *seeds*10) {
		t.Error("that is too few to show anything")
	}
}

func runModel(t *testing.T, seed uint64) *history {
	m, random := newMemory(), rand.New(rand.NewPCG(seed, 0))
	h := &history{steps: []*step{nil}, trimmed: map[string]int64{}}
	var owners sync.WaitGroup
	for range 6 {
		l := m.link(random.Uint64(), conditions{jitter: time.Duration(1+random.IntN(40)) * time.Millisecond, faults: 0.15 * random.Float64()})
		own, life := rand.New(rand.NewPCG(random.Uint64(), 0)), time.Hour
		switch stall := random.Int32N(12); random.IntN(4) {
		case 0: // It dies half-way through its claim.
			life = time.Duration(random.IntN(150)) * time.Millisecond
		case 1: // Or it stops there for a while.
			l.before = func(string, string, []byte) error {
				if requests, _ := l.counts(); requests == int(stall) {
					time.Sleep(400 * time.Millisecond)
				}
				return nil
			}
		}
		owners.Go(func() {
			defer l.late.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), life)
			defer cancel()
			if err := h.own(ctx, l, own); err != nil && ctx.Err() == nil && !errors.Is(err, ErrSealed) && !bytes.Contains([]byte(err.Error()), []byte("injected")) || errors.Is(err, errMismatch) {
				t.Errorf("seed %d: %v", seed, err)
			}
		})
		time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
	}
	owners.Wait()

	lane, err := Claim(t.Context(), m, 0, "copy", testOptions())
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	defer func() { must(t, lane.Close()) }()
	last, err := h.verify(lane.Log())
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	found := map[int]bool{0: true}
	for _, s := range h.path(last) {
		found[s.id] = true
	}
	for _, id := range slices.Concat(h.acknowledged, h.claimed) {
		if !found[id] {
			t.Fatalf("seed %d: append %d was acknowledged or replayed, and is lost", seed, id)
		}
	}
	return h
}

package lane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/store"
	"lakeward/wal"
)

// far is a store in the cloud.
var far = conditions{delay: 30 * time.Millisecond}

func testOptions() Options {
	return Options{WAL: wal.Options{FS: vfs.NewMem(), MemoryBytes: 3 << 20}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func wantSealed(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, ErrSealed) {
		t.Fatalf("got %v, want ErrSealed", err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func bubble(t *testing.T, test func(t *testing.T, m *memory)) {
	synctest.Test(t, func(t *testing.T) { test(t, newMemory()) })
}

func claimWith(t testing.TB, lake store.Store, o Options) *Lane {
	t.Helper()
	l, err := Claim(t.Context(), lake, 0, "copy", o)
	must(t, err)
	t.Cleanup(func() { kill(l) })
	return l
}

func mustClaim(t testing.TB, lake store.Store) *Lane {
	t.Helper()
	return claimWith(t, lake, testOptions())
}

// snapshot takes one and trims the lane, whatever that costs. It also ends with the epoch.
func (l *Lane) snapshot(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.uploader.ctx, cancel)()
	return l.trimmer.trim(ctx, atAnyCost)
}

func kill(l *Lane) {
	l.Abandon(errInjected)
	_ = l.Close()
}

func add(log *wal.Log, topic, data string) wal.Receipt {
	return log.Append(func(tx *wal.Tx) { tx.Add(topic, 1, []byte(data)) })
}

func addEach(t *testing.T, log *wal.Log, data ...string) {
	t.Helper()
	for _, each := range data {
		must(t, add(log, "a", each).Wait(t.Context()))
	}
}

func drain(t testing.TB, log *wal.Log) {
	t.Helper()
	must(t, log.Append(func(tx *wal.Tx) { tx.Trim("a", log.Extent("a").End) }).Wait(t.Context()))
}

func content(t *testing.T, log *wal.Log) string {
	t.Helper()
	var data []string
	extent := log.Extent("a")
	must(t, log.Read("a", extent.Start, extent.End, func(e wal.Entry) bool { data = append(data, string(e.Data)); return true }))
	return strings.Join(data, " ")
}

func storedBytes(m *memory) (sizeBytes int64) {
	for _, o := range m.under(root) {
		sizeBytes += o.SizeBytes
	}
	return sizeBytes
}

func is(k kind, data []byte) bool { return len(data) > 5 && kind(data[5]) == k }

// stopAt holds up the first put of a kind until resume is called. reached is closed when it comes.
func stopAt(l *link, k kind) (reached chan struct{}, resume func()) {
	reached, resumed := make(chan struct{}), make(chan struct{})
	var stopped atomic.Bool
	l.set(func(c *conditions) {
		c.before = func(_, _ string, data []byte) error {
			if is(k, data) && stopped.CompareAndSwap(false, true) {
				close(reached)
				<-resumed
			}
			return nil
		}
	})
	return reached, func() { close(resumed) }
}

func TestASecondClaimFencesTheFirst(t *testing.T) {
	// On a real directory, which works as a lake too.
	lake := store.Local(vfs.Default, t.TempDir())
	first := mustClaim(t, lake)
	addEach(t, first.Log(), "one", "two")
	must(t, first.snapshot(t.Context()))
	addEach(t, first.Log(), "three")
	second := mustClaim(t, lake)
	wantSealed(t, add(first.Log(), "a", "late").Wait(t.Context()))
	wantSealed(t, first.Close())
	addEach(t, second.Log(), "four")
	must(t, second.Close())

	third := mustClaim(t, lake)
	equal(t, content(t, third.Log()), "one two three four")
	equal(t, third.Log().ID(), first.Log().ID())
	equal(t, third.Epoch(), 3)
}

func TestABusyOwnerIsFenced(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		first := mustClaim(t, m.link(1, far))
		var writing sync.WaitGroup
		writing.Go(func() {
			for first.Log().Err() == nil && t.Context().Err() == nil {
				add(first.Log(), "a", "x")
				time.Sleep(time.Millisecond)
			}
		})
		time.Sleep(100 * time.Millisecond)
		second := mustClaim(t, m.link(2, far))
		writing.Wait()
		wantSealed(t, first.Log().Err())
		if acknowledged := first.Log().Extent("a").End; acknowledged == 0 || second.Log().Extent("a").End < acknowledged {
			t.Fatalf("%d were acknowledged, and %d found", acknowledged, second.Log().Extent("a").End)
		}
	})
}

func TestASealInPlaceOfATrimmedSegmentIsPutAgain(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		first := mustClaim(t, m)
		addEach(t, first.Log(), "one")
		slow := m.link(1, conditions{})
		reached, resume := stopAt(slow, kindSeal)
		go func() {
			defer resume()
			<-reached
			for _, data := range []string{"two", "three"} {
				_ = add(first.Log(), "a", data).Wait(t.Context())
			}
			// Only the segment in the seal's way is deleted in time.
			_ = first.trimmer.publish(t.Context(), first.uploader.choices()[0])
			_ = m.Delete(t.Context(), first.path(segmentName(position{1, 2})))
		}()
		second := mustClaim(t, slow)
		wantSealed(t, add(first.Log(), "a", "late").Wait(t.Context()))
		equal(t, content(t, second.Log()), "one two three")
	})
}

func TestAClaimerThatIsOvertakenGetsNoLog(t *testing.T) {
	for _, k := range []kind{kindSeal, kindOpening} {
		bubble(t, func(t *testing.T, m *memory) {
			addEach(t, mustClaim(t, m).Log(), "one")
			slow, verdict := m.link(1, conditions{}), make(chan error)
			reached, resume := stopAt(slow, k)
			go func() { _, err := Claim(t.Context(), slow, 0, "copy", testOptions()); verdict <- err }()
			<-reached
			third := mustClaim(t, m)
			addEach(t, third.Log(), "two")
			must(t, third.snapshot(t.Context()))
			resume()
			wantSealed(t, <-verdict)
			equal(t, content(t, mustClaim(t, m).Log()), "one two")
		})
	}
}

func TestAnOwnerThatOutsleepsItsSealAcknowledgesNothing(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		// Its machine is suspended: only the wall clock tells.
		var slept atomic.Int64
		o, sleeper := testOptions(), m.link(1, conditions{})
		o.WAL.Now = func() time.Time { return time.Now().Add(time.Duration(slept.Load())) }
		first := claimWith(t, sleeper, o)
		addEach(t, first.Log(), "one")
		seal := first.path(segmentName(position{1, 2}))
		for range epochsKept + 2 {
			l := mustClaim(t, m)
			must(t, l.snapshot(t.Context()))
			must(t, l.Close())
		}
		_, err := m.Get(t.Context(), seal)
		must(t, err) // However many epochs have passed, it is too young.

		m.mu.Lock()
		for name, o := range m.objects {
			m.objects[name] = stored{o.data, o.modified.Add(-sealLife)}
		}
		m.mu.Unlock()
		slept.Store(int64(sealLife))
		must(t, mustClaim(t, m).snapshot(t.Context()))
		if _, err := m.Get(t.Context(), seal); err == nil || len(m.under(root)) > 2*epochsKept+4 {
			t.Fatalf("old epochs pile up: %d objects", len(m.under(root)))
		}
		wantSealed(t, add(first.Log(), "a", "late").Wait(t.Context()))
		equal(t, content(t, mustClaim(t, m).Log()), "one")
	})
}

func TestAnOutage(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		way := m.link(1, far)
		l := mustClaim(t, way)
		congested := func() bool { usage, err := l.Log().Usage(); must(t, err); return usage.Congested }
		way.set(func(c *conditions) { c.down = true })
		var receipts []wal.Receipt
		for range 100 {
			receipts = append(receipts, add(l.Log(), "a", "x"))
			time.Sleep(time.Second)
		}
		equal(t, receipts[0].Done(), false)
		equal(t, l.Log().Extent("a").End, 0)
		equal(t, congested(), true)
		l.uploader.mu.Lock()
		inFlight := len(l.uploader.segments) - 1
		l.uploader.mu.Unlock()
		equal(t, inFlight, 18)

		way.set(func(c *conditions) { c.down = false })
		must(t, receipts[99].Wait(t.Context()))
		equal(t, congested(), false)
		equal(t, mustClaim(t, m).Log().Extent("a").End, 100)
	})
}

func TestAPutThatHangsIsSentAgain(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		way := m.link(1, conditions{})
		l, began := mustClaim(t, way), time.Now()
		way.set(func(c *conditions) { c.delay = time.Hour })
		receipt := add(l.Log(), "a", "x")
		synctest.Wait()
		way.set(func(c *conditions) { c.delay = 0 })
		must(t, receipt.Wait(t.Context()))
		equal(t, time.Since(began).Truncate(time.Second), putTimeout)
	})
}

func TestShutdownEndsInAnOutage(t *testing.T) {
	for _, c := range []conditions{{down: true}, {delay: time.Hour}} {
		for _, pending := range []int{0, 30} {
			bubble(t, func(t *testing.T, m *memory) {
				way := m.link(1, conditions{})
				l := mustClaim(t, way)
				addEach(t, l.Log(), "one")
				way.set(func(now *conditions) { *now = c })
				for range pending {
					add(l.Log(), "a", "never")
					time.Sleep(10 * time.Millisecond)
				}
				began := time.Now()
				if err := l.Close(); pending > 0 {
					wantError(t, err, "the lake did not take a segment")
				} else {
					must(t, err)
				}
				if took := time.Since(began); took > patience {
					t.Errorf("it took %v", took)
				}
				equal(t, content(t, mustClaim(t, m).Log()), "one")
			})
		}
	}
}

func TestAnIdleLane(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		way, o := m.link(1, far), testOptions()
		o.NoRetention = true
		l := claimWith(t, way, o)
		addEach(t, l.Log(), "secret", strings.Repeat("secret", 10_000))
		drain(t, l.Log())
		time.Sleep(4*quietAfter + time.Second)
		for _, each := range m.under(root) {
			if data, _ := m.Get(t.Context(), each.Name); bytes.Contains(data, []byte("secret")) {
				t.Errorf("%s still has what has expired", each.Name)
			}
		}
		before, _ := way.counts()
		time.Sleep(30 * lookInterval)
		after, _ := way.counts()
		equal(t, after-before, 30)

		mustClaim(t, m)
		time.Sleep(lookInterval)
		wantSealed(t, l.Log().Err())
	})
}

func TestSegmentsAreCutByTimeOrSize(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		way, o := m.link(1, far), testOptions()
		o.SegmentWait, o.SegmentBytes = time.Second, 64<<10
		log := claimWith(t, way, o).Log()
		took := func(data string) time.Duration {
			began := time.Now()
			must(t, add(log, "a", data).Wait(t.Context()))
			return time.Since(began)
		}
		equal(t, took("first"), far.delay)
		equal(t, took("second"), o.SegmentWait)
		equal(t, took(strings.Repeat("x", 64<<10)), far.delay)

		before, _ := way.counts()
		for range 999 {
			add(log, "a", "x")
			time.Sleep(3 * time.Millisecond)
		}
		after, _ := way.counts()
		equal(t, after-before, 3)
	})
}

func TestTheClockNeverRunsBack(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		inherited := time.Now().Add(time.Hour).UnixMicro()
		must(t, mustClaim(t, m).Log().Append(func(tx *wal.Tx) { tx.AdvanceClock(inherited) }).Wait(t.Context()))
		must(t, mustClaim(t, m).Close())
		log := mustClaim(t, m).Log()
		addEach(t, log, "x")
		must(t, log.Read("a", 0, 1, func(e wal.Entry) bool { equal(t, e.TimeMicros, inherited+1); return true }))
	})
}

// TestCostStaysInProportion writes for 5 simulated seconds, with a table 1 s behind, and then takes the lane over.
func TestCostStaysInProportion(t *testing.T) {
	for name, c := range map[string]struct {
		entryBytes, stuckBytes int
		every                  time.Duration
		uploadedMax            float64 // for each byte appended: itself, and at most the weight of its segment
	}{
		"tables keep up":          {entryBytes: 256 << 10, every: 100 * time.Millisecond, uploadedMax: 1.1},
		"a table is stuck":        {entryBytes: 256 << 10, stuckBytes: 1 << 20, every: 100 * time.Millisecond, uploadedMax: 2.5},
		"a trickle of small ones": {entryBytes: 1 << 10, every: 5 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, m *memory) {
				way, o := m.link(1, far), testOptions()
				o.NoRetention, o.WAL.MemoryBytes = true, 24<<20
				if c.uploadedMax > 0 {
					o.SnapshotBytes = 1 << 20
				}
				l := claimWith(t, way, o)
				log, data, behind := l.Log(), strings.Repeat("x", c.entryBytes), int64(time.Second/c.every)
				add(log, "stuck", strings.Repeat("s", c.stuckBytes))
				time.Sleep(youth)
				count := int64(5 * time.Second / c.every)
				for i := range count {
					add(log, "a", data)
					log.Append(func(tx *wal.Tx) { tx.Trim("a", i-behind) })
					time.Sleep(c.every)
				}
				must(t, log.Append(func(*wal.Tx) {}).Wait(t.Context()))
				_, liveBytes := log.Backlog("")
				kill(l)

				_, putBytes := way.counts()
				ratio := float64(putBytes) / float64(count*int64(c.entryBytes)+int64(c.stuckBytes))
				if c.uploadedMax > 0 && (ratio > c.uploadedMax || storedBytes(m) > 2*liveBytes+2*o.SnapshotBytes) {
					t.Errorf("it uploaded %.2f times what was appended, and stores %d bytes for %d", ratio, storedBytes(m), liveBytes)
				}
				began := time.Now()
				log = claimWith(t, m.link(2, far), o).Log()
				if took := time.Since(began); took > time.Second {
					t.Errorf("the claim waited %v for the store", took)
				}
				t.Logf("uploaded %.2f times; the claim waited %v", ratio, time.Since(began))
				equal(t, log.Extent("a").End, count)
				equal(t, log.Extent("stuck").EndPosition, int64(c.stuckBytes))
			})
		})
	}
}

func TestDamage(t *testing.T) {
	type damage func(objects map[string]stored, name string)
	remove := func(objects map[string]stored, name string) { delete(objects, name) }
	change := func(to func(data []byte) []byte) damage {
		return func(objects map[string]stored, name string) { objects[name] = stored{data: to(objects[name].data)} }
	}
	flip := change(func(data []byte) []byte { data[len(data)/2]++; return data })
	segment := func(epoch, number int64) string { return segmentName(position{epoch, number}) }
	floor := floorName(position{1, 3}, 1)
	for name, c := range map[string]struct {
		object string
		damage damage
		want   string
	}{
		"a flipped bit":                {segment(1, 3), flip, "fails its checksum"},
		"cut short":                    {segment(2, 1), change(func(data []byte) []byte { return data[:10] }), "cut short"},
		"cut to the size of a seal":    {segment(2, 3), change(func(data []byte) []byte { return data[:sealBytes] }), "fails its checksum"},
		"a gap":                        {segment(2, 1), remove, "was acknowledged and is missing"},
		"no opening":                   {segment(2, 0), remove, "was acknowledged and is missing"},
		"the end of an earlier epoch":  {segment(1, 4), remove, "was acknowledged and is missing"},
		"no floor":                     {floor, remove, "neither its floor nor its first segment"},
		"a flipped bit in the floor":   {floor, flip, "fails its checksum"},
		"a flipped bit in a snapshot":  {partName(1, 1, 0), flip, "fails its checksum"},
		"a missing part of a snapshot": {partName(1, 1, 0), remove, "it is missing"},
		"a flipped bit in the id":      {idName, flip, "fails its checksum"},
		"another segment's content": {segment(2, 2), func(objects map[string]stored, name string) {
			objects[name] = objects[root+"/0/"+segment(2, 1)]
		}, "another object's content"},
		"a newer version": {segment(2, 1), change(func(data []byte) []byte {
			data[len(magic)]++
			return appendChecksum(data[:len(data)-checksumBytes])
		}), "run a newer Lakeward"},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, m *memory) {
				l := mustClaim(t, m)
				addEach(t, l.Log(), "1", "2")
				must(t, l.snapshot(t.Context()))
				addEach(t, l.Log(), "3", "4")
				kill(l)
				l = mustClaim(t, m)
				addEach(t, l.Log(), "5", "6", "7")
				kill(l)
				must(t, Verify(t.Context(), m, 0))

				name := l.path(c.object)
				sound, err := m.Get(t.Context(), name)
				must(t, err)
				c.damage(m.objects, name)
				before := m.under(root)
				wantError(t, Verify(t.Context(), m, 0), c.want)
				for range 2 {
					_, err := Claim(t.Context(), m, 0, "copy", testOptions())
					wantError(t, err, c.want)
					if c.want == "neither its floor nor its first segment" {
						wantError(t, err, m.Location(l.path(floorsName))+": ")
					} else {
						wantError(t, err, m.Location(name)+": ")
					}
					equal(t, Damaged(err), c.want != "run a newer Lakeward")
					equal(t, strings.Contains(err.Error(), "last good version"), Damaged(err))
				}
				for _, o := range before {
					equal(t, slices.Contains(m.under(root), o), true)
				}
				m.objects[name] = stored{data: sound}
				equal(t, content(t, mustClaim(t, m).Log()), "1 2 3 4 5 6 7")
			})
		})
	}
}

func TestMissingClaimsHideNoEpoch(t *testing.T) {
	for _, gone := range [][]string{{idName, claimName(1), claimName(2), claimName(3)}, {claimName(3)}} {
		bubble(t, func(t *testing.T, m *memory) {
			var l *Lane
			for _, data := range []string{"1", "2", "3"} {
				l = mustClaim(t, m)
				addEach(t, l.Log(), data)
				kill(l)
			}
			must(t, l.deleteAll(t.Context(), gone))
			lanes, err := Survey(t.Context(), m)
			must(t, err)
			equal(t, Undrained(lanes), "3 B in lane 0")
			if len(gone) == 1 {
				l, err := Claim(t.Context(), m, 0, "copy", testOptions())
				if err == nil {
					kill(l)
				}
				wantSealed(t, err)
			}
			equal(t, content(t, mustClaim(t, m).Log()), "1 2 3")
		})
	}
}

func TestADamagedLaneDoesNotFailTheSurvey(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		s := server{t, m, testOptions()}
		must(t, s.inLake(visit(t, 0)))
		l, err := Claim(t.Context(), m, 1, "copy", testOptions())
		must(t, err)
		addEach(t, l.Log(), "one")
		kill(l)
		m.objects[l.path(segmentName(position{1, 1}))].data[0]++
		lanes, err := Survey(t.Context(), m)
		must(t, err)
		equal(t, lanes[0].BacklogBytes == 0 && lanes[1].BacklogBytes >= 3, true)
		wantError(t, s.onDisk(nil), "the lane is damaged")
	})
}

func TestSurvey(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		survey := func() string {
			lanes, err := Survey(t.Context(), m)
			must(t, err)
			return fmt.Sprint(len(lanes), " ", Undrained(lanes))
		}
		equal(t, survey(), "0 ")
		l := mustClaim(t, m)
		other, err := Claim(t.Context(), m, 10, "copy", testOptions())
		must(t, err)
		addEach(t, other.Log(), "12345")
		must(t, other.Close())
		addEach(t, l.Log(), "123")
		equal(t, survey(), "2 3 B in lane 0, 5 B in lane 10")
		must(t, l.snapshot(t.Context()))
		l = mustClaim(t, m)
		equal(t, survey(), "2 3 B in lane 0, 5 B in lane 10")
		drain(t, l.Log())
		equal(t, survey(), "2 5 B in lane 10")
	})
}

func TestAClaimLeavesAnotherWALAlone(t *testing.T) {
	o := testOptions()
	log, err := wal.Open("copy", o.WAL)
	must(t, err)
	must(t, log.Close())
	_, err = Claim(context.Background(), newMemory(), 0, "copy", o)
	wantError(t, err, "holds a WAL of its own")
}

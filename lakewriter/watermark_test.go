package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
)

// eventEpoch is second 0 of the tests' event times. Their records arrive a day later.
var eventEpoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

const arrival, noWatermark = 24 * 3600, -1 << 30

// timedRig is a rig whose clock stands still until a test moves it.
type timedRig struct {
	*rig
	elapsed     *atomic.Int64
	registry    *prometheus.Registry
	memoryBytes int64
}

func newTimedRig(t *testing.T) *timedRig {
	r := &timedRig{rig: newRig(t), elapsed: new(atomic.Int64), memoryBytes: 16 << 20}
	r.settings.Watermark = config.Watermark{EventTime: "sent.at", AllowedLateness: 10 * time.Second, IdleAfter: time.Minute}
	return r
}

func (r *timedRig) now() time.Time {
	return eventEpoch.Add(time.Duration(arrival+r.elapsed.Load()) * time.Second)
}

func (r *timedRig) openLog() {
	var err error
	r.log, err = wal.Open("/data", wal.Options{FS: r.data, MemoryBytes: 32 << 20, Now: r.now})
	r.must(err)
}

func (r *timedRig) start() *timedRig {
	if r.log == nil {
		r.openLog()
	}
	settings := r.settings
	r.registry = prometheus.NewRegistry()
	r.writer = New(Options{
		Store:    func(string) store.Store { return hookedStore{r.store(), &r.hook} },
		Settings: func(string) config.Topic { return settings }, MemoryBytes: r.memoryBytes, Now: r.now, Registerer: r.registry,
	})
	r.must(r.writer.Attach(r.log, 0))
	return r
}

func (r *timedRig) reboot() *timedRig {
	r.kill()
	r.hook.Store(nil)
	return r.start()
}

func streamNamed(name string) uuid.UUID { return uuid.NewSHA1(uuid.Nil, []byte(name)) }

// from appends a stream's batch. A number is an event time in seconds, and a text a whole record.
func (r *timedRig) from(stream string, records ...any) *timedRig {
	var batch entry.Builder
	for _, record := range records {
		stamp := int64(-1)
		if seconds, ok := record.(int); ok {
			at := eventEpoch.Add(time.Duration(seconds) * time.Second)
			record, stamp = `{"sent":{"at":"`+at.Format(time.RFC3339)+`"}}`, at.UnixMilli()+1000_000
		}
		batch.Add(stamp, nil, fmt.Append(nil, record))
	}
	data := batch.Entry(entry.Header{Stream: streamNamed(stream)})
	r.must(r.log.Append(func(tx *wal.Tx) { tx.Add("t", len(records), data) }).Wait(r.Context()))
	return r
}

func (r *timedRig) committed() {
	r.Helper()
	r.await("t", "committed", func(s TableStatus) bool { return s.PendingRecords == 0 })
}

// metric returns -1 for one that is absent.
func (r *timedRig) metric(name string) float64 {
	families, err := r.registry.Gather()
	r.must(err)
	for _, family := range families {
		if m := family.GetMetric()[0]; family.GetName() == name {
			return m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return -1
}

// gives waits for what was sent, and checks the watermark and the late rows of all commits.
func (r *timedRig) gives(seconds int, lateRows int64) {
	r.Helper()
	r.land("t")
	want, table := eventEpoch.Add(time.Duration(seconds)*time.Second), r.table("t")
	if seconds == noWatermark {
		want = time.Time{}
	}
	var late int64
	r.must(delta.ScanCommits(r.Context(), r.store(), "t", 0, table.Version(), func(_ int64, c *delta.CommitRecord) { late += c.LateRows }))
	if got := table.Watermark(); !got.Equal(want) || late != lateRows {
		r.Fatalf("the watermark is %v with %d late rows, want %v with %d", got, late, want, lateRows)
	}
}

func (r *timedRig) awaitMetric(name string, want float64) {
	r.Helper()
	r.await("t", fmt.Sprintf("had %s at %v", name, want), func(TableStatus) bool { return r.metric(name) >= want })
	if got := r.metric(name); got != want {
		r.Fatalf("%s is %v, want %v", name, got, want)
	}
}

func (r *timedRig) status() TableStatus { return r.writer.Tables()[0] }

func TestLateRowsAreStoredAndCounted(t *testing.T) {
	t.Parallel()
	r := newTimedRig(t).start()
	r.from("a", 100, 1).gives(90, 0) // One commit's rows don't make each other late.
	r.from("a", 89, 90, 89, 200, 95).gives(190, 2)
	r.from("a", 150).gives(190, 3)
	r.from("a", `{"sent":{"at":null}}`, `{"n":1}`, `{"sent":{"at":"soon"}}`, `{"sent":7}`, `{"sent":{"at":"2020-01-01T01:00:00Z"}`).gives(190, 3)
	r.awaitMetric("lakeward_rows_late_total", 3)
	r.awaitMetric("lakeward_watermark_timestamp_seconds", float64(eventEpoch.Unix()+190))
	if rows, s := len(r.column("t", "n")), r.status(); rows != 12 || s.Watermark.Sub(eventEpoch) != 190*time.Second {
		t.Errorf("%d rows, and the status %+v", rows, s)
	}
}

func TestOnlyAnActiveStreamHoldsTheWatermarkBack(t *testing.T) {
	t.Parallel()
	r := newTimedRig(t).start()
	r.from("slow", 100).gives(90, 0)
	for step := 1; step <= 3; step++ {
		r.elapsed.Add(60)
		r.from("fast", 1000*step).gives(90+step-1, 0)
		r.from("slow", 100+step).gives(90+step, 0)
	}
	if got := r.status().WatermarkHeldBy; got != streamNamed("slow").String() {
		t.Errorf("it is held by %q", got)
	}
	r.elapsed.Add(61)
	r.from("slow", `{"n":1}`).gives(93, 0) // A record without a time keeps no stream active.
	r.from("fast", 4000).gives(3990, 0)
	r.from("slow", 104).gives(3990, 1)
	r.from("fast", 5000).gives(3990, 1)
	r.from("slow", 6000).gives(4990, 1)
}

func TestABacklogDoesNotMakeItsStreamsIdle(t *testing.T) {
	t.Parallel()
	r := newTimedRig(t)
	r.openLog()
	r.from("gone", 50)
	r.elapsed.Add(61)
	r.from("slow", 100).from("fast", 1000)
	r.elapsed.Add(3600)
	r.start().gives(90, 0)
}

func TestTheFutureDoesNotMakeOthersLate(t *testing.T) {
	t.Parallel()
	r := newTimedRig(t).start()
	r.from("a", `{"sent":{"at":"9999-12-31T23:59:59Z"}}`).gives(noWatermark, 0)
	if notice := r.status().WatermarkNotice; !strings.Contains(notice, "over 5 minutes in the future") {
		t.Errorf("the notice is %q", notice)
	}
	r.from("a", 100, arrival+301).gives(90, 0)
	r.from("a", 101).gives(91, 0)
	r.from("a", arrival+300).gives(arrival-10, 0)
	r.from("a", arrival-10).gives(arrival-10, 0)
	r.awaitMetric("lakeward_rows_future_total", 2)
}

func TestTheWatermarkOutlastsRestartsAndSettings(t *testing.T) {
	t.Parallel()
	r := newTimedRig(t).start()
	r.from("slow", 100).gives(90, 0)
	r.from("fast", 1000).gives(90, 0)
	r.reboot().from("fast again", 1001).gives(90, 0) // The slow one may yet come back.
	r.elapsed.Add(61)
	r.from("fast again", 1002).gives(992, 0)

	r.settings.Watermark.AllowedLateness = time.Hour
	r.reboot().from("a", 1003, 991).gives(992, 1)
	r.settings.Watermark.EventTime = ""
	r.reboot().from("a", 1, 5000).gives(992, 1)
	if s := r.status(); !s.Watermark.IsZero() || r.metric("lakeward_watermark_timestamp_seconds") != -1 || r.metric("lakeward_rows_late_total") != -1 {
		t.Errorf("without an event time, the status %+v or the metrics have a watermark", s)
	}

	// The log alone is enough.
	r.kill()
	r.data, r.settings.Watermark = newRig(t).data, config.Watermark{EventTime: "_META.timestamp", IdleAfter: time.Minute}
	r.elapsed.Add(62)
	r.start().from("a", -9).gives(992, 2)
	r.from("a", 7).gives(1007, 2)
}

func TestALateRowCountsOnceWhateverBecomesOfItsCommit(t *testing.T) {
	t.Parallel()
	t.Run("its answer is lost", func(t *testing.T) {
		r := newTimedRig(t).start()
		r.from("a", 100).gives(90, 0)
		var puts, unread atomic.Int64
		r.setHook(func(_ context.Context, op, name string, call func() error) error {
			switch {
			case op == "put" && name == commitPath("t", 1) && puts.Add(1) <= 3:
				unread.Store(1)
				return errors.Join(call(), errors.New("injected fault"))
			case op == "get" && name == commitPath("t", 1) && unread.Swap(0) == 1:
				return errors.New("injected fault")
			}
			return call()
		})
		r.from("a", 1, 200).gives(190, 1)
		r.awaitMetric("lakeward_rows_late_total", 1)
	})
	for _, overwritten := range []int64{1, 2} {
		t.Run(fmt.Sprint("version ", overwritten, " is overwritten"), func(t *testing.T) {
			r := newTimedRig(t).start()
			r.from("a", 100).gives(90, 0)
			r.stallConfirmation()
			r.from("a", 1, 200).committed()
			r.from("a", 2, 205).committed()
			r.kill()
			r.overwrite("t", overwritten)
			r.reboot().land("t")
			r.elapsed.Add(61)
			r.from("a", 205).gives(195, 2)
			r.awaitMetric("lakeward_rows_late_total", 2)
		})
	}
}

func TestServersShareATablesWatermark(t *testing.T) {
	t.Parallel()
	one, other := newTimedRig(t), newTimedRig(t)
	other.lake, other.elapsed = one.lake, one.elapsed
	one.start().from("slow", 100).gives(90, 0)
	other.start().from("fast", 1000).gives(90, 0)
	one.from("slow", 2000).gives(990, 0)
	one.elapsed.Add(62)
	one.from("slow", 2001).gives(1991, 0)

	// The other's rise takes the version for which these rows were ready.
	var raced atomic.Bool
	one.setHook(func(_ context.Context, op, _ string, call func() error) error {
		if op == "put" && !raced.Swap(true) {
			other.elapsed.Add(62)
			other.from("fast", 3000).committed()
		}
		return call()
	})
	one.from("slow", 2002, 2989, 2990).gives(2990, 2)
}

func TestAnEventTimeThatWillNotDoBlocksNothing(t *testing.T) {
	t.Parallel()
	for column, notice := range map[string]string{
		"sent.on":  "the table has no column sent.on; send that field",
		"n.at":     "the table has no column n.at",
		"N":        "column n has the type long, not timestamp; choose another, or convert it with: lakeward repair t --column n --type timestamp",
		"sent":     "column sent has the type struct",
		"items.at": "column items is an array or a map",
	} {
		r := newTimedRig(t)
		r.settings.Watermark.EventTime = column
		r.start().from("a", `{"n":1,"items":[{"at":"2020-01-01T00:00:00Z"}]}`, 100).gives(noWatermark, 0)
		if got := r.status().WatermarkNotice; !strings.Contains(got, notice) {
			t.Errorf("%s: the notice is %q, want %q", column, got, notice)
		}
		if column == "sent.on" {
			r.from("a", `{"Sent":{"ON":"2020-01-01T00:01:00Z"}}`).gives(50, 0)
			if got := r.status().WatermarkNotice; got != "" {
				t.Errorf("with the column there, the notice is %q", got)
			}
		}
	}
}

func TestEventTimesOfOtherKinds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		eventTime, columns, record string
		want                       int
	}{
		"a wall clock":  {"at", "at timestamp_ntz", `{"at":"2020-01-01T09:01:40"}`, 90},
		"a renamed key": {"`sent at`", "", `{"sent at":"2020-01-01T00:01:40.000999Z"}`, 90},
		"before 1970":   {"at", "", `{"at":"1969-12-31T23:59:59.0005Z"}`, int(-eventEpoch.Unix()) - 11},
		"arrival":       {"_meta.ingested_at", "", `{"n":1}`, arrival - 10},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTimedRig(t)
			r.settings.Watermark.EventTime, r.settings.Columns, r.settings.Timezone = c.eventTime, c.columns, time.FixedZone("JST", 9*3600)
			r.start().from("a", c.record, c.record).gives(c.want, 0)
		})
	}
}

func TestRowsThatNoPartitionTakesHaveNoEventTime(t *testing.T) {
	t.Parallel()
	r := newTimedRig(t)
	r.settings.PartitionBy = "p"
	const records, weight = 400, 16
	var values []any
	for n := range records {
		at := eventEpoch.Add(time.Duration(n) * time.Second).Format(time.RFC3339)
		values = append(values, fmt.Sprintf(`{"sent":{"at":%q},"p":"%0*d"}`, at, (weight-1)*keyWeightBytes, n))
	}
	r.start().from("a", values...).gives(indivisibleFactor*r.writer.workers.partitionsMax()/weight-1-10, 0)
}

func TestTheWatermarkOutlastsUpkeep(t *testing.T) {
	t.Parallel()
	r := newKeptRig(t)
	r.settings.Watermark = config.Watermark{EventTime: "at", IdleAfter: time.Millisecond}
	r.start().land("t", `{"at":"2020-01-01T00:00:00Z","id":0}`)
	r.setProperty("delta.checkpointInterval", "5")
	r.trickle(1, 12)
	r.pass(49)
	r.expectThere(false, commitPath("t", 0))
	r.kill()
	r.start().land("t", `{"at":"2019-01-01T00:00:00Z"}`)
	table := r.table("t")
	last, err := delta.ReadCommit(t.Context(), r.store(), "t", table.Version())
	if files := len(r.liveFiles("t")); !table.Watermark().Equal(eventEpoch) || last.LateRows != 1 || files > 3 || err != nil {
		t.Errorf("the watermark is %v, with %d late rows and %d files: %v", table.Watermark(), last.LateRows, files, err)
	}
}

func TestARangeEndsBeforeItsEventTimesFillTheMemory(t *testing.T) {
	t.Parallel()
	r := newTimedRig(t)
	r.settings.Watermark.EventTime, r.settings.Format = "_meta.timestamp", config.FormatBytes
	r.memoryBytes = 1 << 20
	r.start().from("a", 100).gives(1090, 0)
	r.kill()
	r.openLog()
	// Times that leap by decades take 7 bytes each.
	var batch entry.Builder
	const batchRows, batches = 500, 60
	for row := range int64(batchRows) {
		batch.Add(row%2<<40, nil, []byte{1})
	}
	data := batch.Entry(entry.Header{})
	r.must(r.log.Append(func(tx *wal.Tx) {
		for range batches {
			tx.Add("t", batchRows, data)
		}
	}).Wait(t.Context()))
	r.start().gives(1090, batches*batchRows)
	if version := r.table("t").Version(); version < 2 {
		t.Errorf("the backlog took %d commits", version)
	}
}

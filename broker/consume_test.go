package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/snappy"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/consume"
	"lakeward/internal/entry"
	"lakeward/wal"
)

const consumedLabels = 70 // More than a time span tells apart.

// consumed is a broker with the topic "a", whose batches skip the checks of Produce.
type consumed struct {
	*testing.T
	*Broker
	Consumer
}

var consumedAt = time.UnixMilli(5000)

func startConsumed(t *testing.T, o Options) consumed {
	o.Settings = func(string) config.Topic { return config.Topic{Partitions: consumedLabels} }
	b := start(t, wal.Options{Now: func() time.Time { return consumedAt }}, o)
	c := consumed{t, b, b.NewStream(auth.Anonymous).Consumer()}
	_, errs := b.NewStream(auth.Anonymous).EnsureTopics(t.Context(), []string{"a"})
	c.same(errs[0], nil)
	return c
}

func (c consumed) same(got, want any) {
	c.Helper()
	if diff := cmp.Diff(fmt.Sprint(want), fmt.Sprint(got)); diff != "" {
		c.Fatalf("(-want +got)\n%s", diff)
	}
}

func (c consumed) append(build func(*wal.Tx)) {
	c.Helper()
	c.same(c.log.Append(build).Wait(c.Context()), nil)
}

// timedEntry is a compressed batch whose header says nothing of its latest timestamp.
func timedEntry(label int32, valueBytes int, millis ...int64) []byte {
	var builder entry.Builder
	for _, m := range millis {
		builder.Add(m, nil, make([]byte, valueBytes))
	}
	plain := builder.Batch()
	batch := append(slices.Clone(plain[:61]), snappy.Encode(nil, plain[61:])...)
	batch[22] |= byte(entry.Snappy)
	clear(batch[35:43])
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	header := entry.Header{Partition: label, InflatedBytes: len(plain) - 61}
	return append(header.Append(nil), batch...)
}

// read describes what each place got, and where it stands then.
func (c consumed) read(committed bool, places ...consume.Place) []string {
	got := make([]string, len(places))
	_, err := c.Read(c.Context(), consume.Read{Topic: "a", Committed: committed, Places: places, BytesMax: 1 << 20}, func(i int, b *consume.Batch) bool {
		if got[i] += fmt.Sprint(b.Offset); b.Marker {
			got[i] += fmt.Sprint(":commit", b.ProducerID)
		}
		got[i] += " "
		return true
	})
	c.same(err, nil)
	for i, p := range places {
		got[i] += fmt.Sprint("next=", p.Next, ";")
	}
	return got
}

func TestConsumersSeeTransactionsAtTheirOffsets(t *testing.T) {
	c := startConsumed(t, Options{})
	c.append(func(tx *wal.Tx) {
		tx.Add("a", 1, timedEntry(0, 1, 10))
		tx.Hold("a", 7, 1, timedEntry(0, 1, 20))
		tx.Hold("a", 8, 1, timedEntry(1, 1, 30))
		tx.Add("a", 1, timedEntry(1, 1, 40))
		tx.Hold("a", 7, 1, timedEntry(1, 1, 50))
	})
	both := []consume.Place{{Label: 0}, {Label: 1}}
	c.same(c.read(false, both...), "[0 1 next=5; 2 3 4 next=5;]")
	c.same(c.read(true, both...), "[0 next=1; next=1;]")
	c.same(c.read(true, consume.Place{From: 3}), "[next=3;]")
	for committed, want := range map[bool]int{true: -1, false: 2} {
		queries := []consume.TimeQuery{{Label: 1, AtMillis: 25}}
		c.same(c.FindTimes(c.Context(), "a", committed, queries), nil)
		c.same(queries[0].Offset, want)
	}

	c.append(func(tx *wal.Tx) { tx.Release("a", 7) })
	c.same(c.read(true, both...), "[0 1 next=2; next=2;]")
	woken := make(chan error)
	go func() { woken <- c.Wait(c.Context(), true, []consume.Position{{Topic: "a", Next: 2}}) }()
	c.append(func(tx *wal.Tx) { tx.Drop("a", 8) })
	c.same(<-woken, nil)
	c.same(c.read(true, both...), "[0 1 5:commit7 next=6; 3 4 5:commit7 next=6;]")
}

func TestOnePassServesPlacesThatStandAndStopAnywhere(t *testing.T) {
	c, dice := startConsumed(t, Options{}), rand.New(rand.NewPCG(1, 1))
	type stored struct {
		label       int32
		offset, end int64
	}
	var all []stored
	c.append(func(tx *wal.Tx) {
		for range 80 {
			label, count := dice.Int32N(5), 1+dice.IntN(3)
			offset := tx.Add("a", count, timedEntry(label, []int{1, 200_000}[dice.IntN(2)], make([]int64, count)...))
			all = append(all, stored{label, offset, offset + int64(count)})
		}
	})
	end := all[len(all)-1].end
	for range 100 {
		r := consume.Read{Topic: "a", BytesMax: []int{0, 20_000, 1 << 30}[dice.IntN(3)]}
		got, want := make([][]int64, 1+dice.IntN(6)), [][]int64{}
		for range got {
			p, offsets := consume.Place{Label: dice.Int32N(7) - 1, From: dice.Int64N(end + 1)}, []int64{}
			for _, s := range all {
				if s.end > p.From && (p.Label == consume.AllLabels || p.Label == s.label) {
					offsets = append(offsets, s.offset)
				}
			}
			r.Places, want = append(r.Places, p), append(want, offsets)
		}
		for calls := 0; slices.ContainsFunc(r.Places, func(p consume.Place) bool { return p.From < end }); calls++ {
			var takenBytes int
			var last int64
			_, err := c.Read(c.Context(), r, func(i int, b *consume.Batch) bool {
				if takenBytes > 0 && takenBytes >= r.BytesMax && b.Offset != last {
					t.Errorf("a batch came after %d bytes of %d", takenBytes, r.BytesMax)
				}
				if dice.IntN(5) == 0 {
					return false
				}
				got[i], takenBytes, last = append(got[i], b.Offset), takenBytes+len(b.Entry.Batch), b.Offset
				return true
			})
			c.same([]any{err, calls < 1000}, []any{nil, true})
			for i := range r.Places {
				r.Places[i].From = r.Places[i].Next
			}
		}
		c.same(got, want)
	}
}

// countedDisk counts the bytes that are read at an offset, as bulk files are.
type countedDisk struct {
	vfs.FS
	readBytes atomic.Int64
}

func (d *countedDisk) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := d.FS.Open(name, options...)
	if err != nil {
		return nil, err
	}
	return countedFile{file, d}, nil
}

type countedFile struct {
	vfs.File
	disk *countedDisk
}

func (f countedFile) ReadAt(into []byte, at int64) (int, error) {
	f.disk.readBytes.Add(int64(len(into)))
	return f.File.ReadAt(into, at)
}

func TestPlacesThatTakeNothingShareOneReadAhead(t *testing.T) {
	const bytesMax, places, valueBytes = 4 << 20, 64, 100_000
	disk := &countedDisk{FS: vfs.NewMem()}
	b := start(t, wal.Options{FS: disk}, Options{})
	c := consumed{t, b, b.NewStream(auth.Anonymous).Consumer()}
	r := consume.Read{Topic: "a", BytesMax: bytesMax}
	stream := b.NewStream(auth.Anonymous)
	for offset := range int64(places) {
		ack := stream.Produce(t.Context(), Request{Batches: []Batch{{Topic: "a", Data: batchOf(valueBytes)}}, Deadline: later()})
		c.same(ack.Wait(later())[0].Err, nil)
		r.Places = append(r.Places, consume.Place{From: offset})
	}
	offers := 0
	_, err := c.Read(t.Context(), r, func(int, *consume.Batch) bool { offers++; return false })
	c.same([]any{err, offers}, []any{nil, places})
	if got, most := disk.readBytes.Load(), int64(bytesMax+aheadBytesSpare+2*places*valueBytes); got == 0 || got > most {
		t.Errorf("read %d bytes from the disk, want up to %d", got, most)
	}
}

func TestConsumersAreRefusedByName(t *testing.T) {
	c := startConsumed(t, Options{})
	c.append(func(tx *wal.Tx) { tx.Add("a", 3, timedEntry(0, 1, 1, 2, 3)); tx.Hide("a", 1) })
	places := []consume.Place{{From: 0}, {From: 4}, {Label: consumedLabels, From: 1}, {Label: -2, From: 1}, {From: 1}, {From: 3}}
	c.same(c.read(false, places...)[4:], "[0 next=3; next=3;]")
	for i, want := range []error{consume.ErrOutOfRange, consume.ErrOutOfRange, ErrUnknownPartition, ErrUnknownPartition, nil, nil} {
		if !errors.Is(places[i].Err, want) {
			t.Errorf("place %d: got %v, want %v", i, places[i].Err, want)
		}
	}
	queries := []consume.TimeQuery{{}, {Label: consumedLabels}}
	c.same(c.FindTimes(c.Context(), "a", false, queries), nil)
	c.same([]any{queries[0].Offset, errors.Is(queries[1].Err, ErrUnknownPartition)}, []any{1, true})

	writer := c.NewStream(auth.NewPrincipal("ada", auth.Grants{Write: []string{"*"}})).Consumer()
	for _, topic := range []string{"a", "missing"} {
		_, boundsErr := writer.Bounds(c.Context(), topic)
		_, readErr := writer.Read(c.Context(), consume.Read{Topic: topic, Places: places}, nil)
		for i, err := range []error{boundsErr, readErr, writer.FindTimes(c.Context(), topic, false, queries), writer.Wait(c.Context(), false, []consume.Position{{Topic: topic, Next: -1}})} {
			if !errors.Is(err, ErrForbidden) {
				t.Errorf("call %d on %s: got %v", i, topic, err)
			}
		}
	}
	if _, err := c.Bounds(c.Context(), "missing"); !errors.Is(err, ErrUnknownTopic) || !strings.Contains(err.Error(), `"missing"`) {
		t.Errorf("got %v", err)
	}
}

func TestLookUpByTimeFindsTheFirstRecordAtOrAfter(t *testing.T) {
	c, dice := startConsumed(t, Options{ReadMemoryBytes: 100_000}), rand.New(rand.NewPCG(2, 2))
	labels := []int32{0, 1, spanLanes + 1, 2, consume.AllLabels}
	var all []consume.TimeQuery // each record, as its own answer
	for round := range int64(5) {
		c.append(func(tx *wal.Tx) {
			for i := range int64(30) {
				label, millis := labels[dice.IntN(3)], make([]int64, 1+dice.IntN(4))
				for j := range millis {
					if millis[j] = (round*30+i)*50 + dice.Int64N(500); dice.IntN(150) == 0 {
						millis[j] = -1
					}
				}
				offset := tx.Add("a", len(millis), timedEntry(label, dice.IntN(100_000), millis...))
				for j, m := range millis {
					if m < 0 {
						m = consumedAt.UnixMilli()
					}
					all = append(all, consume.TimeQuery{Label: label, Offset: offset + int64(j), TimestampMillis: m})
				}
			}
			tx.Hide("a", round*round*7)
		})
		for range 10 {
			queries := make([]consume.TimeQuery, 1+dice.IntN(4))
			for i := range queries {
				queries[i] = consume.TimeQuery{Label: labels[dice.IntN(len(labels))], AtMillis: all[dice.IntN(len(all))].TimestampMillis + dice.Int64N(2)}
			}
			c.same(c.FindTimes(c.Context(), "a", false, queries), nil)
			for _, q := range queries {
				want := consume.TimeQuery{Offset: -1, TimestampMillis: -1}
				if i := slices.IndexFunc(all, func(r consume.TimeQuery) bool {
					return r.Offset >= round*round*7 && r.TimestampMillis >= q.AtMillis && (q.Label == consume.AllLabels || q.Label == r.Label)
				}); i >= 0 {
					want = all[i]
				}
				want.Label, want.AtMillis = q.Label, q.AtMillis
				c.same(q, want)
			}
		}
	}
	if spans := c.readers.times.topics["a"]; len(spans) < 2 || len(spans) != c.readers.times.spans || spans[0].to <= c.bounds("a").Start {
		t.Errorf("%d spans are remembered, and %d counted", len(spans), c.readers.times.spans)
	}
	c.same(c.TryReserve(100_000) != nil, true)
}

func TestConsumersShareAMemoryOfTheirOwn(t *testing.T) {
	c := startConsumed(t, Options{ReadMemoryBytes: 1000})
	all, err := c.Consumer.Reserve(c.Context(), 1<<30)
	c.same([]any{err, c.TryReserve(1) == nil, all.Wanted()}, []any{nil, true, false})
	ack := c.NewStream(auth.Anonymous).Produce(c.Context(), Request{Batches: []Batch{{Topic: "a", Data: batchOf(5000)}}, Deadline: later()})
	c.same(ack.Wait(later())[0].Err, nil)

	ctx, cancel := context.WithTimeout(c.Context(), time.Minute)
	defer cancel()
	go func() {
		for tick := time.Tick(time.Millisecond); !all.Wanted() && ctx.Err() == nil; {
			<-tick
		}
		all.Shrink(400)
	}()
	rest, err := c.Consumer.Reserve(ctx, 600)
	c.same([]any{err, c.TryReserve(1) == nil}, []any{nil, true})
	all.Release()
	all.Release()
	rest.Release()
	c.same([]any{c.TryReserve(1000) != nil, c.TryReserve(1) == nil}, []any{true, true})
}

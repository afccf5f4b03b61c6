package broker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/wal"
)

func TestEachBatchIsJudgedAndStoredWithItsOwnReading(t *testing.T) {
	var judged entry.Reading
	b := start(t, wal.Options{}, Options{
		Settings: func(string) config.Topic { return config.Topic{Partitions: 1, RefuseBadRecords: true} },
		Judge: func(_ context.Context, _ string, e entry.Entry, _ func(int, string)) (int, error) {
			judged = e.Reading
			return 0, nil
		},
	})
	s := b.NewStream(auth.Anonymous)
	produce := func(r entry.Reading) Result {
		return s.Produce(t.Context(), Request{Batches: []Batch{{Topic: "a", Data: batchOf(1), Reading: r}}, Deadline: later()}).Wait(later())[0]
	}
	for _, r := range []entry.Reading{{Format: entry.Avro, Schema: `"int"`, EpochMicros: true}, {}, {Format: entry.JSON}} {
		offset := produce(r).Offset
		var stored entry.Entry
		err := b.log.Read("a", offset, offset+1, func(e wal.Entry) bool { stored, _ = entry.Parse(e.Data); return true })
		if err != nil || judged != r || stored.Reading != r {
			t.Errorf("%+v was judged as %+v and stored as %+v, %v", r, judged, stored.Reading, err)
		}
	}
	if got := produce(entry.Reading{Format: entry.Protobuf}); !errors.Is(got.Err, ErrInvalid) {
		t.Errorf("a reading that no entry can hold: %+v", got)
	}
}

func TestABuiltBatchIsStoredAndLimitedAsAnyOther(t *testing.T) {
	b := start(t, wal.Options{}, Options{BatchRecordsMax: 3, InflatedBytesMax: 500})
	s := b.NewStream(auth.Anonymous)
	var large, crowded entry.Builder
	for range 4 {
		crowded.AddValue(nil)
	}
	large.AddValue(make([]byte, 500))
	for _, c := range []struct {
		data []byte
		want error
	}{{batchOf(1), nil}, {crowded.Batch(), ErrTooLarge}, {large.Batch(), ErrTooLarge}, {nil, ErrInvalid}} {
		got := s.Produce(t.Context(), Request{Batches: []Batch{{Topic: "a", Data: c.data, Built: true}}, Deadline: later()}).Wait(later())[0]
		if !errors.Is(got.Err, c.want) {
			t.Errorf("%d bytes: got %+v, want %v", len(c.data), got, c.want)
		}
	}
	var stored entry.Entry
	err := b.log.Read("a", 0, 1, func(e wal.Entry) bool { stored, _ = entry.Parse(slices.Clone(e.Data)); return true })
	if err = errors.Join(err, new(entry.Reader).Reset(stored)); err != nil {
		t.Error(err)
	}
}

func TestASchemaTakesMemoryAndQuota(t *testing.T) {
	const schemaBytes = 100 << 10
	var heldBytes int64
	var b *Broker
	b = start(t, wal.Options{}, Options{
		Settings: func(string) config.Topic {
			return config.Topic{Partitions: 1, RefuseBadRecords: true, QuotaBytes: schemaBytes * 3 / 2}
		},
		Judge: func(context.Context, string, entry.Entry, func(int, string)) (int, error) {
			heldBytes = b.memory.UsedBytes()
			return 0, nil
		},
	})
	s := b.NewStream(auth.Anonymous)
	batch := Batch{Topic: "a", Data: batchOf(1), Reading: entry.Reading{Format: entry.Avro, Schema: strings.Repeat(" ", schemaBytes)}}
	for _, c := range []struct {
		deadline time.Time
		want     error
	}{{later(), nil}, {time.Now(), ErrOverloaded}} {
		lease, err := s.Reserve(t.Context(), later(), 1)
		if err != nil {
			t.Fatal(err)
		}
		got := s.Produce(t.Context(), Request{Batches: []Batch{batch}, Lease: lease, Deadline: c.deadline}).Wait(later())[0]
		if !errors.Is(got.Err, c.want) || heldBytes < schemaBytes {
			t.Errorf("got %+v with %d bytes leased, want %v", got, heldBytes, c.want)
		}
		if cap(s.encoded) >= schemaBytes {
			t.Error("the stream keeps a copy of the schema without a lease")
		}
	}
}

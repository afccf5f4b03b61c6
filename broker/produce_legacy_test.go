package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/wal"
	"lakeward/wal/waltest"
)

func legacyMessage(codec entry.Codec, value []byte) []byte {
	m := (&kmsg.MessageV0{Attributes: int8(codec), Value: value}).AppendTo(nil)
	binary.BigEndian.PutUint32(m[8:], uint32(len(m)-12))
	binary.BigEndian.PutUint32(m[12:], crc32.ChecksumIEEE(m[16:]))
	return m
}

// legacyGzip is one wrapper of equal messages, each 26 bytes longer than its value.
func legacyGzip(count, valueBytes int) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(bytes.Repeat(legacyMessage(entry.Uncompressed, make([]byte, valueBytes)), count))
	_ = w.Close()
	return legacyMessage(entry.Gzip, out.Bytes())
}

func manyPartitions(string) config.Topic { return config.Topic{Partitions: 100} }

func produceLegacy(t *testing.T, b *Broker, set []byte, partitions int) *Ack {
	lease, err := b.Reserve(t.Context(), later(), partitions*len(set))
	if err != nil {
		t.Fatal(err)
	}
	r := Request{Deadline: later(), Lease: lease}
	for partition := range int32(partitions) {
		r.Batches = append(r.Batches, Batch{Topic: "a", Partition: partition, Data: set})
	}
	return b.NewStream(auth.Anonymous).Produce(t.Context(), r)
}

func TestLimitsHoldForLegacySets(t *testing.T) {
	for name, c := range map[string]struct {
		options    Options
		set        []byte
		partitions int
		want       error
	}{
		"beyond the small buffer": {Options{InflatedBytesMax: 6 << 20}, legacyGzip(5, 1<<20), 1, nil},
		"inflated":                {Options{InflatedBytesMax: 6 << 20}, legacyGzip(6, 1<<20), 1, ErrTooLarge},
		"inflated, in wrappers":   {Options{InflatedBytesMax: 1000}, bytes.Repeat(legacyGzip(1, 500), 2), 1, ErrTooLarge},
		"records":                 {Options{BatchRecordsMax: 9}, legacyGzip(10, 1), 1, ErrTooLarge},
		"bytes as sent":           {Options{BatchBytesMax: 1000}, bytes.Repeat(legacyMessage(0, nil), 40), 1, ErrTooLarge},
		"bytes as converted":      {Options{BatchBytesMax: 10_000}, legacyGzip(50_000, 0), 1, ErrTooLarge},
		"within the allowance":    {Options{InflatedBytesMax: 2600}, legacyGzip(100, 0), requestInflationFactor, nil},
		"beyond the allowance":    {Options{InflatedBytesMax: 2600}, legacyGzip(100, 0), requestInflationFactor + 1, ErrTooLarge},
		"within the memory":       {Options{MemoryBytes: 4 << 20}, legacyGzip(50_000, 0), 1, nil},
		"beyond the memory":       {Options{MemoryBytes: 4 << 20}, legacyGzip(50_000, 0), 30, ErrTooLarge},
	} {
		c.options.Settings = manyPartitions
		b := start(t, wal.Options{}, c.options)
		results := produceLegacy(t, b, c.set, c.partitions).Wait(later())
		if !slices.ContainsFunc(results, func(r Result) bool { return errors.Is(r.Err, c.want) }) || b.memory.UsedBytes() != 0 {
			t.Errorf("%s: got %+v, want %v; %d bytes are leased", name, results[len(results)-1], c.want, b.memory.UsedBytes())
		}
	}
}

func TestConvertedBatchesAreLeasedUntilTheirSync(t *testing.T) {
	syncs := make(chan error, 1)
	syncs <- nil // The topic's definition.
	b := start(t, wal.Options{Replica: waltest.Replica(func() error { return <-syncs })}, Options{Settings: manyPartitions})
	set := legacyGzip(50_000, 0)
	ack := produceLegacy(t, b, set, 3)
	leased := b.memory.UsedBytes()
	close(syncs)
	last := ack.Wait(later())[2]
	if stored := b.log.Extent("a").EndPosition; last != (Result{Offset: 100_000}) || stored < int64(6*len(set)) || leased < stored {
		t.Errorf("got %+v; sets of %d bytes are %d in the WAL, and %d were leased", last, 3*len(set), stored, leased)
	}
}

func TestLegacyRequestsThatFillTheMemoryDoNotWaitForEachOther(t *testing.T) {
	b := start(t, wal.Options{}, Options{MemoryBytes: 4 << 20})
	b.ensureTopics(t.Context(), []string{"a"}, 0)
	set := legacyMessage(entry.Uncompressed, make([]byte, 50_000))
	var leases []*Lease
	for {
		lease, err := b.Reserve(t.Context(), time.Now(), len(set))
		if err != nil {
			break
		}
		leases = append(leases, lease)
	}
	for i, lease := range leases {
		r := Request{Batches: []Batch{{Topic: "a", Data: set}}, Lease: lease, Deadline: later()}
		if got := b.NewStream(auth.Anonymous).Produce(t.Context(), r).Wait(later())[0]; got != (Result{Offset: int64(i)}) {
			t.Fatalf("request %d: %+v", i, got)
		}
	}
}

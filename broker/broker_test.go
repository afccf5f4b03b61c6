package broker

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
	"lakeward/wal/waltest"
)

// Most of the broker is tested through a real door, in protocol/kafka.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, logOptions wal.Options, o Options) *Broker {
	if logOptions.FS == nil {
		logOptions.FS = vfs.NewMem()
	}
	logOptions.MemoryBytes, o.Lake = 1, store.Local(vfs.NewMem(), "/lake")
	log, err := wal.Open("data", logOptions)
	if err != nil {
		t.Fatal(err)
	}
	b, err := New(log, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(b.Close(), log.Close()) })
	return b
}

func batchOf(valueBytes int) []byte {
	var builder entry.Builder
	builder.Add(-1, nil, make([]byte, valueBytes))
	return builder.Batch()
}

func later() time.Time { return time.Now().Add(20 * time.Second) }

func TestEntriesNameTheirStream(t *testing.T) {
	b := start(t, wal.Options{}, Options{})
	first, second := b.NewStream(auth.NewPrincipal("ada", auth.Grants{Write: []string{"a"}})), b.NewStream(auth.Anonymous)
	for i, s := range []*Stream{first, second, first} {
		ack := s.Produce(t.Context(), Request{Client: "c", Batches: []Batch{{Topic: "a", Data: batchOf(1)}}, Deadline: later()})
		if got := ack.Wait(later())[0]; got != (Result{Offset: int64(i)}) {
			t.Fatalf("request %d: %+v", i, got)
		}
	}
	var h []entry.Header
	err := b.log.Read("a", 0, 3, func(stored wal.Entry) bool {
		e, _ := entry.Parse(stored.Data)
		h = append(h, e.Header)
		return true
	})
	if err != nil || h[0] != h[2] || h[0].Stream == h[1].Stream || h[0].Principal != "ada" || h[1].Principal != "" || h[1].Client != "c" {
		t.Errorf("got %+v, %v", h, err)
	}
}

func TestOutcomeIsUnknownWhileTheSyncHangs(t *testing.T) {
	syncs := make(chan error, 1)
	syncs <- nil // The topic's definition.
	defer close(syncs)
	b := start(t, wal.Options{Replica: waltest.Replica(func() error { return <-syncs })}, Options{})
	ack := b.NewStream(auth.Anonymous).Produce(t.Context(), Request{Batches: []Batch{{Topic: "a", Data: batchOf(1)}}, Deadline: later()})
	unknown := Result{Offset: -1, Err: ErrOutcomeUnknown}
	if got := ack.Wait(time.Now())[0]; got != unknown {
		t.Errorf("at the deadline: %+v", got)
	}
	if err := b.Close(); err != nil || ack.Wait(later())[0] != unknown {
		t.Errorf("after Close: %+v, %v", ack.Wait(later()), err)
	}
}

func TestAFencedServerCallsNoBatchOutOfSequence(t *testing.T) {
	var sealed atomic.Bool
	b := start(t, wal.Options{Replica: waltest.Replica(func() error {
		if sealed.Load() {
			return errors.New("sealed")
		}
		return nil
	})}, Options{})
	stream := b.NewStream(auth.Anonymous)
	send := func(sequence uint32) error {
		data := snappyBatchOf(1, 7)
		binary.BigEndian.PutUint32(data[53:], sequence)
		binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
		return stream.Produce(t.Context(), Request{Batches: []Batch{{Topic: "a", Data: data}}, Deadline: later()}).Wait(later())[0].Err
	}
	if first, skipping := send(0), send(5); first != nil || !errors.Is(skipping, ErrOutOfOrder) {
		t.Fatalf("with the log: %v, then %v", first, skipping)
	}
	sealed.Store(true)
	if err := send(5); !errors.Is(err, ErrOutcomeUnknown) {
		t.Errorf("without it: %v", err)
	}
}

func TestOneRequestCannotInflateWithoutBound(t *testing.T) {
	b := start(t, wal.Options{}, Options{InflatedBytesMax: 1000, Settings: func(string) config.Topic { return config.Topic{Partitions: 100} }})
	data := snappyBatchOf(990, -1)
	for count, want := range map[int32]error{requestInflationFactor: nil, 100: ErrTooLarge} {
		r := Request{Deadline: later()}
		for partition := range count {
			r.Batches = append(r.Batches, Batch{Topic: "a", Partition: partition, Data: data})
		}
		results := b.NewStream(auth.Anonymous).Produce(t.Context(), r).Wait(later())
		if !slices.ContainsFunc(results, func(r Result) bool { return errors.Is(r.Err, want) }) {
			t.Errorf("%d batches: got %+v, want %v", count, results[len(results)-1], want)
		}
	}
}

package broker

import (
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/snappy"

	"lakeward/broker/internal/admission"
	"lakeward/internal/auth"
	"lakeward/internal/entry"
	"lakeward/wal"
)

// snappyBatchOf is the first batch of a producer, or has none if the id is -1.
func snappyBatchOf(valueBytes int, producerID int64) []byte {
	plain := batchOf(valueBytes)
	data := slices.Concat(plain[:61], snappy.Encode(nil, plain[61:]))
	data[22] = byte(entry.Snappy)
	if producerID >= 0 {
		binary.BigEndian.PutUint64(data[43:], uint64(producerID))
		clear(data[51:57])
	}
	binary.BigEndian.PutUint32(data[8:], uint32(len(data)-12))
	binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

func TestOnlyStoredBatchesAreHandedOver(t *testing.T) {
	h := new(entry.Handover)
	b := start(t, wal.Options{}, Options{Handover: h})
	s := b.NewStream(auth.Anonymous)
	produce := func(batches ...Batch) Result {
		return s.Produce(t.Context(), Request{Batches: batches, Deadline: later()}).Wait(later())[0]
	}
	stored := Batch{Topic: "a", Data: snappyBatchOf(900, 7)}
	produce(Batch{Topic: "a", Data: batchOf(900)})
	first, repeat := produce(stored), produce(stored)
	withheld := produce(Batch{Topic: "a", Data: snappyBatchOf(900, -1)}, Batch{Topic: "b"})
	if first != (Result{Offset: 1}) || repeat != first || withheld.Err == nil || h.HeldBytes() != 1<<10 {
		t.Fatalf("got %v, %v and %v, and %d bytes wait", first, repeat, withheld, h.HeldBytes())
	}
	err := b.log.Read("a", 1, 2, func(e wal.Entry) bool {
		parsed, _ := entry.Parse(e.Data)
		return h.Open(new(entry.Reader), parsed, "a", e.Offset) == nil
	})
	if err != nil || h.HeldBytes() != 0 {
		t.Errorf("%d bytes wait after its entry was opened; %v", h.HeldBytes(), err)
	}
}

func TestHandoverMakesWayForALargeBatch(t *testing.T) {
	h := new(entry.Handover)
	inflation := admission.NewInflation(8<<20, 128<<20, h)
	check := func(valueBytes int) (heldBytes int) {
		if _, _, err := inflation.Check(t.Context(), later(), nil, snappyBatchOf(valueBytes, -1)); err != nil {
			t.Fatal(err)
		}
		return h.HeldBytes()
	}
	check(3 << 20)
	if second, third, large := check(3<<20), check(3<<20), check(5<<20); second == 0 || third != second || large != 0 {
		t.Fatalf("it held %d, %d and %d bytes", second, third, large)
	}
	for deadline := later(); check(900) == 0; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("it never got its room back")
		}
	}
}

func TestBatchesThatNobodyFetchesLeaveTheHandover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := new(entry.Handover)
		inflation := admission.NewInflation(8<<20, 128<<20, h)
		go inflation.Run(t.Context())
		_, _, err := inflation.Check(t.Context(), later(), nil, snappyBatchOf(900, -1))
		time.Sleep(15 * time.Second)
		early := h.HeldBytes()
		time.Sleep(6 * time.Second)
		if err != nil || early == 0 || h.HeldBytes() != 0 {
			t.Errorf("it held %d bytes, then %d; %v", early, h.HeldBytes(), err)
		}
	})
}

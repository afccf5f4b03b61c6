package entry

import (
	"bytes"
	"errors"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// handed is a batch that went through a handover. Its entry's records are
// spoilt, so that it opens only if the handover has them.
type handed struct {
	Entry
	ticket Ticket
	value  []byte
}

func hand(t *testing.T, h *Handover, codec string, fill byte) handed {
	t.Helper()
	value := bytes.Repeat([]byte{fill}, 900)
	batch := compressed(codec, []plainRecord{{Time: 77, Value: value}})
	size, ticket, err := h.Check(new(Reader), batch, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	clear(batch[batchHeaderBytes:])
	return handed{Entry{Header{Stream: uuid.New(), InflatedBytes: size}, batch}, ticket, value}
}

func (b handed) opens(t *testing.T, h *Handover, r *Reader, topic string, offset int64) bool {
	t.Helper()
	if h.Open(r, b.Entry, topic, offset) != nil {
		return false
	}
	var record Record
	if !r.Next(&record) || !bytes.Equal(record.Value, b.value) || record.TimestampMillis != 77 || r.Next(&record) || r.Err() != nil {
		t.Fatalf("got %+v, %v", record, r.Err())
	}
	return true
}

func withRoom(batches int) *Handover {
	h := new(Handover)
	h.SetRoom(batches << 10)
	return h
}

func TestHandoverGivesABatchOnceAndOnlyForItsEntry(t *testing.T) {
	h, r := withRoom(1), new(Reader)
	for i, codec := range []string{"gzip", "snappy xerial", "lz4", "zstd sized"} {
		b := hand(t, h, codec, byte(i))
		h.Assign(b.ticket, b.Stream, "a", 5)
		h.Discard(b.ticket)
		stranger := b
		stranger.Stream = uuid.New()
		if b.opens(t, h, r, "b", 5) || b.opens(t, h, r, "a", 6) || stranger.opens(t, h, r, "a", 5) {
			t.Errorf("%s: it was given for another entry", codec)
		}
		if !b.opens(t, h, r, "a", 5) || b.opens(t, h, r, "a", 5) {
			t.Errorf("%s: it was not given exactly once", codec)
		}
	}
}

func TestHandoverKeepsTheOldestAndGetsItsRoomBack(t *testing.T) {
	for name, free := range map[string]func(*Handover, Ticket){
		"discarded": (*Handover).Discard,
		"aged":      func(h *Handover, _ Ticket) { h.Age() },
		"suspended": func(h *Handover, _ Ticket) { h.Suspend()() },
	} {
		h := withRoom(1)
		first := hand(t, h, "lz4", 1)
		h.Age()
		if first.ticket == 0 || hand(t, h, "lz4", 2).ticket != 0 {
			t.Fatalf("%s: room for one did not go to the first alone", name)
		}
		free(h, first.ticket)
		h.Assign(first.ticket, first.Stream, "a", 0)
		if first.opens(t, h, new(Reader), "a", 0) || h.HeldBytes() != 0 || hand(t, h, "lz4", 3).ticket == 0 {
			t.Errorf("%s: it is still kept", name)
		}
	}
}

func TestHandoverTakesNothingBadAndNothingWhileSuspended(t *testing.T) {
	h := withRoom(4)
	bad := encode(sample[:1], func(b *kmsg.RecordBatch) {
		b.Attributes, b.Records = int16(LZ4), compressors["lz4"].compress(append(b.Records, 0))
	})
	if _, ticket, err := h.Check(new(Reader), bad, 1<<20); ticket != 0 || !errors.Is(err, ErrInvalid) {
		t.Errorf("a byte after its records: ticket %d, %v", ticket, err)
	}
	hand(t, h, "lz4", 1)
	defer h.Suspend()()
	if hand(t, h, "lz4", 2); h.HeldBytes() != 0 {
		t.Errorf("it holds %d bytes", h.HeldBytes())
	}
}

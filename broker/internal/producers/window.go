package producers

import (
	"errors"
	"fmt"
	"math"
)

// The reasons why a batch is not appended.
var (
	ErrOutOfOrder = errors.New("out of sequence")
	ErrStaleEpoch = errors.New("the producer has moved on to a newer epoch")
	// ErrAlreadyStored is a repeat whose offset is no longer known.
	ErrAlreadyStored = errors.New("the batch is already stored")
	ErrBadSequence   = errors.New("a producer cannot start at a negative sequence")
	ErrTooMany       = errors.New("too many active producers")
)

const (
	// windowBatches is how many requests Kafka lets a producer have in flight.
	windowBatches = 5
	// sequenceMask reduces modulo 2^31. That also puts the negative numbers to
	// which sarama and aiokafka overflow where the others wrap to.
	sequenceMask = math.MaxInt32
	// storedRecordsMax leaves half of the sequence space to mean "ahead".
	storedRecordsMax = 1 << 30
)

// Sequence places a batch in its producer's order.
type Sequence struct {
	Epoch int16
	First int32
	Count int32
}

type kept struct {
	first, count int32
	offset       int64
}

// window is what is known of one producer on one partition.
type window struct {
	epoch int16
	// expected is where a window without batches must start.
	expected int32
	// storedRecords is how many records just before the next sequence are
	// known to be stored.
	storedRecords int32
	size          int32
	batches       [windowBatches]kept // oldest first
}

// Check returns a repeat's original offset, or -1 for a batch to be appended.
func (w *window) Check(s Sequence) (offset int64, err error) {
	first := s.First & sequenceMask
	switch {
	case s.Epoch < w.epoch:
		return -1, fmt.Errorf("%w: got epoch %d after %d", ErrStaleEpoch, s.Epoch, w.epoch)
	case s.Epoch > w.epoch && s.First < 0:
		return -1, ErrBadSequence
	case s.Epoch > w.epoch:
		return -1, expect(s.First, 0)
	case w.size == 0 && first < w.expected:
		return -1, nil // Nothing is stored, so an earlier batch loses nothing.
	case w.size == 0:
		return -1, expect(first, w.expected)
	}

	for _, b := range w.batches[:w.size] {
		if b.first == first && b.count == s.Count {
			return b.offset, nil
		}
	}
	last := w.batches[w.size-1]
	next := (last.first + last.count) & sequenceMask
	// KafkaJS goes to 0, not to the remainder, once it reaches the largest sequence.
	if first == 0 && int64(last.first)+int64(last.count) >= math.MaxInt32 {
		return -1, nil
	}
	if behind := (next - first) & sequenceMask; s.Count <= behind && behind <= w.storedRecords {
		return -1, ErrAlreadyStored
	}
	return -1, expect(first, next)
}

func (w *window) has(s Sequence) bool {
	offset, err := w.Check(s)
	return offset >= 0 || errors.Is(err, ErrAlreadyStored)
}

func expect(got, want int32) error {
	if got == want {
		return nil
	}
	return fmt.Errorf("%w: got %d and expected %d; send the earlier batches first", ErrOutOfOrder, got, want)
}

func (w *window) add(s Sequence, offset int64) {
	if s.Epoch != w.epoch {
		*w = window{epoch: s.Epoch}
	}
	if w.size == windowBatches {
		copy(w.batches[:], w.batches[1:])
		w.size--
	}
	w.batches[w.size] = kept{first: s.First & sequenceMask, count: s.Count, offset: offset}
	w.size++
	w.storedRecords = int32(min(int64(w.storedRecords)+int64(s.Count), storedRecordsMax))
}

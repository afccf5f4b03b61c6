package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakeward/broker/internal/admission"
	"lakeward/broker/internal/producers"
	"lakeward/internal/cluster/homes"
	"lakeward/wal"
)

const (
	// moveWaitMax bounds the wait for a move, for calls that have no deadline of their own.
	moveWaitMax = 20 * time.Second
	// startsMax bounds a stream's starts.
	startsMax = 1024
)

// notMoved is the refusal of whatever needed a unit that could not be brought here.
func notMoved(u homes.Unit, cause error) error {
	refusal := &admission.Refusal{Reason: "moving", Message: fmt.Sprintf("%v: %v; send it again: %v", u, ErrMoving, cause)}
	if errors.Is(cause, homes.ErrFull) {
		refusal.Reason = "home_limit"
	}
	return movingError{refusal}
}

type movingError struct{ *admission.Refusal }

func (e movingError) Unwrap() []error { return []error{ErrMoving, e.Refusal} }

// claimProducerID makes this lane a new producer's home, which no two can be for one id.
func (b *Broker) claimProducerID(ctx context.Context) (int64, error) {
	for {
		id := int64(-1)
		if b.log.Append(func(tx *wal.Tx) { id = b.producers.NewID(tx, b.options.Now()) }); id < 0 {
			return -1, ErrOutcomeUnknown
		}
		switch err := b.homes.Bring(ctx, producerUnit(id), homes.Want{New: true, Seed: []homes.Pair{{Key: producers.WholeKey(id)}}}); {
		case err == nil:
			return id, nil
		case !errors.Is(err, homes.ErrExists):
			b.metrics.Warn("producer_id", "cannot give a new producer its id", "error", err)
			return -1, ErrOutcomeUnknown
		}
	}
}

// away is a unit that a request needs, and that is not here.
type away struct {
	unit homes.Unit
	want homes.Want
}

// appendAtHome runs build in an append in which all that the request needs is at home,
// or else has the batches that need it refused. It holds the request meanwhile.
func (s *Stream) appendAtHome(ctx context.Context, r *Request, items []item, build func(*wal.Tx)) wal.Receipt {
	b := s.broker
	var given map[homes.Unit]error // up on
	for {
		var missing []away
		receipt := b.log.Append(func(tx *wal.Tx) {
			for i := range items {
				if a, needed := s.needs(tx, &r.Batches[i], &items[i]); needed && given[a.unit] == nil {
					missing = append(missing, a)
				}
			}
			if len(missing) > 0 {
				return
			}
			for i := 0; i < len(items) && len(given) > 0; i++ {
				if a, needed := s.needs(tx, &r.Batches[i], &items[i]); needed && !errors.Is(given[a.unit], homes.ErrAbsent) {
					items[i].Err = notMoved(a.unit, given[a.unit])
				}
			}
			build(tx)
		})
		if len(missing) == 0 {
			return receipt
		}
		if given == nil {
			given = map[homes.Unit]error{}
		}
		s.bring(ctx, r, missing, given)
		// The topics may have been deleted meanwhile, or become known here.
		for i := range items {
			if items[i].idempotent {
				items[i].incarnation = b.topics.Incarnation(r.Batches[i].Topic)
			}
		}
	}
}

// needs runs under the sequencer, and returns the unit that a batch lacks, if any.
func (s *Stream) needs(tx *wal.Tx, batch *Batch, it *item) (a away, needed bool) {
	h := s.broker.homes
	switch {
	case it.idempotent:
		a.unit = producerUnit(it.batch.ProducerID)
		it.away = !h.Here(tx, a.unit)
		return a, it.away && yields(it.Err)
	case batch.Cursor != nil && batch.Cursor.hold == nil && (it.Err == nil || isVerdict(it.Err)):
		a.unit, a.want.Existing = cursorsUnit(it.topic), true
		return a, !h.Here(tx, a.unit)
	}
	return a, false
}

// bring moves units here, and notes in given those that it gives up on.
func (s *Stream) bring(ctx context.Context, r *Request, missing []away, given map[homes.Unit]error) {
	deadline := r.Deadline
	if !r.Lease.Park() && time.Until(deadline) > unparkedWaitMax {
		deadline = time.Now().Add(unparkedWaitMax) // A dead node must not cost the others their memory.
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var err error
	for _, a := range slices.CompactFunc(missing, func(a, b away) bool { return a.unit == b.unit }) {
		// After one failure the request is refused, and need start no more moves.
		if err == nil || errors.Is(err, homes.ErrAbsent) || r.Partial && ctx.Err() == nil {
			err = s.broker.homes.Bring(ctx, a.unit, a.want)
		}
		if err == nil && ctx.Err() != nil {
			err = errors.New("it was called away again")
		}
		if err != nil {
			given[a.unit] = err
		}
	}
}

// start returns the sequence that a state must expect if it is new. A producer that has lost
// states may start anywhere, but not past a batch of this stream that was refused: the state
// that would remember that batch may be in another lane, or have been left behind in one.
func (s *Stream) start(key producers.Key, sequence producers.Sequence) producers.Sequence {
	if refused, ok := s.starts[key]; ok && refused.Epoch == sequence.Epoch {
		return refused
	} else if !ok && len(s.starts) == startsMax {
		sequence.First = 0
	}
	return sequence
}

// noteStarts runs under the sequencer, once the request's fate is known. It reports
// whether an answer rests on state alone, and so needs proof that the lane is still ours.
func (s *Stream) noteStarts(r *Request, items []item) (unproven bool) {
	for i := range items {
		it := &items[i]
		unproven = unproven || it.repeat || it.disproved()
		if !it.idempotent {
			continue
		}
		key := producers.Key{ID: it.batch.ProducerID, Topic: it.incarnation, Partition: r.Batches[i].Partition}
		refused, noted := s.starts[key]
		switch {
		case it.state != nil && !it.state.Empty():
			delete(s.starts, key)
		case it.topic == "" && !errors.Is(it.Err, ErrTopicUnavailable) && !errors.Is(it.Err, ErrUnknownTopic), it.batch.FirstSequence < 0:
		case noted && refused.Epoch < it.batch.ProducerEpoch, !noted && len(s.starts) < startsMax:
			if s.starts == nil {
				s.starts = map[producers.Key]producers.Sequence{}
			}
			s.starts[key] = it.sequence()
		}
	}
	return unproven
}

// disproved reports a refusal that a stale copy of the state could have caused.
func (it *item) disproved() bool {
	return it.Err != nil && (errors.Is(it.Err, ErrOutOfOrder) || errors.Is(it.Err, ErrStaleEpoch) || errors.Is(it.Err, ErrCursorMoved))
}

// withUnit runs use under the sequencer, with the unit at home unless it may have none,
// and returns once all that it saw and did is durable.
func (s *Stream) withUnit(ctx context.Context, u homes.Unit, want homes.Want, use func(*wal.Tx, *cursorTable) error) (err error) {
	b := s.broker
	if !b.Pooled() {
		return s.withCursors(ctx, use)
	}
	moving, cancel := context.WithTimeout(ctx, moveWaitMax)
	defer cancel()
	for absent := false; ; {
		missing := false
		receipt := b.log.Append(func(tx *wal.Tx) {
			if missing = !b.homes.Here(tx, u) && !absent; !missing {
				tx.Prove()
				err = use(tx, &b.cursors)
			}
		})
		if !missing {
			if receipt.Wait(ctx) != nil {
				return ErrOutcomeUnknown
			}
			return err
		}
		err := b.homes.Bring(moving, u, want)
		if want.New && errors.Is(err, homes.ErrExists) {
			want.New = false // An attempt whose outcome was unknown has claimed it.
			continue
		}
		if absent = errors.Is(err, homes.ErrAbsent); err != nil && !absent {
			return notMoved(u, err)
		}
	}
}

package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"lakeward/broker/internal/admission"
	"lakeward/internal/auth"
	"lakeward/internal/idempotency"
	"lakeward/wal"
)

// ErrKeyReused is an idempotency key that other records were stored under. Nothing was stored.
var ErrKeyReused = errors.New("the idempotency key was used for other records in the last 24 hours; give each request a key of its own")

// ProduceOnce is Produce and Wait for a request of one batch, which is stored in
// the same append as its key: the client's name for it, among its principal's requests
// to that topic. For 24 hours a repeat, also one that races the original, stores
// nothing and gets the original's result. A refusal leaves the key unused.
func (s *Stream) ProduceOnce(ctx context.Context, r Request, key string, answerBy time.Time) (_ Result, repeat bool) {
	b, batch := s.broker, r.Batches[0]
	if s.principal.Check(auth.Write, batch.Topic) != nil {
		return s.Produce(ctx, r).Wait(answerBy)[0], false
	}
	// Only a topic that exists has a sure incarnation: the lake may know of deletions.
	var resolved [1]item
	if s.resolveTopics(ctx, &r, resolved[:]); resolved[0].Err != nil {
		batch.Refused = resolved[0].Err
		r.Batches = []Batch{batch}
		return s.Produce(ctx, r).Wait(answerBy)[0], false
	}
	id := idempotency.NewID(b.topics.Incarnation(batch.Topic), s.principal.Name(), key)
	digest := xxhash.Sum64(batch.Data)
	claiming, cancel := context.WithDeadline(ctx, answerBy)
	defer cancel()
	asked := time.Now()
	first, err := b.claimKey(claiming, id, func() {
		switch {
		case r.Lease.Park():
		case b.Pooled():
			// A request that is too large ever to be parked must still get to ask another lane.
			time.AfterFunc(unparkedWaitMax, cancel)
		default:
			cancel() // Its original may wait for a stuck topic, which must cost others no memory.
		}
	})
	r.Deadline = r.Deadline.Add(time.Since(asked))
	var receipt wal.Receipt
	if first == nil && err == nil {
		defer func() { b.keys.Release(id, receipt) }()
	}

	switch found := first != nil; {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		r.Lease.Release()
		return Result{Offset: -1, Err: ErrOutcomeUnknown}, false
	case err != nil:
		r.Lease.Release()
		return Result{Offset: -1, Err: fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)}, false
	case found && first.Digest == digest:
		r.Lease.Release()
		b.metrics.repeats.WithLabelValues(batch.Topic).Inc()
		return Result{Offset: first.Offset}, true
	case found:
		batch.Refused = ErrKeyReused
	case b.keys.Full():
		batch.Refused = &admission.Refusal{Reason: "key_limit", Message: fmt.Sprintf(
			"the server keeps %d idempotency keys, and has no room for more until some expire; send more records in each request", b.options.keysMax)}
	}
	r.Batches = []Batch{batch}
	r.alongside = func(tx *wal.Tx, offset int64) {
		b.keys.Store(tx, id, idempotency.Outcome{Offset: offset, Digest: digest})
	}
	ack := s.Produce(ctx, r)
	if ack.Refusal() == nil {
		receipt = ack.receipt
	}
	return ack.Wait(answerBy)[0], false
}

// claimKey returns what was stored under a key. If nothing was, the caller has its claim.
func (b *Broker) claimKey(ctx context.Context, id idempotency.ID, waiting func()) (*idempotency.Outcome, error) {
	if b.Pooled() {
		return b.homes.ClaimKey(ctx, id, waiting)
	}
	if err := b.keys.Claim(ctx, id, waiting); err != nil {
		return nil, err
	}
	first, found, err := b.keys.Find(id)
	if !found && err == nil {
		return nil, nil
	}
	b.keys.Release(id, wal.Receipt{})
	return &first, err
}

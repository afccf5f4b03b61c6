package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakeward/broker/internal/admission"
	"lakeward/broker/internal/producers"
	"lakeward/internal/auth"
	"lakeward/internal/entry"
	"lakeward/wal"
)

// Batch is one record batch for one partition.
type Batch struct {
	Topic     string
	Partition int32
	// Data is a Kafka record batch, as sent or as made by entry.Builder.
	Data []byte
	// Built says that Data is what an entry.Builder's Batch has just returned,
	// so that only its size needs checking.
	Built bool
	// Refused is the door's reason, if it has one, not to store the batch.
	// Data may then be just the batch's start. The broker needs to hear of it
	// to keep the producer's later batches from overtaking it.
	Refused error
	// Cursor, if set, stores the batch only if its source stands where it says.
	Cursor *Cursor
	// Reading is how its values are read, if the door knows more than the topic's settings.
	Reading entry.Reading
}

// Request is batches that are stored together: if one is refused, so are all.
// KafkaJS, for one, sends a whole request again when any part of it fails.
type Request struct {
	Client  string
	Batches []Batch
	// Lease, if any, holds the batches' memory. Produce takes it over.
	Lease *Lease
	// Deadline ends any wait for a budget.
	Deadline time.Time
	// Partial stores the good batches even if others are refused. It is for
	// clients that never learn the outcome.
	Partial bool

	// alongside runs under the sequencer, in the append that stores a batch.
	alongside func(tx *wal.Tx, offset int64)
}

// item is a batch on its way through Produce.
type item struct {
	Result
	topic         string // empty unless the topic exists
	batch         entry.Batch
	idempotent    bool
	incarnation   string // of its topic, if it is idempotent
	size          int
	inflatedBytes int
	ticket        entry.Ticket // for its inflated records
	state         *producers.State
	repeat        bool
	away          bool // its producer is at home on another node
	// outgrown takes the place of an overload that only its transaction's end would relieve.
	outgrown error
}

func (it *item) sequence() producers.Sequence {
	return producers.Sequence{Epoch: it.batch.ProducerEpoch, First: it.batch.FirstSequence, Count: int32(it.batch.Count)}
}

// Produce checks, admits and appends a request. It returns without waiting
// for the sync, and keeps none of the batches' data. It blocks while a budget
// is exhausted, which is how a door comes to stop reading.
func (s *Stream) Produce(ctx context.Context, r Request) *Ack {
	b := s.broker
	s.produced = true
	items := make([]item, len(r.Batches))
	for i, batch := range r.Batches {
		it := &items[i]
		it.Offset, it.Err, it.size = -1, batch.Refused, len(batch.Data)
		if err := s.principal.Check(auth.Write, batch.Topic); err != nil {
			it.Err = err
			continue // It must leave no trace, not even of its producer.
		}
		described, ok := entry.Describe(batch.Data)
		it.batch, it.idempotent = described, ok && described.ProducerID >= 0 && described.ProducerEpoch >= 0
		if b.Pooled() && described.Transactional {
			it.idempotent, it.Err = false, b.CheckTransactions()
		}
		if it.idempotent {
			it.incarnation = b.topics.Incarnation(batch.Topic)
		}
	}
	s.resolveTopics(ctx, &r, items)
	s.checkBatches(ctx, &r, items)
	checkReadings(ctx, &r, items)
	s.judgeBatches(ctx, &r, items)
	admitted := s.admit(ctx, &r, items)

	ack := &Ack{items: items, lease: r.Lease, closing: b.closing, started: time.Now()}
	s.header.Client = r.Client
	sequenced, caller := false, s.caller()
	build := func(tx *wal.Tx) {
		sequenced = true
		s.checkTransactions(tx, &r, items, caller)
		s.checkSequences(tx, &r, items)
		s.checkCursors(&r, items)
		if !admitted || !r.Partial && anyRefused(items) {
			refuseRest(items, ErrWithheld)
		}
		s.add(tx, &r, items)
		if b.Pooled() && s.noteStarts(&r, items) || slices.ContainsFunc(items, func(it item) bool { return it.disproved() }) {
			ack.proving = tx.Prove()
		}
	}
	if b.Pooled() {
		ack.receipt = s.appendAtHome(ctx, &r, items, build)
	} else {
		ack.receipt = b.log.Append(build)
	}
	r.Lease.DropBuffer()
	if cap(s.encoded) > keptHeaderBytesMax {
		s.encoded = nil
	}

	for i := range items {
		it := &items[i]
		if !sequenced {
			it.Err = ErrOutcomeUnknown
		} else if !it.stored() {
			b.metrics.refused(it, r.Client)
		}
		if it.Err != nil || it.repeat {
			b.options.Handover.Discard(it.ticket)
		}
	}
	s.noteOutcome(ack.started, &r, items)
	if !ack.proving && !slices.ContainsFunc(items, func(it item) bool { return it.stored() }) {
		r.Lease.Release()
		return ack
	}
	ack.done = make(chan struct{})
	select {
	case b.unsettled <- ack:
	case <-b.closing:
		r.Lease.Release()
	}
	return ack
}

func (s *Stream) admit(ctx context.Context, r *Request, items []item) bool {
	s.demands = s.demands[:0]
	if !r.Partial && anyRefused(items) {
		return false
	}
	for i := range items {
		it := &items[i]
		if it.Err != nil {
			continue
		}
		if n := len(s.demands); n == 0 || s.demands[n-1].Topic != it.topic {
			s.demands = append(s.demands, admission.Demand{Topic: it.topic, QuotaBytes: s.broker.options.Settings(it.topic).QuotaBytes})
		}
		demand := &s.demands[len(s.demands)-1]
		demand.Bytes += int64(it.size + len(r.Batches[i].Reading.Schema))
		demand.Held = demand.Held || it.batch.Transactional
	}
	if len(s.demands) == 0 {
		return false
	}
	err := s.broker.disk.Admit(ctx, r.Deadline, r.Lease, s.demands)
	if err != nil {
		refuseRest(items, err)
	}
	return err == nil
}

// checkSequences runs under the sequencer.
func (s *Stream) checkSequences(tx *wal.Tx, r *Request, items []item) {
	b := s.broker
	for i := range items {
		it := &items[i]
		if !it.idempotent || it.away || errors.Is(it.Err, ErrTopicName) {
			continue
		}
		key := producers.Key{ID: it.batch.ProducerID, Topic: it.incarnation, Partition: r.Batches[i].Partition}
		offset := int64(-1)
		var err error
		start := it.sequence()
		if len(s.starts) > 0 {
			start = s.start(key, start)
		}
		if it.state, err = b.producers.Acquire(tx, key, start, b.options.Now()); err == nil {
			offset, err = it.state.Check(it.sequence())
		}
		b.metrics.producers.Set(float64(b.producers.Len()))

		switch repeat := offset >= 0 || errors.Is(err, ErrAlreadyStored); {
		case repeat && yields(it.Err):
			// A repeat needs no room or verdict, and a refusal would say that it is not stored.
			it.repeat, it.Offset, it.Err = true, offset, err
		case it.outgrown != nil:
			it.Err = it.outgrown
		case it.Err != nil:
		case errors.Is(err, producers.ErrTooMany):
			it.Err = &admission.Refusal{Reason: "producer_limit", Message: err.Error()}
		case errors.Is(err, producers.ErrBadSequence):
			it.Err = fmt.Errorf("%w: %w", ErrInvalid, err)
		default:
			it.Err = err
		}
	}
}

// add runs under the sequencer.
func (s *Stream) add(tx *wal.Tx, r *Request, items []item) {
	for i := range items {
		it := &items[i]
		if it.Err != nil || it.repeat {
			continue
		}
		s.header.Partition, s.header.InflatedBytes, s.header.Reading = r.Batches[i].Partition, it.inflatedBytes, r.Batches[i].Reading
		s.encoded = s.header.Append(s.encoded[:0])
		if it.batch.Transactional {
			it.Offset = tx.Hold(it.topic, it.batch.ProducerID, it.batch.Count, s.encoded, r.Batches[i].Data)
			s.broker.producers.Enlist(it.state)
		} else {
			it.Offset = tx.Add(it.topic, it.batch.Count, s.encoded, r.Batches[i].Data)
		}
		s.broker.options.Handover.Assign(it.ticket, s.header.Stream, it.topic, it.Offset)
		if it.state != nil {
			s.broker.producers.Record(tx, it.state, it.sequence(), it.Offset)
		}
		if cursor := r.Batches[i].Cursor; cursor != nil {
			s.advanceCursor(tx, it, cursor)
		}
		if r.alongside != nil {
			r.alongside(tx, it.Offset)
		}
	}
}

// stored reports whether the batch is in the WAL once the append is durable.
func (it *item) stored() bool { return it.Err == nil || it.repeat }

func anyRefused(items []item) bool {
	return slices.ContainsFunc(items, func(it item) bool { return !it.stored() })
}

func refuseRest(items []item, err error) {
	for i := range items {
		if it := &items[i]; it.Err == nil && !it.repeat {
			it.Err = err
		}
	}
}

package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"lakeward/broker/internal/admission"
	"lakeward/broker/internal/txn"
	"lakeward/internal/auth"
	"lakeward/wal"
)

// expiryInterval is how often open transactions are held against their time-outs.
const expiryInterval = 250 * time.Millisecond

type (
	// Producer is a producer id and its epoch.
	Producer = txn.Producer
	// Transaction is the state of a transactional id.
	Transaction = txn.State
	// TransactionStatus is where its latest transaction stands.
	TransactionStatus = txn.Status
)

// The statuses of a Transaction.
const (
	TransactionEmpty     = txn.Empty
	TransactionOpen      = txn.Open
	TransactionCommitted = txn.Committed
	TransactionAborted   = txn.Aborted
)

func (s *Stream) caller() txn.Caller {
	return txn.Caller{Name: s.principal.Name(), Admin: s.principal.CheckAll(auth.Admin) == nil, Stream: s.number}
}

// coordinate runs a step under the sequencer and waits until it is durable, as is
// all that it saw: a refusal too must not rest on what a crash could undo.
func (s *Stream) coordinate(ctx context.Context, step func(tx *wal.Tx, now time.Time, c txn.Caller) error) (err error) {
	if err := s.principal.CheckAny(auth.Write); err != nil {
		return err
	}
	if err := s.broker.CheckTransactions(); err != nil {
		return err
	}
	b, caller := s.broker, s.caller()
	receipt := b.groups.Append(func(tx *wal.Tx) {
		err = step(tx, b.options.Now(), caller)
		b.metrics.countTransactions()
	})
	if receipt.Wait(ctx) != nil {
		return ErrOutcomeUnknown
	}
	if err != nil {
		// Most of Kafka's answers have room only for a code.
		b.metrics.Warn(reasonOf(err), "refused a transactional call", "principal", caller.Name, "error", err)
	}
	return err
}

// InitTransactions makes the caller the one producer of a transactional id, and
// aborts the transaction that an earlier one left open. A producer that wants
// only a new epoch passes itself as current.
func (s *Stream) InitTransactions(ctx context.Context, id string, timeout time.Duration, current *Producer) (p Producer, err error) {
	b := s.broker
	err = s.coordinate(ctx, func(tx *wal.Tx, now time.Time, c txn.Caller) (err error) {
		_, before := b.transactions.Len()
		p, err = b.transactions.Init(tx, now, c, id, timeout, current, func() int64 { return b.producers.NewID(tx, now) })
		if _, after := b.transactions.Len(); after < before {
			b.metrics.transactionsEnded.WithLabelValues("fenced").Inc()
		}
		return err
	})
	return p, err
}

// CheckPartition says whether the stream may add a partition to a transaction.
func (s *Stream) CheckPartition(topic string, partition int32) error {
	if err := s.principal.Check(auth.Write, topic); err != nil {
		return err
	}
	if t, ok := s.broker.topics.Topic(topic); !ok || partition < 0 || partition >= t.Partitions {
		return fmt.Errorf("topic %.250q, partition %d: %w", topic, partition, ErrUnknownPartition)
	}
	return nil
}

// AddToTransaction lets a producer send to partitions, listed by topic, and opens
// a transaction if it has none. It adds all of them or none.
func (s *Stream) AddToTransaction(ctx context.Context, id string, p Producer, partitions map[string][]int32) error {
	for topic, list := range partitions {
		for _, partition := range list {
			if err := s.CheckPartition(topic, partition); err != nil {
				return err
			}
		}
	}
	return s.coordinate(ctx, func(tx *wal.Tx, now time.Time, c txn.Caller) error {
		return s.broker.transactions.Add(tx, now, c, id, p, partitions)
	})
}

// EndTransaction commits or aborts a producer's transaction. It needs no earlier
// call on this stream, and may be repeated.
func (s *Stream) EndTransaction(ctx context.Context, id string, p Producer, commit bool) error {
	b := s.broker
	return s.coordinate(ctx, func(tx *wal.Tx, now time.Time, c txn.Caller) error {
		// Nothing in the call tells one transaction from the next. A live client
		// repeats it when asked to; one that has left this stream behind does not.
		if suspect := b.transactions.Suspect(c, id); suspect != (txn.Suspicion{}) && suspect != s.suspected {
			s.suspected = suspect
			return fmt.Errorf("transactional id %q: %w", id, ErrRepeatCall)
		}
		ended, err := b.transactions.End(tx, now, c, id, p, commit)
		if ended && commit {
			b.metrics.transactionsEnded.WithLabelValues("committed").Inc()
		} else if ended {
			b.metrics.transactionsEnded.WithLabelValues("aborted").Inc()
		}
		return err
	})
}

// Transactions describes the transactional ids that the stream may use, sorted.
func (s *Stream) Transactions(ctx context.Context) (all []Transaction, err error) {
	err = s.coordinate(ctx, func(_ *wal.Tx, _ time.Time, c txn.Caller) error {
		all = s.broker.transactions.List(c)
		return nil
	})
	slices.SortFunc(all, func(a, b Transaction) int { return strings.Compare(a.ID, b.ID) })
	return all, err
}

// checkTransactions runs under the sequencer, before the sequences are checked.
func (s *Stream) checkTransactions(tx *wal.Tx, r *Request, items []item, caller txn.Caller) {
	for i := range items {
		it, batch := &items[i], &r.Batches[i]
		if !it.idempotent {
			continue
		}
		p := Producer{ID: it.batch.ProducerID, Epoch: it.batch.ProducerEpoch}
		if err := s.broker.transactions.Check(caller, p, it.batch.Transactional, batch.Topic, batch.Partition); err != nil {
			// It is not even a repeat, and must not touch the sequences of the id's own producer.
			if it.idempotent = false; yields(it.Err) {
				it.Err = err
			}
			continue
		}
		if it.batch.Transactional && errors.Is(it.Err, ErrOverloaded) && s.broker.transactions.Holds(tx, p.ID) {
			it.outgrown = s.checkHeld(tx)
		}
	}
}

// checkHeld fails if open transactions alone leave no room for the request. One
// that has batches of its own must then give way, as they may all be waiting.
func (s *Stream) checkHeld(tx *wal.Tx) error {
	const advice = "abort, and commit more often, or raise"
	var requestBytes int64
	for _, demand := range s.demands {
		requestBytes += demand.Bytes
		topicBytes, totalBytes := tx.HeldBytes(demand.Topic)
		if room := admission.HeldShare(demand.QuotaBytes); room > 0 && topicBytes > 0 && topicBytes+demand.Bytes > room {
			return fmt.Errorf("topic %q: %w, %s; %s --quota", demand.Topic, ErrTransactionTooLarge, humanize.IBytes(uint64(room)), advice)
		}
		if room := admission.HeldShare(s.broker.options.DiskBytes); totalBytes+requestBytes > room {
			return fmt.Errorf("%w, %s; %s --disk", ErrTransactionTooLarge, humanize.IBytes(uint64(room)), advice)
		}
	}
	return nil
}

func (b *Broker) expireTransactions(ctx context.Context) {
	ticker := time.NewTicker(expiryInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var timedOut []string
		b.groups.Append(func(tx *wal.Tx) {
			timedOut = b.transactions.Expire(tx, b.options.Now())
			b.metrics.countTransactions()
		})
		for _, id := range timedOut {
			b.metrics.transactionsEnded.WithLabelValues("timed_out").Inc()
			b.metrics.Warn("transaction_timeout", "aborted a transaction that timed out; if its producer was only slow, raise its transaction.timeout.ms", "transactional_id", id)
		}
	}
}

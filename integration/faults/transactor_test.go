package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakeward/broker"
)

// transaction is batches that must all be stored, or none.
type transaction struct {
	batches []*batch
	// plan is "commit", "abort", or "crash" for a client that dies before the end.
	plan      string
	committed bool
}

// transactor models a transactional client. Each call is repeated until it has a
// definite answer, on new connections and across the server's lives.
type transactor struct {
	*producer
	planned []*transaction
	timeout time.Duration

	// step is the next call for planned[0]: "init", "bump", "add", "send" or "end".
	step string
	// straggler is a call that sits in an abandoned connection, or is a zombie's.
	straggler func()
}

func (t *transactor) plan(topics []string, count, paddingBytes int) {
	for range count {
		planned := &transaction{batches: t.makeBatches(topics, 1+t.dice.below(4), paddingBytes), plan: pick(t.dice, "commit", "commit", "commit", "abort", "crash")}
		for _, b := range planned.batches {
			b.transaction = planned
		}
		t.planned = append(t.planned, planned)
	}
}

func (t *transactor) run(ctx context.Context, b *broker.Broker, lostAcks int) {
	t.straggler = nil
	c := t.connect(b)
	for (len(t.planned) > 0 || t.step != "add") && t.fatal == nil && ctx.Err() == nil {
		if t.step == "send" {
			t.sendAll(ctx, b, lostAcks)
			continue
		}
		self, commit := broker.Producer{ID: t.id, Epoch: t.epoch}, t.step == "end" && t.planned[0].plan == "commit"
		issued, err := t.call(ctx, c, self, commit)
		if t.dice.chance(lostAcks) {
			if abandoned := c; t.step == "end" {
				t.straggler = func() { t.tally.add("late end"); _ = abandoned.EndTransaction(ctx, t.name, self, commit) }
			}
			c = t.connect(b)
			continue
		}
		switch {
		case errors.Is(err, broker.ErrOutcomeUnknown), errors.Is(err, broker.ErrTooManyTransactions):
		case t.step == "add" && errors.Is(err, broker.ErrUnknownPartition):
			c.EnsureTopics(ctx, t.topics())
		case errors.Is(err, broker.ErrFenced) && t.timeout < time.Hour && (t.step == "add" || t.step == "end"):
			t.tally.add("transaction timed out")
			t.finish("bump")
		case err != nil:
			t.fatal = fmt.Errorf("%s: %w", t.step, err)
		case t.step == "add":
			t.step = "send"
			t.queue(t.planned[0].batches)
		case t.step == "end":
			t.tally.add("transaction: " + t.planned[0].plan)
			t.planned[0].committed = commit
			t.finish("add")
		default:
			t.id, t.epoch, t.step = issued.ID, issued.Epoch, "add"
			clear(t.sequences)
		}
	}
}

func (t *transactor) topics() (topics []string) {
	for _, b := range t.planned[0].batches {
		topics = append(topics, b.topic)
	}
	return topics
}

func (t *transactor) call(ctx context.Context, c connection, self broker.Producer, commit bool) (broker.Producer, error) {
	switch t.step {
	case "init":
		return c.InitTransactions(ctx, t.name, t.timeout, nil)
	case "bump":
		return c.InitTransactions(ctx, t.name, t.timeout, &self)
	case "add":
		partitions := map[string][]int32{}
		for _, topic := range t.topics() {
			partitions[topic] = []int32{0}
		}
		return self, c.AddToTransaction(ctx, t.name, self, partitions)
	}
	return self, c.EndTransaction(ctx, t.name, self, commit)
}

func (t *transactor) sendAll(ctx context.Context, b *broker.Broker, lostAcks int) {
	gaveUp := t.producer.run(ctx, b, lostAcks)
	if t.straggler != nil {
		t.straggler()
		t.straggler = nil
	}
	switch {
	case gaveUp:
		t.finish("bump")
	case len(t.waiting) > 0:
	case t.planned[0].plan != "crash":
		if t.step = "end"; t.timeout < time.Hour && t.dice.chance(5) {
			time.Sleep(lifeMax)
		}
	default:
		t.tally.add("transaction: crash")
		zombie, self := t.connect(b), broker.Producer{ID: t.id, Epoch: t.epoch}
		t.straggler = func() { t.tally.add("zombie's commit"); _ = zombie.EndTransaction(ctx, t.name, self, true) }
		t.finish("init")
	}
}

func (t *transactor) finish(next string) { t.planned, t.waiting, t.step = t.planned[1:], nil, next }

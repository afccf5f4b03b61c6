package broker

import (
	"context"
	"errors"
	"fmt"

	"lakeward/internal/auth"
	"lakeward/wal"
)

// Errors of DeleteRecords.
var (
	ErrBeyondEnd = errors.New("the topic has no such offset")
	// ErrSomePartitions is a deletion that would take records of a partition that it does not name.
	ErrSomePartitions = errors.New("its partitions share one log, so name all of them")
)

// RecordDeletion asks that consumers get no more of a topic's records below an offset.
type RecordDeletion struct {
	Topic string
	// Before has an offset for each partition, or -1 for the topic's end.
	Before map[int32]int64
}

// DeleteRecords drops retained records, up to the least offset that a topic's
// partitions are given. It needs the admin right, commits the records first, and
// deletes no rows. It returns each topic's first offset for consumers.
func (s *Stream) DeleteRecords(ctx context.Context, deletions []RecordDeletion) ([]int64, []error) {
	b := s.broker
	b.awaitTopics(ctx)
	steps, offsets := make([]step, len(deletions)), make([]int64, len(deletions))
	var flushes []step
	for i, d := range deletions {
		steps[i].topic = d.Topic
		offsets[i], steps[i].err = s.deletionBound(d)
	}
	refuseRepeats(steps)
	var flushed []int
	for i, step := range steps {
		if e := b.log.Extent(step.topic); step.err == nil && e.Start < min(offsets[i], e.End) {
			flushes, flushed = append(flushes, step), append(flushed, i)
		}
	}
	b.flush(ctx, flushes, "no record is deleted", "you can delete them once they are committed")
	for j, i := range flushed {
		steps[i].err = flushes[j].err
	}

	errs := make([]error, len(steps))
	receipt := b.log.Append(func(tx *wal.Tx) {
		for i, step := range steps {
			if errs[i] = step.err; step.err == nil {
				tx.Hide(step.topic, offsets[i])
			}
		}
	})
	err := receipt.Wait(ctx)
	for i, step := range steps {
		if errs[i] == nil && err != nil {
			errs[i] = fmt.Errorf("topic %.250q: %w: %w", step.topic, ErrOutcomeUnknown, err)
		} else if errs[i] == nil {
			offsets[i] = b.log.Extent(step.topic).First()
			b.options.Logger.Info("deleted retained records; the table's rows stay", "topic", step.topic, "before", offsets[i], "principal", s.principal.Name())
		}
	}
	return offsets, errs
}

// deletionBound returns the offset below which a deletion takes records.
func (s *Stream) deletionBound(d RecordDeletion) (before int64, err error) {
	if err := s.principal.Check(auth.Admin, d.Topic); err != nil {
		return 0, err
	}
	if err := s.broker.checkAlone(consumersName); err != nil {
		return 0, err
	}
	topic, ok := s.broker.topics.Topic(d.Topic)
	if !ok {
		return 0, unknownTopicError{d.Topic}
	}
	bounds := s.broker.log.Bounds(d.Topic)
	before = bounds.End
	for partition, offset := range d.Before {
		switch {
		case partition < 0 || partition >= topic.Partitions:
			return 0, fmt.Errorf("topic %q: %w: got %d and it has %d", d.Topic, ErrUnknownPartition, partition, topic.Partitions)
		case offset < -1 || offset > bounds.End:
			return 0, fmt.Errorf("topic %q: %w: got %d and it ends at %d", d.Topic, ErrBeyondEnd, offset, bounds.End)
		case offset >= 0:
			before = min(before, offset)
		}
	}
	switch {
	case len(d.Before) < int(topic.Partitions):
		err = fmt.Errorf("topic %q: no record is deleted: %w", d.Topic, ErrSomePartitions)
	case before > bounds.Stable:
		err = fmt.Errorf("topic %q: no record is deleted, and %w (a transaction is open from offset %d)", d.Topic, ErrUncommitted, bounds.Stable)
	}
	if err != nil {
		// The request's answer has no room for the reason.
		s.broker.metrics.Warn("delete_records", "refused to delete records", "error", err)
	}
	return before, err
}

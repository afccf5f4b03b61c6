package broker

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakeward/wal"
)

// flushesMax is how many tables one call waits for at once.
const flushesMax = 32

// Deletion names a topic by its ID, if that is set, or else by its name.
type Deletion struct {
	Topic string
	ID    uuid.UUID
}

// DeleteTopics hides topics from clients, and leaves their tables. It needs the
// admin right. Success means that every record acknowledged before the deletion
// is in its table.
//
// It commits before it deletes, so that a topic whose table is in trouble stays
// and the call can be made again; and after, for what producers sent meanwhile.
func (s *Stream) DeleteTopics(ctx context.Context, deletions []Deletion) ([]Topic, []error) {
	b := s.broker
	var ids []uuid.UUID
	for _, d := range deletions {
		if d.ID != uuid.Nil {
			ids = append(ids, d.ID)
		}
	}
	found, missing := s.TopicsByID(ctx, ids)
	steps := make([]step, len(deletions))
	for i, d := range deletions {
		if d.ID != uuid.Nil {
			d.Topic, steps[i].err = found[0].Name, missing[0]
			if found, missing = found[1:], missing[1:]; steps[i].err != nil {
				continue
			}
		}
		steps[i] = s.existing(d.Topic, func(t Topic) (Topic, error) {
			if d.ID != uuid.Nil && d.ID != t.ID {
				return t, fmt.Errorf("topic id %s: %w", d.ID, ErrUnknownTopic)
			}
			t.Deleted = true
			return t, nil
		})
	}
	refuseRepeats(steps)
	// No flush reaches an open transaction's records, and they would keep the name from being used again.
	b.log.Append(func(tx *wal.Tx) {
		for i, step := range steps {
			if heldBytes, _ := tx.HeldBytes(step.topic); step.err == nil && heldBytes > 0 {
				steps[i].err = fmt.Errorf("topic %q: it is not deleted, and %w (a transaction is open); delete it again once that has ended", step.topic, ErrUncommitted)
			}
		}
	})

	b.flush(ctx, steps, "it is not deleted", "delete it again once they are")
	topics, errs := s.change(ctx, "deleted a topic; its table stays", steps, false)
	for i := range steps {
		steps[i].err = errs[i]
	}
	b.flush(ctx, steps, "it is deleted", "they will be committed as soon as they can be")
	for i := range steps {
		errs[i] = steps[i].err
	}
	return topics, errs
}

// flush commits the records of the steps that have not failed, or fails them.
func (b *Broker) flush(ctx context.Context, steps []step, state, next string) {
	var flushes errgroup.Group
	flushes.SetLimit(flushesMax)
	for i, step := range steps {
		if step.err != nil {
			continue
		}
		flushes.Go(func() error {
			if err := b.options.Flush(ctx, step.topic); err != nil {
				steps[i].err = fmt.Errorf("topic %q: %s, and %w (%w); they are safe in the WAL, and %s", step.topic, state, ErrUncommitted, err, next)
				// Older versions of the request have no room for the reason.
				b.metrics.Warn("uncommitted", "a deletion did not finish", "error", steps[i].err)
			}
			return nil
		})
	}
	_ = flushes.Wait() // Each failure is in its step.
}

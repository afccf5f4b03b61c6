package broker

import (
	"context"
	"fmt"

	"lakeward/internal/auth"
	"lakeward/internal/definitions"
)

// EnsurePartitions creates a topic, or grows it, so that it has at least count
// partitions. It needs the right to write, and admin only to do more than
// auto-creation would.
func (s *Stream) EnsurePartitions(ctx context.Context, topic string, count int32) error {
	b := s.broker
	if err := s.principal.Check(auth.Write, topic); err != nil {
		return err
	}
	known, exists := b.topics.Topic(topic)
	if exists && known.Partitions >= count {
		return nil
	}
	if err := checkPartitions(topic, max(count, 1)); err != nil {
		return err
	}
	location, err := known.Location, error(nil)
	if !exists {
		if location, err = b.locate(topic)(ctx); err != nil {
			return err
		}
	}
	forbidden, usual := s.principal.Check(auth.Admin, topic), b.usualPartitions(topic)
	_, err = b.topics.Change(topic, func(now Topic) (Topic, error) {
		switch {
		case now.Exists() && now.Partitions >= count:
			return now, nil
		case now.Exists():
			now.Partitions = count
			return now, forbidden
		case b.options.NoAutoCreate && location == "" || count > usual:
			return definitions.New(max(count, usual), nil).At(location), forbidden
		}
		return definitions.New(usual, nil).At(location), nil
	}).Wait(ctx)
	return err
}

func (b *Broker) usualPartitions(topic string) int32 {
	return max(b.topics.OperatorSettings(topic).Partitions, 1)
}

func checkPartitions(topic string, count int32) error {
	if count < 1 || count > definitions.PartitionsMax {
		return fmt.Errorf("topic %.250q: %w: got %d; give 1 to %d", topic, ErrPartitions, count, definitions.PartitionsMax)
	}
	return nil
}

// Growth is the number of partitions that a topic should have in all.
type Growth struct {
	Topic      string
	Partitions int32
}

// GrowTopics adds partitions, and returns an outcome for each topic. It needs
// the admin right.
func (s *Stream) GrowTopics(ctx context.Context, growths []Growth, validateOnly bool) []error {
	steps := make([]step, len(growths))
	for i, g := range growths {
		steps[i] = s.existing(g.Topic, func(t Topic) (Topic, error) {
			if g.Partitions <= t.Partitions {
				return t, fmt.Errorf("topic %q: %w: it has %d, and they can only be added to; give more than that", g.Topic, ErrPartitions, t.Partitions)
			}
			t.Partitions = g.Partitions
			return t, checkPartitions(g.Topic, g.Partitions)
		})
	}
	_, errs := s.change(ctx, "added partitions to a topic", steps, validateOnly)
	return errs
}

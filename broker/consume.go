package broker

import (
	"context"
	"fmt"
	"slices"

	"lakeward/internal/auth"
	"lakeward/internal/consume"
)

// Consumer reads topics with a principal's rights. It is safe for concurrent use,
// and sees only what is durable.
type Consumer struct {
	broker    *Broker
	principal *Principal
}

// Consumer returns a consumer with the rights that the stream has now.
func (s *Stream) Consumer() Consumer { return Consumer{s.broker, s.principal} }

// Bounds returns a topic's bounds. A refusal says nothing of whether it exists.
func (c Consumer) Bounds(ctx context.Context, topic string) (consume.Bounds, error) {
	if _, err := c.find(ctx, topic); err != nil {
		return consume.Bounds{}, err
	}
	return c.broker.bounds(topic), nil
}

// Wait returns nil once any of the topics has more for a reader at its position.
func (c Consumer) Wait(ctx context.Context, committed bool, positions []consume.Position) error {
	topics := make([]string, len(positions))
	for i, p := range positions {
		if err := c.principal.Check(auth.Read, p.Topic); err != nil {
			return err
		}
		topics[i] = p.Topic
	}
	return c.broker.log.Await(ctx, topics, func() bool {
		return slices.ContainsFunc(positions, func(p consume.Position) bool {
			return c.broker.bounds(p.Topic).Limit(committed) > p.Next
		})
	})
}

func (c Consumer) find(ctx context.Context, topic string) (Topic, error) {
	if err := c.principal.Check(auth.Read, topic); err != nil {
		return Topic{}, err
	}
	if err := c.broker.checkAlone(consumersName); err != nil {
		return Topic{}, err
	}
	t, ok := c.broker.topics.Topic(topic)
	if !ok {
		c.broker.awaitTopics(ctx)
		if t, ok = c.broker.topics.Topic(topic); !ok {
			return Topic{}, unknownTopicError{topic}
		}
	}
	return t, nil
}

func (b *Broker) bounds(topic string) consume.Bounds {
	bounds := b.log.Bounds(topic)
	return consume.Bounds{Start: bounds.Kept, Stable: bounds.Stable, End: bounds.End}
}

func checkLabel(t Topic, label int32) error {
	if label < consume.AllLabels || label >= t.Partitions {
		return fmt.Errorf("topic %q: %w: got %d and it has %d", t.Name, ErrUnknownPartition, label, t.Partitions)
	}
	return nil
}

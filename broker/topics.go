package broker

import (
	"context"
	"time"

	"lakeward/internal/definitions"
)

// creationWaitMax is how long a client is kept waiting for a new topic before
// it is told to try again.
const creationWaitMax = 3 * time.Second

// Topic is a topic's name, id and number of partition labels.
type Topic = definitions.Topic

// Topics returns all topics, sorted by name.
func (b *Broker) Topics() []Topic { return b.topics.Topics() }

// EnsureTopics returns, for each name, the topic or why there is none. It
// creates those that are missing, and only then waits for the lake.
func (b *Broker) EnsureTopics(ctx context.Context, names []string) ([]Topic, []error) {
	topics, errs := b.ensureTopics(ctx, names)
	for _, err := range errs {
		if err != nil {
			b.metrics.warn(reasonOf(err), "refused a topic", "error", err)
		}
	}
	return topics, errs
}

func (b *Broker) ensureTopics(ctx context.Context, names []string) ([]Topic, []error) {
	topics, errs := make([]Topic, len(names)), make([]error, len(names))
	creations := map[int]*definitions.Creation{}
	for i, name := range names {
		var exists bool
		if topics[i], exists = b.topics.Topic(name); exists {
			continue
		}
		if errs[i] = definitions.CheckName(name); errs[i] == nil {
			creations[i] = b.topics.Ensure(name, b.options.Settings(name).Partitions)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, creationWaitMax)
	defer cancel()
	for i, creation := range creations {
		topics[i], errs[i] = creation.Wait(ctx)
	}
	return topics, errs
}

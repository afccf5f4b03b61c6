package broker

import (
	"context"
	"fmt"
	"time"

	"lakeward/internal/definitions"
)

// creationWaitMax is how long a client is kept waiting for a new topic before
// it is told to try again.
const creationWaitMax = 3 * time.Second

// unparkedWaitMax takes its place for a request too large to be parked.
const unparkedWaitMax = time.Second

// Topic is a topic's name, id, number of partition labels and configs.
type Topic = definitions.Topic

// openTopics also makes the options' Settings those that are in force.
func (b *Broker) openTopics() (err error) {
	o := &b.options
	if b.topics = o.Catalog; b.topics == nil {
		b.topics, err = definitions.Open(b.log, definitions.Options{Lake: o.Lake, Settings: o.Settings, TopicsMax: o.TopicsMax, Logger: o.Logger})
	}
	o.Settings = b.topics.Settings
	return err
}

// ensureTopics creates the topics that are missing, and only then waits for the lake.
// It waits for the catalog for no longer than locatingWait.
func (b *Broker) ensureTopics(ctx context.Context, names []string, locatingWait time.Duration) ([]Topic, []error) {
	topics, errs := make([]Topic, len(names)), make([]error, len(names))
	creations, lookups := map[int]*definitions.Change{}, map[int]locating{}
	if b.options.NoAutoCreate && len(names) > 0 {
		b.awaitTopics(ctx)
		b.topics.Recheck(ctx, names)
	}
	for i, name := range names {
		var exists bool
		if topics[i], exists = b.topics.Topic(name); exists {
			continue
		}
		switch errs[i] = definitions.CheckName(name); {
		case errs[i] != nil:
		case b.looksUp(name): // Whoever made the table has asked for the topic.
			lookups[i] = b.locate(name)
		case b.options.NoAutoCreate:
			errs[i] = unknownTopicError{name}
		default:
			creations[i] = b.topics.Ensure(name, b.usualPartitions(name))
		}
	}
	if len(creations) > 0 {
		locatingWait = 0
	}
	brief, cancelBrief := context.WithTimeout(ctx, locatingWait)
	defer cancelBrief()
	for i, wait := range lookups {
		var location string
		if location, errs[i] = wait(brief); errs[i] == nil {
			creations[i] = b.topics.EnsureAt(names[i], b.usualPartitions(names[i]), location)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, creationWaitMax)
	defer cancel()
	for i, creation := range creations {
		topics[i], errs[i] = creation.Wait(ctx)
	}
	return topics, errs
}

// resolveTopics finds or creates each batch's topic and checks its partition.
func (s *Stream) resolveTopics(ctx context.Context, r *Request, items []item) {
	var missing []int
	var names []string
	for i, batch := range r.Batches {
		if topic, ok := s.broker.topics.Topic(batch.Topic); ok {
			items[i].place(topic, batch.Partition)
		} else if items[i].Err == nil {
			missing, names = append(missing, i), append(names, batch.Topic)
		}
	}
	if len(missing) == 0 {
		return
	}
	wait := time.Until(r.Deadline)
	if !r.Lease.Park() {
		// Ask for the topics, but hold little of anyone's memory meanwhile. Over HTTP
		// no Metadata comes first, so a lone large request must not fail at once.
		if wait = min(wait, unparkedWaitMax); r.Lease.Wanted() {
			wait = 0
		}
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	topics, errs := s.broker.ensureTopics(ctx, names, 0)
	for j, i := range missing {
		if items[i].Err = errs[j]; errs[j] == nil {
			items[i].place(topics[j], r.Batches[i].Partition)
		}
	}
}

func (it *item) place(topic Topic, partition int32) {
	it.topic = topic.Name
	if it.Err == nil && (partition < 0 || partition >= topic.Partitions) {
		it.Err = fmt.Errorf("topic %q: %w: got %d and it has %d; let the client choose the partition", topic.Name, ErrUnknownPartition, partition, topic.Partitions)
	}
}

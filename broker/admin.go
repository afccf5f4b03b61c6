package broker

import (
	"context"
	"fmt"

	"lakeward/internal/auth"
	"lakeward/internal/definitions"
)

// step is what a call wants done to one topic, or why it is refused.
type step struct {
	topic string
	edit  definitions.Edit
	err   error
}

// change starts all steps and only then waits for the lake. A topic that comes
// twice is left alone, as it is unclear which step is meant.
func (s *Stream) change(ctx context.Context, what string, steps []step, validateOnly bool) ([]Topic, []error) {
	b := s.broker
	if validateOnly {
		b.awaitTopics(ctx)
	}
	refuseRepeats(steps)
	changes := make([]*definitions.Change, len(steps))
	for i, step := range steps {
		switch {
		case step.err != nil:
		case validateOnly:
			changes[i] = b.topics.Try(step.topic, step.edit)
		default:
			changes[i] = b.topics.Change(step.topic, step.edit)
		}
	}
	topics, errs := make([]Topic, len(steps)), make([]error, len(steps))
	for i, step := range steps {
		if errs[i] = step.err; errs[i] != nil {
			continue
		}
		if topics[i], errs[i] = changes[i].Wait(ctx); errs[i] == nil && !validateOnly {
			b.options.Logger.Info(what, "topic", step.topic, "partitions", topics[i].Partitions, "principal", s.principal.Name())
		}
	}
	return topics, errs
}

func refuseRepeats(steps []step) {
	counts := make(map[string]int, len(steps))
	for _, step := range steps {
		counts[step.topic]++
	}
	for i, step := range steps {
		if step.err == nil && counts[step.topic] > 1 {
			steps[i].err = fmt.Errorf("topic %.250q: %w; name it once", step.topic, ErrRepeated)
		}
	}
}

// existing makes a step that needs the admin right, and a topic that exists.
func (s *Stream) existing(topic string, edit definitions.Edit) step {
	return step{topic, func(now Topic) (Topic, error) {
		if !now.Exists() {
			return now, unknownTopicError{topic}
		}
		return edit(now)
	}, s.principal.Check(auth.Admin, topic)}
}

// NewTopic is a topic to be created.
type NewTopic struct {
	Name string
	// Partitions is -1 for the operator's setting.
	Partitions int32
	Configs    []ConfigEdit
	// Refused is the door's reason, if it has one, not to create the topic.
	Refused error
}

// CreateTopics returns, for each, the new topic or why there is none. It needs
// the admin right. But any right earns ErrTopicExists, even without the lake:
// frameworks create their topics at every start, and go on after that answer.
func (s *Stream) CreateTopics(ctx context.Context, wanted []NewTopic, validateOnly bool) ([]Topic, []error) {
	s.broker.awaitTopics(ctx)
	steps := make([]step, len(wanted))
	topics, lookups := make([]Topic, len(wanted)), map[int]locating{}
	for i, w := range wanted {
		steps[i].topic = w.Name
		if topics[i], steps[i].err = s.creation(w); steps[i].err == nil {
			lookups[i] = s.broker.locate(w.Name)
		}
	}
	for i, wait := range lookups {
		topics[i].Location, steps[i].err = wait(ctx)
		steps[i].edit = func(now Topic) (Topic, error) {
			if now.Exists() {
				return now, topicExists(now.Name)
			}
			return topics[i], nil
		}
	}
	return s.change(ctx, "created a topic", steps, validateOnly)
}

func topicExists(name string) error { return fmt.Errorf("topic %.250q: %w", name, ErrTopicExists) }

func (s *Stream) creation(w NewTopic) (Topic, error) {
	if _, err := s.findTopic(w.Name); err == nil {
		return Topic{}, topicExists(w.Name)
	}
	if err := s.principal.Check(auth.Admin, w.Name); err != nil {
		return Topic{}, err
	}
	if w.Refused != nil {
		return Topic{}, fmt.Errorf("topic %.250q: %w", w.Name, w.Refused)
	}
	if w.Partitions == -1 {
		w.Partitions = s.broker.usualPartitions(w.Name)
	}
	if err := checkPartitions(w.Name, w.Partitions); err != nil {
		return Topic{}, err
	}
	configs, err := s.broker.editConfigs(w.Name, nil, w.Configs)
	return definitions.New(w.Partitions, configs), err
}

package broker

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/internal/definitions"
)

// awaitTopics gives a new data directory a moment to learn the lake's topics, so
// that none of them is called unknown.
func (b *Broker) awaitTopics(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, creationWaitMax)
	defer cancel()
	select {
	case <-b.topics.Loaded():
	case <-ctx.Done():
	}
}

// checkVisible allows any right. Its refusal says nothing of whether the topic exists.
func (s *Stream) checkVisible(topic string) error {
	err := s.principal.Check(auth.Write, topic)
	if err != nil && s.principal.Check(auth.Read, topic) == nil {
		return nil
	}
	return err
}

// Topics returns the topics on which the principal has some right, sorted by
// name. It copies nothing, and each iteration sees the topics of this moment.
func (s *Stream) Topics(ctx context.Context) iter.Seq[Topic] {
	s.broker.awaitTopics(ctx)
	all := s.broker.topics.Topics()
	return func(yield func(Topic) bool) {
		for _, t := range all {
			if s.checkVisible(t.Name) == nil && !yield(t) {
				return
			}
		}
	}
}

// FindTopics returns, for each name, the topic or why there is none.
func (s *Stream) FindTopics(ctx context.Context, names []string) ([]Topic, []error) {
	if len(names) > 0 {
		s.broker.awaitTopics(ctx)
		s.broker.topics.Recheck(ctx, names)
	}
	topics, errs := make([]Topic, len(names)), make([]error, len(names))
	for i, name := range names {
		topics[i], errs[i] = s.findTopic(name)
	}
	return topics, errs
}

func (s *Stream) findTopic(name string) (Topic, error) {
	if err := s.checkVisible(name); err != nil {
		return Topic{}, err
	}
	if t, ok := s.broker.topics.Topic(name); ok {
		return t, nil
	}
	if err := definitions.CheckName(name); err != nil {
		return Topic{}, err
	}
	return Topic{}, unknownTopicError{name}
}

// TopicsByID is FindTopics for ids. Only a principal who sees all topics is told
// that an id is unknown, and no refusal gives a name away.
func (s *Stream) TopicsByID(ctx context.Context, ids []uuid.UUID) ([]Topic, []error) {
	if len(ids) == 0 {
		return nil, nil
	}
	found := make(map[uuid.UUID]Topic, len(ids))
	for _, id := range ids {
		found[id] = Topic{}
	}
	for t := range s.Topics(ctx) {
		if _, asked := found[t.ID]; asked {
			found[t.ID] = t
		}
	}
	missing := ErrUnknownTopic
	if s.principal.CheckAll(auth.Read) != nil && s.principal.CheckAll(auth.Write) != nil {
		missing = fmt.Errorf("%w: it is none of the topics of user %q", ErrForbidden, s.principal.Name())
	}
	topics, errs := make([]Topic, len(ids)), make([]error, len(ids))
	for i, id := range ids {
		if topics[i] = found[id]; !topics[i].Exists() {
			errs[i] = fmt.Errorf("topic id %s: %w", id, missing)
		}
	}
	return topics, errs
}

// EnsureTopics is FindTopics for a producer: it creates those that are missing,
// if auto-creation is on and the principal may write to them.
func (s *Stream) EnsureTopics(ctx context.Context, names []string) ([]Topic, []error) {
	return s.ensureTopics(ctx, names, func(string) bool { return true })
}

// EnsureTopicsOnRetry is EnsureTopics for a client that may or may not be a
// producer. It creates only the topics that the same client, on any stream,
// insists on after hearing that they are unknown.
func (s *Stream) EnsureTopicsOnRetry(ctx context.Context, client string, names []string) ([]Topic, []error) {
	return s.ensureTopics(ctx, names, func(name string) bool {
		b := s.broker
		incarnation, needed := b.topics.Incarnation(name), questionsForNew
		if incarnation != name {
			needed = questionsForDeleted
		}
		return b.askers.insists(question{s.principal.Name(), client, incarnation}, needed, b.options.Now())
	})
}

func (s *Stream) ensureTopics(ctx context.Context, names []string, wanted func(name string) bool) ([]Topic, []error) {
	b := s.broker
	topics, errs := s.FindTopics(ctx, names)
	var missing []int
	var missingNames []string
	for i, name := range names {
		switch {
		case errs[i] == nil:
		case !errors.Is(errs[i], ErrUnknownTopic):
			b.metrics.Warn(reasonOf(errs[i]), "refused a topic", "error", errs[i])
			s.noteRefusal(name, s.header.Client, errs[i])
		case s.principal.Check(auth.Write, name) == nil && wanted(name):
			missing, missingNames = append(missing, i), append(missingNames, name)
		}
	}
	if len(missing) == 0 {
		return topics, errs
	}
	// Waiting for the catalog spares a new client a retry, which takes some of them seconds.
	// But no other topic may wait with it, in this request or behind it.
	locatingWait := locatingWaitMax
	if s.produced || len(missing) < len(names) {
		locatingWait = 0
	}
	created, refusals := b.ensureTopics(ctx, missingNames, locatingWait)
	for j, i := range missing {
		if topics[i], errs[i] = created[j], refusals[j]; errs[i] != nil && !errors.Is(errs[i], definitions.ErrSearching) {
			b.metrics.Warn(reasonOf(errs[i]), "refused a topic", "error", errs[i])
			s.noteRefusal(names[i], s.header.Client, errs[i])
		}
	}
	return topics, errs
}

package definitions

import "fmt"

const (
	// allPartitionsMax keeps a description of all topics near 20 MB.
	allPartitionsMax = 500_000
	// namesPerTopic leaves room for deleted topics, which still cost memory here
	// and wherever their tables are kept up.
	namesPerTopic = 2
)

// usage is what the limits count.
type usage struct{ names, topics, partitions int }

func usageOf(topics map[string]Topic) (u usage) {
	for _, t := range topics {
		u.add(t, 1)
	}
	return u
}

func (u *usage) add(t Topic, times int) {
	if t.Name != "" {
		u.names += times
	}
	if t.Exists() {
		u.topics += times
		u.partitions += times * int(t.Partitions)
	}
}

// replace refuses only growth, so a lake that is over a limit can be tidied.
func (u *usage) replace(now, next Topic, topicsMax int) error {
	after := *u
	after.add(now, -1)
	after.add(next, 1)
	switch {
	case after.topics > max(u.topics, topicsMax):
		return fmt.Errorf("topic %q: %w: the limit is %d; send to an existing topic, or delete one", next.Name, ErrTooMany, topicsMax)
	case after.names > max(u.names, namesPerTopic*topicsMax):
		return fmt.Errorf("topic %q: %w: the limit is %d with the deleted ones; use the name of one of those", next.Name, ErrTooMany, namesPerTopic*topicsMax)
	case after.partitions > max(u.partitions, allPartitionsMax):
		return fmt.Errorf("topic %q: %w: together they may have %d partitions; ask for fewer, or delete a topic", next.Name, ErrTooMany, allPartitionsMax)
	}
	*u = after
	return nil
}

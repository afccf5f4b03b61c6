package definitions

import (
	"context"
	"slices"
	"time"
)

const (
	// sharedInterval is how soon a node of a cluster learns of a change that was not announced to it.
	sharedInterval = 5 * time.Second
	// announceWait is how long a change's answer waits for the other nodes, one of which may be dead.
	announceWait = time.Second
	// recheckWait is how long a client waits to learn that a topic is unknown in the lake too.
	recheckWait = 2 * time.Second
)

// Announcer has the other nodes of a cluster call Refresh, and returns once they have or ctx ends.
// It is nil on a single node.
type Announcer func(ctx context.Context)

func (a Announcer) announce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, announceWait)
	defer cancel()
	a(ctx)
}

// interval is the time between two readings of the lake that nobody has asked for.
func (a Announcer) interval() time.Duration {
	if a != nil {
		return sharedInterval
	}
	return reconcileInterval
}

// Informed is closed once the lake's topics have been read.
func (c *Catalog) Informed() <-chan struct{} { return c.informed }

// Refresh takes in all that the lake held at the call. Concurrent calls share a reading.
func (c *Catalog) Refresh(ctx context.Context) error {
	c.mu.Lock()
	change := c.refresh
	if change == nil {
		if change = c.enqueue("", nil); change.done != nil {
			c.refresh = change
		}
	}
	c.mu.Unlock()
	_, err := change.Wait(ctx)
	return err
}

// Recheck gives a cluster's node a moment to find those of the topics that another has just created.
func (c *Catalog) Recheck(ctx context.Context, names []string) {
	missing := func(name string) bool { _, ok := c.Topic(name); return !ok && CheckName(name) == nil }
	if c.options.Announce != nil && slices.ContainsFunc(names, missing) {
		ctx, cancel := context.WithTimeout(ctx, recheckWait)
		defer cancel()
		_ = c.Refresh(ctx) // They stay unknown, as on a single node.
	}
}

// Definition returns what is known of a name: a topic that exists or was deleted, or the zero Topic.
func (c *Catalog) Definition(name string) Topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if t := c.topics[fold(name)]; t.Name == name {
		return t
	}
	return Topic{}
}

// Names returns those of all topics, deleted ones too, in no order.
func (c *Catalog) Names() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	names := make([]string, 0, len(c.topics))
	for _, t := range c.topics {
		names = append(names, t.Name)
	}
	return names
}

// answer ends changes. If they were written, the other nodes learn of it first, so that a client
// may use any of them at once. The catalog does not wait: they may be announcing to it.
func (c *Catalog) answer(ctx context.Context, changes []*Change, written bool) {
	var later []*Change
	for _, change := range changes {
		if written && change.edit != nil && c.options.Announce != nil {
			later = append(later, change)
		} else {
			close(change.done)
		}
	}
	if len(later) > 0 {
		c.announcing.Go(func() {
			c.options.Announce.announce(ctx)
			for _, change := range later {
				close(change.done)
			}
		})
	}
}

package definitions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lakeward/internal/store/location"
)

// queueMax bounds the changes that wait for the lake.
const queueMax = 1 << 15

var errClosed = errors.New("the server is stopping")

// Edit returns what a topic should become, given what it is now, which may be
// deleted or zero. It may be called several times, and must not wait. The
// catalog fills in the name and the counts.
type Edit func(Topic) (Topic, error)

// New returns a topic with a fresh id, for an Edit to return.
func New(partitions int32, configs map[string]string) Topic {
	return Topic{ID: uuid.New(), Partitions: min(max(partitions, 1), PartitionsMax), Configs: configs}
}

// At returns a new topic with its table at a location, or in its lake if that is empty.
func (t Topic) At(location string) Topic {
	t.Location = location
	return t
}

// Change is an edit on its way to the lake.
type Change struct {
	name  string
	edit  Edit          // nil for a refresh
	done  chan struct{} // nil if the outcome was known at once
	topic Topic
	err   error
}

// Change starts an edit, and does not wait. Changes that are asked for together
// share one write to the lake.
func (c *Catalog) Change(name string, edit Edit) *Change {
	if err := CheckName(name); err != nil {
		return &Change{err: err}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.enqueue(name, edit)
}

// Try says what a change would do to this server's copy, and changes nothing.
func (c *Catalog) Try(name string, edit Edit) *Change {
	if err := CheckName(name); err != nil {
		return &Change{err: err}
	}
	c.mu.RLock()
	now, usage := c.topics[fold(name)], c.usage
	c.mu.RUnlock()
	topic, err := c.apply(name, now, edit, &usage)
	return &Change{topic: topic, err: err}
}

// Ensure starts creating a topic unless it exists, and does not wait. It needs
// the lake only if this server's copy would allow the creation.
func (c *Catalog) Ensure(name string, partitions int32) *Change {
	return c.EnsureAt(name, partitions, "")
}

// EnsureAt is Ensure for a topic whose table has been looked up.
func (c *Catalog) EnsureAt(name string, partitions int32, location string) *Change {
	edit := func(now Topic) (Topic, error) {
		if now.Exists() {
			return now, nil
		}
		return New(partitions, nil).At(location), nil
	}
	if t, ok := c.Topic(name); ok {
		return &Change{topic: t}
	}
	if tried := c.Try(name, edit); tried.err != nil {
		return tried
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting := c.ensuring[name]; waiting != nil {
		return waiting
	}
	change := c.enqueue(name, edit)
	if change.done != nil {
		c.ensuring[name] = change
	}
	return change
}

func (c *Catalog) enqueue(name string, edit Edit) *Change {
	switch {
	case c.closed:
		return &Change{err: unavailable(name, errClosed)}
	case len(c.queue) >= queueMax:
		return &Change{err: unavailable(name, fmt.Errorf("%d changes already wait for the lake", queueMax))}
	}
	change := &Change{name: name, edit: edit, done: make(chan struct{})}
	c.queue = append(c.queue, change)
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return change
}

// Wait returns the topic as the change left it. If ctx ends first, the change
// still goes on.
func (c *Change) Wait(ctx context.Context) (Topic, error) {
	if c.done == nil {
		return c.topic, c.err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	select {
	case <-c.done:
		return c.topic, c.err
	default:
		return Topic{}, unavailable(c.name, errors.New("the lake has not answered"))
	}
}

func unavailable(name string, cause error) error {
	if name == "" {
		return fmt.Errorf("the topics' definitions cannot be read: %w", cause)
	}
	return fmt.Errorf("topic %q: %w: %w; try again", name, ErrUnavailable, cause)
}

// decide runs the edits in order, and returns the definitions that they change.
func (c *Catalog) decide(changes []*Change) map[string]Topic {
	changed, usage := map[string]Topic{}, c.usage
	for _, change := range changes {
		if change.edit == nil {
			continue
		}
		now, ok := changed[fold(change.name)]
		if !ok {
			now = c.topics[fold(change.name)]
		}
		change.topic, change.err = c.apply(change.name, now, change.edit, &usage)
		if change.err == nil && !change.topic.equal(now) {
			changed[fold(change.name)] = change.topic
		}
	}
	return changed
}

// apply runs an edit, holds its result to the rules for all topics, and counts it in u.
func (c *Catalog) apply(name string, now Topic, edit Edit, u *usage) (Topic, error) {
	if now.Name != "" && now.Name != name {
		if _, err := edit(Topic{}); err != nil {
			return Topic{}, err
		}
		return Topic{}, caseConflict(name, now)
	}
	next, err := edit(now)
	if err != nil {
		return Topic{}, err
	}
	if now.Deleted && !next.Deleted {
		next.Orders = now.Orders
	}
	if next.Name, next.Deletions, next.Revision = name, now.Deletions, now.Revision; next.equal(now) {
		return now, nil
	}
	// A plain first creation stays at zero, so it overrules nothing that another copy knows.
	if now.Name != "" || !next.plain() {
		next.Revision++
	}
	if next.Deleted && !now.Deleted {
		next.Deletions++
	}
	err = next.check()
	if err == nil && !now.Exists() {
		err = checkFolder(next, c.options.Settings(name).Lake)
	}
	if err == nil && now.Deleted {
		err = c.checkRecreation(next)
	}
	if err == nil {
		err = u.replace(now, next, c.options.TopicsMax)
	}
	if err != nil {
		return Topic{}, err
	}
	return next, nil
}

// checkFolder keeps a new topic out of the table of the topic that has its name without the last dot.
func checkFolder(t Topic, lake string) error {
	if place, _ := location.Parse(lake); place.Cloud == location.Azure && strings.HasSuffix(t.Name, ".") {
		return fmt.Errorf("topic %q: %w: Azure can drop a '.' at the end of a folder's name; leave it out", t.Name, ErrName)
	}
	return nil
}

// checkRecreation keeps a deleted topic's last records from being read with the
// settings of its successor, or from going to its successor's table.
func (c *Catalog) checkRecreation(next Topic) error {
	if pendingBytes, _ := c.log.Backlog(next.Name); pendingBytes == 0 {
		return nil
	}
	settings, _ := next.settings(c.options.Settings(next.Name))
	if old := c.Settings(next.Name); slices.Equal(settings.Configs(), old.Configs()) && next.Location == old.Catalog.Location {
		return nil
	}
	return unavailable(next.Name, errors.New("it was deleted with other settings, and its last records are not in its table yet (see `lakeward tables`, and open transactions)"))
}

func caseConflict(name string, other Topic) error {
	if other.Deleted {
		return fmt.Errorf("topic %q: %w: it differs only by case from deleted topic %q, whose table stays; use that spelling or another name", name, ErrName, other.Name)
	}
	return fmt.Errorf("topic %q: %w: it differs from topic %q only by case; use that one or another name", name, ErrName, other.Name)
}

// finish takes the changes at the head of the queue out of it, with their outcomes.
func (c *Catalog) finish(changes []*Change, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = slices.Clone(c.queue[len(changes):])
	for _, change := range changes {
		if cause != nil {
			change.topic, change.err = Topic{}, unavailable(change.name, cause)
		}
		if c.ensuring[change.name] == change {
			delete(c.ensuring, change.name)
			// The lake may have yielded the topic, although it cannot be written.
			if t := c.topics[fold(change.name)]; t.Name == change.name && t.Exists() {
				change.topic, change.err = t, nil
			}
		}
	}
}

package definitions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/store"
	"lakeward/wal"
)

const topicKeyPrefix = "d/topic/"

// Options configures Open. All fields are required.
type Options struct {
	Lake      store.Store
	TopicsMax int
	Logger    *slog.Logger
}

// Catalog is the set of topics. It is safe for concurrent use.
//
// One goroutine does all work on the lake and is the only one to change
// topics. A topic is visible only once it is durable in the WAL, and a new one
// goes there only after the lake has it.
type Catalog struct {
	log     *wal.Log
	options Options
	lake    lakeLog
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu     sync.RWMutex
	topics map[string]Topic     // by name
	names  map[string]string    // by folded name
	wanted map[string]*Creation // by folded name; nil once closed
}

// Creation is the outcome of Ensure.
type Creation struct {
	wanted Topic
	done   chan struct{} // nil if the outcome was known at once
	topic  Topic
	err    error
}

// Open loads the WAL's copy and starts reconciling it with the lake.
func Open(log *wal.Log, o Options) (*Catalog, error) {
	c := &Catalog{
		log: log, options: o, lake: lakeLog{store: o.Lake},
		wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		topics: map[string]Topic{}, names: map[string]string{}, wanted: map[string]*Creation{},
	}
	err := log.State([]byte(topicKeyPrefix), func(key, value []byte) error {
		var t Topic
		if err := errors.Join(json.Unmarshal(value, &t), t.check()); err != nil {
			return fmt.Errorf("definition %q in the WAL is damaged: %w; restore the data directory from a backup", key, err)
		}
		c.topics[t.Name], c.names[fold(t.Name)] = t, t.Name
		return nil
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.stop = cancel
	go c.run(ctx)
	return c, nil
}

// Close stops the work on the lake and fails the creations that are waiting.
func (c *Catalog) Close() {
	c.stop()
	<-c.stopped
}

// Topic looks a topic up.
func (c *Catalog) Topic(name string) (Topic, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	t, ok := c.topics[name]
	return t, ok
}

// Topics returns all topics, sorted by name.
func (c *Catalog) Topics() []Topic {
	c.mu.RLock()
	topics := slices.Collect(maps.Values(c.topics))
	c.mu.RUnlock()
	slices.SortFunc(topics, byName)
	return topics
}

func byName(a, b Topic) int { return strings.Compare(a.Name, b.Name) }

// Ensure starts creating a topic unless it exists, and does not wait. Topics
// that are asked for together share one write to the lake.
func (c *Catalog) Ensure(name string, partitions int32) *Creation {
	if err := CheckName(name); err != nil {
		return &Creation{err: err}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if t, ok := c.topics[name]; ok {
		return &Creation{topic: t}
	}
	if other, ok := c.names[fold(name)]; ok {
		return &Creation{err: caseConflict(name, other)}
	}
	switch waiting := c.wanted[fold(name)]; {
	case waiting != nil && waiting.wanted.Name == name:
		return waiting
	case waiting != nil:
		return &Creation{err: unavailable(name, fmt.Errorf("%q is being created", waiting.wanted.Name))}
	case c.wanted == nil:
		return &Creation{err: unavailable(name, errClosed)}
	case len(c.topics)+len(c.wanted) >= c.options.TopicsMax:
		return &Creation{err: c.tooMany(name)}
	}
	creation := &Creation{
		wanted: Topic{Name: name, ID: uuid.New(), Partitions: min(max(partitions, 1), PartitionsMax)},
		done:   make(chan struct{}),
	}
	c.wanted[fold(name)] = creation
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return creation
}

// Wait returns the topic. If ctx ends first, the creation still goes on.
func (c *Creation) Wait(ctx context.Context) (Topic, error) {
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
		return Topic{}, unavailable(c.wanted.Name, errors.New("the lake has not answered"))
	}
}

var errClosed = errors.New("the server is stopping")

func unavailable(name string, cause error) error {
	return fmt.Errorf("topic %q: %w: %w; try again", name, ErrUnavailable, cause)
}

func caseConflict(name, other string) error {
	return fmt.Errorf("topic %q: %w: it differs from topic %q only by case; use that one or another name", name, ErrName, other)
}

func (c *Catalog) tooMany(name string) error {
	return fmt.Errorf("topic %q: %w: the limit is %d; send to an existing topic", name, ErrTooMany, c.options.TopicsMax)
}

const (
	// reconcileInterval is how soon a wiped lake is noticed without a creation.
	reconcileInterval = time.Minute
	retryInterval     = 2 * time.Second
	reconcileTimeout  = time.Minute
)

func (c *Catalog) run(ctx context.Context) {
	defer close(c.stopped)
	failing := false
	for ctx.Err() == nil {
		c.mu.RLock()
		creations := slices.Collect(maps.Values(c.wanted))
		c.mu.RUnlock()
		err := c.reconcile(ctx, creations)
		c.finish(creations, err)

		pause := reconcileInterval
		if err != nil {
			pause = retryInterval
		}
		if err != nil && !failing && ctx.Err() == nil {
			c.options.Logger.Warn("cannot keep topic definitions in the lake; existing topics go on, new ones must wait", "error", err)
		} else if err == nil && failing {
			c.options.Logger.Info("topic definitions are in the lake again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-c.wake:
		case <-time.After(pause):
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, creation := range c.wanted {
		creation.err = unavailable(creation.wanted.Name, errClosed)
		close(creation.done)
	}
	c.wanted = nil
}

func (c *Catalog) finish(creations []*Creation, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, creation := range creations {
		name := creation.wanted.Name
		switch found, ok := c.names[fold(name)]; {
		case ok && found == name:
			creation.topic = c.topics[name]
		case ok:
			creation.err = caseConflict(name, found)
		case cause != nil:
			creation.err = unavailable(name, cause)
		default:
			creation.err = c.tooMany(name)
		}
		delete(c.wanted, fold(name))
		close(creation.done)
	}
}

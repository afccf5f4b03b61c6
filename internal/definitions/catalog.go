package definitions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"lakeward/internal/config"
	"lakeward/internal/store"
	"lakeward/wal"
)

const topicKeyPrefix = "d/topic/"

// Options configures Open. Only Lake is required.
type Options struct {
	Lake store.Store
	// Settings returns the operator's settings for a topic. Reload announces a change.
	Settings func(topic string) config.Topic
	// Reconfigured is told of a topic whose settings or orders have changed, before the
	// change is answered. It must not wait for the catalog.
	Reconfigured func(topic string)
	Announce     Announcer
	// TopicsMax bounds the topics that exist: 10,000.
	TopicsMax int
	Logger    *slog.Logger
}

// Catalog is the set of topics. It is safe for concurrent use.
//
// One goroutine does all work on the lake and is the only one to change
// topics. A change is visible only once it is durable in the WAL, and goes
// there only after the lake has it.
type Catalog struct {
	log     *wal.Log
	options Options
	lake    lakeLog
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	loaded       chan struct{}
	markLoaded   func()
	informed     chan struct{}
	markInformed func()
	announcing   sync.WaitGroup
	generation   atomic.Uint64

	// publishing orders the two that lay definitions over the operator's settings.
	publishing sync.Mutex

	mu       sync.RWMutex
	topics   map[string]Topic        // by folded name, deleted ones too
	listed   []Topic                 // those that exist, by name
	usage    usage                   // of topics
	settings map[string]config.Topic // by name, unless it is plain
	queue    []*Change
	ensuring map[string]*Change // the part of queue that Ensure made, by name
	refresh  *Change            // the part of queue that Refresh made, until its reading begins
	closed   bool
}

// Open loads the WAL's copy and starts reconciling it with the lake.
func Open(log *wal.Log, o Options) (*Catalog, error) {
	o.TopicsMax = cmp.Or(o.TopicsMax, 10_000)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Settings == nil {
		o.Settings = func(string) config.Topic { return config.Topic{} }
	}
	if o.Reconfigured == nil {
		o.Reconfigured = func(string) {}
	}
	c := &Catalog{
		log: log, options: o, lake: newLakeLog(o.Lake),
		wake: make(chan struct{}, 1), stopped: make(chan struct{}), loaded: make(chan struct{}), informed: make(chan struct{}),
		topics: map[string]Topic{}, settings: map[string]config.Topic{}, ensuring: map[string]*Change{},
	}
	c.markLoaded = sync.OnceFunc(func() { close(c.loaded) })
	c.markInformed = sync.OnceFunc(func() { close(c.informed) })
	var held []Topic
	err := log.State([]byte(topicKeyPrefix), func(key, value []byte) error {
		var t Topic
		if err := errors.Join(json.Unmarshal(value, &t), t.check()); err != nil {
			return fmt.Errorf("definition %q in the WAL is damaged: %w; restore the data directory from a backup", key, err)
		}
		held = append(held, t)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(held) > 0 {
		c.publish(held)
	}
	// A lane's copy is as old as its last owner.
	if len(held) > 0 && o.Announce == nil {
		c.markLoaded()
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.stop = cancel
	go c.run(ctx)
	return c, nil
}

// publish makes definitions visible, and returns the topics whose settings changed.
func (c *Catalog) publish(topics []Topic) (reconfigured []string) {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	settings := map[string]config.Topic{}
	for _, t := range topics {
		next := c.options.Settings(t.Name)
		if !t.plain() {
			next = c.settingsOf(t)
			settings[t.Name] = next
		}
		if !slices.Equal(next.Configs(), c.Settings(t.Name).Configs()) || t.Orders != c.Definition(t.Name).Orders {
			reconfigured = append(reconfigured, t.Name)
		}
	}

	c.mu.Lock()
	for _, t := range topics {
		c.topics[fold(t.Name)] = t
		if delete(c.settings, t.Name); !t.plain() {
			c.settings[t.Name] = settings[t.Name]
		}
	}
	c.mu.Unlock()

	// Sorting is too slow for the lock, which every request takes.
	listed := make([]Topic, 0, len(c.topics))
	for _, t := range c.topics {
		if t.Exists() {
			listed = append(listed, t)
		}
	}
	slices.SortFunc(listed, byName)
	usage := usageOf(c.topics)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed, c.usage = listed, usage
	c.generation.Add(1)
	return reconfigured
}

func (c *Catalog) settingsOf(t Topic) config.Topic {
	settings, err := t.settings(c.options.Settings(t.Name))
	if err != nil {
		c.options.Logger.Warn("a topic has configs that this server does not accept; its own settings apply instead", "topic", t.Name, "reason", err)
	}
	return settings
}

// Reload lays the topics' configs over the operator's settings as they are now.
func (c *Catalog) Reload() {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	settings := make(map[string]config.Topic, len(c.settings))
	for _, t := range c.topics {
		if !t.plain() {
			settings[t.Name] = c.settingsOf(t)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings = settings
	c.generation.Add(1)
}

// SettingsUnder returns the settings that a topic would have if the operator's were these.
func (c *Catalog) SettingsUnder(name string, operator config.Topic) config.Topic {
	settings, _ := c.Definition(name).settings(operator) // They are of use even with an error.
	return settings
}

// Close stops the work on the lake and fails the changes that are waiting.
func (c *Catalog) Close() {
	c.stop()
	<-c.stopped
	c.announcing.Wait()
}

// Loaded is closed unless the data directory is new and the lake, which may
// know topics, is still being read for the first time.
func (c *Catalog) Loaded() <-chan struct{} { return c.loaded }

// Generation rises whenever a topic may have changed.
func (c *Catalog) Generation() uint64 { return c.generation.Load() }

// Topic looks up a topic that exists.
func (c *Catalog) Topic(name string) (Topic, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if t := c.topics[fold(name)]; t.Name == name && t.Exists() {
		return t, true
	}
	return Topic{}, false
}

// Incarnation tells a topic from earlier ones of its name. It is the name until
// that is first deleted, and afterwards has a slash and a number.
func (c *Catalog) Incarnation(name string) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if t := c.topics[fold(name)]; t.Deletions > 0 {
		return fmt.Sprintf("%s/%d", name, t.Deletions)
	}
	return name
}

// Topics returns all topics that exist, sorted by name. The slice is shared and
// never changes.
func (c *Catalog) Topics() []Topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.listed
}

// TopicsMax returns how many topics can exist.
func (c *Catalog) TopicsMax() int { return c.options.TopicsMax }

// Settings returns the settings in force for a name, even a deleted or unused one.
func (c *Catalog) Settings(name string) config.Topic {
	c.mu.RLock()
	settings, ok := c.settings[name]
	c.mu.RUnlock()
	if ok {
		return settings
	}
	return c.options.Settings(name)
}

// OperatorSettings returns the settings that a topic has without its configs.
func (c *Catalog) OperatorSettings(name string) config.Topic { return c.options.Settings(name) }

func byName(a, b Topic) int { return strings.Compare(a.Name, b.Name) }

package definitions

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"

	"lakeward/internal/config"
	"lakeward/internal/store"
	"lakeward/internal/store/location"
)

// Count reads all of a lake's definitions, and returns the number of topics.
func Count(ctx context.Context, lake store.Store) (int, error) {
	log := newLakeLog(lake)
	err := log.catchUp(ctx)
	return usageOf(log.topics).topics, err
}

// Inspected returns the store in which a topic of an inspected WAL has its tables under
// its own name: lake, with the table mounted if a look-up found it elsewhere.
func Inspected(state map[string][]byte, topic string, lake store.Store, open func(lake string) store.Store) store.Store {
	var t Topic
	if json.Unmarshal(state[topicKeyPrefix+topic], &t) != nil || t.Location == "" {
		return lake
	}
	return t.mount(lake, open)
}

// Located is Inspected for a command that has no WAL, and reads the definitions in home. As they
// can be thousands, it takes a table in lake for the topic's, unless the topic's mode says otherwise.
func Located(ctx context.Context, home, topic string, settings config.Topic, open func(lake string) store.Store) (store.Store, error) {
	lake := open(settings.Lake)
	findable := strings.Contains(topic, ".") && CheckName(topic) == nil
	if !findable || settings.Catalog.Mode != config.CatalogLookUp && !lacksLog(ctx, lake, topic) {
		return lake, nil
	}
	log := newLakeLog(open(home))
	if err := log.catchUp(ctx); err != nil {
		return nil, fmt.Errorf("finding the table of topic %q: %w", topic, err)
	}
	if t := log.topics[fold(topic)]; t.Name == topic && t.Location != "" {
		return t.mount(lake, open), nil
	}
	return lake, nil
}

// lacksLog leaves an error to whoever reads the table.
func lacksLog(ctx context.Context, lake store.Store, topic string) bool {
	return lake.Walk(ctx, topic+"/_delta_log", func(store.Object) error { return fs.SkipAll }) == nil
}

func (t Topic) mount(lake store.Store, open func(lake string) store.Store) store.Store {
	root, dir := location.Split(t.Location)
	other := open(root)
	return store.Mount(lake, t.Name, func() (store.Store, string, error) { return other, dir, nil })
}

package definitions

import (
	"context"
	"encoding/json"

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
	root, dir := location.Split(t.Location)
	return store.Mount(lake, topic, func() (store.Store, string, error) { return open(root), dir, nil })
}

package definitions

import (
	"context"

	"lakeward/internal/store"
)

// Count reads all of a lake's definitions, and returns the number of topics.
func Count(ctx context.Context, lake store.Store) (int, error) {
	log := newLakeLog(lake)
	err := log.catchUp(ctx)
	return usageOf(log.topics).topics, err
}

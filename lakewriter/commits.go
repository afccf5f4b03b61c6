package lakewriter

import (
	"context"

	"lakeward/internal/delta"
)

// commitState is what outlives a session of a table's commits.
type commitState struct {
	peers, rejectedPeers delta.Peers
}

// openLog opens the table or its rejected table for writing.
func (t *table) openLog(ctx context.Context, dir string) (*delta.Table, error) {
	return delta.OpenWith(ctx, t.store, dir, delta.Options{Now: t.now})
}

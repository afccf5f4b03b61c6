package node

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"lakeward/internal/config"
	"lakeward/internal/store"
	"lakeward/internal/store/lakes"
	"lakeward/internal/store/object"
)

const (
	// uploadShare is the part of the memory, out of the headroom, that files on their way to object stores may take.
	uploadShare = 32
	// probePatience is how long a store that does not answer holds up a start.
	probePatience = 3 * time.Second
	probeDir      = "_lakeward"
)

// lakeOpener returns a function that gives the same store for a lake each time.
func lakeOpener(c *config.Config, o Options, metrics prometheus.Registerer) func(lake string) store.Store {
	if o.Store != nil {
		return once(o.Store)
	}
	// The data directory is known to be writable, and not to be memory.
	return once(lakes.Opener(o.FS, object.Options{MemoryBytes: c.MemoryBytes / uploadShare, SpoolDir: c.Data, Registerer: metrics}))
}

// probeLakes refuses an object store that is seen to ignore put-if-absent. One that
// cannot be asked now must not keep producers out; it is probed before its first commit.
func probeLakes(c *config.Config, open func(lake string) store.Store, logger *slog.Logger) error {
	ctx, cancel := context.WithTimeout(context.Background(), probePatience)
	defer cancel()
	var group errgroup.Group
	for _, lake := range c.Lakes() {
		if bucket, ok := open(lake).(*object.Store); ok {
			group.Go(func() error {
				err := bucket.Probe(ctx, probeDir)
				if err == nil || errors.Is(err, object.ErrUnconditional) {
					return err
				}
				logger.Warn("the lake cannot be written now; existing topics take records, and commit them once it can", "lake", lake, "cause", err)
				return nil
			})
		}
	}
	return group.Wait()
}

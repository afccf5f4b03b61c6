package definitions

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"time"

	"lakeward/wal"
)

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
		c.mu.Lock()
		changes := slices.Clone(c.queue)
		c.refresh = nil
		c.mu.Unlock()
		before := c.lake.next
		err := c.reconcile(ctx, changes)
		c.finish(changes, err)
		c.answer(ctx, changes, c.lake.next != before)
		c.markLoaded()

		pause := c.options.Announce.interval()
		if err != nil {
			pause = retryInterval
		}
		if err != nil && !failing && ctx.Err() == nil {
			c.options.Logger.Warn("cannot keep topic definitions in the lake; existing topics go on, new ones and changes must wait", "error", err)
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
	c.closed = true
	changes := c.queue
	c.mu.Unlock()
	c.finish(changes, errClosed)
	c.answer(ctx, changes, false)
	c.markLoaded()
}

// reconcile makes the lake and the WAL both hold the newest definitions that
// either has, and the changes. Those are decided again whenever another writer
// was first, so the log's order is the order of all changes on all servers.
func (c *Catalog) reconcile(ctx context.Context, changes []*Change) error {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	for ctx.Err() == nil {
		if err := c.lake.catchUp(ctx); err != nil {
			return err
		}
		// Adopt first, so that a lake that is only readable still yields its topics.
		if err := c.adopt(ctx, c.lake.topics); err != nil {
			return err
		}
		c.markInformed()
		changed := c.decide(changes)
		missing := c.missingFromLake()
		maps.Copy(missing, changed)
		if len(missing) == 0 {
			return nil
		}
		err := c.lake.append(ctx, slices.SortedFunc(maps.Values(missing), byName))
		if err == nil {
			return c.adopt(ctx, changed)
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return ctx.Err()
}

func (c *Catalog) missingFromLake() map[string]Topic {
	missing := map[string]Topic{}
	for key, t := range c.topics {
		if published := c.lake.topics[key]; !published.merge(t).equal(published) {
			missing[key] = t
		}
	}
	return missing
}

// adopt copies what is new in the published topics to the WAL. If the two sides
// created a topic apart, it keeps the spelling and id that its clients know.
func (c *Catalog) adopt(ctx context.Context, published map[string]Topic) error {
	var adopted []Topic
	var values [][]byte
	for key, t := range published {
		if held, ok := c.topics[key]; ok {
			if t = t.merge(held); t.Revision == held.Revision {
				t.ID = held.ID
			}
			if t.Name != held.Name || t.equal(held) {
				continue
			}
		}
		value, err := json.Marshal(t)
		if err != nil {
			return err
		}
		adopted, values = append(adopted, t), append(values, value)
	}
	if len(adopted) == 0 {
		return nil
	}
	err := c.log.Append(func(tx *wal.Tx) {
		for i, t := range adopted {
			tx.Set([]byte(topicKeyPrefix+t.Name), values[i])
			// At the re-creation too, for what producers had under way at the deletion.
			if held := c.topics[fold(t.Name)]; t.Deletions > held.Deletions || t.Deleted || held.Deleted {
				tx.Hide(t.Name, math.MaxInt64)
			}
		}
	}).Wait(ctx)
	if err != nil {
		return err
	}
	for _, name := range c.publish(adopted) {
		c.options.Reconfigured(name)
	}
	return nil
}

package definitions

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"lakeward/wal"
)

// reconcile makes the lake and the WAL both hold every topic that either has,
// and the wanted ones.
func (c *Catalog) reconcile(ctx context.Context, creations []*Creation) error {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	for ctx.Err() == nil {
		if err := c.lake.catchUp(ctx); err != nil {
			return err
		}
		// Adopt first, so that a lake that is only readable still yields its topics.
		if err := c.adopt(ctx); err != nil {
			return err
		}
		missing := c.missingFromLake(creations)
		if len(missing) == 0 {
			return nil
		}
		err := c.lake.append(ctx, missing)
		if err == nil {
			return c.adopt(ctx)
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return ctx.Err()
}

func (c *Catalog) missingFromLake(creations []*Creation) []Topic {
	var missing []Topic
	for _, t := range c.topics {
		published, ok := c.lake.topics[fold(t.Name)]
		if !ok || published.Name == t.Name && published.Partitions < t.Partitions {
			missing = append(missing, t)
		}
	}
	room := c.options.TopicsMax - len(c.topics)
	for _, creation := range creations {
		key := fold(creation.wanted.Name)
		_, published := c.lake.topics[key]
		if _, known := c.names[key]; !published && !known && room > 0 {
			missing = append(missing, creation.wanted)
			room--
		}
	}
	slices.SortFunc(missing, byName)
	return missing
}

// adopt copies the lake's topics to the WAL. Where the two disagree, a topic
// keeps the name and id that its clients know, and the larger partition count.
func (c *Catalog) adopt(ctx context.Context) error {
	var adopted []Topic
	var values [][]byte
	for key, t := range c.lake.topics {
		if name, ok := c.names[key]; ok {
			if name != t.Name || c.topics[name].Partitions >= t.Partitions {
				continue
			}
			t.ID = c.topics[name].ID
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
		}
	}).Wait(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range adopted {
		c.topics[t.Name], c.names[fold(t.Name)] = t, t.Name
	}
	return nil
}

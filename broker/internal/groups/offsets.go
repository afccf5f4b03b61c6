package groups

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/internal/group"
)

type offset struct {
	// topic tells the topic from others that had or will have its name.
	topic      uuid.UUID
	serial     uint64
	timeMillis int64
	offset     int64
	metadata   string
}

func (o offset) sizeBytes(p group.Partition) int64 {
	return int64(offsetBytes + len(p.Topic) + len(o.metadata))
}

// growth is what putting an offset into a set adds to its memory.
func growth(set map[group.Partition]offset, p group.Partition, o offset) int64 {
	if old, ok := set[p]; ok {
		return o.sizeBytes(p) - old.sizeBytes(p)
	}
	return o.sizeBytes(p)
}

func (c *Coordinator) live(p group.Partition, o offset) bool {
	t, ok := c.options.Topic(p.Topic)
	return ok && t.ID == o.topic
}

func (c *Coordinator) putOffset(g *state, p group.Partition, o offset) {
	c.usedBytes += growth(g.offsets, p, o)
	g.offsets[p], g.ActiveMillis = o, max(g.ActiveMillis, o.timeMillis)
}

func (c *Coordinator) dropOffset(g *state, p group.Partition) {
	if o, ok := g.offsets[p]; ok {
		c.usedBytes -= o.sizeBytes(p)
		delete(g.offsets, p)
		c.erase(offsetKey(g, p))
	}
}

// topicID returns the id of a partition's topic, if the principal may read it.
func (cl Client) topicID(p group.Partition) (uuid.UUID, error) {
	if err := cl.principal.Check(auth.Read, p.Topic); err != nil {
		return uuid.Nil, err
	}
	t, ok := cl.c.options.Topic(p.Topic)
	if !ok || p.Index < 0 || p.Index >= t.Partitions {
		return uuid.Nil, group.ErrUnknownPartition
	}
	return t.ID, nil
}

// Commit is offsets that have been checked, one for each partition.
type Commit struct {
	claim   group.Claim
	offsets map[group.Partition]offset
}

// Prepare sets the Err of the offsets that cannot be committed, and returns the others.
func (cl Client) Prepare(claim group.Claim, offsets []group.Offset) Commit {
	commit, now := Commit{claim, map[group.Partition]offset{}}, cl.c.options.Now().UnixMilli()
	var refused error
	for i := range offsets {
		o := &offsets[i]
		var topic uuid.UUID
		if topic, o.Err = cl.topicID(o.Partition); o.Err == nil && len(o.Metadata) > metadataBytesMax {
			o.Err = fmt.Errorf("%w: it has %d bytes and the limit is %d", group.ErrMetadata, len(o.Metadata), metadataBytesMax)
		}
		if o.Err == nil {
			commit.offsets[o.Partition] = offset{topic: topic, timeMillis: now, offset: o.Offset, metadata: o.Metadata}
		} else if refused == nil {
			refused = refusal(claim.Group, fmt.Errorf("topic %.250q, partition %d: %w", o.Topic, o.Index, o.Err))
		}
	}
	_ = cl.c.metrics.refused(refused) // It is in the offsets.
	return commit
}

func outside(claim group.Claim) bool { return claim.Generation < 0 && claim.Member == "" }

// committer returns the group that a commit is for, or nil if there is nothing to store.
func (cl Client) committer(commit Commit) (*state, error) {
	claim := commit.claim
	g, err := cl.find(claim.Group)
	switch {
	case err != nil:
	case outside(claim):
	case g == nil:
		err = refusal(claim.Group, group.ErrUnknownMember)
	default:
		_, err = cl.c.current(g, claim)
	}
	if err != nil || len(commit.offsets) == 0 {
		return nil, err
	}
	return cl.acquire(claim.Group, g)
}

func (c *Coordinator) roomForOffsets(g *state, set map[group.Partition]offset, commit Commit) error {
	var growthBytes int64
	for p, o := range commit.offsets {
		growthBytes += growth(set, p, o)
	}
	if err := c.room(growthBytes); err != nil {
		return refusal(g.id, err)
	}
	return nil
}

// Commit stores the offsets whose Err it leaves nil, or fails and stores none.
// A caller from outside the group can commit only while that has no members.
func (cl Client) Commit(ctx context.Context, claim group.Claim, offsets []group.Offset) error {
	c, commit := cl.c, cl.Prepare(claim, offsets)
	return c.doDurably(ctx, func() error {
		g, err := cl.committer(commit)
		switch {
		case g == nil:
			return err
		case outside(claim) && len(g.members) > 0:
			return refusal(g.id, group.ErrUnknownMember)
		case g.State == group.Syncing:
			// The member has the generation, and does not know yet what is its own in it.
			return refusal(g.id, group.ErrRebalancing)
		}
		if err := c.roomForOffsets(g, g.offsets, commit); err != nil {
			return err
		}
		c.serial++
		for p, o := range commit.offsets {
			o.serial = c.serial
			c.putOffset(g, p, o)
			c.set(offsetKey(g, p), o.encode())
		}
		c.metrics.commits.Inc()
		return nil
	})
}

// Offsets returns a group's offsets for the given partitions, or if those are nil
// all that the principal may read, sorted. With stable, a partition for which an
// open transaction has an offset gets ErrUnstable.
func (cl Client) Offsets(ctx context.Context, id string, partitions []group.Partition, stable bool) (found []group.Offset, err error) {
	all := partitions == nil
	err = cl.c.doDurably(ctx, func() error {
		g, err := cl.find(id)
		if err != nil {
			return err
		}
		if g == nil {
			g = &state{}
		}
		if all {
			for p, o := range g.offsets {
				if cl.c.live(p, o) && cl.principal.Check(auth.Read, p.Topic) == nil {
					partitions = append(partitions, p)
				}
			}
		}
		found = make([]group.Offset, len(partitions))
		var forbidden error
		for i, p := range partitions {
			if i == 0 || p.Topic != partitions[i-1].Topic {
				forbidden = cl.principal.Check(auth.Read, p.Topic)
			}
			if found[i] = (group.Offset{Partition: p, Offset: group.NoOffset, Err: forbidden}); forbidden == nil {
				cl.c.fill(g, &found[i], stable)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if all {
		slices.SortFunc(found, func(a, b group.Offset) int {
			return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
		})
	}
	return found, nil
}

func (c *Coordinator) fill(g *state, found *group.Offset, stable bool) {
	if stable && g.unstable(found.Partition) {
		found.Err = group.ErrUnstable
	} else if o, ok := g.offsets[found.Partition]; ok && c.live(found.Partition, o) {
		found.Offset, found.Metadata = o.offset, o.metadata
	}
}

// DeleteOffsets forgets a group's offsets, except on topics that its members read.
// It returns an outcome for each.
func (cl Client) DeleteOffsets(ctx context.Context, id string, partitions []group.Partition) ([]error, error) {
	errs := make([]error, len(partitions))
	return errs, cl.c.doDurably(ctx, func() error {
		g, err := cl.existing(id, group.ErrNotFound)
		if err != nil {
			return err
		}
		read := map[string]bool{}
		for _, m := range g.members {
			if m.Topics == nil {
				return refusal(id, group.ErrInUse)
			}
			for _, topic := range m.Topics {
				read[topic] = true
			}
		}
		for i, p := range partitions {
			if _, errs[i] = cl.topicID(p); errs[i] == nil && read[p.Topic] {
				errs[i] = group.ErrSubscribed
			} else if errs[i] == nil {
				cl.c.dropOffset(g, p)
			}
		}
		return nil
	})
}

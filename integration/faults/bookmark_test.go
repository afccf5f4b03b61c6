package faults

import (
	"cmp"
	"context"

	"lakeward/broker"
	"lakeward/internal/group"
)

// bookmark is what a consumer knows of its group's committed offset: the last
// one that was acknowledged, and a later one whose outcome it never learnt.
type bookmark struct{ acknowledged, sent int64 }

func (c *consumer) partition() group.Partition { return group.Partition{Topic: c.topic} }

// resume goes on from the committed offset, as a consumer that has restarted does.
func (c *consumer) resume(ctx context.Context, stream *broker.Stream) error {
	offsets, err := stream.Groups().Offsets(ctx, c.name, []group.Partition{c.partition()}, true)
	if err != nil {
		return err
	} else if offsets[0].Err != nil {
		return offsets[0].Err
	}
	found := max(offsets[0].Offset, 0)
	if found != c.bookmark.acknowledged && found != c.bookmark.sent {
		return wrong("lost: the committed offset is %d, after %+v", found, *c.bookmark)
	}
	if found > 0 {
		c.tally.add("consumer: resumed from a committed offset")
	}
	c.next, *c.bookmark = found, bookmark{found, found}
	return nil
}

func (c *consumer) commit(ctx context.Context, stream *broker.Stream) error {
	offsets := []group.Offset{{Partition: c.partition(), Offset: c.next}}
	c.bookmark.sent = c.next
	if err := stream.Groups().Commit(ctx, group.Claim{Group: c.name, Generation: -1}, offsets); err != nil || offsets[0].Err != nil {
		return cmp.Or(err, offsets[0].Err)
	}
	c.bookmark.acknowledged = c.next
	return nil
}

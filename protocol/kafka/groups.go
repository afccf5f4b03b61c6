package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

const (
	// groupBytesMax bounds the requests that list a group's topics, members or offsets.
	groupBytesMax = 1 << 20
	// itemBytes covers the fixed fields of one member, group or partition in an answer.
	itemBytes = 48
	// topicBytesKept is more than any topic's name has.
	topicBytesKept = 256
)

// heldResponse is an answer that waits for a group's other members. It keeps
// nothing of its request, whose memory is given back first. As in Kafka, the
// connection's later requests wait behind it, and earlier answers don't.
type heldResponse struct {
	kmsg.Response
	wait func(context.Context) kmsg.Response
}

// groupStateNames are Kafka's.
var groupStateNames = map[group.State]string{
	group.Empty: "Empty", group.Joining: "PreparingRebalance", group.Syncing: "CompletingRebalance", group.Stable: "Stable",
}

func claimOf(id, member string, instance *string, generation int32) group.Claim {
	return group.Claim{Group: id, Identity: group.Identity{Member: member, Instance: orEmpty(instance)}, Generation: generation}
}

// partitionOf cuts a name that no topic can have, since it is looked up for each partition.
func partitionOf(topic string, index int32) group.Partition {
	return group.Partition{Topic: topic[:min(len(topic), topicBytesKept)], Index: index}
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func membersBytes(members []group.Member) (size int) {
	for _, m := range members {
		size += itemBytes + len(m.Member) + len(m.Instance) + len(m.Client) + len(m.Host) + len(m.Metadata) + len(m.Assignment)
	}
	return size
}

// distinct drops the items whose key has come before, so that a short request
// cannot ask for one large answer many times. Its result is never nil.
func distinct[T any, K comparable](items []T, key func(T) K) []T {
	seen, kept := map[K]bool{}, []T{}
	for _, item := range items {
		if !seen[key(item)] {
			seen[key(item)], kept = true, append(kept, item)
		}
	}
	return kept
}

package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

// offsetFetch asks about one group before version 8, and a list from then on. From
// version 2 a null list of topics means all, and a group has an error of its own.
func (c *connection) offsetFetch(ctx context.Context, request *kmsg.OffsetFetchRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	if len(request.Groups) > metadataTopicsMax {
		return nil, malformed("its OffsetFetch request names more than %d groups", metadataTopicsMax)
	}
	asked := distinct(request.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group })
	if request.Version < 8 {
		asked = []kmsg.OffsetFetchRequestGroup{onlyGroup(request)}
	}
	response := request.ResponseKind().(*kmsg.OffsetFetchResponse)
	found, size := make([][]group.Offset, len(asked)), 0
	for i, g := range asked {
		partitions := askedPartitions(g)
		var err error
		if found[i], err = c.stream.Groups().Offsets(ctx, g.Group, partitions, request.RequireStable); err != nil && request.Version < 2 {
			for _, p := range partitions {
				found[i] = append(found[i], group.Offset{Partition: p, Offset: group.NoOffset, Err: err})
			}
		}
		response.Groups = append(response.Groups, kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: codeOf(err)})
		size += itemBytes + len(g.Group)
		for j, o := range found[i] {
			if size += itemBytes + len(o.Metadata); j == 0 || o.Topic != found[i][j-1].Topic {
				size += len(o.Topic)
			}
		}
	}
	return sizedResponse{response, size, func() {
		for i, offsets := range found {
			response.Groups[i].Topics = fetchedTopics(offsets)
		}
		if response.Version < 8 {
			flattenOffsets(response)
		}
	}}, nil
}

func onlyGroup(request *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	g := kmsg.OffsetFetchRequestGroup{Group: request.Group}
	if request.Topics != nil || request.Version < 2 {
		g.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, topic := range request.Topics {
		g.Topics = append(g.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return g
}

// askedPartitions returns each partition once, or nil for all.
func askedPartitions(g kmsg.OffsetFetchRequestGroup) []group.Partition {
	if g.Topics == nil {
		return nil
	}
	var partitions []group.Partition
	for _, topic := range g.Topics {
		for _, index := range topic.Partitions {
			partitions = append(partitions, partitionOf(topic.Topic, index))
		}
	}
	return distinct(partitions, func(p group.Partition) group.Partition { return p })
}

func fetchedTopics(offsets []group.Offset) (topics []kmsg.OffsetFetchResponseGroupTopic) {
	for i, o := range offsets {
		if i == 0 || o.Topic != offsets[i-1].Topic {
			topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: o.Topic})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition: o.Index, Offset: o.Offset, LeaderEpoch: -1, Metadata: &offsets[i].Metadata, ErrorCode: codeOf(o.Err),
		})
	}
	return topics
}

// flattenOffsets moves the one group's answer to where the older versions have it.
func flattenOffsets(response *kmsg.OffsetFetchResponse) {
	response.ErrorCode = response.Groups[0].ErrorCode
	for _, topic := range response.Groups[0].Topics {
		flat := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			flat.Partitions = append(flat.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, flat)
	}
}

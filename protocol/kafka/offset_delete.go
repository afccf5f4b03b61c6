package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

func (c *connection) offsetDelete(ctx context.Context, request *kmsg.OffsetDeleteRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	var partitions []group.Partition
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			partitions = append(partitions, partitionOf(topic.Topic, p.Partition))
		}
	}
	errs, err := c.stream.Groups().DeleteOffsets(ctx, request.Group, partitions)
	response := request.ResponseKind().(*kmsg.OffsetDeleteResponse)
	if response.ErrorCode = codeOf(err); response.ErrorCode != 0 {
		return response, nil
	}
	for _, topic := range request.Topics {
		answer := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: codeOf(errs[0])})
			errs = errs[1:]
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}

package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// deleteRecords gives all partitions of a topic one outcome, as they share its log.
func (c *connection) deleteRecords(ctx context.Context, request *kmsg.DeleteRecordsRequest) (kmsg.Response, error) {
	ctx, cancel := within(ctx, request.TimeoutMillis)
	defer cancel()
	deletions := make([]broker.RecordDeletion, len(request.Topics))
	for i, asked := range request.Topics {
		deletions[i] = broker.RecordDeletion{Topic: asked.Topic, Before: map[int32]int64{}}
		for _, p := range asked.Partitions {
			deletions[i].Before[p.Partition] = p.Offset
		}
	}
	starts, errs := c.stream.DeleteRecords(ctx, deletions)
	response := request.ResponseKind().(*kmsg.DeleteRecordsResponse)
	for i, asked := range request.Topics {
		code, _ := adminOutcome(errs[i])
		if errs[i] != nil {
			starts[i] = -1
		}
		answer := kmsg.DeleteRecordsResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: starts[i], ErrorCode: code})
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}

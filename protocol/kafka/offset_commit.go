package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

// offsetCommit answers after the offsets are synced. It ignores the times of versions
// 1 to 4, as Kafka does, and the leader epoch: no record that was shown is ever
// taken back, so a consumer has nothing to check with it.
func (c *connection) offsetCommit(ctx context.Context, request *kmsg.OffsetCommitRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	var offsets []group.Offset
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			offsets = append(offsets, group.Offset{Partition: partitionOf(topic.Topic, p.Partition), Offset: p.Offset, Metadata: orEmpty(p.Metadata)})
		}
	}
	code := codeOf(c.stream.Groups().Commit(ctx, claimOf(request.Group, request.MemberID, request.InstanceID, request.Generation), offsets))
	response := request.ResponseKind().(*kmsg.OffsetCommitResponse)
	for _, topic := range request.Topics {
		answer := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: commitCode(code, offsets[0].Err)})
			offsets = offsets[1:]
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}

// commitCode is a partition's outcome, given that of the whole commit and its own.
func commitCode(whole int16, own error) int16 {
	switch whole {
	case 0:
		return codeOf(own)
	case kerr.GroupMaxSizeReached.Code:
		return kerr.InvalidCommitOffsetSize.Code
	}
	return whole
}

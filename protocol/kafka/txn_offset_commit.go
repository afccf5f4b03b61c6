package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/group"
)

// txnOffsetCommit names the group's member from version 3. No version of it knows PRODUCER_FENCED.
func (c *connection) txnOffsetCommit(ctx context.Context, request *kmsg.TxnOffsetCommitRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	var offsets []group.Offset
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			offsets = append(offsets, group.Offset{Partition: partitionOf(topic.Topic, p.Partition), Offset: p.Offset, Metadata: orEmpty(p.Metadata)})
		}
	}
	producer := broker.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	claim := claimOf(request.Group, request.MemberID, request.InstanceID, request.Generation)
	code := coordinatorCodeOf(c.stream.CommitInTransaction(ctx, request.TransactionalID, producer, claim, offsets), false)
	response := request.ResponseKind().(*kmsg.TxnOffsetCommitResponse)
	for _, topic := range request.Topics {
		answer := kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: commitCode(code, offsets[0].Err)})
			offsets = offsets[1:]
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}

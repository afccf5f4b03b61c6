package kafka

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/consume"
)

const (
	// These stand in place of a time. Version 7 would add the largest timestamp.
	latestOffset, earliestOffset = -1, -2
	// timeSearchMax bounds a request's look-ups by time. A retry goes on where they stopped.
	timeSearchMax = 5 * time.Second
)

// listOffsets gives all labels of a topic the same start and end.
func (c *connection) listOffsets(ctx context.Context, request *kmsg.ListOffsetsRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, timeSearchMax)
	defer cancel()
	response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
	for _, asked := range request.Topics {
		topic := kmsg.NewListOffsetsResponseTopic()
		topic.Topic, topic.Partitions = asked.Topic, c.listTopicOffsets(ctx, asked, request.IsolationLevel == readCommitted)
		response.Topics = append(response.Topics, topic)
	}
	return response, nil
}

func (c *connection) listTopicOffsets(ctx context.Context, asked kmsg.ListOffsetsRequestTopic, committed bool) []kmsg.ListOffsetsResponseTopicPartition {
	consumer := c.stream.Consumer()
	bounds, err := consumer.Bounds(ctx, asked.Topic)
	var labels int32
	if err == nil {
		topics, errs := c.stream.FindTopics(ctx, []string{asked.Topic})
		labels, err = topics[0].Partitions, errs[0]
	}

	listed := make([]kmsg.ListOffsetsResponseTopicPartition, len(asked.Partitions))
	var queries []consume.TimeQuery
	var queried []*kmsg.ListOffsetsResponseTopicPartition
	for i, p := range asked.Partitions {
		answer := &listed[i]
		answer.Partition, answer.Timestamp, answer.Offset, answer.LeaderEpoch = p.Partition, -1, -1, -1
		switch {
		case err != nil || p.Partition < 0 || p.Partition >= labels:
			answer.ErrorCode = readCodeOf(cmp.Or(err, broker.ErrUnknownPartition))
		case p.Timestamp == latestOffset:
			answer.Offset, answer.LeaderEpoch = bounds.Limit(committed), 0
		case p.Timestamp == earliestOffset:
			answer.Offset, answer.LeaderEpoch = bounds.Start, 0
		case p.Timestamp < 0:
			answer.ErrorCode = kerr.UnsupportedVersion.Code
		default:
			queries, queried = append(queries, consume.TimeQuery{Label: p.Partition, AtMillis: p.Timestamp}), append(queried, answer)
		}
	}
	if len(queries) > 0 {
		if err = consumer.FindTimes(ctx, asked.Topic, committed, queries); err != nil && ctx.Err() != nil {
			err = broker.ErrTopicUnavailable // Every client asks again.
		}
		c.warnOfRead(err)
	}
	for i, q := range queries {
		answer := queried[i]
		if answer.ErrorCode = readCodeOf(cmp.Or(err, q.Err)); answer.ErrorCode == 0 && q.Offset >= 0 {
			answer.Offset, answer.Timestamp, answer.LeaderEpoch = q.Offset, q.TimestampMillis, 0
		}
	}
	return listed
}

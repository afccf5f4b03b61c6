package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// createPartitions passes over replica assignments.
func (c *connection) createPartitions(ctx context.Context, request *kmsg.CreatePartitionsRequest) (kmsg.Response, error) {
	ctx, cancel := within(ctx, request.TimeoutMillis)
	defer cancel()
	growths := make([]broker.Growth, len(request.Topics))
	for i, asked := range request.Topics {
		growths[i] = broker.Growth{Topic: asked.Topic, Partitions: asked.Count}
	}
	response := request.ResponseKind().(*kmsg.CreatePartitionsResponse)
	for i, err := range c.stream.GrowTopics(ctx, growths, request.ValidateOnly) {
		answer := kmsg.CreatePartitionsResponseTopic{Topic: growths[i].Topic}
		answer.ErrorCode, answer.ErrorMessage = adminOutcome(err)
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}

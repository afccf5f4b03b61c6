package kafka

import (
	"context"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// deleteTopics has messages from version 5, and takes ids from version 6.
func (c *connection) deleteTopics(ctx context.Context, request *kmsg.DeleteTopicsRequest) (kmsg.Response, error) {
	ctx, cancel := within(ctx, request.TimeoutMillis)
	defer cancel()
	response := request.ResponseKind().(*kmsg.DeleteTopicsResponse)
	var deletions []broker.Deletion
	for _, name := range request.TopicNames {
		deletions = append(deletions, broker.Deletion{Topic: name})
	}
	for _, asked := range request.Topics {
		deletion := broker.Deletion{ID: asked.TopicID}
		if asked.Topic != nil {
			deletion.Topic = *asked.Topic
		}
		deletions = append(deletions, deletion)
	}
	topics, errs := c.stream.DeleteTopics(ctx, deletions)
	for i, d := range deletions {
		answer := kmsg.DeleteTopicsResponseTopic{TopicID: d.ID}
		answer.ErrorCode, answer.ErrorMessage = adminOutcome(errs[i])
		switch {
		case errs[i] == nil:
			answer.Topic, answer.TopicID = &topics[i].Name, topics[i].ID
		case d.ID == uuid.Nil:
			answer.Topic = &d.Topic
		case answer.ErrorCode == adminCodeOf(broker.ErrUnknownTopic):
			answer.ErrorCode = codeByID(errs[i])
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}

package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// createTopics accepts any replication factor and any brokers, since scripts
// bring those of the cluster that they were written for. Version 5 answers with
// the configs, and version 7 with the id.
func (c *connection) createTopics(ctx context.Context, request *kmsg.CreateTopicsRequest) (kmsg.Response, error) {
	ctx, cancel := within(ctx, request.TimeoutMillis)
	defer cancel()
	wanted := make([]broker.NewTopic, len(request.Topics))
	for i, asked := range request.Topics {
		wanted[i] = newTopic(asked)
	}
	topics, errs := c.stream.CreateTopics(ctx, wanted, request.ValidateOnly)

	response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
	size := 0
	for i, topic := range topics {
		size += len(wanted[i].Name) + configsBytes(topic)
	}
	return sizedResponse{response, size, func() {
		for i, topic := range topics {
			answer := kmsg.NewCreateTopicsResponseTopic()
			answer.Topic = wanted[i].Name
			if answer.ErrorCode, answer.ErrorMessage = adminOutcome(errs[i]); errs[i] == nil {
				answer.NumPartitions, answer.ReplicationFactor = topic.Partitions, 1
				if !request.ValidateOnly {
					answer.TopicID = topic.ID
				}
				for _, config := range c.stream.TopicConfigs(topic) {
					answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{
						Name: config.Name, Value: &config.Value, Source: int8(sourceOf(config)),
					})
				}
			}
			response.Topics = append(response.Topics, answer)
		}
	}}, nil
}

func newTopic(asked kmsg.CreateTopicsRequestTopic) broker.NewTopic {
	topic := broker.NewTopic{Name: asked.Topic, Partitions: asked.NumPartitions}
	for _, config := range asked.Configs {
		topic.Configs = append(topic.Configs, setConfig(config.Name, config.Value))
	}
	count := int32(len(asked.ReplicaAssignment))
	if count == 0 {
		if asked.ReplicationFactor < 1 && asked.ReplicationFactor != -1 {
			topic.Refused = errReplication
		}
		return topic
	}
	if topic.Partitions > 0 && topic.Partitions != count {
		topic.Refused = errAssignment
	}
	topic.Partitions = count
	listed := make([]bool, count)
	for _, assignment := range asked.ReplicaAssignment {
		if p := assignment.Partition; p < 0 || p >= count || listed[p] {
			topic.Refused = errAssignment
		} else {
			listed[p] = true
		}
	}
	return topic
}

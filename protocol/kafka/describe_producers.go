package kafka

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// describeProducers lists only the producers that have a transaction open on a
// partition, which is what Flink looks for.
func (c *connection) describeProducers(ctx context.Context, request *kmsg.DescribeProducersRequest) (kmsg.Response, error) {
	type label struct {
		topic     string
		partition int32
	}
	all, code := c.transactions(ctx)
	active := map[label][]kmsg.DescribeProducersResponseTopicPartitionActiveProducer{}
	for _, t := range all {
		p := kmsg.NewDescribeProducersResponseTopicPartitionActiveProducer()
		p.ProducerID, p.ProducerEpoch, p.LastTimestamp = t.Producer.ID, int32(t.Producer.Epoch), t.ChangedMillis
		for topic, partitions := range t.Partitions {
			for _, index := range partitions {
				active[label{topic, index}] = append(active[label{topic, index}], p)
			}
		}
	}

	response := request.ResponseKind().(*kmsg.DescribeProducersResponse)
	for _, asked := range request.Topics {
		topic := kmsg.NewDescribeProducersResponseTopic()
		topic.Topic = asked.Topic
		for _, index := range asked.Partitions {
			p := kmsg.NewDescribeProducersResponseTopicPartition()
			p.Partition, p.ErrorCode = index, cmp.Or(codeOf(c.stream.CheckPartition(asked.Topic, index)), code)
			if p.ErrorCode == 0 {
				p.ActiveProducers = active[label{asked.Topic, index}]
				delete(active, label{asked.Topic, index}) // Naming it many times must not multiply the answer.
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response, nil
}

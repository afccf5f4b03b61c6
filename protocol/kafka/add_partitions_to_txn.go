package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// addPartitionsToTxn adds all partitions or none. Versions 4 and later are for brokers.
func (c *connection) addPartitionsToTxn(ctx context.Context, request *kmsg.AddPartitionsToTxnRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	response := request.ResponseKind().(*kmsg.AddPartitionsToTxnResponse)
	partitions, refused := map[string][]int32{}, false
	for _, asked := range request.Topics {
		partitions[asked.Topic] = append(partitions[asked.Topic], asked.Partitions...)
		topic := kmsg.NewAddPartitionsToTxnResponseTopic()
		topic.Topic = asked.Topic
		for _, index := range asked.Partitions {
			p := kmsg.NewAddPartitionsToTxnResponseTopicPartition()
			p.Partition, p.ErrorCode = index, codeOf(c.stream.CheckPartition(asked.Topic, index))
			topic.Partitions, refused = append(topic.Partitions, p), refused || p.ErrorCode != 0
		}
		response.Topics = append(response.Topics, topic)
	}
	code := kerr.OperationNotAttempted.Code
	if !refused {
		producer := broker.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
		code = coordinatorCodeOf(c.stream.AddToTransaction(ctx, request.TransactionalID, producer, partitions), request.Version >= 2)
	}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; p.ErrorCode == 0 {
				p.ErrorCode = code
			}
		}
	}
	return response, nil
}

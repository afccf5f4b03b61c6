package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

func (c *connection) addOffsetsToTxn(ctx context.Context, request *kmsg.AddOffsetsToTxnRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	producer := broker.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	response := request.ResponseKind().(*kmsg.AddOffsetsToTxnResponse)
	response.ErrorCode = coordinatorCodeOf(c.stream.AddGroupToTransaction(ctx, request.TransactionalID, producer, request.Group), request.Version >= 2)
	return response, nil
}

package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// endTxn answers after the decision is synced.
func (c *connection) endTxn(ctx context.Context, request *kmsg.EndTxnRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	producer := broker.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	response := request.ResponseKind().(*kmsg.EndTxnResponse)
	response.ErrorCode = coordinatorCodeOf(c.stream.EndTransaction(ctx, request.TransactionalID, producer, request.Commit), request.Version >= 2)
	return response, nil
}

package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/auth"
)

// initProducerID issues a fresh id at epoch 0 to a producer without a transactional
// id. Like Kafka, it then ignores the id and epoch that version 3 and later carry.
func (c *connection) initProducerID(ctx context.Context, request *kmsg.InitProducerIDRequest) (kmsg.Response, error) {
	response := request.ResponseKind().(*kmsg.InitProducerIDResponse)
	response.ProducerID, response.ProducerEpoch = -1, -1
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	var p broker.Producer
	var err error
	switch {
	case request.TransactionalID != nil && *request.TransactionalID != "":
		var current *broker.Producer
		if request.Version >= 3 && request.ProducerID >= 0 {
			current = &broker.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
		}
		p, err = c.stream.InitTransactions(ctx, *request.TransactionalID, time.Duration(request.TransactionTimeoutMillis)*time.Millisecond, current)
	case c.stream.Principal().CheckAny(auth.Write) != nil:
		response.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		return response, nil
	default:
		p.ID, err = c.server.broker.NewProducerID(ctx)
	}
	if response.ErrorCode = coordinatorCodeOf(err, request.Version >= 4); err == nil {
		response.ProducerID, response.ProducerEpoch = p.ID, p.Epoch
	}
	return response, nil
}

package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// initProducerID always issues a fresh id at epoch 0. Like Kafka, it ignores
// the id and epoch that version 3 and later carry.
func (c *connection) initProducerID(ctx context.Context, request *kmsg.InitProducerIDRequest) (kmsg.Response, error) {
	response := request.ResponseKind().(*kmsg.InitProducerIDResponse)
	response.ProducerID, response.ProducerEpoch = -1, -1
	if request.TransactionalID != nil && *request.TransactionalID != "" {
		response.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
		return response, nil
	}
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	if id, err := c.server.broker.NewProducerID(ctx); err == nil {
		response.ProducerID, response.ProducerEpoch = id, 0
	} else {
		// Java and aiokafka die on the codes that they don't expect here.
		response.ErrorCode = kerr.CoordinatorLoadInProgress.Code
	}
	return response, nil
}

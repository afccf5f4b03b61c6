package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const transactionCoordinator = 1

// findCoordinator refuses with the errors that clients treat as final. It is
// advertised because librdkafka otherwise turns lz4 off. From version 4, a
// request has a list of keys.
func (c *connection) findCoordinator(_ context.Context, request *kmsg.FindCoordinatorRequest) (kmsg.Response, error) {
	code, message := kerr.GroupAuthorizationFailed.Code, "Lakeward has no consumer groups; read the topic's Delta table"
	if request.CoordinatorType == transactionCoordinator {
		code, message = kerr.TransactionalIDAuthorizationFailed.Code, "Lakeward has no transactions; remove transactional.id and keep idempotence on"
	}
	response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
	response.ErrorCode, response.ErrorMessage, response.NodeID, response.Port = code, &message, -1, -1
	for _, key := range request.CoordinatorKeys {
		c := kmsg.NewFindCoordinatorResponseCoordinator()
		c.Key, c.ErrorCode, c.ErrorMessage, c.NodeID, c.Port = key, code, &message, -1, -1
		response.Coordinators = append(response.Coordinators, c)
	}
	return response, nil
}

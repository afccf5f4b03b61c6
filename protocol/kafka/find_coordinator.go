package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const transactionCoordinator = 1

// findCoordinator names this server for transactions, and refuses groups with the
// error that clients treat as final. From version 4, a request has a list of keys.
func (c *connection) findCoordinator(_ context.Context, request *kmsg.FindCoordinatorRequest) (kmsg.Response, error) {
	found := kmsg.NewFindCoordinatorResponseCoordinator()
	if request.CoordinatorType == transactionCoordinator {
		self, err := c.advertised()
		if err != nil {
			return nil, err
		}
		found.NodeID, found.Host, found.Port = nodeID, self.host, self.port
	} else {
		found.NodeID, found.Port = -1, -1
		found.ErrorCode, found.ErrorMessage = kerr.GroupAuthorizationFailed.Code, new("Lakeward has no consumer groups; read the topic's Delta table")
	}
	response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
	response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
	response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	for _, key := range request.CoordinatorKeys {
		found.Key = key
		response.Coordinators = append(response.Coordinators, found)
	}
	return response, nil
}

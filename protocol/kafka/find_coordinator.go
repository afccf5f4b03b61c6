package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/group"
)

const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

// findCoordinator names this server. It is the one call about a group whose refusal
// has room for the reason. From version 4, a request has a list of keys.
func (c *connection) findCoordinator(_ context.Context, request *kmsg.FindCoordinatorRequest) (kmsg.Response, error) {
	self, err := c.advertised()
	if err != nil {
		return nil, err
	}
	if len(request.CoordinatorKeys) > metadataTopicsMax {
		return nil, malformed("its FindCoordinator request has more than %d keys", metadataTopicsMax)
	}
	find := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		var err error
		switch request.CoordinatorType {
		case groupCoordinator:
			err = c.stream.Groups().Check(key)
		case transactionCoordinator:
			err = c.server.broker.CheckTransactions()
		default:
			err = errCoordinatorType
		}
		if err != nil {
			return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: c.findCodeOf(err, request.CoordinatorType), ErrorMessage: new(err.Error())}
		}
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: nodeID, Host: self.host, Port: self.port}
	}
	response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
	if request.Version < 4 {
		found := find(request.CoordinatorKey)
		response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
		response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	}
	size := 0
	for _, key := range request.CoordinatorKeys {
		found := find(key)
		response.Coordinators = append(response.Coordinators, found)
		size += itemBytes + len(key) + len(found.Host) + len(orEmpty(found.ErrorMessage))
	}
	return sizedResponse{response, size, func() {}}, nil
}

// findCodeOf refuses for a pool with "not authorized", the only code on which librdkafka stops
// asking. Java stops on any, and would hide the reason behind that one.
func (c *connection) findCodeOf(err error, coordinatorType int8) int16 {
	switch {
	case errors.Is(err, broker.ErrPooled) && c.library() == "apache-kafka-java":
		return kerr.UnsupportedVersion.Code
	case coordinatorType == transactionCoordinator:
		return coordinatorCodeOf(err, false)
	}
	return codeOf(err)
}

var errCoordinatorType = fmt.Errorf("%w: there are coordinators only for consumer groups and transactions, not for share groups", group.ErrInvalid)

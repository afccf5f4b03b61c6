package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *connection) heartbeat(_ context.Context, request *kmsg.HeartbeatRequest) (kmsg.Response, error) {
	response := request.ResponseKind().(*kmsg.HeartbeatResponse)
	response.ErrorCode = codeOf(c.stream.Groups().Heartbeat(claimOf(request.Group, request.MemberID, request.InstanceID, request.Generation)))
	return response, nil
}

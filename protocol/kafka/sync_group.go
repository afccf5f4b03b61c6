package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

// syncGroup is answered once the leader's assignments are durable.
func (c *connection) syncGroup(_ context.Context, request *kmsg.SyncGroupRequest) (kmsg.Response, error) {
	assignments := map[string][]byte{}
	for _, a := range request.GroupAssignment {
		assignments[a.MemberID] = a.MemberAssignment
	}
	wait := c.stream.Groups().Sync(group.Sync{
		Claim:        claimOf(request.Group, request.MemberID, request.InstanceID, request.Generation),
		ProtocolType: orEmpty(request.ProtocolType), Protocol: orEmpty(request.Protocol), Assignments: assignments,
	})
	response := request.ResponseKind().(*kmsg.SyncGroupResponse)
	return heldResponse{response, func(ctx context.Context) kmsg.Response {
		synced, err := wait(ctx)
		response.ErrorCode, response.MemberAssignment = codeOf(err), synced.Assignment
		response.ProtocolType, response.Protocol = orNull(synced.ProtocolType), orNull(synced.Protocol)
		return sizedResponse{response, len(synced.Assignment), func() {}}
	}}, nil
}

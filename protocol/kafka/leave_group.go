package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

// leaveGroup names one member before version 3, and a list from then on.
func (c *connection) leaveGroup(ctx context.Context, request *kmsg.LeaveGroupRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	var leavers []group.Identity
	if request.Version < 3 {
		leavers = append(leavers, group.Identity{Member: request.MemberID})
	}
	for _, m := range request.Members {
		leavers = append(leavers, group.Identity{Member: m.MemberID, Instance: orEmpty(m.InstanceID)})
	}
	errs, err := c.stream.Groups().Leave(ctx, request.Group, leavers)
	if err == nil && request.Version < 3 {
		err = errs[0]
	}
	response := request.ResponseKind().(*kmsg.LeaveGroupResponse)
	if response.ErrorCode = codeOf(err); err == nil {
		for i, m := range request.Members {
			response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: codeOf(errs[i])})
		}
	}
	return response, nil
}

package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

// groupOperations is all that can be done to a group, and whoever sees one may do it.
const groupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe

// describeGroups calls an unknown group dead, which is an error only from version 6.
func (c *connection) describeGroups(ctx context.Context, request *kmsg.DescribeGroupsRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	response := request.ResponseKind().(*kmsg.DescribeGroupsResponse)
	var members [][]group.Member
	size := 0
	for _, id := range distinct(request.Groups, func(id string) string { return id }) {
		d, err := c.stream.Groups().Describe(ctx, id)
		answer := kmsg.NewDescribeGroupsResponseGroup()
		answer.Group, answer.State, answer.ProtocolType, answer.Protocol = id, groupStateNames[d.State], d.ProtocolType, d.Protocol
		if errors.Is(err, group.ErrNotFound) {
			if answer.State = "Dead"; request.Version < 6 {
				err = nil
			}
		}
		if err != nil {
			answer.ErrorCode, answer.ErrorMessage = codeOf(err), new(err.Error())
		} else if request.IncludeAuthorizedOperations {
			answer.AuthorizedOperations = groupOperations
		}
		response.Groups, members = append(response.Groups, answer), append(members, d.Members)
		size += itemBytes + len(id) + len(d.ProtocolType) + len(d.Protocol) + len(orEmpty(answer.ErrorMessage)) + membersBytes(d.Members)
	}
	return sizedResponse{response, size, func() {
		for i := range response.Groups {
			for _, m := range members[i] {
				response.Groups[i].Members = append(response.Groups[i].Members, kmsg.DescribeGroupsResponseGroupMember{
					MemberID: m.Member, InstanceID: orNull(m.Instance), ClientID: m.Client, ClientHost: m.Host,
					ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
				})
			}
		}
	}}, nil
}

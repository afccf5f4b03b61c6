package kafka

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

const classicGroup = "classic"

// listGroups filters by state from version 4, and by type from 5.
func (c *connection) listGroups(ctx context.Context, request *kmsg.ListGroupsRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	wanted := map[group.State]bool{}
	for state, name := range groupStateNames {
		wanted[state] = passes(request.StatesFilter, name) && passes(request.TypesFilter, classicGroup)
	}
	all, err := c.stream.Groups().List(ctx)
	all = slices.DeleteFunc(all, func(g group.Description) bool { return !wanted[g.State] })
	size := 0
	for _, g := range all {
		size += itemBytes + len(g.ID) + len(g.ProtocolType)
	}
	response := request.ResponseKind().(*kmsg.ListGroupsResponse)
	response.ErrorCode = codeOf(err)
	return sizedResponse{response, size, func() {
		for _, g := range all {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{Group: g.ID, ProtocolType: g.ProtocolType, GroupState: groupStateNames[g.State], GroupType: classicGroup})
		}
	}}, nil
}

func passes(filter []string, name string) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, func(f string) bool { return strings.EqualFold(strings.TrimSpace(f), name) })
}

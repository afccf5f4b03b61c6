package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *connection) deleteGroups(ctx context.Context, request *kmsg.DeleteGroupsRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	ids := distinct(request.Groups, func(id string) string { return id })
	response := request.ResponseKind().(*kmsg.DeleteGroupsResponse)
	for i, err := range c.stream.Groups().Delete(ctx, ids) {
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: ids[i], ErrorCode: codeOf(err)})
	}
	return response, nil
}

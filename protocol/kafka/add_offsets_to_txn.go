package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// addOffsetsToTxn refuses as findCoordinator refuses groups. A client can then still
// abort its transaction, which it could not if the request were unknown.
func (c *connection) addOffsetsToTxn(_ context.Context, request *kmsg.AddOffsetsToTxnRequest) (kmsg.Response, error) {
	response := request.ResponseKind().(*kmsg.AddOffsetsToTxnResponse)
	response.ErrorCode = kerr.GroupAuthorizationFailed.Code
	return response, nil
}

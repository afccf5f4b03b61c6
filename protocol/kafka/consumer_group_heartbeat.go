package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// consumerGroupHeartbeat refuses the group protocol of Kafka 4, as a Kafka does that has
// it switched off. If the request were not advertised, librdkafka would wait in silence.
func (c *connection) consumerGroupHeartbeat(_ context.Context, request *kmsg.ConsumerGroupHeartbeatRequest) (kmsg.Response, error) {
	response := request.ResponseKind().(*kmsg.ConsumerGroupHeartbeatResponse)
	response.ErrorCode, response.ErrorMessage = kerr.UnsupportedVersion.Code, new("Lakeward serves only classic groups; set group.protocol=classic")
	return response, nil
}

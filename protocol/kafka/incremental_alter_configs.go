package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

var configOps = map[kmsg.IncrementalAlterConfigOp]broker.ConfigOp{
	kmsg.IncrementalAlterConfigOpSet:      broker.ConfigSet,
	kmsg.IncrementalAlterConfigOpDelete:   broker.ConfigDelete,
	kmsg.IncrementalAlterConfigOpAppend:   broker.ConfigAppend,
	kmsg.IncrementalAlterConfigOpSubtract: broker.ConfigSubtract,
}

func (c *connection) incrementalAlterConfigs(ctx context.Context, request *kmsg.IncrementalAlterConfigsRequest) (kmsg.Response, error) {
	ctx, cancel := within(ctx, 0)
	defer cancel()
	alterations := make([]broker.Alteration, len(request.Resources))
	for i, resource := range request.Resources {
		a := alterationOf(resource.ResourceType, resource.ResourceName)
		for _, config := range resource.Configs {
			edit := setConfig(config.Name, config.Value)
			var known bool
			if edit.Op, known = configOps[config.Op]; !known || config.Value == nil && edit.Op != broker.ConfigDelete {
				a.Refused = fmt.Errorf("%w: %.100q has no value, or an unknown operation; set, delete, append or subtract", broker.ErrConfig, config.Name)
				break
			}
			a.Configs = append(a.Configs, edit)
		}
		alterations[i] = a
	}
	response := request.ResponseKind().(*kmsg.IncrementalAlterConfigsResponse)
	for i, err := range c.stream.AlterTopics(ctx, alterations, request.ValidateOnly) {
		answer := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: request.Resources[i].ResourceType, ResourceName: request.Resources[i].ResourceName}
		answer.ErrorCode, answer.ErrorMessage = adminOutcome(err)
		response.Resources = append(response.Resources, answer)
	}
	return response, nil
}

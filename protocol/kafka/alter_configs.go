package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// alterConfigs replaces all of a topic's configs. sarama's AlterConfig and
// kafka-python have no other way to change one.
func (c *connection) alterConfigs(ctx context.Context, request *kmsg.AlterConfigsRequest) (kmsg.Response, error) {
	ctx, cancel := within(ctx, 0)
	defer cancel()
	alterations := make([]broker.Alteration, len(request.Resources))
	for i, resource := range request.Resources {
		alterations[i] = alterationOf(resource.ResourceType, resource.ResourceName)
		alterations[i].Replace = true
		for _, config := range resource.Configs {
			alterations[i].Configs = append(alterations[i].Configs, setConfig(config.Name, config.Value))
		}
	}
	response := request.ResponseKind().(*kmsg.AlterConfigsResponse)
	for i, err := range c.stream.AlterTopics(ctx, alterations, request.ValidateOnly) {
		answer := kmsg.AlterConfigsResponseResource{ResourceType: request.Resources[i].ResourceType, ResourceName: request.Resources[i].ResourceName}
		answer.ErrorCode, answer.ErrorMessage = adminOutcome(err)
		response.Resources = append(response.Resources, answer)
	}
	return response, nil
}

func alterationOf(kind kmsg.ConfigResourceType, name string) broker.Alteration {
	if kind != kmsg.ConfigResourceTypeTopic {
		return broker.Alteration{Refused: errResource}
	}
	return broker.Alteration{Topic: name}
}

// setConfig takes a null value for the default.
func setConfig(name string, value *string) broker.ConfigEdit {
	if value == nil {
		return broker.ConfigEdit{Name: name, Op: broker.ConfigDelete}
	}
	return broker.ConfigEdit{Name: name, Value: *value}
}

package kafka

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

const (
	// defaultConfigsBytes covers the configs that every topic has, or an error.
	defaultConfigsBytes = 3 << 10
	// configBytes covers the fixed fields of a config and of its synonym.
	configBytes = 128
)

func configsBytes(topic broker.Topic) int {
	size := defaultConfigsBytes
	for name, value := range topic.Configs {
		size += configBytes + 2*(len(name)+len(value))
	}
	return size
}

// describeConfigs has sources and synonyms from version 1, and documentation
// from version 3.
func (c *connection) describeConfigs(ctx context.Context, request *kmsg.DescribeConfigsRequest) (kmsg.Response, error) {
	var names []string
	size := 0
	for _, resource := range request.Resources {
		if resource.ResourceType == kmsg.ConfigResourceTypeTopic {
			names = append(names, resource.ResourceName)
		} else {
			size += len(resource.ResourceName) + defaultConfigsBytes
		}
	}
	topics, errs := c.stream.FindTopics(ctx, names)
	for i, topic := range topics {
		size += len(names[i]) + configsBytes(topic)
	}

	response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
	return sizedResponse{response, size, func() {
		for _, resource := range request.Resources {
			answer := kmsg.DescribeConfigsResponseResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName}
			var configs []broker.Config
			if resource.ResourceType == kmsg.ConfigResourceTypeTopic {
				if answer.ErrorCode, answer.ErrorMessage = adminOutcome(errs[0]); errs[0] == nil {
					configs = c.stream.TopicConfigs(topics[0])
				}
				topics, errs = topics[1:], errs[1:]
			} else {
				var err error
				configs, err = c.serverConfigs(resource)
				if answer.ErrorCode, answer.ErrorMessage = adminOutcome(err); errors.Is(err, broker.ErrForbidden) {
					answer.ErrorCode = kerr.ClusterAuthorizationFailed.Code
				}
			}
			for _, config := range configs {
				if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, config.Name) {
					answer.Configs = append(answer.Configs, describeConfig(request, config))
				}
			}
			response.Resources = append(response.Resources, answer)
		}
	}}, nil
}

func (c *connection) serverConfigs(resource kmsg.DescribeConfigsRequestResource) ([]broker.Config, error) {
	id := strconv.Itoa(nodeID)
	if resource.ResourceType != kmsg.ConfigResourceTypeBroker || resource.ResourceName != id && resource.ResourceName != "" {
		return nil, errNoConfigs
	}
	configs, err := c.stream.ServerConfigs()
	// No name asks for what was set on all brokers while they ran.
	if err != nil || resource.ResourceName == "" {
		return nil, err
	}
	return append(configs, broker.Config{Name: "broker.id", Value: id, ReadOnly: true}, broker.Config{Name: "node.id", Value: id, ReadOnly: true}), nil
}

func describeConfig(request *kmsg.DescribeConfigsRequest, config broker.Config) kmsg.DescribeConfigsResponseResourceConfig {
	described := kmsg.DescribeConfigsResponseResourceConfig{
		Name: config.Name, Value: &config.Value, ReadOnly: config.ReadOnly,
		IsDefault: !config.Set, Source: sourceOf(config), ConfigType: kmsg.ConfigTypeString,
	}
	if request.IncludeSynonyms {
		described.ConfigSynonyms = []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: config.Name, Value: described.Value, Source: described.Source}}
	}
	if request.IncludeDocumentation {
		described.Documentation = &config.Meaning
	}
	return described
}

// sourceOf calls the operator's settings defaults. Tools copy all other values
// into the topic's own configs when they change one.
func sourceOf(config broker.Config) kmsg.ConfigSource {
	if config.Set {
		return kmsg.ConfigSourceDynamicTopicConfig
	}
	return kmsg.ConfigSourceDefaultConfig
}

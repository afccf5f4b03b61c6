package broker

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"lakeward/internal/auth"
)

// Config is a config as it is shown to clients.
type Config struct {
	Name, Value, Meaning string
	// Set says that the value is the topic's own, and not a default.
	Set      bool
	ReadOnly bool
}

const noEffect = "kept for the tools that expect it; it has no effect"

// kafkaDefaults are those of Kafka's topic configs that tools look up, with the
// values that come nearest to what happens to a table.
var kafkaDefaults = map[string]string{
	"cleanup.policy":         "delete",
	"compression.type":       "producer",
	"message.timestamp.type": "CreateTime",
	"min.insync.replicas":    "1",
}

// TopicConfigs returns, by name, the configs of a topic that the stream has found
// or created. Lakeward's have the values that are in force.
func (s *Stream) TopicConfigs(t Topic) []Config {
	b := s.broker
	configs := map[string]Config{}
	for _, values := range []map[string]string{kafkaDefaults, {"max.message.bytes": strconv.Itoa(b.options.BatchBytesMax)}, t.Configs} {
		for name, value := range values {
			_, set := t.Configs[name]
			configs[name] = Config{Name: name, Value: value, Meaning: noEffect, Set: set}
		}
	}
	operator := b.topics.OperatorSettings(t.Name)
	for _, c := range operator.Configs() {
		// Tools that reconcile compare the text that they sent, so that is what they get.
		value, set := t.Configs[c.Name]
		if set {
			if _, err := operator.With(map[string]string{c.Name: value}); err == nil {
				c.Value = value
			}
		}
		configs[c.Name] = Config{Name: c.Name, Value: c.Value, Meaning: c.Usage, Set: set}
	}
	inForce, _ := operator.With(t.Configs)
	for _, c := range inForce.RetentionConfigs() {
		// Tools parse these, so they get a number even if it was set with a unit.
		value, set := t.Configs[c.Name]
		if n, err := strconv.ParseInt(value, 10, 64); err == nil && n >= 0 {
			c.Value = value
		}
		configs[c.Name] = Config{Name: c.Name, Value: c.Value, Meaning: c.Usage, Set: set}
	}
	return slices.SortedFunc(maps.Values(configs), func(a, b Config) int { return strings.Compare(a.Name, b.Name) })
}

// ServerConfigs returns what tools ask a broker before they create a topic. It
// needs some right on some topic.
func (s *Stream) ServerConfigs() ([]Config, error) {
	if err := s.principal.CheckAny(auth.Write); err != nil && s.principal.CheckAny(auth.Read) != nil {
		return nil, err
	}
	b := s.broker
	configs := []Config{
		{Name: "auto.create.topics.enable", Value: strconv.FormatBool(!b.options.NoAutoCreate)},
		{Name: "default.replication.factor", Value: "1"},
		{Name: "delete.topic.enable", Value: "true"},
		{Name: "message.max.bytes", Value: strconv.Itoa(b.options.BatchBytesMax)},
		{Name: "min.insync.replicas", Value: "1"},
		{Name: "num.partitions", Value: strconv.Itoa(int(b.usualPartitions("")))},
	}
	for _, c := range b.topics.OperatorSettings("").Configs() {
		configs = append(configs, Config{Name: c.Name, Value: c.Value, Meaning: c.Usage})
	}
	for _, c := range b.topics.OperatorSettings("").RetentionConfigs() {
		configs = append(configs, Config{Name: "log." + c.Name, Value: c.Value, Meaning: c.Usage})
	}
	for i := range configs {
		configs[i].ReadOnly = true
	}
	return configs, nil
}

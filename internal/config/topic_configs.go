package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	topicConfigPrefix = "lakeward."
	// typoEditsMax is far below the distance to any config of Kafka's.
	typoEditsMax = 3

	// A client may choose a commit interval in this range, or the operator's.
	// Each commit costs the operator files, and each wait room in the WAL.
	shortestInterval, longestInterval = 100 * time.Millisecond, time.Hour
)

// TopicConfig is a setting under its name as a Kafka topic config.
type TopicConfig struct{ Name, Value, Usage string }

func (s setting) configName() string {
	name := strings.ReplaceAll(s.name, "-", ".")
	if s.kafka {
		return name
	}
	return topicConfigPrefix + name
}

// Configs returns the settings that a topic config with our prefix can change.
func (t Topic) Configs() []TopicConfig { return t.configs(false) }

func (t Topic) configs(kafka bool) []TopicConfig {
	var configs []TopicConfig
	for _, s := range settings {
		if s.topic != nil && s.withheld == "" && s.kafka == kafka {
			configs = append(configs, TopicConfig{s.configName(), s.show(t), strings.ReplaceAll(s.usage, "`", "")})
		}
	}
	return configs
}

// With lays topic configs over the operator's settings, and passes over those
// of Kafka's that have no effect. The result is of use even with an error: it lacks only the
// configs that the error names.
func (t Topic) With(configs map[string]string) (Topic, error) {
	operator := t
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		s, err := findTopicConfig(name)
		if s != nil {
			changed := t
			if err = s.topic(&changed, strings.TrimSpace(configs[name])); err == nil && s.bound != nil {
				err = s.bound(changed, operator)
			}
			if err == nil {
				t = changed
			} else {
				err = given{configs[name], name}.refuse(err)
			}
		}
		errs = append(errs, err)
	}
	return t, errors.Join(errs...)
}

// findTopicConfig returns neither a setting nor an error for a name that is not ours.
func findTopicConfig(name string) (*setting, error) {
	var known []string
	for i, s := range settings {
		switch {
		case s.topic == nil:
		case s.configName() == name && s.withheld != "":
			return nil, fmt.Errorf("%s is not a topic config: %s", name, s.withheld)
		case s.configName() == name:
			return &settings[i], nil
		case s.withheld == "":
			known = append(known, s.configName())
		}
	}
	near := nearest(name, known)
	if !strings.HasPrefix(name, topicConfigPrefix) && edits(name, near) > typoEditsMax {
		return nil, nil
	}
	return nil, fmt.Errorf("unknown config %q; the nearest known one is %q", name, near)
}

func boundQuota(t, operator Topic) error {
	if operator.QuotaBytes > 0 && t.QuotaBytes > operator.QuotaBytes {
		return fmt.Errorf("a topic config can only lower the server's quota of %s; raise it in the server's settings", showSize(operator.QuotaBytes))
	}
	return nil
}

func boundCommitInterval(t, operator Topic) error {
	least, most := min(shortestInterval, operator.CommitInterval), max(longestInterval, operator.CommitInterval)
	if t.CommitInterval < least || t.CommitInterval > most {
		return fmt.Errorf("a topic config can choose from %s to %s; set another in the server's settings", least, most)
	}
	return nil
}

package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"lakeward/internal/auth"
)

const (
	topicsKey = "topics"
	matchKey  = "match"
)

// file is a configuration file whose keys are known and whose values are still text.
type file struct {
	name     string
	values   map[string]given
	patterns []pattern
}

type pattern struct {
	match  string
	values map[string]given
}

func parseFile(name string, data []byte) (*file, error) {
	f := &file{name: name, values: map[string]given{}}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return f, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w; indent with spaces, and quote values that start with *", name, err)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || !isNull(second.Content[0])) {
		return nil, fmt.Errorf("%s: more follows the first YAML document; put all settings in one", name)
	}

	nodeKeys, topicKeys := []string{topicsKey}, []string{matchKey}
	for _, s := range settings {
		nodeKeys = append(nodeKeys, s.key())
		if s.topic != nil {
			topicKeys = append(topicKeys, s.key())
		}
	}
	values, topics, err := f.mapping(document.Content[0], nodeKeys)
	if err != nil {
		return nil, err
	}
	f.values = values
	if topics == nil || isNull(topics) {
		return f, nil
	}
	if topics.Kind != yaml.SequenceNode {
		return nil, f.errorAt(topics, `topics is not a list; start each entry with "- match: PATTERN"`)
	}
	for _, item := range topics.Content {
		values, _, err := f.mapping(follow(item), topicKeys)
		if err != nil {
			return nil, err
		}
		match, ok := values[matchKey]
		if !ok {
			return nil, f.errorAt(item, `this entry of topics has no pattern; add one, like match: "logs.*"`)
		}
		if !auth.IsPattern(match.text) {
			return nil, match.refuse(errors.New("not a topic pattern; use the characters of topic names, with *, ? and [a-z] as wildcards"))
		}
		f.patterns = append(f.patterns, pattern{match.text, values})
	}
	return f, nil
}

// mapping returns the single values of a YAML mapping, and its topics if it has any.
func (f *file) mapping(n *yaml.Node, known []string) (values map[string]given, topics *yaml.Node, err error) {
	values = map[string]given{}
	if isNull(n) {
		return values, nil, nil
	}
	if n.Kind != yaml.MappingNode {
		return nil, nil, f.errorAt(n, `expected settings; write each as "key: value"`)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], follow(pair[1])
		switch {
		case !slices.Contains(known, key.Value):
			return nil, nil, f.errorAt(key, "unknown key %q; the nearest known one here is %q", key.Value, nearest(key.Value, known))
		case lines[key.Value] != 0:
			return nil, nil, f.errorAt(key, "%s is already set on line %d; keep one", key.Value, lines[key.Value])
		case key.Value == topicsKey:
			topics = value
		case key.Value == columnsKey && value.Kind == yaml.MappingNode:
			text, err := f.columnsText(value)
			if err != nil {
				return nil, nil, err
			}
			values[key.Value] = given{text, fmt.Sprintf("%s:%d: %s", f.name, key.Line, key.Value)}
		case key.Value == columnsKey && value.Kind != yaml.ScalarNode:
			return nil, nil, f.errorAt(key, `columns is not a mapping; write each as "name: type", without a dash`)
		case key.Value == "partition_by" && value.Kind == yaml.SequenceNode:
			var items []string
			if value.Decode(&items) != nil {
				return nil, nil, f.errorAt(key, "partition_by is not a list of names; write it like [region, date(sent_at)]")
			}
			values[key.Value] = given{strings.Join(items, ", "), fmt.Sprintf("%s:%d: %s", f.name, key.Line, key.Value)}
		case key.Value == "etcd" && value.Kind == yaml.SequenceNode:
			var items []string
			if value.Decode(&items) != nil {
				return nil, nil, f.errorAt(key, "etcd is not a list of addresses; write it like [etcd-1:2379, etcd-2:2379]")
			}
			values[key.Value] = given{strings.Join(items, ","), fmt.Sprintf("%s:%d: %s", f.name, key.Line, key.Value)}
		case key.Value == mqttRoutesKey && value.Kind == yaml.MappingNode:
			values[key.Value] = given{mqttRoutesText(value), fmt.Sprintf("%s:%d: %s", f.name, key.Line, key.Value)}
		case key.Value == mqttRoutesKey && value.Kind != yaml.ScalarNode:
			return nil, nil, f.errorAt(key, `mqtt_routes is not a mapping; write each as "FILTER": TABLE, without a dash`)
		case value.Kind != yaml.ScalarNode || isNull(value):
			return nil, nil, f.errorAt(key, "%s needs a single value; give it one or remove the key", key.Value)
		default:
			values[key.Value] = given{value.Value, fmt.Sprintf("%s:%d: %s", f.name, key.Line, key.Value)}
		}
		lines[key.Value] = key.Line
	}
	return values, topics, nil
}

func (f *file) errorAt(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.name, n.Line, fmt.Sprintf(format, args...))
}

func follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

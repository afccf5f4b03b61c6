package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Kafka has about 40 topic configs, whose names and values take 1.5 KB.
	configsMax     = 100
	configBytesMax = 4 << 10
)

var configName = regexp.MustCompile(`^[a-z0-9._-]{1,128}$`)

// ConfigOp is a way to change a config.
type ConfigOp uint8

// ConfigAppend and ConfigSubtract take values as lists with commas.
const (
	ConfigSet ConfigOp = iota
	ConfigDelete
	ConfigAppend
	ConfigSubtract
)

// ConfigEdit changes one config.
type ConfigEdit struct {
	Name, Value string
	Op          ConfigOp
}

// Alteration changes a topic's configs, all or none.
type Alteration struct {
	Topic   string
	Configs []ConfigEdit
	// Replace first removes all that the topic has.
	Replace bool
	// Refused is the door's reason, if it has one, to change nothing.
	Refused error
}

// AlterTopics returns an outcome for each topic. It needs the admin right. A
// change holds for all records that are not in the table when it is answered.
func (s *Stream) AlterTopics(ctx context.Context, alterations []Alteration, validateOnly bool) []error {
	steps := make([]step, len(alterations))
	for i, a := range alterations {
		steps[i] = s.existing(a.Topic, func(t Topic) (_ Topic, err error) {
			if a.Replace {
				t.Configs = nil
			}
			t.Configs, err = s.broker.editConfigs(a.Topic, t.Configs, a.Configs)
			return t, err
		})
		if a.Refused != nil {
			steps[i].err = a.Refused
		}
	}
	_, errs := s.change(ctx, "altered a topic's configs", steps, validateOnly)
	return errs
}

// editConfigs returns a changed copy of configs.
func (b *Broker) editConfigs(topic string, configs map[string]string, edits []ConfigEdit) (_ map[string]string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("topic %.250q: %w: %w", topic, ErrConfig, err)
		}
	}()
	if len(edits) > 2*configsMax {
		return nil, errTooManyConfigs
	}
	next, seen := map[string]string{}, map[string]bool{}
	maps.Copy(next, configs)
	for _, e := range edits {
		e.Name, e.Value = strings.ToLower(strings.TrimSpace(e.Name)), strings.TrimSpace(e.Value)
		if err := e.check(); err != nil {
			return nil, err
		}
		if seen[e.Name] {
			return nil, fmt.Errorf("%s is given twice; keep one", e.Name)
		}
		seen[e.Name] = true
		if e.Op == ConfigDelete {
			delete(next, e.Name)
			continue
		}
		old, ok := next[e.Name]
		if !ok {
			old = kafkaDefaults[e.Name]
		}
		next[e.Name] = e.apply(old)
		// Only what changes is judged, so that a config which the operator's
		// settings have since ruled out stands in no other's way.
		if _, err := b.topics.OperatorSettings(topic).With(map[string]string{e.Name: next[e.Name]}); err != nil {
			return nil, err
		}
	}
	size := 0
	for name, value := range next {
		size += len(name) + len(value)
	}
	if len(next) > configsMax || size > configBytesMax {
		return nil, errTooManyConfigs
	}
	return next, nil
}

var errTooManyConfigs = fmt.Errorf("a topic may have %d configs, of %d bytes in all; leave some out", configsMax, configBytesMax)

func (e ConfigEdit) check() error {
	switch {
	case !configName.MatchString(e.Name):
		return fmt.Errorf("%.130q is not a config's name; use up to 128 ASCII letters, digits, '.', '_' and '-'", e.Name)
	case len(e.Value) > configBytesMax:
		return errTooManyConfigs
	case !utf8.ValidString(e.Value) || strings.ContainsFunc(e.Value, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }):
		return errors.New(e.Name + " has a value that is not text; send UTF-8 without control characters")
	}
	return nil
}

func (e ConfigEdit) apply(old string) string {
	if e.Op == ConfigSet {
		return e.Value
	}
	list := splitList(old)
	for _, item := range splitList(e.Value) {
		if e.Op == ConfigSubtract {
			list = slices.DeleteFunc(list, func(other string) bool { return other == item })
		} else if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return strings.Join(list, ",")
}

func splitList(text string) (list []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// Unlimited is a retention's size or age that sets no bound.
const Unlimited = math.MaxInt64

// Retention bounds the committed records that the WAL keeps for consumers. With
// either at zero it keeps none.
type Retention struct {
	Bytes int64
	Age   time.Duration
}

var retentionSettings = []setting{
	{
		name: "retention-bytes", fallback: "64MiB", usage: "the `SIZE` of a topic's committed records that stay for consumers; -1 for no limit", kafka: true,
		topic: func(t *Topic, v string) (err error) { t.Retention.Bytes, err = parseRetainedBytes(v); return err },
		show:  func(t Topic) string { return showLimit(t.Retention.Bytes, 1) },
	},
	{
		name: "retention-ms", fallback: "24h", usage: "the `AGE` up to which they stay, in milliseconds or with a unit; -1 for no limit", kafka: true,
		topic: func(t *Topic, v string) (err error) { t.Retention.Age, err = parseRetainedAge(v); return err },
		show:  func(t Topic) string { return showLimit(int64(t.Retention.Age), int64(time.Millisecond)) },
	},
}

// RetentionConfigs returns the settings that have Kafka's names, with Kafka's kind of value.
func (t Topic) RetentionConfigs() []TopicConfig { return t.configs(true) }

// parseLimit reads a count of units as Kafka does, and reports whether text is one.
func parseLimit(text string, unit int64) (limit int64, ok bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case strings.EqualFold(text, "forever"), strings.EqualFold(text, "unlimited"), n == -1, err == nil && n > Unlimited/unit:
		return Unlimited, true
	case err != nil || n < 0:
		return 0, false
	}
	return n * unit, true
}

func showLimit(limit, unit int64) string {
	if limit == Unlimited {
		return "-1"
	}
	return strconv.FormatInt(limit/unit, 10)
}

func parseRetainedBytes(text string) (int64, error) {
	if limit, ok := parseLimit(text, 1); ok {
		return limit, nil
	}
	size, err := parseSize(text, 0)
	if err != nil {
		return 0, errors.New("not a size; write one like 1048576 or 64MiB, 0 to keep nothing, or -1 for no limit")
	}
	return size, nil
}

func parseRetainedAge(text string) (time.Duration, error) {
	if limit, ok := parseLimit(text, int64(time.Millisecond)); ok {
		return time.Duration(limit), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age == 0 {
		return 0, nil
	}
	age, err := parseDuration(text)
	if err != nil {
		age, err = parseRetention(text)
	}
	if err != nil {
		return 0, errors.New("not an age; write one like 60000, 90m or 7d, 0 to keep nothing, or -1 for no limit")
	}
	return age.Truncate(time.Millisecond), nil
}

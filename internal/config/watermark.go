package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const maxEventTimeBytes = 1 << 10

// Watermark is how a topic's event time is followed. It is off if EventTime is empty.
type Watermark struct {
	// EventTime is a text that ParseEventTime takes.
	EventTime string
	// AllowedLateness is how far the watermark stays behind the slowest active stream.
	AllowedLateness time.Duration
	// IdleAfter is how long a stream stays active after its last event time.
	IdleAfter time.Duration
}

var watermarkSettings = []setting{
	{
		name: "event-time", usage: "the timestamp `COLUMN` that each commit's watermark follows, like sent.at or _meta.timestamp",
		topic: func(t *Topic, v string) error { _, err := ParseEventTime(v); t.Watermark.EventTime = v; return err },
		show:  func(t Topic) string { return t.Watermark.EventTime },
	},
	{
		name: "allowed-lateness", fallback: "0s", usage: "the `DURATION` by which the watermark trails the slowest active stream",
		topic: func(t *Topic, v string) (err error) { t.Watermark.AllowedLateness, err = parseLateness(v); return err },
		show:  func(t Topic) string { return t.Watermark.AllowedLateness.String() },
	},
	{
		name: "idle-after", fallback: "1m", usage: "the `DURATION` of silence after which a stream no longer holds the watermark back",
		topic: func(t *Topic, v string) (err error) { t.Watermark.IdleAfter, err = parseLongDuration(v); return err },
		show:  func(t Topic) string { return t.Watermark.IdleAfter.String() },
	},
}

// ParseEventTime reads the event_time setting, such as "sent.at". An empty one has no path.
func ParseEventTime(text string) ([]string, error) {
	w := words{rest: text}
	switch {
	case len(text) > maxEventTimeBytes:
		return nil, fmt.Errorf("longer than %d KiB; name one column", maxEventTimeBytes>>10)
	case w.done():
		return nil, nil
	}
	path := w.path()
	if err := w.finish(); err != nil {
		return nil, fmt.Errorf("%w; name one column, like sent.at, with back quotes around a name that has dots or spaces", err)
	}
	if name := strings.ToLower(strings.Join(path, "\x00")); isSystemColumn(path[0]) && name != "_meta\x00timestamp" && name != "_meta\x00ingested_at" {
		return nil, errors.New("of Lakeward's own columns, only _meta.timestamp and _meta.ingested_at are times")
	}
	return path, nil
}

var noTime = regexp.MustCompile(`^0+\s*(ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)?$`)

func parseLateness(text string) (time.Duration, error) {
	if noTime.MatchString(strings.ToLower(text)) {
		return 0, nil
	}
	return parseLongDuration(text)
}

// parseLongDuration reads a duration that may start with days or weeks.
func parseLongDuration(text string) (time.Duration, error) {
	parse := parseDuration
	if daysOrWeeks.MatchString(strings.ToLower(text)) {
		parse = parseRetention
	}
	d, err := parse(text)
	if err != nil || d > longestRetention {
		return 0, errors.New("not a duration from 1ms to 36500d; write one with its unit, like 500ms, 10s, 5m or 2d")
	}
	return d.Truncate(time.Millisecond), nil
}

package config

import (
	"strings"
	"testing"
	"time"
)

func TestRetentionsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"12h": 12 * time.Hour, "7d": 7 * day, " 7 Days ": 7 * day, "1.5d": 36 * time.Hour, "2w": 14 * day, "1d12h": 36 * time.Hour,
		"interval 1 week": 7 * day, "INTERVAL 2 days 3 hours": 51 * time.Hour, "90 minutes": 90 * time.Minute, "36500d": longestRetention,
	} {
		if got, err := parseRetention(text); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "out of range", "7": "with its unit", "-1d": "with its unit", "1 month": "with its unit", "0d": "out of range",
		"500ms": "out of range", "36501d": "out of range", strings.Repeat("9", 400) + "w": "out of range", "36500d2562047h": "out of range",
	} {
		if got, err := parseRetention(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestClientsCannotChooseWhatIsDeleted(t *testing.T) {
	for _, s := range upkeepSettings {
		if got, err := (Topic{}).With(map[string]string{s.configName(): s.fallback}); err == nil || got.Upkeep != (Upkeep{}) {
			t.Errorf("%s was taken: %+v", s.configName(), got.Upkeep)
		}
	}
}

func FuzzRetention(f *testing.F) {
	f.Add("interval 1 week 3 hours")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parseRetention(text); err == nil && (got < shortestRetention || got > longestRetention) {
			t.Errorf("%q is %v", text, got)
		}
	})
}

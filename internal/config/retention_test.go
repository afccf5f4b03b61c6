package config

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRetentionConfigsAsPeopleWriteThem(t *testing.T) {
	operator := operatorSettings(t)
	for _, c := range []struct{ name, value, want string }{
		{"retention.bytes", "1048576", "1048576"}, {"retention.bytes", " 1 GiB\r\n", "1073741824"}, {"retention.bytes", "0", "0"},
		{"retention.bytes", "-1", "-1"}, {"retention.bytes", "9223372036854775807", "-1"}, {"retention.bytes", "Unlimited", "-1"},
		{"retention.ms", "60000", "60000"}, {"retention.ms", "7d", "604800000"}, {"retention.ms", "250ms", "250"}, {"retention.ms", "0", "0"},
		{"retention.ms", "0s", "0"}, {"retention.ms", "-1", "-1"}, {"retention.ms", "9223372036854775807", "-1"}, {"retention.ms", "forever", "-1"},
		{"retention.bytes", "-2", "not a size"}, {"retention.bytes", "", "not a size"}, {"retention.bytes", "1,5GB", "not a size"},
		{"retention.ms", "-2", "not an age"}, {"retention.ms", "", "not an age"}, {"retention.ms", "1.5", "not an age"}, {"retention.ms", "-1h", "not an age"},
		{"retention_ms", "1", `nearest known one is "retention.ms"`}, {"lakeward.retention.bytes", "1", "unknown config"},
	} {
		got, err := operator.With(map[string]string{c.name: c.value})
		taken := slices.ContainsFunc(got.RetentionConfigs(), func(shown TopicConfig) bool { return shown.Name == c.name && shown.Value == c.want })
		if err == nil && !taken || err != nil && (got != operator || len(c.want) < 10 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %+v, %v", c, got.Retention, err)
		}
	}
	if _, err := operator.With(map[string]string{"delete.retention.ms": "x", "local.retention.ms": "-2", "local.retention.bytes": "-2"}); err != nil {
		t.Errorf("Kafka's other configs: %v", err)
	}
}

func TestRetentionFromEverySource(t *testing.T) {
	c := mustLoad(t, "topics:\n  - match: all\n    retention_bytes: -1\n    retention_ms: -1\n  - match: none\n    retention_bytes: 0\n",
		[]string{"LAKEWARD_RETENTION_MS=3600000"}, "--retention-bytes", "1MiB")
	got := []Retention{c.Topic("all").Retention, c.Topic("none").Retention, c.Topic("other").Retention}
	if want := []Retention{{Unlimited, Unlimited}, {0, time.Hour}, {1 << 20, time.Hour}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzRetentionConfigsReadBack(f *testing.F) {
	f.Add("64MiB", "1d 2h")
	f.Fuzz(func(t *testing.T, size, age string) {
		got, _ := Topic{}.With(map[string]string{"retention.bytes": size, "retention.ms": age})
		shown := map[string]string{}
		for _, c := range got.RetentionConfigs() {
			shown[c.Name] = c.Value
		}
		if again, err := (Topic{}).With(shown); err != nil || again != got || got.Retention.Bytes < 0 || got.Retention.Age < 0 {
			t.Errorf("%v is shown as %v: %v", got.Retention, shown, err)
		}
	})
}

package config

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWatermarkSettingsFromEverySource(t *testing.T) {
	want := Watermark{EventTime: "sent.at", AllowedLateness: 36 * time.Hour, IdleAfter: 1500 * time.Millisecond}
	configured, err := operatorSettings(t).With(map[string]string{
		"lakeward.event.time": " sent.at\r\n", "lakeward.allowed.lateness": "1 Day 12 hours", "lakeward.idle.after": "1.5s",
	})
	for source, got := range map[string]Topic{
		"flags":     mustLoad(t, "", nil, "--event-time=sent.at", "--allowed-lateness=1.5d", "--idle-after=1500ms").Topic("t"),
		"variables": mustLoad(t, "", []string{"LAKEWARD_EVENT_TIME=sent.at", "LAKEWARD_ALLOWED_LATENESS=36h", "LAKEWARD_IDLE_AFTER=1.5s"}).Topic("t"),
		"file":      mustLoad(t, "topics:\n  - {match: t, event_time: sent.at, allowed_lateness: 36 hours, idle_after: 1.5 seconds}\n", nil).Topic("t"),
		"configs":   configured,
	} {
		if got.Watermark != want || err != nil {
			t.Errorf("%s: got %+v, %v", source, got.Watermark, err)
		}
	}
	for _, zero := range []string{"0", "0s", "0 Seconds", "0ms"} {
		if got, err := configured.With(map[string]string{"lakeward.allowed.lateness": zero}); err != nil || got.Watermark.AllowedLateness != 0 {
			t.Errorf("%q: got %+v, %v", zero, got.Watermark, err)
		}
	}
}

func TestRefusedWatermarkSettings(t *testing.T) {
	for _, c := range [][3]string{
		{"event.time", "a, b", "name one column"},
		{"event.time", "sent at", "back quotes"},
		{"event.time", "sent.", "name one column"},
		{"event.time", "_meta.offset", "only _meta.timestamp and _meta.ingested_at"},
		{"event.time", strings.Repeat("a", 1025), "longer than 1 KiB"},
		{"allowed.lateness", "30", "with its unit"},
		{"allowed.lateness", "-1s", "from 1ms"},
		{"allowed.lateness", "99999d", "to 36500d"},
		{"idle.after", "0s", "from 1ms"},
	} {
		if _, err := operatorSettings(t).With(map[string]string{"lakeward." + c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s=%.20s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func FuzzParseEventTime(f *testing.F) {
	for _, seed := range []string{"", "at", "_META.timestamp", "`a.b`.`c``d`", "a[].b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := ParseEventTime(text)
		if written := (PartitionTerm{Path: path}).String(); err == nil && len(written) <= maxEventTimeBytes {
			if again, err := ParseEventTime(written); err != nil || !slices.Equal(again, path) {
				t.Errorf("%q is %q, which reads back as %q, %v", text, path, again, err)
			}
		}
	})
}

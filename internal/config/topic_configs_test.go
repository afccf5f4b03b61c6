package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func operatorSettings(t testing.TB) Topic {
	c, err := FromArgs("--quota", "1GB", "--timezone", "Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	return c.Defaults
}

func TestEveryTopicConfigReadsBackAndIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/topics.md")
	if err != nil {
		t.Fatal(err)
	}
	operator := operatorSettings(t)
	for _, c := range operator.Configs() {
		if again, err := operator.With(map[string]string{c.Name: c.Value}); err != nil || !slices.Equal(again.Configs(), operator.Configs()) {
			t.Errorf("%+v gives %+v, %v", c, again, err)
		}
		if !strings.Contains(string(page), "| `"+c.Name+"` |") {
			t.Errorf("docs/topics.md lacks %s", c.Name)
		}
	}
}

func TestTopicConfigsOverrideWhatTheyName(t *testing.T) {
	operator := operatorSettings(t)
	got, err := operator.With(map[string]string{
		"lakeward.format": " TEXT\r\n", "lakeward.commit.interval": "5 seconds", "lakeward.quota": "2MiB", "delete.retention.ms": "anything",
	})
	want := operator
	want.Format, want.CommitInterval, want.QuotaBytes = FormatText, 5*time.Second, 2<<20
	want.intervalByLake = false
	if err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRefusedTopicConfigs(t *testing.T) {
	operator := operatorSettings(t)
	for _, c := range []struct{ name, value, want string }{
		{"lakeward.format", "xml", `lakeward.format "xml": not a choice`},
		{"lakeward.commit_interval", "1s", `nearest known one is "lakeward.commit.interval"`},
		{"lakward.format", "text", `nearest known one is "lakeward.format"`},
		{"lakeward.memory", "1GiB", "unknown config"},
		{"lakeward.lake", "/elsewhere", "cannot choose where"},
		{"lakeward.partitions", "3", "when you create"},
		{"lakeward.quota", "1GiB", "only lower"},
		{"lakeward.commit.interval", "99ms", "from 100ms to 1h"},
		{"lakeward.commit.interval", "61m", "from 100ms to 1h"},
		{"lakeward.timezone", "../zone", "not a time zone"},
	} {
		want := operator
		want.Evolve = true
		got, err := operator.With(map[string]string{c.name: c.value, "lakeward.evolve": "on"})
		if got != want || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func FuzzTopicConfig(f *testing.F) {
	operator := operatorSettings(f)
	for _, c := range operator.Configs() {
		f.Add(c.Name, c.Value)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		got, _ := operator.With(map[string]string{name: value})
		if got.Lake != operator.Lake || got.QuotaBytes > operator.QuotaBytes || got.QuotaBytes <= 0 || got.CommitInterval < shortestInterval {
			t.Errorf("got %+v", got)
		}
	})
}

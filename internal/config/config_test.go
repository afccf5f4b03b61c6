package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// load reads yaml as the file c.yaml in a fresh working directory.
func load(t *testing.T, yaml string, environ []string, args ...string) (*Config, []string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("c.yaml", []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags, append(NodeSettings(), "server")...)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	c, warnings, err := Load(flags, append([]string{"LAKEWARD_CONFIG=c.yaml"}, environ...))
	if err == nil {
		c.source = file{} // Tests compare what different sources give.
	}
	return c, warnings, err
}

func mustLoad(t *testing.T, yaml string, environ []string, args ...string) *Config {
	t.Helper()
	c, warnings, err := load(t, yaml, environ, args...)
	if err != nil || len(warnings) > 0 {
		t.Fatalf("error %v, warnings %q", err, warnings)
	}
	return c
}

func TestDefaults(t *testing.T) {
	got := mustLoad(t, "# nothing yet\n", nil)
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	want := &Config{
		Data: filepath.Join(here, "lakeward-data"), Kafka: "127.0.0.1:9092", HTTP: "127.0.0.1:8081",
		MemoryBytes: 1 << 30, DiskBytes: 16 << 30, AutoCreateTopics: true, Server: "http://127.0.0.1:8081",
		Cluster: Cluster{
			SegmentWait: 5 * time.Millisecond, SegmentSizeBytes: 4 << 20, Etcd: Etcd{Prefix: "/lakeward/"}, Lease: 5 * time.Second,
		},
		Defaults: Topic{
			Format: FormatAuto, Timezone: time.UTC, Partitions: 1, CommitInterval: time.Second, intervalByLake: true,
			Lake: filepath.Join(here, "lake"), QuotaBytes: 4 << 30, Widen: true, WidenLimitBytes: 256 << 20,
			Watermark: Watermark{IdleAfter: time.Minute},
			Retention: Retention{Bytes: 64 << 20, Age: day},
			Upkeep:    Upkeep{Scope: UpkeepOwn, FileSizeBytes: 128 << 20, FileRetention: 12 * time.Hour, LogRetention: day},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	c := mustLoad(t, "kafka: file:1\nhttp: file:2\nadvertise: file:3\nevolve: true\n",
		[]string{"LAKEWARD_KAFKA=variable:1", "LAKEWARD_HTTP=variable:2", "LAKEWARD_ADVERTISE="},
		"--kafka=flag:1", "--evolve=false")
	if c.Kafka != "flag:1" || c.HTTP != "variable:2" || c.Advertise != "file:3" || c.Defaults.Evolve {
		t.Errorf("got %+v", c)
	}
}

func TestAnEmptyFlagClosesADoorThatTheFileOpens(t *testing.T) {
	if c := mustLoad(t, "grpc: file:1\nmqtt: file:2\n", nil, "--grpc=", "--mqtt="); c.GRPC != "" || c.MQTT.Address != "" {
		t.Errorf("got %+v", c)
	}
}

func TestEverySettingWorksFromEverySource(t *testing.T) {
	samples := map[string]string{
		"data": "/other", "lake": "/other", "kafka": "h:1", "http": "h:2", "grpc": "h:5", "advertise": "h:3", "commit-interval": "3s",
		"memory": "2GiB", "disk": "1GiB", "quota": "5MiB", "format": "text", "timezone": "Asia/Tokyo", "evolve": "true",
		"partitions": "3", "auto-create-topics": "false", "log-level": "warn", "log-format": "json", "server": "h:4",
		"schema": "/a.proto", "message": "A", "on-bad-record": "refuse", "widen": "false", "widen-limit": "1GiB",
		"columns": "a long, b drop", "unwrap": "debezium", "pprof": "true",
		"durability": "lake", "segment-wait": "20ms", "segment-size": "1MiB", "etcd": "h:6", "etcd-prefix": "/p", "etcd-user": "u",
		"etcd-password-file": "/p", "etcd-ca": "/a", "etcd-cert": "/c", "etcd-key": "/k", "lease": "9s", "peer": "h:7", "agent-check": "h:8", "drain-timeout": "1m",
	}
	// The default directories differ with each working directory.
	base := map[string]string{"data": "/d", "lake": "/l"}
	for _, s := range slices.Concat(generalSettings, clusterSettings) {
		if s.usage == "" {
			continue
		}
		var others string
		for key, value := range base {
			if key != s.name {
				others += key + ": " + value + "\n"
			}
		}
		sample := samples[s.name]
		fromFlag := mustLoad(t, others, nil, "--"+s.name+"="+sample)
		if reflect.DeepEqual(fromFlag, mustLoad(t, "data: /d\nlake: /l\n", nil)) {
			t.Errorf("--%s changes nothing", s.name)
		}
		if !reflect.DeepEqual(fromFlag, mustLoad(t, others, []string{s.variable() + "=" + sample})) {
			t.Errorf("%s differs from its flag", s.variable())
		}
		if !reflect.DeepEqual(fromFlag, mustLoad(t, others+s.key()+": "+sample+"\n", nil)) {
			t.Errorf("key %s differs from its flag", s.key())
		}
	}
}

const patterns = `lake: /lake
topics:
  - match: logs.audit
    format: json
    lake: &cold file:///cold%20store
  - match: "logs.*"
    format: text
    timezone: Europe/Paris
    evolve: yes
    partitions: 4
    commit_interval: 1 min
    lake: *cold
    quota: 10MB
`

func TestFirstMatchingPatternAloneApplies(t *testing.T) {
	for name, yaml := range map[string]string{
		"plain":        patterns,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(patterns, "\n", "\r\n"),
		"markers":      "---\n" + patterns + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			c := mustLoad(t, yaml, nil, "--commit-interval=2s", "--format=bytes", "--disk=1GiB")
			paris, _ := time.LoadLocation("Europe/Paris")
			for topic, want := range map[string]Topic{
				"logs.audit": {Format: FormatJSON, Timezone: time.UTC, Evolve: false, Partitions: 1, CommitInterval: 2 * time.Second, Lake: "/cold store", QuotaBytes: 256 << 20},
				"logs.web":   {Format: FormatText, Timezone: paris, Evolve: true, Partitions: 4, CommitInterval: time.Minute, Lake: "/cold store", QuotaBytes: 10_000_000},
				"logsXweb":   {Format: FormatBytes, Timezone: time.UTC, Evolve: false, Partitions: 1, CommitInterval: 2 * time.Second, Lake: "/lake", QuotaBytes: 256 << 20},
			} {
				want.Widen, want.WidenLimitBytes, want.Upkeep = true, 256<<20, c.Defaults.Upkeep
				want.Watermark, want.Retention = c.Defaults.Watermark, c.Defaults.Retention
				if got := c.Topic(topic); !reflect.DeepEqual(got, want) {
					t.Errorf("%s: got %+v, want %+v", topic, got, want)
				}
			}
			if got := c.Lakes(); !slices.Equal(got, []string{"/lake", "/cold store"}) {
				t.Errorf("lakes: %q", got)
			}
		})
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int64{
		"1GiB": 1 << 30, "1Gi": 1 << 30, "1.5 gib": 3 << 29, "512MB": 512e6, "2g": 2e9, "268435456": 1 << 28, " 1GiB\r": 1 << 30,
	} {
		if got := mustLoad(t, "", nil, "--memory", text).MemoryBytes; got != want {
			t.Errorf("size %q: got %d, want %d", text, got, want)
		}
	}
	for text, want := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "0.5s": time.Second / 2, "5 Seconds": 5 * time.Second, "1min 30s": 90 * time.Second,
	} {
		if got := mustLoad(t, "", nil, "--commit-interval", text).Defaults.CommitInterval; got != want {
			t.Errorf("duration %q: got %v, want %v", text, got, want)
		}
	}
	t.Setenv("HOME", "/home/user")
	c := mustLoad(t, "lake: ~/lake/\nserver: localhost:1/\n", nil)
	if c.Defaults.Lake != "/home/user/lake" || c.Server != "http://localhost:1" {
		t.Errorf("got %+v", c)
	}
}

var refusals = []struct{ yaml, arg, want string }{
	{arg: "--memory=512", want: `--memory "512": 512 B is too little; give at least 64 MiB`},
	{arg: "--memory=1,5GB", want: "not a size"},
	{arg: "--memory=9EiB", want: "not a size"},
	{arg: "--disk=-1GiB", want: "not a size"},
	{arg: "--quota=0", want: "at least 1.0 MiB"},
	{arg: "--commit-interval=5", want: "with its unit"},
	{arg: "--commit-interval=-1s", want: "at least 1ms"},
	{arg: "--lake=hdfs://host/lake", want: "hdfs:// lakes are not supported"},
	{arg: "--lake=s3:/bucket/lake", want: "needs two slashes"},
	{arg: "--lake=file://lake/tables", want: "three slashes"},
	{arg: "--lake=file:///lake#1", want: "three slashes"},
	{arg: "--lake=", want: "not a directory"},
	{arg: "--data=s3://bucket", want: "give a local path"},
	{arg: "--data=lake", want: "both the data directory and a lake"},
	{arg: "--kafka=9092", want: "HOST:PORT"},
	{arg: "--http=:70000", want: "up to 65535"},
	{arg: "--advertise=0.0.0.0:9092", want: "clients cannot connect"},
	{arg: "--advertise=host:0", want: "clients cannot connect"},
	{arg: "--format=xml", want: "one of auto, avro, bytes, json, protobuf, text"},
	{arg: "--timezone=Local", want: "IANA"},
	{arg: "--timezone=Mars/Olympus", want: "IANA"},
	{arg: "--partitions=0", want: "from 1 to 1024"},
	{arg: "--server=ftp://host", want: "not an HTTP URL"},
	{arg: "--config=absent.yaml", want: "absent.yaml: no such file"},
	{yaml: "\ncommit-interval: 1s", want: `c.yaml:2: unknown key "commit-interval"; the nearest known one here is "commit_interval"`},
	{yaml: "data_dir: x", want: `is "data"`},
	{yaml: "topics:\n- match: a\n  fromat: json", want: `c.yaml:3: unknown key "fromat"; the nearest known one here is "format"`},
	{yaml: "topics:\n- match: a\n  memory: 1GiB", want: `unknown key "memory"`},
	{yaml: "topics:\n- match: a\n  quota: lots", want: `c.yaml:3: quota "lots": not a size`},
	{yaml: "topics:\n- format: json", want: "has no pattern"},
	{yaml: "topics:\n- match: ^logs$", want: "not a topic pattern"},
	{yaml: "topics:\n- match: a[-]", want: "not a topic pattern"},
	{yaml: "topics:\n- match: *", want: "quote values that start with *"},
	{yaml: "topics:\n  logs: {}", want: "not a list"},
	{yaml: "topics: [logs]", want: "expected settings"},
	{yaml: "lake: a\nlake: b", want: "c.yaml:2: lake is already set on line 1"},
	{yaml: "lake: [a, b]", want: "needs a single value"},
	{yaml: "lake: null", want: "needs a single value"},
	{yaml: "lake: a\n---\nlake: b", want: "put all settings in one"},
}

func TestRefusals(t *testing.T) {
	for _, r := range refusals {
		_, _, err := load(t, r.yaml, nil, strings.Fields(r.arg)...)
		if err == nil || !strings.Contains(err.Error(), r.want) {
			t.Errorf("%q %q: got %v, want %q", r.arg, r.yaml, err, r.want)
		}
	}
}

func TestUnknownVariablesWarnUnlessKubernetesSetThem(t *testing.T) {
	_, got, err := load(t, "", []string{
		"LAKEWARD_MEMROY=1GiB", "LAKEWARD_KAFKA_PORT=9093", "OTHER=1",
		"LAKEWARD_SERVICE_HOST=a", "LAKEWARD_SERVICE_PORT=9092", "LAKEWARD_SERVICE_PORT_KAFKA=9092",
		"LAKEWARD_PORT=tcp://a:9092", "LAKEWARD_HTTP_PORT=tcp://a:8081",
		"LAKEWARD_PORT_9092_TCP=tcp://a:9092", "LAKEWARD_HTTP_PORT_8081_TCP_ADDR=a",
	})
	want := []string{
		"LAKEWARD_KAFKA_PORT is not a setting and is ignored; the nearest is LAKEWARD_KAFKA",
		"LAKEWARD_MEMROY is not a setting and is ignored; the nearest is LAKEWARD_MEMORY",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("error %v, warnings %q", err, got)
	}
}

func TestDocsListEverySetting(t *testing.T) {
	listsSettings(t, "configuration.md", generalSettings)
}

func listsSettings(t *testing.T, name string, settings []setting) {
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range settings {
		row := "| `--" + s.name + "` | `" + s.variable() + "` | `" + s.key() + "` |"
		if s.fallback != "" {
			row += " `" + s.fallback + "` |"
		}
		if !strings.Contains(string(page), row) {
			t.Errorf("no row starts with %s", row)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(patterns))
	for _, r := range refusals {
		if r.yaml != "" {
			f.Add([]byte(r.yaml))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseFile("c.yaml", data)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "c.yaml:") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		c, err := parsed.resolve()
		if err != nil {
			return
		}
		for _, r := range append(c.rules, rule{topic: c.Defaults}) {
			if s := r.topic; s.Format == "" || s.Timezone == nil || s.Partitions < 1 ||
				s.CommitInterval <= 0 || (!filepath.IsAbs(s.Lake) && !strings.Contains(s.Lake, "://")) || s.QuotaBytes < minQuotaBytes {
				t.Errorf("accepted %+v", s)
			}
		}
	})
}

func TestARefusedURLShowsNoPassword(t *testing.T) {
	for _, url := range []string{"https://ada:hunter/2@host", "ftp://ada:hunter2@host", "ada:hun@ter 2@host"} {
		_, _, err := Load(pflag.NewFlagSet("", pflag.ContinueOnError), []string{"LAKEWARD_SERVER=" + url})
		if err == nil || strings.Contains(err.Error(), "hun") || strings.Contains(err.Error(), "ter") || !strings.Contains(err.Error(), "@host") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

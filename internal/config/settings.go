package config

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"
)

const (
	minMemoryBytes = 64 << 20
	minDiskBytes   = 16 << 20
	minQuotaBytes  = 1 << 20
	maxPartitions  = 1024
	// quotaShare keeps one stuck table from taking the whole disk budget.
	quotaShare = 4
)

// setting declares one flag, its variable and its key. Exactly one of node and
// topic is set; a setting with topic can also stand under a pattern in the file,
// and is a topic config unless it is withheld.
type setting struct {
	name string
	// fallback is the default as a user would type it. An empty one is not parsed.
	fallback string
	// usage names the flag's argument in back quotes, as pflag expects.
	usage   string
	boolean bool
	node    func(*Config, string) error
	topic   func(*Topic, string) error

	// show writes a topic config's value so that topic reads it back.
	show func(Topic) string
	// bound, if set, refuses a topic config that goes beyond the operator's settings.
	bound func(t, operator Topic) error
	// withheld says why clients cannot change a topic setting, and what to do instead.
	withheld string
	// kafka says that the topic config is one of Kafka's own, and has no prefix.
	kafka bool
}

func (s setting) key() string      { return strings.ReplaceAll(s.name, "-", "_") }
func (s setting) variable() string { return variablePrefix + strings.ToUpper(s.key()) }

func (s setting) apply(c *Config, text string) error {
	if s.topic != nil {
		return s.topic(&c.Defaults, text)
	}
	return s.node(c, text)
}

var settings = slices.Concat(generalSettings, mqttSettings, securitySettings, registrySettings, partitionSettings, watermarkSettings, retentionSettings, upkeepSettings, catalogSettings, clusterSettings)

var generalSettings = []setting{
	{
		name: "data", fallback: "./lakeward-data", usage: "the `DIR` that holds the write-ahead log",
		node: func(c *Config, v string) (err error) { c.Data, err = parseDirectory(v); return err },
	},
	{
		name: "lake", fallback: "./lake", usage: "the `DIR`, or the s3://, gs:// or azblob:// URL, that holds the tables",
		topic:    func(t *Topic, v string) error { lake, err := ParseLake(v); *t = t.At(lake); return err },
		withheld: "clients cannot choose where the server writes; set lake for the topic in the server's file",
	},
	{
		name: "kafka", fallback: "127.0.0.1:9092", usage: "listen for Kafka producers on `HOST:PORT`; port 0 picks a free one",
		node: func(c *Config, v string) (err error) { c.Kafka, err = parseListen(v); return err },
	},
	{
		name: "http", fallback: "127.0.0.1:8081", usage: "serve HTTP ingest, health, metrics and status on `HOST:PORT`; port 0 picks a free one",
		node: func(c *Config, v string) (err error) { c.HTTP, err = parseListen(v); return err },
	},
	{
		name: "grpc", usage: "listen for Zerobus's gRPC streams on `HOST:PORT` (default: off)",
		node: func(c *Config, v string) (err error) { c.GRPC, err = parseOptionalListen(v); return err },
	},
	{
		name: "advertise", usage: "tell Kafka clients to connect to `HOST:PORT` (default: the address that each one reached)",
		node: func(c *Config, v string) (err error) { c.Advertise, err = parseAdvertise(v); return err },
	},
	{
		name: "commit-interval", usage: "the least `DURATION` between two commits to a table (default: 1s, or 5s on an object store)",
		topic: func(t *Topic, v string) (err error) {
			t.CommitInterval, err = parseDuration(v)
			t.intervalByLake = false
			return err
		},
		show:  func(t Topic) string { return t.CommitInterval.String() },
		bound: boundCommitInterval,
	},
	{
		name: "memory", fallback: "1GiB", usage: "the memory budget of the process, as a `SIZE`",
		node: func(c *Config, v string) (err error) { c.MemoryBytes, err = parseSize(v, minMemoryBytes); return err },
	},
	{
		name: "disk", fallback: "16GiB", usage: "the `SIZE` of the backlog and the retained records that the write-ahead log may hold",
		node: func(c *Config, v string) (err error) { c.DiskBytes, err = parseSize(v, minDiskBytes); return err },
	},
	{
		name: "quota", usage: "the `SIZE` of the backlog that one topic may hold (default: a quarter of --disk)",
		topic: func(t *Topic, v string) (err error) { t.QuotaBytes, err = parseSize(v, minQuotaBytes); return err },
		show:  func(t Topic) string { return showSize(t.QuotaBytes) },
		bound: boundQuota,
	},
	{
		name: "format", fallback: "auto", usage: "the `FORMAT` of record values: auto, json, avro, protobuf, text or bytes",
		topic: func(t *Topic, v string) (err error) {
			t.Format, err = parseChoice(v, map[string]Format{
				"auto": FormatAuto, "json": FormatJSON, "avro": FormatAvro, "protobuf": FormatProtobuf, "text": FormatText, "bytes": FormatBytes,
			})
			return err
		},
		show: func(t Topic) string { return string(t.Format) },
	},
	{
		name: "timezone", fallback: "UTC", usage: "the `ZONE` of timestamps that name none",
		topic: func(t *Topic, v string) (err error) { t.Timezone, err = parseTimezone(v); return err },
		show:  func(t Topic) string { return t.Timezone.String() },
	},
	{
		name: "evolve", fallback: "false", usage: "add columns to tables that other programs created", boolean: true,
		topic: func(t *Topic, v string) (err error) { t.Evolve, err = parseSwitch(v); return err },
		show:  func(t Topic) string { return strconv.FormatBool(t.Evolve) },
	},
	{
		name: "columns", usage: "a `LIST` of fields to type, rename, drop or fill, like 'price decimal(10,2), password drop'",
		topic: func(t *Topic, v string) error { _, err := ParseColumns(v); t.Columns = v; return err },
		show:  func(t Topic) string { return t.Columns },
	},
	{
		name: "unwrap", fallback: "none", usage: "the `ENVELOPE` to take rows out of: none or debezium",
		topic: func(t *Topic, v string) (err error) {
			t.UnwrapDebezium, err = parseChoice(v, map[string]bool{"none": false, "debezium": true})
			return err
		},
		show: func(t Topic) string { return map[bool]string{false: "none", true: "debezium"}[t.UnwrapDebezium] },
	},
	{
		name: "schema", usage: "the .proto, descriptor set or .avsc `FILE` of records that have no schema id",
		topic:    func(t *Topic, v string) (err error) { t.Schema, err = parseDirectory(v); return err },
		withheld: "clients cannot choose which files the server reads; set schema for the topic in the server's file",
	},
	{
		name: "message", usage: "the `NAME` of those records' Protobuf message (default: the file's only one)",
		topic:    func(t *Topic, v string) error { t.Message = v; return nil },
		withheld: "it belongs with schema; set both for the topic in the server's file",
	},
	{
		name: "on-bad-record", fallback: "keep", usage: "the `POLICY` for what fits no column: keep it, or refuse its batch",
		topic: func(t *Topic, v string) (err error) {
			t.RefuseBadRecords, err = parseChoice(v, map[string]bool{"keep": false, "refuse": true})
			return err
		},
		show: func(t Topic) string { return map[bool]string{false: "keep", true: "refuse"}[t.RefuseBadRecords] },
	},
	{
		name: "widen", fallback: "true", usage: "rewrite a small table when a column needs a wider type", boolean: true,
		topic: func(t *Topic, v string) (err error) { t.Widen, err = parseSwitch(v); return err },
		show:  func(t Topic) string { return strconv.FormatBool(t.Widen) },
	},
	{
		name: "widen-limit", fallback: "256MiB", usage: "the `SIZE` up to which a table is small",
		topic:    func(t *Topic, v string) (err error) { t.WidenLimitBytes, err = parseSize(v, 0); return err },
		withheld: "a rewrite costs the server; set widen_limit for the topic in the server's file",
	},
	{
		name: "partitions", fallback: "1", usage: "the `NUMBER` of partitions that a new topic shows to clients",
		topic:    func(t *Topic, v string) (err error) { t.Partitions, err = parsePartitions(v); return err },
		withheld: "give the number of partitions when you create the topic, or add partitions to it",
	},
	{
		name: "auto-create-topics", fallback: "true", usage: "create a topic when a producer first names it", boolean: true,
		node: func(c *Config, v string) (err error) { c.AutoCreateTopics, err = parseSwitch(v); return err },
	},
	{
		name: "log-level", fallback: "info", usage: "the least `LEVEL` to log: debug, info, warn or error",
		node: func(c *Config, v string) (err error) {
			c.LogLevel, err = parseChoice(v, map[string]slog.Level{
				"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
			})
			return err
		},
	},
	{
		name: "log-format", fallback: "text", usage: "the `FORMAT` of the log on standard error: text or json",
		node: func(c *Config, v string) (err error) {
			c.LogJSON, err = parseChoice(v, map[string]bool{"text": false, "json": true})
			return err
		},
	},
	{
		name: "pprof", fallback: "false", usage: "serve Go's profiles at /debug/pprof/ on the HTTP port", boolean: true,
		node: func(c *Config, v string) (err error) { c.Pprof, err = parseSwitch(v); return err },
	},
	{
		name: "server", fallback: "http://127.0.0.1:8081", usage: "the `URL` of a running server's HTTP port",
		node: func(c *Config, v string) (err error) { c.Server, err = parseServer(v); return err },
	},
}

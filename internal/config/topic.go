package config

import "time"

// Format says how a topic's record values are read.
type Format string

// The formats. FormatAuto decides per record.
const (
	FormatAuto     Format = "auto"
	FormatJSON     Format = "json"
	FormatAvro     Format = "avro"
	FormatProtobuf Format = "protobuf"
	FormatText     Format = "text"
	FormatBytes    Format = "bytes"
)

// Topic is one topic's settings, with every default filled in.
type Topic struct {
	Format Format
	// Timezone is the zone of timestamps that name none.
	Timezone *time.Location
	// Evolve allows schema changes to a table that someone else created.
	Evolve bool
	// Partitions is the number of partition labels that the topic is created with.
	Partitions int32
	// CommitInterval is the least time between two commits.
	CommitInterval time.Duration
	// Lake is the lake that holds the topic's tables.
	Lake string
	// QuotaBytes bounds the topic's backlog in the WAL.
	QuotaBytes int64
	// Schema is the file that describes unframed records, and Message their type in it.
	Schema, Message string
	// Columns is a text that ParseColumns takes.
	Columns string
	// UnwrapDebezium stores the row of a change event in place of its envelope.
	UnwrapDebezium bool
	// RefuseBadRecords refuses a batch of which anything would be rescued or rejected.
	RefuseBadRecords bool
	// Widen lets a table of ours be rewritten for a wider type, while it is within WidenLimitBytes.
	Widen           bool
	WidenLimitBytes int64
	// PartitionBy is a text that ParsePartitionBy takes.
	PartitionBy string
	Watermark   Watermark
	Retention   Retention
	Upkeep      Upkeep
	Catalog     TopicCatalog

	// intervalByLake is set while nobody has chosen CommitInterval.
	intervalByLake bool
}

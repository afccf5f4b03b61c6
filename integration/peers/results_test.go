package peers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// The sections.
const (
	memory          = "Memory"
	sustained       = "Sustained"
	formats         = "Formats"
	variants        = "Variants"
	doors           = "Doors"
	acknowledgement = "Acknowledgement"
	consuming       = "Consuming"
	producers       = "Producers"
	freshness       = "Freshness"
)

// The contenders.
const (
	lakeward        = "Lakeward"
	lakewardPaused  = "Lakeward, table paused"
	lakewardFew     = "Lakeward, 8 producers"
	lakewardMany    = "Lakeward, 2,048 producers"
	nothingRetained = "No consumer, retention 0"
	noConsumer      = "No consumer"
	stalledConsumer = "One stalled consumer"
	tailingConsumer = "One tailing consumer"
	kafkaDoor       = "Kafka"
	grpcDoor        = "gRPC batches"
	httpDoor        = "JSON Lines over HTTP"
	kafkaSpark      = "Kafka + Spark"
	kafkaSparkAsync = "Kafka + Spark, asynchronous progress"
	kafkaSynced     = "Kafka, syncing"
	kafkaUnsynced   = "Kafka, not syncing"
	duckDB          = "DuckDB"
	diskBuffered    = "Disk, buffered"
	diskDirect      = "Disk, direct"
)

// The cases that a target names. The others are named after their data.
const (
	idleCase        = "idle"
	loadedCase      = "100,000 `event` rows/s"
	smallBatchCase  = "16 KiB batches"
	largeBatchCase  = "900 kB batches"
	ingestCase      = "`event`, JSON, flat out"
	manyProducers   = "many producers"
	oneRecordCase   = "one record per request"
	compressedCodec = "lz4"
)

// run is one contender's turn in one round. What does not apply to it is zero.
type run struct {
	Case, Contender string
	Round           int

	Rows     int `json:",omitzero"`
	Requests int `json:",omitzero"`
	// Seconds and CPUSeconds run from the first send to the last commit or, where
	// there is no table, to the last acknowledgement.
	Seconds             float64 `json:",omitzero"`
	AcknowledgedSeconds float64 `json:",omitzero"`
	CPUSeconds          float64 `json:",omitzero"`
	// These two are parts of CPUSeconds.
	KafkaCPUSeconds    float64 `json:",omitzero"`
	CompilerCPUSeconds float64 `json:",omitzero"`
	// BystanderCores is what the servers that had no part in the run used meanwhile.
	BystanderCores float64 `json:",omitzero"`

	// WireBytes counts batches as they were sent, or what the disk was given.
	WireBytes int64 `json:",omitzero"`
	// AppendedBytes counts Parquet as it was first committed. LiveBytes counts the
	// files that the table ended with, less _meta.
	AppendedBytes int64 `json:",omitzero"`
	LiveBytes     int64 `json:",omitzero"`
	ResidentBytes int64 `json:",omitzero"`

	AcknowledgedMillis percentiles `json:",omitzero"`
	ConsumedMillis     percentiles `json:",omitzero"`
	CommittedMillis    percentiles `json:",omitzero"`

	Commits     int `json:",omitzero"`
	Checkpoints int `json:",omitzero"`
	Compactions int `json:",omitzero"`
}

type percentiles struct{ P50, P99 float64 }

// section is what one sitting measured of it.
type section struct {
	Date, Machine string
	Scale         float64
	// AsyncRefusal is what Spark said when asked for asynchronous progress tracking.
	AsyncRefusal string `json:",omitzero"`
	Runs         []run
}

// results has each section by name.
type results map[string]section

func readResults(path string) (results, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var all results
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&all); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return all, nil
}

// write puts each run on a line of its own.
func (all results) write(path string) error {
	text, err := json.Marshal(all)
	if err != nil {
		return err
	}
	text = bytes.ReplaceAll(text, []byte(`{"Case":`), []byte("\n"+`{"Case":`))
	text = bytes.ReplaceAll(text, []byte(`}]},`), []byte("}]},\n"))
	return os.WriteFile(path, append(text, '\n'), 0o600)
}

// cases lists them in the order in which they ran.
func (s section) cases() (names []string) {
	for _, r := range s.Runs {
		if !slices.Contains(names, r.Case) {
			names = append(names, r.Case)
		}
	}
	return names
}

// contenders lists those of a case in the order of its first round.
func (s section) contenders(name string) (names []string) {
	for _, r := range s.Runs {
		if r.Case == name && !slices.Contains(names, r.Contender) {
			names = append(names, r.Contender)
		}
	}
	return names
}

// of returns a figure of one contender in one case.
func (s section) of(name, contender string, figure func(run) float64) (values rounds) {
	for _, r := range s.Runs {
		if r.Case == name && r.Contender == contender {
			values = append(values, figure(r))
		}
	}
	return values
}

// ratio is a figure of one contender over the same figure of another.
func (s section) ratio(name, contender, other string, figure func(run) float64) rounds {
	return s.of(name, contender, figure).over(s.of(name, other, figure))
}

package peers

import (
	"fmt"
	"strings"
	"testing"
)

// bound is what the median of a figure is to reach.
type bound struct {
	words string
	limit float64
	holds func(value, limit float64) bool
}

func atLeast(limit float64) bound {
	return bound{"at least", limit, func(value, limit float64) bool { return value >= limit }}
}

func atMost(limit float64) bound {
	return bound{"at most", limit, func(value, limit float64) bool { return value <= limit }}
}

func under(limit float64) bound {
	return bound{"under", limit, func(value, limit float64) bool { return value < limit }}
}

func (b bound) verdict(measured rounds) string {
	switch {
	case len(measured) == 0:
		return "not measured"
	case b.holds(measured.median(), b.limit):
		return "met"
	}
	return "**missed**"
}

// unchanged is the target for what should cost nothing. Equal runs differ by as much.
const unchanged = 0.95

func targetsTable(all results) string {
	t := newTable("Measure", "Case", "Measured", "Target", "Verdict")
	add := func(measure, name string, measured rounds, b bound) {
		t.add(measure, name, measured, fmt.Sprintf("%s %g", b.words, b.limit), b.verdict(measured))
	}
	for _, format := range formatNames {
		name, ratio := worstCase(all.efficiency(), format)
		add("Rows per CPU-second, times Kafka + Spark's: the worst case of "+format, name, ratio, atLeast(10))
	}
	long, event, wide := all[sustained], dataCase("event", "JSON"), dataCase("wide", "JSON")
	add("Rows per CPU-second, times DuckDB's", event, long.ratio(event, lakeward, duckDB, thousandRowsPerCPUSecond), atLeast(1.25))
	add("", wide, long.ratio(wide, lakeward, duckDB, thousandRowsPerCPUSecond), atLeast(2))
	add("Sustained MB/s, share of the disk's limit", event, long.shareOfDisk(event), atLeast(0.6))
	add("", wide, long.shareOfDisk(wide), atLeast(0.6))

	measure := "Rows per CPU-second of gRPC batches, share of the Kafka door's"
	for _, name := range []string{event, wide, dataCase("event", "Protobuf"), dataCase("wide", "Protobuf")} {
		add(measure, name, all[doors].shareOfKafkaDoor(name, grpcDoor), atLeast(0.8))
		measure = ""
	}
	add("The same of JSON Lines over HTTP", event, all[doors].shareOfKafkaDoor(event, httpDoor), atLeast(0.7))
	add("", wide, all[doors].shareOfKafkaDoor(wide, httpDoor), atLeast(0.7))

	acknowledged := func(name, contender string, figure func(run) float64) rounds {
		return all[acknowledgement].ratio(name, contender, kafkaSynced, figure)
	}
	add("Acknowledged MB/s, times those of Kafka syncing", smallBatchCase, acknowledged(smallBatchCase, lakeward, acknowledgedMBPerSecond), atLeast(1.5))
	add("", largeBatchCase, acknowledged(largeBatchCase, lakeward, acknowledgedMBPerSecond), atLeast(1.5))
	add("The same with Lakeward's table paused", smallBatchCase, acknowledged(smallBatchCase, lakewardPaused, acknowledgedMBPerSecond), atLeast(1.5))
	add("", largeBatchCase, acknowledged(largeBatchCase, lakewardPaused, acknowledgedMBPerSecond), atLeast(1.5))
	add("Acknowledgement p99, times that of Kafka syncing", loadedCase, acknowledged(loadedCase, lakeward, acknowledgedP99), atMost(1))

	live := all[consuming]
	add("Send to consumer p99, times that of Kafka syncing", loadedCase, live.ratio(loadedCase, lakeward, kafkaSynced, consumedP99), atMost(1))
	add("Rows per CPU-second with a tailing consumer, share of those with none", ingestCase,
		live.ratio(ingestCase, tailingConsumer, noConsumer, thousandRowsPerCPUSecond), atLeast(0.85))
	add("The same with a stalled consumer", ingestCase, live.ratio(ingestCase, stalledConsumer, noConsumer, thousandRowsPerCPUSecond), atLeast(unchanged))
	add("Rows per CPU-second with the default retention, share of those with none", ingestCase,
		live.ratio(ingestCase, noConsumer, nothingRetained, thousandRowsPerCPUSecond), atLeast(unchanged))

	fresh := all[freshness]
	add("Send to commit p50, ms", loadedCase, fresh.of(loadedCase, lakeward, committedP50), atMost(150))
	add("Send to commit p99, ms", loadedCase, fresh.of(loadedCase, lakeward, committedP99), atMost(250))
	add("Send to commit p50, times Kafka + Spark's", loadedCase, fresh.ratio(loadedCase, lakeward, kafkaSpark, committedP50), atMost(0.1))
	add("Send to commit p99, times Kafka + Spark's", loadedCase, fresh.ratio(loadedCase, lakeward, kafkaSpark, committedP99), atMost(0.1))

	add("Rows/s of 2,048 producers, times those of 8", smallBatchCase,
		all[producers].ratio(manyProducers, lakewardMany, lakewardFew, thousandRowsPerSecond), atLeast(0.8))
	add("Requests/s of 256 producers, times those of Kafka syncing", oneRecordCase,
		all[producers].ratio(oneRecordCase, lakeward, kafkaSynced, requestsPerSecond), atLeast(1))

	add("Memory, times Kafka + Spark's", loadedCase, all[memory].ratio(loadedCase, lakeward, kafkaSpark, residentMiB), atMost(0.25))
	add("Memory, MiB", idleCase, all[memory].of(idleCase, lakeward, residentMiB), under(64))
	add("File size without `_meta`, times DuckDB's", event, long.ratio(event, lakeward, duckDB, bytesPerRow), atMost(1.25))
	add("", wide, long.ratio(wide, lakeward, duckDB, bytesPerRow), atMost(1.25))
	return t.String()
}

// worstCase is where Lakeward leads by least, among the cases of a format.
func worstCase(s section, format string) (worst string, lead rounds) {
	for _, name := range s.cases() {
		ratio := s.ratio(name, lakeward, kafkaSpark, thousandRowsPerCPUSecond)
		if strings.Contains(name, format) && (lead == nil || ratio.median() < lead.median()) {
			worst, lead = name, ratio
		}
	}
	return worst, lead
}

func TestVerdictsFollowTheRuns(t *testing.T) {
	event, wide := dataCase("event", "JSON"), dataCase("wide", "JSON", compressedCodec)
	table := targetsTable(results{
		sustained: {Runs: []run{
			{Case: event, Contender: lakeward, Rows: 1200, CPUSeconds: 1, Seconds: 2, WireBytes: 500, AppendedBytes: 100, LiveBytes: 2400},
			{Case: event, Contender: kafkaSpark, Rows: 200, CPUSeconds: 2},
			{Case: event, Contender: duckDB, Rows: 1000, CPUSeconds: 1, LiveBytes: 4000},
			{Case: event, Contender: diskBuffered, WireBytes: 400, Seconds: 1},
			{Case: event, Contender: diskDirect, WireBytes: 600, Seconds: 1},
		}},
		doors: {Runs: []run{
			{Case: event, Contender: kafkaDoor, Rows: 100, CPUSeconds: 3},
			{Case: event, Contender: grpcDoor, Rows: 100, CPUSeconds: 4},
			{Case: event, Contender: httpDoor, Rows: 100, CPUSeconds: 4},
		}},
		consuming: {Runs: []run{
			{Case: loadedCase, Contender: lakeward, ConsumedMillis: percentiles{P99: 12}},
			{Case: loadedCase, Contender: kafkaSynced, ConsumedMillis: percentiles{P99: 10}},
			{Case: ingestCase, Contender: nothingRetained, Rows: 125, CPUSeconds: 1},
			{Case: ingestCase, Contender: noConsumer, Rows: 100, CPUSeconds: 1},
			{Case: ingestCase, Contender: tailingConsumer, Rows: 90, CPUSeconds: 1},
		}},
		formats: {Runs: []run{
			{Case: wide, Contender: lakeward, Rows: 11_000, CPUSeconds: 1},
			{Case: wide, Contender: kafkaSpark, Rows: 1000, CPUSeconds: 1},
		}},
	})
	for _, want := range []string{
		"JSON | `wide`, JSON, lz4 | 11 | at least 10 | met |",
		"door's | `event`, JSON | 0.750 | at least 0.8 | **missed** |",
		"HTTP | `event`, JSON | 0.750 | at least 0.7 | met |",
		"rows/s | 1.20 | at most 1 | **missed** |",
		"flat out | 0.900 | at least 0.85 | met |",
		"flat out | 0.800 | at least 0.95 | **missed** |",
		"Avro |  | – | at least 10 | not measured |",
		"DuckDB's | `event`, JSON | 1.20 | at least 1.25 | **missed** |",
		"limit | `event`, JSON | 0.500 | at least 0.6 | **missed** |",
		"DuckDB's | `event`, JSON | 0.500 | at most 1.25 | met |",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("%q is not in\n%s", want, table)
		}
	}
}

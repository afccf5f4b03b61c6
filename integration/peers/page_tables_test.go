package peers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakeward/internal/jvm"
	"lakeward/internal/spark"
)

// table is one in Markdown.
type table struct {
	text strings.Builder
	rows int
}

func newTable(titles ...string) *table {
	t := &table{}
	fmt.Fprintf(&t.text, "| %s |\n%s|\n", strings.Join(titles, " | "), strings.Repeat("|---", len(titles)))
	return t
}

func (t *table) add(cells ...any) {
	for _, cell := range cells {
		fmt.Fprintf(&t.text, "| %v ", cell)
	}
	t.text.WriteString("|\n")
	t.rows++
}

const notMeasured = "Not measured yet.\n"

func (t *table) String() string {
	if t.rows == 0 {
		return notMeasured
	}
	return t.text.String()
}

type column struct {
	title  string
	figure func(run) float64
}

// byContender has a row for each contender of each case.
func byContender(s section, cases []string, columns ...column) string {
	titles := []string{"Case", "Contender"}
	for _, c := range columns {
		titles = append(titles, c.title)
	}
	t := newTable(titles...)
	for _, name := range cases {
		label := name
		for _, contender := range s.contenders(name) {
			cells := []any{label, contender}
			for _, c := range columns {
				cells = append(cells, s.of(name, contender, c.figure))
			}
			t.add(cells...)
			label = ""
		}
	}
	return t.String()
}

func efficiencyTable(all results) string {
	s := all.efficiency()
	t := newTable("Case", "Lakeward, thousand rows per CPU-second", "Kafka + Spark", "Ratio", "Lakeward, thousand rows/s", "Kafka + Spark")
	for _, name := range s.cases() {
		t.add(name, s.of(name, lakeward, thousandRowsPerCPUSecond), s.of(name, kafkaSpark, thousandRowsPerCPUSecond),
			s.ratio(name, lakeward, kafkaSpark, thousandRowsPerCPUSecond),
			s.of(name, lakeward, thousandRowsPerSecond), s.of(name, kafkaSpark, thousandRowsPerSecond))
	}
	return t.String()
}

func runsTable(all results) string {
	s := all.efficiency()
	t := newTable("Case", "Lakeward: million rows", "Seconds", "Checkpoints", "Compactions",
		"Kafka + Spark: million rows", "Seconds", "Kafka's % of the CPU", "The JIT compilers' %", "Ratio if compiling were free")
	for _, name := range s.cases() {
		t.add(name, s.of(name, lakeward, millionRows).short(), s.of(name, lakeward, seconds).short(),
			s.of(name, lakeward, checkpoints), s.of(name, lakeward, compactions),
			s.of(name, kafkaSpark, millionRows).short(), s.of(name, kafkaSpark, seconds).short(),
			s.of(name, kafkaSpark, kafkaPercent).short(), s.of(name, kafkaSpark, compilerPercent).short(),
			s.ratio(name, lakeward, kafkaSpark, rowsPerCPUSecondLessCompiling).short())
	}
	return t.String()
}

func duckDBTable(all results) string {
	t := newTable("Case", "Lakeward, thousand rows per CPU-second", "DuckDB", "Ratio", "Lakeward, bytes per row", "DuckDB", "Ratio")
	for _, s := range []section{all[sustained], all[variants]} {
		for _, name := range s.cases() {
			t.add(name, s.of(name, lakeward, thousandRowsPerCPUSecond), s.of(name, duckDB, thousandRowsPerCPUSecond),
				s.ratio(name, lakeward, duckDB, thousandRowsPerCPUSecond),
				s.of(name, lakeward, bytesPerRow).short(), s.of(name, duckDB, bytesPerRow).short(), s.ratio(name, lakeward, duckDB, bytesPerRow).short())
		}
	}
	return t.String()
}

func diskTable(all results) string {
	s := all[sustained]
	t := newTable("Case", "Disk, buffered MB/s", "Disk, direct", "Lakeward, WAL", "Lakeward, WAL and Parquet", "Share of the limit")
	for _, name := range s.cases() {
		t.add(name, s.of(name, diskBuffered, writtenMBPerSecond), s.of(name, diskDirect, writtenMBPerSecond),
			s.of(name, lakeward, wireMBPerSecond), s.of(name, lakeward, writtenMBPerSecond), s.shareOfDisk(name))
	}
	return t.String()
}

func doorsTable(all results) string {
	s := all[doors]
	t := newTable("Case", "Door", "Thousand rows per CPU-second", "Share of the Kafka door's", "Thousand rows/s", "Peak MiB")
	for _, name := range s.cases() {
		label := name
		for _, door := range s.contenders(name) {
			t.add(label, door, s.of(name, door, thousandRowsPerCPUSecond), s.shareOfKafkaDoor(name, door),
				s.of(name, door, thousandRowsPerSecond), s.of(name, door, residentMiB).short())
			label = ""
		}
	}
	return t.String()
}

var acknowledgedColumns = []column{{"Acknowledgement p50, ms", acknowledgedP50}, {"p99", acknowledgedP99}}

func throughputTable(all results) string {
	return byContender(all[acknowledgement], []string{smallBatchCase, largeBatchCase},
		column{"Acknowledged MB/s", acknowledgedMBPerSecond}, column{"Requests/s", requestsPerSecond})
}

func acknowledgementTable(all results) string {
	return byContender(all[acknowledgement], []string{loadedCase}, acknowledgedColumns...)
}

func consumedTable(all results) string {
	return byContender(all[consuming], []string{loadedCase},
		append([]column{{"Send to consumer p50, ms", consumedP50}, {"p99", consumedP99}}, acknowledgedColumns...)...)
}

func consumersCostTable(all results) string {
	s := all[consuming]
	t := newTable("Ingest with", "Thousand rows per CPU-second", "Share of that with no consumer", "Thousand rows/s", "Share", "Peak MiB")
	for _, name := range s.contenders(ingestCase) {
		t.add(name, s.of(ingestCase, name, thousandRowsPerCPUSecond), s.ratio(ingestCase, name, noConsumer, thousandRowsPerCPUSecond),
			s.of(ingestCase, name, thousandRowsPerSecond), s.ratio(ingestCase, name, noConsumer, thousandRowsPerSecond),
			s.of(ingestCase, name, residentMiB).short())
	}
	return t.String()
}

func producersTable(all results) string {
	return byContender(all[producers], []string{manyProducers},
		column{"Thousand rows/s into the table", thousandRowsPerSecond}, column{"Thousand rows per CPU-second", thousandRowsPerCPUSecond},
		column{"Acknowledged MB/s", acknowledgedMBPerSecond}, column{"Peak MiB", residentMiB})
}

func oneRecordTable(all results) string {
	return byContender(all[producers], []string{oneRecordCase}, append([]column{{"Requests/s", requestsPerSecond}}, acknowledgedColumns...)...)
}

func freshnessTable(all results) string {
	s := all[freshness]
	text := byContender(s, s.cases(), column{"Send to commit p50, ms", committedP50}, column{"p99", committedP99},
		column{"Thousand rows/s, until the last commit", thousandRowsPerSecond}, column{"Commits", commits},
		column{"JIT compilers' % of the CPU", compilerPercent})
	if s.AsyncRefusal != "" {
		text += "\nSpark does not allow `asyncProgressTrackingEnabled` with the Delta sink. It answers: `" + s.AsyncRefusal + "`\n"
	}
	return text
}

func memoryTable(all results) string {
	t := newTable("Load", "Lakeward, MiB", "Kafka + Spark", "Ratio")
	add := func(s section, suffix string) {
		for _, name := range s.cases() {
			t.add(name+suffix, s.of(name, lakeward, residentMiB), s.of(name, kafkaSpark, residentMiB), s.ratio(name, lakeward, kafkaSpark, residentMiB))
		}
	}
	add(all[memory], "")
	add(all[sustained], ", each flat out")
	return t.String()
}

func machineTable(all results) string {
	t := newTable("Section", "Date", "Machine", "Scale", "Rounds", "Most that idle servers used during a run, % of a core")
	for _, name := range slices.Sorted(maps.Keys(all)) {
		s, last, bystanders := all[name], 0, 0.0
		for _, r := range s.Runs {
			last, bystanders = max(last, r.Round), max(bystanders, r.BystanderCores)
		}
		t.add(name, s.Date, s.Machine, s.Scale, last, number(100*bystanders))
	}
	return t.String()
}

func settingsTable(results) string {
	t := newTable("Peer", "Setting", "Value", "Why")
	add := func(peer string, settings ...setting) {
		for _, s := range settings {
			t.add(peer, "`"+s.name+"`", "`"+s.value+"`", s.why)
			peer = ""
		}
	}
	add("Kafka "+jvm.Kafka, append([]setting{kafkaJVM}, kafkaBroker...)...)
	add("Kafka's topic", kafkaSyncedTopic...)
	add("Spark "+spark.Version+" with Delta "+spark.DeltaVersion, sparkSession...)
	add("Spark's Kafka source", sparkSource...)
	add("DuckDB", duckDBSession...)
	return t.String()
}

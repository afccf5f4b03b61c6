package peers

import "math"

// The figures that tables, targets and plots take from a run.

func thousandRowsPerCPUSecond(r run) float64 { return float64(r.Rows) / r.CPUSeconds / 1e3 }
func thousandRowsPerSecond(r run) float64    { return float64(r.Rows) / r.Seconds / 1e3 }
func millionRows(r run) float64              { return float64(r.Rows) / 1e6 }
func seconds(r run) float64                  { return r.Seconds }
func bytesPerRow(r run) float64              { return float64(r.LiveBytes) / float64(r.Rows) }
func residentMiB(r run) float64              { return float64(r.ResidentBytes) / (1 << 20) }
func wireMBPerSecond(r run) float64          { return float64(r.WireBytes) / r.Seconds / 1e6 }
func writtenMBPerSecond(r run) float64       { return float64(r.WireBytes+r.AppendedBytes) / r.Seconds / 1e6 }
func acknowledgedMBPerSecond(r run) float64 {
	return float64(r.WireBytes) / r.AcknowledgedSeconds / 1e6
}
func requestsPerSecond(r run) float64 { return float64(r.Requests) / r.AcknowledgedSeconds }
func acknowledgedP50(r run) float64   { return r.AcknowledgedMillis.P50 }
func acknowledgedP99(r run) float64   { return r.AcknowledgedMillis.P99 }
func consumedP50(r run) float64       { return r.ConsumedMillis.P50 }
func consumedP99(r run) float64       { return r.ConsumedMillis.P99 }
func committedP50(r run) float64      { return r.CommittedMillis.P50 }
func committedP99(r run) float64      { return r.CommittedMillis.P99 }
func commits(r run) float64           { return float64(r.Commits) }
func checkpoints(r run) float64       { return float64(r.Checkpoints) }
func compactions(r run) float64       { return float64(r.Compactions) }
func kafkaPercent(r run) float64      { return 100 * r.KafkaCPUSeconds / r.CPUSeconds }
func compilerPercent(r run) float64   { return 100 * r.CompilerCPUSeconds / r.CPUSeconds }

func rowsPerCPUSecondLessCompiling(r run) float64 {
	return float64(r.Rows) / (r.CPUSeconds - r.CompilerCPUSeconds)
}

// diskLimit is the better of the two ways to write, in each round.
func (s section) diskLimit(name string) rounds {
	return s.of(name, diskBuffered, writtenMBPerSecond).with(s.of(name, diskDirect, writtenMBPerSecond), math.Max)
}

func (s section) shareOfDisk(name string) rounds {
	return s.of(name, lakeward, writtenMBPerSecond).over(s.diskLimit(name))
}

func (s section) shareOfKafkaDoor(name, door string) rounds {
	return s.ratio(name, door, kafkaDoor, thousandRowsPerCPUSecond)
}

// efficiency has the cases of every format, the long runs first.
func (all results) efficiency() section {
	return section{Runs: append(append([]run{}, all[sustained].Runs...), all[formats].Runs...)}
}

// dataCase names a case after its rows: "`event`, JSON, lz4".
func dataCase(workload string, details ...string) string {
	name := "`" + workload + "`"
	for _, detail := range details {
		if detail != "" {
			name += ", " + detail
		}
	}
	return name
}

var (
	workloadNames = []string{"event", "wide"}
	formatNames   = []string{"JSON", "Protobuf", "Avro"}
)

package bench

import (
	"slices"
	"sort"
	"time"
)

// Result is what a run measured, from its first send to its last commit.
type Result struct {
	Workload    string `json:"workload"`
	Connections int    `json:"connections"`
	Compression string `json:"compression"`

	Rows    int     `json:"rows"`
	Format  Format  `json:"format"`
	Variant Variant `json:"variant"`
	// JSONBytes counts the records' values in any format, before compression.
	JSONBytes int64 `json:"json_bytes"`
	// These are as in Sent.
	WireBytes int64 `json:"wire_bytes"`
	BatchRows int   `json:"batch_rows"`
	Requests  int   `json:"requests"`
	Retries   int   `json:"retries"`

	Seconds float64 `json:"seconds"`
	// AcknowledgedSeconds ends with the last acknowledgement instead.
	AcknowledgedSeconds float64 `json:"acknowledged_seconds"`
	// MBPerSecond is in millions of JSONBytes.
	MBPerSecond   float64 `json:"mb_per_second"`
	RowsPerSecond float64 `json:"rows_per_second"`

	ServerCPUSeconds float64 `json:"server_cpu_seconds"`
	// RowsPerCPUSecond is zero if the run was too short for the CPU clock to tick.
	RowsPerCPUSecond float64 `json:"rows_per_cpu_second"`
	// ServerPeakBytes is resident memory, and zero on other systems than Linux.
	ServerPeakBytes int64 `json:"server_peak_bytes"`
	// ProducerCPUSeconds is that of this whole process, which also watches the table.
	ProducerCPUSeconds float64 `json:"producer_cpu_seconds"`

	// Both latencies start when a row is sent or, at a set rate, when it was due
	// to reach its producer. Then they include its wait for the rest of its batch.
	Acknowledgement Latency `json:"acknowledgement"`
	SendToCommit    Latency `json:"send_to_commit"`

	Commits int `json:"commits"`
	// Files and FileBytes are the whole table's.
	Files     int   `json:"files"`
	FileBytes int64 `json:"file_bytes"`
}

// Latency is a distribution over rows.
type Latency struct {
	P50Millis float64 `json:"p50_ms"`
	P99Millis float64 `json:"p99_ms"`
}

// derive fills in the counts, rates and latencies. The commits cover every sample.
func (r *Result) derive(sent Sent, commits []Commit) {
	r.Rows, r.JSONBytes, r.WireBytes = sent.Rows, sent.ValueBytes, sent.WireBytes
	r.BatchRows, r.Requests, r.Retries = sent.BatchRows, sent.Requests, sent.Retries
	r.Commits = len(commits)
	r.Seconds = commits[len(commits)-1].Seen.Sub(sent.Start).Seconds()
	r.AcknowledgedSeconds = sent.End.Sub(sent.Start).Seconds()
	r.MBPerSecond = float64(r.JSONBytes) / 1e6 / r.Seconds
	r.RowsPerSecond = float64(r.Rows) / r.Seconds
	if r.ServerCPUSeconds > 0 {
		r.RowsPerCPUSecond = float64(r.Rows) / r.ServerCPUSeconds
	}
	r.Acknowledgement = LatencyOf(sent.Samples, func(s Sample) time.Time { return s.Acknowledged })
	r.SendToCommit = LatencyOf(sent.Samples, func(s Sample) time.Time {
		return commits[sort.Search(len(commits), func(i int) bool { return commits[i].Txn > s.Offset })].Seen
	})
}

// LatencyOf measures from when each row was due until it was done. There must be a sample.
func LatencyOf(samples []Sample, done func(Sample) time.Time) Latency {
	waits := make([]time.Duration, len(samples))
	for i, s := range samples {
		waits[i] = done(s).Sub(s.Due)
	}
	slices.Sort(waits)
	millis := func(percent int) float64 {
		return float64(waits[(len(waits)*percent+99)/100-1]) / float64(time.Millisecond)
	}
	return Latency{P50Millis: millis(50), P99Millis: millis(99)}
}

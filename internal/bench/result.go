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

	Rows int `json:"rows"`
	// JSONBytes counts the records' values, before compression.
	JSONBytes int64   `json:"json_bytes"`
	Seconds   float64 `json:"seconds"`
	// MBPerSecond is in millions of JSONBytes.
	MBPerSecond   float64 `json:"mb_per_second"`
	RowsPerSecond float64 `json:"rows_per_second"`

	ServerCPUSeconds float64 `json:"server_cpu_seconds"`
	// RowsPerCPUSecond is zero if the run was too short for the CPU clock to tick.
	RowsPerCPUSecond float64 `json:"rows_per_cpu_second"`

	// Both latencies start when a row is handed to the Kafka client or, at a set
	// rate, when it was due to be. So they include the client's own queue.
	Acknowledgement Latency `json:"acknowledgement"`
	SendToCommit    Latency `json:"send_to_commit"`

	Commits   int   `json:"commits"`
	Files     int   `json:"files"`
	FileBytes int64 `json:"file_bytes"`
}

// Latency is a distribution over rows.
type Latency struct {
	P50Millis float64 `json:"p50_ms"`
	P99Millis float64 `json:"p99_ms"`
}

// sample is one row's history. Times here count from the start of the run.
type sample struct {
	offset             int64
	sent, acknowledged time.Duration
}

// commit says when the table was first seen to hold all offsets below end.
type commit struct {
	end  int64
	seen time.Duration
}

// derive fills in the rates and latencies. The commits cover every sample.
func (r *Result) derive(samples []sample, commits []commit) {
	r.Commits = len(commits)
	r.Seconds = commits[len(commits)-1].seen.Seconds()
	r.MBPerSecond = float64(r.JSONBytes) / 1e6 / r.Seconds
	r.RowsPerSecond = float64(r.Rows) / r.Seconds
	if r.ServerCPUSeconds > 0 {
		r.RowsPerCPUSecond = float64(r.Rows) / r.ServerCPUSeconds
	}
	r.Acknowledgement = latencyOf(samples, func(s sample) time.Duration { return s.acknowledged })
	r.SendToCommit = latencyOf(samples, func(s sample) time.Duration {
		return commits[sort.Search(len(commits), func(i int) bool { return commits[i].end > s.offset })].seen
	})
}

func latencyOf(samples []sample, done func(sample) time.Duration) Latency {
	waits := make([]time.Duration, len(samples))
	for i, s := range samples {
		waits[i] = done(s) - s.sent
	}
	slices.Sort(waits)
	millis := func(percent int) float64 {
		return float64(waits[(len(waits)*percent+99)/100-1]) / float64(time.Millisecond)
	}
	return Latency{P50Millis: millis(50), P99Millis: millis(99)}
}

//go:build interop && linux

package peers

import (
	"lakeward/internal/bench"
)

// lengths has a workload's rows for each kind of run. They are chosen so that, on
// two cores, Lakeward's long run takes some 25 s, which holds a compaction, and
// Spark's and the others' 3 to 10.
type lengths struct {
	workload                   bench.Workload
	long, short, spark, duckDB int
}

var workloads = []lengths{
	{workload: bench.Event, long: 50_000_000, short: 3_000_000, spark: 1_400_000, duckDB: 1_000_000},
	{workload: bench.Wide, long: 6_000_000, short: 360_000, spark: 160_000, duckDB: 122_880},
}

// measureSustained has Lakeward's long runs, beside every peer that they are compared with.
func measureSustained(s *sitting) {
	s.warmBroker()
	for _, w := range some(s, workloads, 0) {
		j := s.newJob(bench.Data{Workload: w.workload, Format: bench.JSON})
		// With the defaults, a run would need 100 s to hold a checkpoint, and its files would be too large to merge.
		long := s.onLakeward(lakeward, j.of(s.count(w.long)), tuning{commitInterval: "250ms", checkpointInterval: "10"})
		streamed := s.onSpark(kafkaSpark, j.of(s.count(w.spark)), pace{whole: true})
		converted, remove := s.onDuckDB(j.of(s.count(2 * w.duckDB)))
		s.warm(s.onLakeward(lakeward, j.of(s.count(w.short)), tuning{}), streamed, converted)
		s.contest(dataCase(w.workload.Name, "JSON"),
			streamed, converted, long, s.onDisk(diskDirect, s.duration(2.5)), s.onDisk(diskBuffered, s.duration(2.5)))
		remove()
	}
}

// measureFormats has the cases of format and compression that measureSustained leaves.
func measureFormats(s *sitting) {
	s.warmBroker()
	for _, w := range some(s, workloads, 1) {
		for i, format := range []bench.Format{bench.JSON, bench.Protobuf, bench.Avro} {
			j := s.newJob(bench.Data{Workload: w.workload, Format: format})
			codecs := []string{"", compressedCodec}
			if format == bench.JSON {
				codecs = codecs[1:]
			}
			for k, codec := range some(s, codecs, 0) {
				j.Compression = codec
				contenders := []contender{
					s.onLakeward(lakeward, j.of(s.count(w.short)), tuning{}),
					s.onSpark(kafkaSpark, j.of(s.count(w.spark)), pace{whole: true}),
				}
				if k == 0 {
					s.warm(contenders...)
				}
				s.contest(dataCase(w.workload.Name, formatNames[i], codec), contenders...)
			}
		}
	}
}

// measureVariants has JSON that is less regular, and plain JSON in runs of the same length.
func measureVariants(s *sitting) {
	type variant struct {
		bench.Variant
		name string
	}
	all := []variant{
		{bench.Plain, "short run"}, {bench.Shuffled, "shuffled keys"}, {bench.Missing, "missing fields"},
		{bench.Escapes, "escapes"}, {bench.Long, "long strings"},
	}
	for _, w := range some(s, workloads, 0) {
		for i, v := range some(s, all, 3) {
			j := s.newJob(bench.Data{Workload: w.workload, Format: bench.JSON, Variant: v.Variant})
			ingestedRows, convertedRows := 2*w.duckDB, w.duckDB
			if v.Variant == bench.Long {
				ingestedRows, convertedRows = ingestedRows/2, convertedRows/2
			}
			ingested := s.onLakeward(lakeward, j.of(s.count(ingestedRows)), tuning{})
			converted, remove := s.onDuckDB(j.of(s.count(convertedRows)))
			if i == 0 {
				s.warm(ingested, converted)
			}
			s.contest(dataCase(w.workload.Name, v.name), ingested, converted)
			remove()
		}
	}
}

// some returns all cases, or for a sample only the one chosen.
func some[T any](s *sitting, cases []T, chosen int) []T {
	if s.sample {
		return cases[chosen : chosen+1]
	}
	return cases
}

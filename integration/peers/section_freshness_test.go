//go:build interop && linux

package peers

import (
	"lakeward/internal/bench"
)

// measureFreshness has Lakeward commit every 100 ms, and Spark as often as it can.
func measureFreshness(s *sitting) {
	s.warmBroker()
	event, small := s.newJob(events), s.newJob(bench.Data{Workload: bench.Small, Format: bench.JSON})
	s.taken.AsyncRefusal = s.asyncRefusal(event)
	type offer struct {
		name string
		job
	}
	offers := []offer{
		{"10,000 `event` rows/s", event.at(lightRate, s.duration(8))},
		{loadedCase, event.at(loadedRate, s.duration(12))},
		{"500,000 `small` rows/s", small.at(500_000, s.duration(4))},
		{"1,000,000 `small` rows/s", small.at(1_000_000, s.duration(3))},
	}
	often := tuning{commitInterval: "100ms"}
	s.warmUntilCompiled(s.onSpark(kafkaSpark, offers[0].job, pace{}), 4)
	for _, o := range offers[1:3] {
		s.warm(s.onLakeward(lakeward, o.job, often), s.onSpark(kafkaSpark, o.job, pace{}))
	}
	for _, o := range some(s, offers, 2) {
		contenders := []contender{s.onLakeward(lakeward, o.job, often), s.onSpark(kafkaSpark, o.job, pace{})}
		if s.taken.AsyncRefusal == "" {
			contenders = append(contenders, s.onSpark(kafkaSparkAsync, o.job, pace{async: true}))
		}
		s.contest(o.name, contenders...)
	}
}

//go:build interop && linux

package peers

import (
	"time"

	"lakeward/internal/bench"
)

const (
	// loadedRate is the offered rate of loadedCase, in rows a second.
	loadedRate = 100_000
	// At lightRate Spark has time to spare, so it shows the least that a batch takes.
	lightRate = 10_000
	// smallBatchBytes is the Java producer's default, and largeBatchBytes just fits Kafka's default limit.
	smallBatchBytes, largeBatchBytes = 16 << 10, 900_000
	fewProducers                     = 8
)

var events = bench.Data{Workload: bench.Event, Format: bench.JSON}

// measureAcknowledgement gives Kafka a partition for each connection, since it syncs
// one batch of a partition at a time and takes one request of a connection at a time.
func measureAcknowledgement(s *sitting) {
	s.warmBroker()
	j := s.newJob(events)
	j.Connections, j.Partitions = fewProducers, fewProducers
	beside := func(j job, others ...contender) []contender {
		return append(others, s.onKafka(kafkaSynced, j), s.onKafka(kafkaUnsynced, j))
	}

	// The rows are well within the default quota of a paused table.
	flatOut := j.of(s.count(5_000_000))
	flatOut.Duration = s.duration(4)
	for _, batch := range []struct {
		name  string
		bytes int
	}{{smallBatchCase, smallBatchBytes}, {largeBatchCase, largeBatchBytes}} {
		flatOut.BatchBytes = batch.bytes
		contenders := beside(flatOut, s.onLakeward(lakeward, flatOut, tuning{}))
		if batch.name == smallBatchCase {
			s.warm(contenders[0])
			s.warmUntilCompiled(contenders[1], 3)
		}
		s.contest(batch.name, append([]contender{s.onPausedLakeward(flatOut)}, contenders...)...)
	}

	paced := j.at(loadedRate, s.duration(6))
	paced.Linger = 10 * time.Millisecond
	s.contest(loadedCase, beside(paced, s.onLakeward(lakeward, paced, tuning{}))...)
}

func measureProducers(s *sitting) {
	s.warmBroker()
	few := s.newJob(events).of(s.count(6_000_000))
	few.Connections, few.BatchBytes = fewProducers, smallBatchBytes
	many := few
	many.Connections = 2048
	s.warm(s.onLakeward(lakewardMany, many.of(many.Count/4), tuning{}))
	s.contest(manyProducers, s.onLakeward(lakewardFew, few, tuning{}), s.onLakeward(lakewardMany, many, tuning{}))

	// With twice as many partitions as I/O threads, few of Kafka's threads wait for another's sync.
	single := few.of(s.count(2_000_000))
	single.Connections, single.Partitions, single.BatchBytes, single.InFlight, single.Duration = 256, 64, 1, 1, s.duration(4)
	contenders := []contender{s.onLakeward(lakeward, single, tuning{}), s.onKafka(kafkaSynced, single), s.onKafka(kafkaUnsynced, single)}
	s.warm(contenders[0])
	s.warmUntilCompiled(contenders[2], 3)
	s.warmUntilCompiled(contenders[1], 4)
	s.contest(oneRecordCase, contenders...)
}

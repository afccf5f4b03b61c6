//go:build interop && linux

package peers

import (
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// onKafka sends to Kafka alone, which is kafkaSynced or kafkaUnsynced.
func (s *sitting) onKafka(name string, j job) contender {
	var configs map[string]string
	if name == kafkaSynced {
		configs = valuesOf(kafkaSyncedTopic)
	}
	return contender{name, func() run {
		broker := s.kafka()
		t := s.createTopic(broker.Address, j.Partitions, configs)
		j.Topic = t.name
		r := s.send(broker.Address, j.Load, broker.PID())

		ends, err := t.admin.ListEndOffsets(s.Context(), t.name)
		must(s, err)
		must(s, ends.Error())
		var stored int64
		ends.Each(func(end kadm.ListedOffset) { stored += end.Offset })
		if stored != int64(r.Rows) {
			s.Fatalf("%d rows were acknowledged, but Kafka's end offsets add up to %d", r.Rows, stored)
		}
		s.deleteKafkaTopic(t)
		return r
	}}
}

// warmBroker has Kafka serve the great many requests that its compilers wait for.
// A few large batches would leave it cold.
func (s *sitting) warmBroker() {
	if s.brokerWarm || s.sample {
		return
	}
	j := s.newJob(events).of(s.count(5_000_000))
	j.Connections, j.BatchBytes, j.Duration = fewProducers, smallBatchBytes, s.duration(4)
	s.warmUntilCompiled(s.onKafka(kafkaUnsynced, j), 10)
	s.brokerWarm = true
}

func (s *sitting) warmUntilCompiled(c contender, turnsMax int) {
	const warmShare = 0.1
	for turn := 0; turn < turnsMax && !s.sample; turn++ {
		if r := s.turn(c, "warming up"); r.CompilerCPUSeconds < warmShare*r.CPUSeconds {
			return
		}
	}
}

// deleteKafkaTopic waits until the files are gone, which would otherwise happen during the next run.
func (s *sitting) deleteKafkaTopic(t topic) {
	s.deleteTopic(t)
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		left, err := filepath.Glob(filepath.Join(s.kafka().Data, t.name+"-*"))
		must(s, err)
		if len(left) == 0 {
			return
		} else if time.Since(start) > time.Minute {
			s.Fatalf("Kafka has not deleted %v", left)
		}
	}
}

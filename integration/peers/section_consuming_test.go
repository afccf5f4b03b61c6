//go:build interop && linux

package peers

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"lakeward/internal/bench"
)

// measureConsuming times rows on their way to a consumer, under the paced load of
// measureAcknowledgement, and then finds what consumers and retention cost ingest.
func measureConsuming(s *sitting) {
	s.warmBroker()
	j := s.newJob(events)
	paced := j.at(loadedRate, s.duration(6))
	paced.Connections, paced.Partitions, paced.Linger = fewProducers, fewProducers, 10*time.Millisecond
	paced.Count = int(paced.Duration.Seconds() * loadedRate)
	timed := []contender{s.throughLakeward(paced), s.throughKafka(paced)}
	s.warm(timed[0])
	s.warmUntilCompiled(timed[1], 3)
	s.contest(loadedCase, timed...)

	flatOut := j.of(s.count(5 * workloads[0].short))
	contenders := []contender{
		s.onDoor(nothingRetained, flatOut, tuning{retentionBytes: "0"}, s.byKafka),
		s.onDoor(noConsumer, flatOut, tuning{}, s.byKafka),
		s.onDoor(stalledConsumer, flatOut, tuning{}, s.besideStalledConsumer),
		s.onDoor(tailingConsumer, flatOut, tuning{}, s.besideTailingConsumer),
	}
	s.warm(contenders[3])
	s.contest(ingestCase, contenders...)
}

func (s *sitting) throughLakeward(j job) contender {
	return contender{lakeward, func() run {
		server := s.lakeward()
		t, table := s.createTable(j, tuning{})
		j.Topic = t.name
		watcher, err := bench.WatchTable(s.Context(), server.Lake, t.name)
		must(s, err)
		defer watcher.Close()
		r := s.sendAndConsume(server.KafkaAddress, j.Load, server.PID())
		_, err = watcher.Wait(s.Context(), func(c bench.Commit) bool { return c.Txn >= int64(firstRows+r.Rows) })
		must(s, err)
		s.dropTable(t, table, firstRows+r.Rows)
		return r
	}}
}

func (s *sitting) throughKafka(j job) contender {
	return contender{kafkaSynced, func() run {
		broker := s.kafka()
		t := s.createTopic(broker.Address, j.Partitions, valuesOf(kafkaSyncedTopic))
		j.Topic = t.name
		r := s.sendAndConsume(broker.Address, j.Load, broker.PID())
		s.deleteKafkaTopic(t)
		return r
	}}
}

func (s *sitting) sendAndConsume(address string, l bench.Load, pid int) run {
	producer, err := bench.Connect(s.Context(), address, l)
	must(s, err)
	defer producer.Close()
	consumer, err := bench.Follow(s.Context(), address, l)
	must(s, err)
	defer consumer.Close()

	m := s.startMeter(pid)
	var sent bench.Sent
	both, ctx := errgroup.WithContext(s.Context())
	both.Go(func() error { return consumer.Receive(ctx, l.Count) })
	both.Go(func() (err error) {
		sent, err = producer.Send(ctx)
		return err
	})
	must(s, both.Wait())
	r := m.stop()
	r.describe(sent)
	r.ConsumedMillis = percentilesOf(bench.LatencyOf(sent.Samples, consumer.Arrival))
	return r
}

func (s *sitting) followLakeward(l bench.Load) *bench.Consumer {
	consumer, err := bench.Follow(s.Context(), s.lakeward().KafkaAddress, l)
	must(s, err)
	s.Cleanup(consumer.Close)
	return consumer
}

func (s *sitting) besideTailingConsumer(l bench.Load) func(context.Context) error {
	send, consumer := s.byKafka(l), s.followLakeward(l)
	return func(ctx context.Context) error {
		defer consumer.Close()
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return consumer.Receive(ctx, l.Count) })
		both.Go(func() error { return send(ctx) })
		return both.Wait()
	}
}

func (s *sitting) besideStalledConsumer(l bench.Load) func(context.Context) error {
	send, consumer := s.byKafka(l), s.followLakeward(l)
	must(s, consumer.Stall())
	return func(ctx context.Context) error {
		defer consumer.Close()
		return send(ctx)
	}
}

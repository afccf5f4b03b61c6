//go:build interop && linux

package peers

import (
	"context"

	"lakeward/internal/bench"
)

// measureDoors has the same rows, in the same batches, come in by each door.
func measureDoors(s *sitting) {
	for i, w := range some(s, workloads, 0) {
		for _, format := range []struct {
			bench.Format
			name string
		}{{bench.JSON, "JSON"}, {bench.Protobuf, "Protobuf"}} {
			// The doors differ by less than the CPU time of a short run varies.
			j := s.newJob(bench.Data{Workload: w.workload, Format: format.Format}).of(s.count(3 * w.short))
			contenders := []contender{s.onDoor(kafkaDoor, j, tuning{}, s.byKafka), s.onDoor(grpcDoor, j, tuning{}, s.byGRPC(j))}
			if format.Format == bench.JSON {
				contenders = append(contenders, s.onDoor(httpDoor, j, tuning{}, s.byHTTP(j)))
			}
			// The server gives its memory back while rows are generated, and whoever came first would pay for new pages.
			s.warm(contenders[0])
			if i == 0 && format.Format == bench.JSON {
				s.warm(contenders[1:]...)
			}
			s.contest(dataCase(w.workload.Name, format.name), contenders...)
		}
	}
}

// door prepares a load, and returns what sends it and waits for its acknowledgements.
type door func(bench.Load) (send func(context.Context) error)

// onDoor measures from the first send to the last commit.
func (s *sitting) onDoor(name string, j job, tuned tuning, prepare door) contender {
	return contender{name, func() run {
		server := s.lakeward()
		t, table := s.createTable(j, tuned)
		j.Topic = t.name
		send := prepare(j.Load)
		watcher, err := bench.WatchTable(s.Context(), server.Lake, t.name)
		must(s, err)
		defer watcher.Close()

		m := s.startMeter(server.PID())
		must(s, send(s.Context()))
		_, err = watcher.Wait(s.Context(), func(c bench.Commit) bool { return c.Txn >= int64(firstRows+j.Count) })
		must(s, err)
		r := m.stop()
		r.Rows, r.LiveBytes = j.Count, s.dropTable(t, table, firstRows+j.Count)
		return r
	}}
}

func (s *sitting) byKafka(l bench.Load) func(context.Context) error {
	must(s, l.Rows.Register(s.Context(), s.lakeward().HTTPURL, l.Topic))
	producer, err := bench.Connect(s.Context(), s.lakeward().KafkaAddress, l)
	must(s, err)
	return func(ctx context.Context) error {
		defer producer.Close()
		_, err := producer.Send(ctx)
		return err
	}
}

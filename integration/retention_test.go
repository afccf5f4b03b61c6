package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// deleteRecords names partition 0 alone, and returns the new first offset.
func (s *server) deleteRecords(topic string, before int64) (int64, error) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	deleted, err := s.admin().DeleteRecords(patient(s.t), offsets)
	return deleted[topic][0].LowWatermark, errors.Join(err, deleted.Error())
}

// firstOrder returns the offset and value of the first record that a new consumer of orders gets.
func (s *server) firstOrder() string {
	s.t.Helper()
	client := s.client(kgo.ConsumeTopics("orders"))
	defer client.Close()
	fetches := client.PollRecords(patient(s.t), 1)
	must(s.t, fetches.Err())
	return fmt.Sprintf("%d %.7s", fetches.Records()[0].Offset, fetches.Records()[0].Value)
}

func TestCommittedRecordsAreRetainedForConsumers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, dir, "--commit-interval=20ms")
	s.createTopic("orders", 1, nil)
	configs := s.topicConfigs("orders")
	adminSame(t, []string{configs["retention.bytes"], configs["retention.ms"]}, []string{"67108864", "86400000"})
	client := s.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for n := range 8 {
		value := fmt.Appendf(nil, `{"n":%d,"padding":%q}`, n, strings.Repeat("x", 10_000))
		must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "orders", Value: value}).FirstErr())
	}
	s.awaitDrained()
	s.kill()

	s = serve(t, dir, "--commit-interval=1h")
	adminSame(t, s.firstOrder(), `0 {"n":0,`)
	s.setTopicConfig("orders", "retention.bytes", "55KB")
	adminSame(t, s.topicConfigs("orders")["retention.bytes"], "55000")
	s.await("the smaller retention", func() bool { return s.metric(`lakeward_wal_retained_bytes{table="orders"}`) <= 55_000 })
	adminSame(t, s.firstOrder(), `3 {"n":3,`)

	// The offset lies within a batch that is not committed yet.
	s.produce("orders", `{"n":8}`)
	s.produce("orders", `{"n":9}`, `{"n":10}`)
	_, err := s.deleteRecords("orders", 12)
	adminRefused(t, err, kerr.OffsetOutOfRange)
	start, err := s.deleteRecords("orders", 10)
	must(t, err)
	adminSame(t, start, 10)
	adminSame(t, s.firstOrder(), `10 {"n":10`)

	_, err = s.admin().DeleteTopic(patient(t), "orders")
	must(t, err)
	s.produce("orders", `{"n":11}`)
	adminSame(t, s.firstOrder(), `11 {"n":11`)
	s.stop()
	adminSame(t, len(read[landedAs](s, "", "orders")[0]), 12)
	s.shell(`"$LAKEWARD" check orders`)
}

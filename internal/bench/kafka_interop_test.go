//go:build interop

package bench

import (
	"context"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/jvm"
)

func TestInteropKafkaStoresWhatTheProducerSends(t *testing.T) {
	kafka := jvm.StartBroker(t, nil)
	rows := cycleOf(t, 700)
	for codec := range codecs {
		l := Load{Rows: rows, Topic: codec, Partitions: 3, Count: 1000, Connections: 8, BatchBytes: 1500, Compression: codec}
		if codec == "none" {
			l.RowsPerSecond = 10_000
		}
		sent, err := mustConnect(t, kafka.Address, l).Send(t.Context())
		check(t, err)

		consumer, err := kgo.NewClient(kgo.SeedBrokers(kafka.Address), kgo.ConsumeTopics(codec))
		check(t, err)
		defer consumer.Close()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		var records []*kgo.Record
		for len(records) < l.Count {
			fetches := consumer.PollFetches(ctx)
			check(t, fetches.Err())
			records = append(records, fetches.Records()...)
		}
		wantFirstRows(t, rows, sent, records)

		sampled, ends := map[[2]int64]bool{}, make([]int64, l.Partitions)
		for _, s := range sent.Samples {
			sampled[[2]int64{int64(s.Partition), s.Offset}] = true
		}
		for _, r := range records {
			ends[r.Partition]++
			if !sampled[[2]int64{int64(r.Partition), r.Offset}] || r.Timestamp.UnixMilli() < sent.Start.UnixMilli() || r.Timestamp.After(sent.End) {
				t.Fatalf("%s: offset %d of partition %d has no sample, or the time %v", codec, r.Offset, r.Partition, r.Timestamp)
			}
		}
		if !slices.Equal(ends, sent.EndOffsets) || slices.Contains(ends, 0) {
			t.Errorf("%s: the partitions end at %v, and the producer says %v", codec, ends, sent.EndOffsets)
		}
	}
}

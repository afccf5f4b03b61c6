package integration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Two copiers share a topic. The server is killed at any moment, and each copier
// now and then dies in the middle of a transaction and is started again.
func TestConsumeTransformProduceIsExactlyOnce(t *testing.T) {
	t.Parallel()
	consumeTransformProduce(t, 5, "disk")
}

// With lake durability, each kill also takes the disk.
func TestConsumeTransformProduceSurvivesTheLossOfTheDisk(t *testing.T) {
	t.Parallel()
	consumeTransformProduce(t, 2, "lake")
}

func consumeTransformProduce(t *testing.T, kills int, durability string) {
	const labels = 4
	flags := []string{"--commit-interval", "20ms", "--durability", durability}
	route, dir := &load{}, t.TempDir()
	ctx, finish := context.WithCancel(patient(t))
	s := serve(t, dir, flags...)
	route.address.Store(&s.kafka)
	s.createTopic("in", labels, nil)
	s.createTopic("out", 1, nil)

	var copied atomic.Int64
	var copiers sync.WaitGroup
	defer copiers.Wait()
	defer finish()
	for i := range 2 {
		copiers.Go(func() {
			for ctx.Err() == nil {
				if err := copyUntilDeath(ctx, route, fmt.Sprint("copier-", i), &copied); err != nil && ctx.Err() == nil {
					t.Log(err)
				}
			}
		})
	}
	type row struct{ Doubled int }
	var want []row
	ends := map[int32]int64{}
	random := rand.New(rand.NewPCG(1, 1))
	for range kills {
		var records []*kgo.Record
		for range 60 {
			records = append(records, &kgo.Record{Topic: "in", Partition: int32(len(want) % labels), Value: fmt.Append(nil, len(want))})
			want = append(want, row{2 * len(want)})
		}
		producer, target := s.client(kgo.RecordPartitioner(kgo.ManualPartitioner())), copied.Load()+20
		must(t, producer.ProduceSync(ctx, records...).FirstErr())
		producer.Close()
		for _, r := range records {
			ends[r.Partition] = r.Offset + 1
		}
		s.await("copies", func() bool { return copied.Load() >= target })
		time.Sleep(time.Duration(random.IntN(5_000)) * time.Microsecond) // any moment of a transaction
		s.kill()
		if durability == "lake" {
			s.loseDisk()
		}
		s = serve(t, dir, flags...)
		route.address.Store(&s.kafka)
	}
	admin := s.admin()
	s.await("the group to reach the end", func() bool {
		offsets, err := admin.FetchOffsets(ctx, "copiers")
		must(t, err)
		for label, end := range ends {
			if offsets["in"][label].At < end {
				return false
			}
		}
		return true
	})
	finish()
	copiers.Wait()
	s.stop()
	rows := read[row](s, "doubled", "out")[0]
	slices.SortFunc(rows, func(a, b row) int { return a.Doubled - b.Doubled })
	adminSame(t, rows, want)
}

// copyUntilDeath commits a few transactions, and leaves the next one open.
func copyUntilDeath(ctx context.Context, route *load, id string, copied *atomic.Int64) error {
	// franz-go gives a commit up if a connection is refused.
	dial := func(dialing context.Context, network, address string) (net.Conn, error) {
		for ; ; time.Sleep(time.Millisecond) {
			if conn, err := route.dial(dialing, network, address); err == nil || dialing.Err() != nil || ctx.Err() != nil {
				return conn, err
			}
		}
	}
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers("127.0.0.1:0"), kgo.Dialer(dial), kgo.TransactionalID(id), kgo.InstanceID(id),
		kgo.ConsumerGroup("copiers"), kgo.ConsumeTopics("in"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.HeartbeatInterval(100*time.Millisecond), kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0),
		kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }),
	)
	if err != nil {
		return err
	}
	defer session.Close()
	// This ends the predecessor's transaction, whose offsets the consumer would wait for.
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		return err
	}
	for left := 6; ctx.Err() == nil; left-- {
		var records []*kgo.Record
		session.PollRecords(ctx, 5).EachRecord(func(r *kgo.Record) {
			var n int
			_, _ = fmt.Sscan(string(r.Value), &n) // A wrong one shows in the table.
			records = append(records, &kgo.Record{Topic: "out", Value: fmt.Appendf(nil, `{"doubled":%d}`, 2*n)})
		})
		if err := errors.Join(session.Begin(), session.ProduceSync(ctx, records...).FirstErr()); err != nil || left <= 0 {
			return err
		}
		committed, err := session.End(ctx, kgo.TryCommit)
		if err != nil {
			return err
		}
		if committed {
			copied.Add(int64(len(records)))
		}
	}
	return nil
}

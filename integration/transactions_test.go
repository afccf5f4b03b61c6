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

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKillUnderTransactionalLoad(t *testing.T) {
	t.Parallel()
	const kills, size = 8, 20
	route, dir, ctx := &load{}, t.TempDir(), patient(t)
	s := serve(t, dir, "--commit-interval", "20ms")
	route.address.Store(&s.kafka)
	// franz-go gives a commit up if a connection is refused.
	dial := func(dialing context.Context, network, address string) (net.Conn, error) {
		for ; ; time.Sleep(time.Millisecond) {
			if conn, err := route.dial(dialing, network, address); err == nil || dialing.Err() != nil || ctx.Err() != nil {
				return conn, err
			}
		}
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers("127.0.0.1:0"), kgo.Dialer(dial), kgo.TransactionalID("load"), kgo.TransactionTimeout(time.Hour),
		kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RequestRetries(1<<30), kgo.RetryTimeout(patience), kgo.ProducerBatchMaxBytes(512), kgo.AllowAutoTopicCreation(),
	)
	must(t, err)
	defer client.Close()

	type row struct{ Transaction, N int }
	var want []row
	var ended atomic.Int64
	var finish atomic.Bool
	var producer sync.WaitGroup
	defer producer.Wait()
	defer finish.Store(true)
	producer.Go(func() {
		for i := 0; !finish.Load(); i++ {
			var records []*kgo.Record
			for n := range size {
				value := fmt.Appendf(nil, `{"transaction":%d,"n":%d}`, i, n)
				records = append(records, &kgo.Record{Topic: "a", Value: value}, &kgo.Record{Topic: "b", Value: value})
				if i%3 != 0 {
					want = append(want, row{i, n})
				}
			}
			if err := errors.Join(client.BeginTransaction(), client.ProduceSync(ctx, records...).FirstErr(), client.EndTransaction(ctx, i%3 != 0)); err != nil {
				t.Errorf("transaction %d: %v", i, err)
				return
			}
			ended.Add(1)
		}
	})
	random := rand.New(rand.NewPCG(1, 1))
	for range kills {
		target := ended.Load() + 4
		s.await("transactions", func() bool { return ended.Load() >= target || t.Failed() })
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond) // any moment of a transaction
		s.kill()
		s = serve(t, dir, "--commit-interval", "20ms")
		route.address.Store(&s.kafka)
	}
	finish.Store(true)
	producer.Wait()
	s.stop()
	for _, rows := range read[row](s, "transaction,n", "a", "b") {
		if !slices.Equal(rows, want) {
			t.Errorf("a table has %d rows, and %d were committed:\n%v", len(rows), len(want), rows)
		}
	}
}

func TestTimedOutAndFencedProducersStoreNothing(t *testing.T) {
	t.Parallel()
	s, ctx := serve(t, t.TempDir()), patient(t)
	send := func(client *kgo.Client, name string) {
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: fmt.Appendf(nil, `{"name":%q}`, name)}).FirstErr())
	}
	zombie, slow := s.client(kgo.TransactionalID("x"), kgo.TransactionTimeout(time.Hour)), s.client(kgo.TransactionalID("slow"), kgo.TransactionTimeout(3*time.Second))
	send(zombie, "zombie")
	s.produce("t", `{"name":"plain"}`)
	s.awaitRows("t", 1)

	successor := s.client(kgo.TransactionalID("x"), kgo.TransactionTimeout(time.Hour))
	send(successor, "successor")
	if err := zombie.EndTransaction(ctx, kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) {
		t.Errorf("the zombie's commit: %v", err)
	}
	must(t, successor.EndTransaction(ctx, kgo.TryCommit))

	send(slow, "slow")
	s.await("the time-out", func() bool { return s.metric("lakeward_transactions_open") == 0 })
	if err := slow.EndTransaction(ctx, kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) {
		t.Errorf("the commit after the time-out: %v", err)
	}
	// A clean stop leaves a transaction open, and does not count it as pending.
	send(successor, "open")
	s.stop()
	if out, err := command(ctx, s.dir, binary, "check").CombinedOutput(); err != nil {
		t.Errorf("check: %v\n%s", err, out)
	}
	type row struct{ Name string }
	if rows := read[row](s, "name", "t")[0]; !slices.Equal(rows, []row{{"plain"}, {"successor"}}) {
		t.Errorf("the table has %v", rows)
	}
}

//go:build interop

package integration

import (
	"regexp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestInteropKafkaTransactionsEndsAnAbandonedOne(t *testing.T) {
	t.Parallel()
	s, ctx := serve(t, t.TempDir()), patient(t)
	client := s.client(kgo.TransactionalID("left-open"), kgo.TransactionTimeout(time.Hour), kgo.AllowAutoTopicCreation())
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte(`{"n":1}`)}).FirstErr())
	tool := func(args ...string) string {
		return runTool(t, kafkaTool(t, "org.apache.kafka.tools.TransactionsCommand", append([]string{"--bootstrap-server", s.localhost()}, args...)...))
	}
	if listed := tool("list"); !regexp.MustCompile(`left-open\s.*Ongoing`).MatchString(listed) {
		t.Errorf("the tool listed:\n%s", listed)
	}
	tool("forceTerminateTransaction", "--transactionalId", "left-open")
	if open, held := s.metric("lakeward_transactions_open"), s.metric(`lakeward_wal_backlog_bytes{table="t"}`); open != 0 || held != 0 {
		t.Errorf("%v transactions are open, with %v bytes", open, held)
	}
	if client.EndTransaction(ctx, kgo.TryCommit) == nil {
		t.Error("the transaction could still be committed")
	}
}

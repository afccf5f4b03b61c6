package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// BenchmarkMemoryWithPartitions sends rows of about 1 KB to 5,000 partitions in turn:
// as they come, and then as one transaction that is larger than the whole budget.
func BenchmarkMemoryWithPartitions(b *testing.B) {
	const partitions, budgetMiB, batches, transactionRows = 5000, 512, 100, 600_000
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 470)
	value := func(i int) []byte {
		_, _ = random.Read(noise)
		return fmt.Appendf(nil, `{"id":%d,"device":%d,"price":%d.25,"kind":"click","text":"%x"}`, i, i%partitions, i%97, noise)
	}
	traffic := newTraffic(b)
	s := serve(b, b.TempDir(), fmt.Sprintf("--memory=%dMiB", budgetMiB), "--partition-by=device")
	traffic.start(s, newBatch(partitions, value), batches, 0, "stream")
	traffic.wait()
	s.awaitDrained()

	client := s.client(kgo.AllowAutoTopicCreation(), kgo.TransactionalID("load"), kgo.TransactionTimeout(patience))
	must(b, client.BeginTransaction())
	sent := kgo.AbortingFirstErrPromise(client)
	for i := range transactionRows {
		client.Produce(b.Context(), &kgo.Record{Topic: "transaction", Value: value(i)}, sent.Promise())
	}
	must(b, sent.Err())
	must(b, client.EndTransaction(patient(b), kgo.TryCommit))
	traffic.acknowledged["transaction"] = transactionRows
	s.awaitDrained()
	peakMiB := s.peakMiB()
	s.stop()

	traffic.check(s)
	for _, topic := range []string{"stream", "transaction"} {
		commit, err := os.ReadFile(s.logFiles(topic, "*.json")[0])
		must(b, err)
		if files := bytes.Count(commit, []byte(`{"add":`)); files != partitions {
			b.Errorf("the first commit to %s has %d files for %d partitions", topic, files, partitions)
		}
	}
	report(b, "peak memory", peakMiB, memorySlack*budgetMiB, "MiB")
}

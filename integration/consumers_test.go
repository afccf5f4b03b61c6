//go:build interop

package integration

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	gocmp "github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// consumerCase is a step and all that it must show.
type consumerCase struct {
	name string
	step consumerStep
	want []consumerRecord
	// onlyGap says that a label has no record from the start to the end.
	onlyGap bool
	// ingested says that the records have no time of their own, and lie within those of want's first and last.
	ingested bool
}

// consumerRig fills topics, and keeps what their producers were told.
type consumerRig struct {
	*server
	sent  int
	began time.Time
	cases []consumerCase
}

// send has one batch acknowledged. Its records compress well, and are a second apart.
func (r *consumerRig) send(client *kgo.Client, topic string, label int32, count int) (sent []consumerRecord) {
	r.t.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		r.sent++
		value := fmt.Appendf(nil, `{"n":%d,"text":"%s"}`, r.sent, strings.Repeat("ab", 40))
		records[i] = &kgo.Record{Topic: topic, Partition: label, Value: value, Timestamp: r.began.Add(time.Duration(r.sent) * time.Second)}
		client.Produce(patient(r.t), records[i], func(_ *kgo.Record, err error) {
			if err != nil {
				r.t.Error(err)
			}
		})
	}
	must(r.t, client.Flush(patient(r.t)))
	for _, m := range records {
		sent = append(sent, consumerRecord{label, m.Offset, m.Timestamp.UnixMilli(), string(m.Value)})
	}
	return sent
}

func (r *consumerRig) producer(options ...kgo.Opt) *kgo.Client {
	return r.client(append(options, kgo.ManualFlushing(), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

func (r *consumerRig) offset(listed kadm.ListedOffsets, err error) (offset int64) {
	must(r.t, err)
	must(r.t, listed.Error())
	listed.Each(func(o kadm.ListedOffset) { offset = o.Offset })
	return offset
}

func (r *consumerRig) add(c consumerCase) {
	if c.step.Labels == nil {
		c.step.Labels = []int32{0}
	}
	c.step.Count, c.step.WaitMillis = len(c.want), 20
	r.cases = append(r.cases, c)
}

func (r *consumerRig) addCodecs() {
	r.createTopic("codecs", 1, nil)
	var all []consumerRecord
	for _, codec := range []kgo.CompressionCodec{kgo.ZstdCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.NoCompression()} {
		all = append(all, r.send(r.producer(kgo.ProducerBatchCompression(codec)), "codecs", 0, 3)...)
	}
	for i := range all {
		r.add(consumerCase{name: fmt.Sprint("from offset ", i), step: consumerStep{Topic: "codecs", Offset: int64(i)}, want: all[i:]})
	}
	r.add(consumerCase{name: "from a time", step: consumerStep{Topic: "codecs", Millis: all[7].Millis - 1, End: 15}, want: all[7:]})
}

func (r *consumerRig) addLabels() {
	r.createTopic("labels", 3, nil)
	p := r.producer()
	first, second, third, fourth := r.send(p, "labels", 0, 2), r.send(p, "labels", 1, 2), r.send(p, "labels", 0, 2), r.send(p, "labels", 1, 2)
	step := consumerStep{Topic: "labels", Offset: consumerEarliest, End: 8}
	r.add(consumerCase{name: "a label that ends in a gap", step: step, want: slices.Concat(first, third)})
	step.Labels = []int32{0, 1, 2}
	r.add(consumerCase{name: "all labels", step: step, want: slices.Concat(first, third, second, fourth), onlyGap: true})
	r.add(consumerCase{name: "from within the last gap", step: consumerStep{Topic: "labels", Offset: 6, End: 8}, onlyGap: true})
	r.add(consumerCase{name: "from a time in a gap", step: consumerStep{Topic: "labels", Millis: second[0].Millis, End: 8}, want: third})
}

// addTransactions leaves one open.
func (r *consumerRig) addTransactions() {
	r.createTopic("transactions", 1, nil)
	plain, p := r.producer(), r.producer(kgo.TransactionalID("consumed"), kgo.TransactionTimeout(10*time.Minute))
	begin := func() []consumerRecord {
		must(r.t, p.BeginTransaction())
		return r.send(p, "transactions", 0, 2)
	}
	var stable []consumerRecord
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		if records := begin(); end == kgo.TryCommit {
			stable = append(stable, records...)
		}
		stable = append(stable, r.send(plain, "transactions", 0, 1)...)
		must(r.t, p.EndTransaction(patient(r.t), end))
	}
	begin()
	must(r.t, p.EndTransaction(patient(r.t), kgo.TryAbort))
	open := append(begin(), r.send(plain, "transactions", 0, 1)...)
	step := consumerStep{Topic: "transactions", Offset: consumerEarliest, End: open[2].Offset + 1}
	r.add(consumerCase{name: "read_uncommitted", step: step, want: slices.Concat(stable, open)})
	step.Committed, step.End = true, open[0].Offset
	r.add(consumerCase{name: "read_committed", step: step, want: stable})
}

func (r *consumerRig) addOtherDoors() {
	r.createTopic("doors", 1, nil)
	before := time.Now().UnixMilli()
	r.doorsPost("/v1/tables/doors", "application/json", `{"by":"http"}`)
	config := sarama.NewConfig()
	config.Version, config.Producer.Compression, config.Producer.Return.Successes = sarama.V0_8_2_0, sarama.CompressionGZIP, true
	legacy, err := sarama.NewSyncProducer([]string{r.kafka}, config)
	must(r.t, err)
	_, _, err = legacy.SendMessage(&sarama.ProducerMessage{Topic: "doors", Value: sarama.StringEncoder(`{"by":"magic-0"}`)})
	must(r.t, cmp.Or(err, legacy.Close()))
	r.add(consumerCase{name: "records without a time", step: consumerStep{Topic: "doors", Millis: before, End: 2}, ingested: true, want: []consumerRecord{
		{0, 0, before, `{"by":"http"}`}, {0, 1, time.Now().UnixMilli(), `{"by":"magic-0"}`},
	}})
}

// addExpired leaves the table paused, so that its later records stay.
func (r *consumerRig) addExpired() {
	r.createTopic("expired", 1, map[string]*string{"retention.bytes": new("0")})
	p, admin := r.producer(), r.admin()
	r.send(p, "expired", 0, 3)
	r.await("the start to move", func() bool { return r.offset(admin.ListStartOffsets(patient(r.t), "expired")) == 3 })
	r.shell(`"$LAKEWARD" pause expired`)
	r.add(consumerCase{name: "below the start", step: consumerStep{Topic: "expired", Offset: 1, End: 5}, want: r.send(p, "expired", 0, 2)})
}

func (c consumerCase) check(t *testing.T, client consumerClient, drive consumerDriver, got func()) {
	t.Helper()
	if c.onlyGap && client.noMarkers || client.staysInGaps {
		c.step.End = 0
	}
	if c.step.Committed && client.noIsolation || c.step.Count == 0 && c.step.End == 0 {
		return
	}
	var records []consumerRecord
	err := drive(patient(t), c.step, func(r consumerRecord) {
		records = append(records, r)
		got()
	})
	slices.SortStableFunc(records, func(a, b consumerRecord) int { return cmp.Compare(a.Label, b.Label) })
	for i, r := range records[:min(len(records), len(c.want))] {
		if c.ingested && c.want[0].Millis <= r.Millis && r.Millis <= c.want[len(c.want)-1].Millis {
			records[i].Millis = c.want[i].Millis
		}
	}
	if diff := gocmp.Diff(c.want, records); diff != "" || err != nil {
		t.Fatalf("%s: %v (-want +got)\n%s", c.name, err, diff)
	}
}

// All clients run side by side against one server, and then wait together for its restart.
func TestInteropConsumers(t *testing.T) {
	t.Parallel()
	r := &consumerRig{server: serve(t, t.TempDir()), began: time.Now().Add(-time.Hour)}
	address := r.kafka
	r.addExpired()
	r.addCodecs()
	r.addLabels()
	r.addTransactions()
	r.addOtherDoors()
	r.createTopic("restart", 2, nil)
	before := r.send(r.producer(), "restart", 0, 1)

	var clients, waiting sync.WaitGroup
	defer clients.Wait()
	// What follows the restart is known beforehand, since each client checks for itself.
	after := consumerRecord{0, 2, before[0].Millis, firstRecord}
	restart := consumerCase{
		name: "across a restart", want: append(before, after),
		step: consumerStep{Topic: "restart", Labels: []int32{0}, Offset: consumerEarliest, Count: 2, WaitMillis: 500},
	}
	for _, client := range consumerClients {
		waiting.Add(1)
		clients.Go(func() {
			ready := sync.OnceFunc(waiting.Done)
			defer ready()
			t.Run(client.name, func(t *testing.T) {
				drive := client.start(t, address)
				for _, c := range r.cases {
					c.check(t, client, drive, func() {})
				}
				restart.check(t, client, drive, ready)
			})
		})
	}
	t.Run("tools", func(t *testing.T) { consumerTools(t, r.server) })
	waiting.Wait()

	// With each client in a long poll beside a busy label, fetches come at a pace that time sets.
	const fetches = `lakeward_kafka_requests_total{api="Fetch"}`
	r.send(r.producer(), "restart", 1, 1)
	began, asked := time.Now(), r.metric(fetches)
	r.await("more fetches", func() bool { return r.metric(fetches) >= asked+float64(3*len(consumerClients)) })
	if took := time.Since(began); took < 200*time.Millisecond {
		t.Errorf("the idle consumers fetched three times each in %v", took)
	}

	r.kill()
	r.server = serve(t, r.dir, "--kafka", address)
	last := &kgo.Record{Topic: "restart", Value: []byte(after.Value), Timestamp: time.UnixMilli(after.Millis)}
	must(t, r.client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(patient(t), last).FirstErr())
}

// consumerTools runs the page's examples.
func consumerTools(t *testing.T, s *server) {
	s.produce("users", firstRecord)
	ran := 0
	for _, line := range shellLines(t, "../docs/consuming.md") {
		line = strings.ReplaceAll(line, "localhost:9092", s.kafka)
		cmd := command(patient(t), s.dir, "sh", "-c", line)
		if args, ok := strings.CutPrefix(line, "kafka-console-consumer.sh "); ok {
			cmd = kafkaTool(t, "org.apache.kafka.tools.consumer.ConsoleConsumer", strings.Fields(args)...)
		} else if !strings.HasPrefix(line, "kcat ") {
			continue
		}
		if out, err := cmd.CombinedOutput(); err != nil || strings.Count(string(out), firstRecord) != 1 {
			t.Errorf("%s: %v\n%.3000s", line, err, out)
		}
		ran++
	}
	if ran < 3 {
		t.Errorf("only %d examples ran", ran)
	}
}

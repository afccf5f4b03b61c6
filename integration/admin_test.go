package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/readers"
)

// admin is a new client, since each remembers metadata for a while.
func (s *server) admin() *kadm.Client { return kadm.NewClient(s.client()) }

func adminSame[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func adminRefused(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func (s *server) createTopic(topic string, partitions int32, configs map[string]*string) kadm.CreateTopicResponse {
	s.t.Helper()
	created, err := s.admin().CreateTopic(patient(s.t), partitions, 3, configs, topic)
	must(s.t, err)
	return created
}

func (s *server) setTopicConfig(topic, name, value string) {
	s.t.Helper()
	altered, err := s.admin().AlterTopicConfigs(patient(s.t), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	must(s.t, err)
	must(s.t, altered[0].Err)
}

func (s *server) topicConfigs(topic string) map[string]string {
	s.t.Helper()
	described, err := s.admin().DescribeTopicConfigs(patient(s.t), topic)
	must(s.t, err)
	must(s.t, described[0].Err)
	configs := map[string]string{}
	for _, c := range described[0].Configs {
		configs[c.Key] = c.MaybeValue()
	}
	return configs
}

func (s *server) listTopics() kadm.TopicDetails {
	s.t.Helper()
	topics, err := s.admin().ListTopics(patient(s.t))
	must(s.t, err)
	return topics
}

// landedAs tells a record that was read as JSON from one that was read as text.
type landedAs struct {
	N    int
	Text string `json:"_text"`
}

func TestAdminWithKadm(t *testing.T) {
	t.Parallel()
	// Within this test, only the first record and a deletion cause a commit.
	s := serve(t, t.TempDir(), "--commit-interval", "1h")
	admin, ctx := s.admin(), patient(t)
	for range 3 {
		described, err := admin.ListTopics(ctx, "orders")
		must(t, err)
		adminRefused(t, described["orders"].Err, kerr.UnknownTopicOrPartition)
	}
	first := s.createTopic("orders", 3, map[string]*string{"lakeward.format": new("text"), "retention.ms": new("1000")})
	_, err := admin.CreateTopic(ctx, 3, 1, nil, "orders")
	adminRefused(t, err, kerr.TopicAlreadyExists)
	grown, err := admin.UpdatePartitions(ctx, 5, "orders")
	must(t, errors.Join(err, grown.Error()))
	adminSame(t, len(s.listTopics()["orders"].Partitions), 5)
	adminSame(t, s.topicConfigs("orders")["retention.ms"], "1000")

	s.produce("orders", `{"n":1}`)
	s.awaitRows("orders", 1)
	s.produce("orders", `{"n":2}`)
	_, err = admin.DeleteTopic(ctx, "orders")
	must(t, err)
	want := []landedAs{{Text: `{"n":1}`}, {Text: `{"n":2}`}}
	adminSame(t, read[landedAs](s, "", "orders")[0], want)
	adminSame(t, len(s.listTopics()), 0)

	// A producer brings the name back, without its configs, to the same table.
	s.produce("orders", `{"n":3}`)
	if second := s.listTopics()["orders"]; second.ID == first.ID || len(second.Partitions) != 1 {
		t.Errorf("the topic came back as %+v", second)
	}
	s.stop()
	adminSame(t, read[landedAs](s, "", "orders")[0], append(want, landedAs{N: 3}))
}

func TestTopicConfigsChangeHowRowsLand(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := writeFile(t, "c.yaml", "topics:\n  - match: \"log*\"\n    format: text\n")
	s := serve(t, dir, "--config", file)
	s.produce("logs", `{"n":1}`)
	s.awaitRows("logs", 1)
	adminSame(t, s.topicConfigs("logs")["lakeward.format"], "text")
	s.setTopicConfig("logs", "lakeward.format", "json")
	s.produce("logs", `{"n":2}`)
	s.awaitRows("logs", 2)

	// This record waits in the WAL, and is the first thing that the next server decodes.
	s.setTopicConfig("logs", "lakeward.commit.interval", "1h")
	s.produce("logs", `{"n":3}`)
	s.awaitRows("logs", 3)
	s.produce("logs", `{"n":4}`)
	s.kill()
	must(t, os.Rename(filepath.Join(dir, "lake", "_lakeward"), filepath.Join(dir, "away")))
	must(t, os.WriteFile(filepath.Join(dir, "lake", "_lakeward"), nil, 0o600))
	s = serve(t, dir, "--config", file)
	s.awaitRows("logs", 4)
	s.stop()

	// The lake alone is enough too.
	must(t, os.Remove(filepath.Join(dir, "lake", "_lakeward")))
	must(t, os.Rename(filepath.Join(dir, "away"), filepath.Join(dir, "lake", "_lakeward")))
	must(t, os.RemoveAll(filepath.Join(dir, "lakeward-data")))
	s = serve(t, dir, "--config", file)
	s.produce("logs", `{"n":5}`)
	s.awaitRows("logs", 5)
	altered, err := s.admin().AlterTopicConfigs(patient(t), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "lakeward.format"}}, "logs")
	must(t, err)
	must(t, altered[0].Err)
	s.produce("logs", `{"n":6}`)
	s.stop()
	adminSame(t, read[landedAs](s, "", "logs")[0], []landedAs{{Text: `{"n":1}`}, {N: 2}, {N: 3}, {N: 4}, {N: 5}, {Text: `{"n":6}`}})
}

func TestDeletingAPausedTopicSaysSoAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("held", `{"n":1}`)
	s.shell(`"$LAKEWARD" pause held`)
	s.produce("held", `{"n":2}`)
	deleted, err := s.admin().DeleteTopic(patient(t), "held")
	adminRefused(t, err, kerr.PolicyViolation)
	for _, part := range []string{"not deleted", "not in its table yet", "lakeward resume held"} {
		if !strings.Contains(deleted.ErrMessage, part) {
			t.Errorf("%q lacks %q", deleted.ErrMessage, part)
		}
	}
	s.shell(`"$LAKEWARD" resume held`)
	_, err = s.admin().DeleteTopic(patient(t), "held")
	must(t, err)
	s.kill()
	adminSame(t, read[landedAs](s, "", "held")[0], []landedAs{{N: 1}, {N: 2}})
	adminSame(t, len(serve(t, s.dir).listTopics()), 0)
}

func TestAutoCreationOff(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--auto-create-topics=false")
	record := &kgo.Record{Topic: "typo", Value: []byte("x")}
	adminRefused(t, s.client(kgo.AllowAutoTopicCreation()).ProduceSync(patient(t), record).FirstErr(), kerr.UnknownTopicOrPartition)
	s.createTopic("known", -1, nil)
	s.produce("known", `{"n":1}`)
	adminSame(t, s.listTopics().Names(), []string{"known"})
	s.stop()
	adminSame(t, read[landedAs](s, "", "known")[0], []landedAs{{N: 1}})
	if _, err := os.Stat(s.table("typo")); !os.IsNotExist(err) {
		t.Errorf("the refused topic's table: %v", err)
	}
}

func TestAdminWithSarama(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "1h")
	admin, err := sarama.NewClusterAdmin([]string{s.kafka}, sarama.NewConfig())
	must(t, err)
	defer func() { _ = admin.Close() }()
	for range 3 {
		described, err := admin.DescribeTopics([]string{"events"})
		must(t, err)
		adminRefused(t, described[0].Err, sarama.ErrUnknownTopicOrPartition)
	}
	detail := &sarama.TopicDetail{NumPartitions: 2, ReplicationFactor: 3, ConfigEntries: map[string]*string{"cleanup.policy": new("compact")}}
	must(t, admin.CreateTopic("events", detail, true))
	must(t, admin.CreateTopic("events", detail, false))
	must(t, admin.CreatePartitions("events", 4, nil, false))
	must(t, admin.AlterConfig(sarama.TopicResource, "events", map[string]*string{"retention.ms": new("5")}, false))
	must(t, admin.IncrementalAlterConfig(sarama.TopicResource, "events", map[string]sarama.IncrementalAlterConfigsEntry{"lakeward.format": {Value: new("text")}}, false))
	listed, err := admin.ListTopics()
	must(t, err)
	adminSame(t, listed["events"].NumPartitions, 4)
	adminSame(t, listed["events"].ConfigEntries, map[string]*string{"retention.ms": new("5"), "lakeward.format": new("text")})
	resource := &sarama.ConfigResource{Type: sarama.BrokerResource, Name: "1", ConfigNames: []string{"default.replication.factor"}}
	results, err := admin.DescribeConfigs([]*sarama.ConfigResource{resource}, sarama.DescribeConfigsOptions{})
	must(t, err)
	if entries := results[0].Configs; len(entries) != 1 || entries[0].Value != "1" {
		t.Errorf("the broker has %+v", entries)
	}

	s.produce("events", `{"n":1}`)
	s.produce("events", `{"n":2}`)
	must(t, admin.DeleteTopic("events"))
	adminRefused(t, admin.DeleteTopic("events"), sarama.ErrUnknownTopicOrPartition)
	s.kill()
	adminSame(t, read[landedAs](s, "", "events")[0], []landedAs{{Text: `{"n":1}`}, {Text: `{"n":2}`}})
}

func TestAdminWithConfluentKafka(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "1h")
	got := string(readers.Run(t, "testdata/admin/confluent.py", s.kafka))
	adminSame(t, got, fmt.Sprint(
		"missing UNKNOWN_TOPIC_OR_PART UNKNOWN_TOPIC_OR_PART\n",
		"again TOPIC_ALREADY_EXISTS\n",
		"typo INVALID_CONFIG\n",
		"partitions 4\n",
		"set cleanup.policy=compact,delete lakeward.format=text\n",
		"broker true\n",
		"deleted UNKNOWN_TOPIC_OR_PART UNKNOWN_TOPIC_OR_PART []\n",
	))
	s.kill()
	adminSame(t, read[landedAs](s, "", "clicks")[0], []landedAs{{Text: `{"n":1}`}, {Text: `{"n":2}`}})
}

func TestFranzGoOutlivesItsTopic(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	producer := s.client(kgo.DefaultProduceTopic("phoenix"))
	must(t, producer.ProduceSync(patient(t), kgo.StringRecord(`{"n":1}`)).FirstErr())
	_, err := s.admin().DeleteTopic(patient(t), "phoenix")
	must(t, err)
	producer.PurgeTopicsFromClient("phoenix")
	must(t, producer.ProduceSync(patient(t), kgo.StringRecord(`{"n":2}`)).FirstErr())
	s.stop()
	adminSame(t, read[landedAs](s, "", "phoenix")[0], []landedAs{{N: 1}, {N: 2}})
}

func TestRecreatedTopicCanStartAnEmptyTable(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("fresh", `{"n":1}`)
	_, err := s.admin().DeleteTopic(patient(t), "fresh")
	must(t, err)
	must(t, os.RemoveAll(s.table("fresh")))
	s.produce("fresh", `{"n":2}`)
	s.await("the table to be parked", func() bool { return strings.Contains(s.stderr.String(), "the table is parked") })
	_, err = s.admin().DeleteTopic(patient(t), "fresh")
	adminRefused(t, err, kerr.PolicyViolation)
	s.shell(`"$LAKEWARD" resume fresh`)
	s.awaitRows("fresh", 1)
	adminSame(t, read[landedAs](s, "", "fresh")[0], []landedAs{{N: 2}})
}

// After some quick retries, franz-go asks no more often than its admin client may.
func TestFranzGoWaitsForTheLakeToTakeItsTopic(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	obstacle := filepath.Join(dir, "lake", "_lakeward")
	must(t, errors.Join(os.MkdirAll(filepath.Dir(obstacle), 0o750), os.WriteFile(obstacle, nil, 0o600)))
	s := serve(t, dir)
	sent := make(chan error, 1)
	s.client().Produce(patient(t), &kgo.Record{Topic: "late", Value: []byte(`{"n":1}`)}, func(_ *kgo.Record, err error) { sent <- err })
	slow := regexp.MustCompile(`lakeward_kafka_requests_total\{\w+="Metadata"\} (9|\d\d)`)
	s.await("the retries to slow down", func() bool { return slow.MatchString(s.get("/metrics")) })
	must(t, os.Remove(obstacle))
	must(t, <-sent)
}

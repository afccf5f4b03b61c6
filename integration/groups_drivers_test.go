//go:build interop

package integration

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/jvm"
	"lakeward/internal/readers"
	"lakeward/internal/toolcache"
)

// groupDriver starts a member of the group that is named as its topic. The member says
// each value that it gets, and at last "left", or "failed: " and why.
//
// Its manner is "eager", "cooperative", "static", "new" for the protocol of Kafka 4,
// or "copy" to send each value to the topic's "-out" in a transaction with its offset.
type groupDriver func(name, topic, manner string, say func(string)) (leave func())

type groupClient struct {
	name    string
	start   func(t *testing.T, address string) groupDriver
	manners []string
}

var groupClients = []groupClient{
	{"java-4", groupJava(jvm.Kafka), []string{"eager", "cooperative", "copy"}},
	{"java-2", groupJava("2.8.2"), []string{"eager"}},
	{"confluent-kafka", func(t *testing.T, address string) groupDriver {
		return groupProcess(t, exec.CommandContext(t.Context(), readers.Python(t), "-B", groupDrivers+"members_confluent_kafka.py", address))
	}, []string{"eager", "cooperative", "copy"}},
	{"kcat", groupKcat, []string{"eager"}},
	{"kafka-python-3", groupKafkaPython("3.0.13"), []string{"eager"}},
	{"kafka-python-2", groupKafkaPython("2.0.2"), []string{"eager"}},
	{"kafkajs", func(t *testing.T, address string) groupDriver {
		return groupProcess(t, kafkaJSCommand(t, groupDrivers+"members.js", address))
	}, []string{"eager"}},
	{"franz-go", groupLibrary(groupFranzGo), []string{"eager", "cooperative", "new"}},
	{"sarama", groupLibrary(groupSarama), []string{"eager"}},
	{"kafka-go", groupLibrary(groupKafkaGo), []string{"eager"}},
}

const (
	groupDrivers = "testdata/groups/"
	// groupBeat is how often members send heartbeats and commit.
	groupBeat = 200 * time.Millisecond
)

// groupProcess drives a program that reads "join NAME TOPIC MANNER" and "leave NAME",
// and prints what each member says after its name.
func groupProcess(t *testing.T, cmd *exec.Cmd) groupDriver {
	var members sync.Map
	stdin, err := cmd.StdinPipe()
	must(t, err)
	groupRun(t, cmd, func(line string) {
		name, text, _ := strings.Cut(line, " ")
		if say, ok := members.Load(name); ok {
			say.(func(string))(text)
		}
	}, func(error) {})
	return func(name, topic, manner string, say func(string)) func() {
		tell := func(words ...any) {
			_, err := fmt.Fprintln(stdin, words...)
			must(t, err)
		}
		members.Store(name, say)
		tell("join", name, topic, manner)
		return func() { tell("leave", name) }
	}
}

// groupRun starts a program that the end of the test kills.
func groupRun(t *testing.T, cmd *exec.Cmd, line func(string), ended func(error)) {
	var log transcript
	cmd.Stderr = &log
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			line(lines.Text())
		}
		ended(cmd.Wait())
	})
	t.Cleanup(func() {
		reading.Wait()
		if text := javaStackFrame.ReplaceAllString(log.String(), ""); t.Failed() {
			t.Logf("the log of %v ends:\n%s", cmd.Args[len(cmd.Args)-2:], text[max(0, len(text)-1500):])
		}
	})
}

func groupLastWord(err error) string {
	if err != nil {
		return "failed: " + err.Error()
	}
	return "left"
}

func groupJava(version string) func(*testing.T, string) groupDriver {
	return func(t *testing.T, address string) groupDriver {
		classpath := jvm.Classpath(t, "org.apache.kafka:kafka-clients:"+version,
			"com.google.code.gson:gson:2.11.0", "org.slf4j:slf4j-api:2.0.17", "org.slf4j:slf4j-simple:2.0.17")
		return groupProcess(t, jvm.Command(t.Context(), classpath, toolLogLevel, groupDrivers+"Members.java", address))
	}
}

func groupKafkaPython(version string) func(*testing.T, string) groupDriver {
	return func(t *testing.T, address string) groupDriver {
		python, err := toolcache.Python("kafka-python==" + version + matrixCodecPackages)
		must(t, err)
		return groupProcess(t, exec.CommandContext(t.Context(), python, "-B", groupDrivers+"members_kafka_python.py", address))
	}
}

func groupKcat(t *testing.T, address string) groupDriver {
	return func(_, topic, _ string, say func(string)) func() {
		// Without -E, kcat exits when it loses its only broker.
		kcat := command(t.Context(), ".", "kcat", "-b", address, "-u", "-E", "-X", "auto.offset.reset=earliest",
			"-X", "heartbeat.interval.ms=200", "-X", "reconnect.backoff.max.ms=500", "-G", topic, topic)
		groupRun(t, kcat, say, func(err error) { say(groupLastWord(err)) })
		return func() { must(t, kcat.Process.Signal(syscall.SIGINT)) }
	}
}

// groupLibrary runs each member in a goroutine, until its context ends.
func groupLibrary(consume func(ctx context.Context, address, topic, manner string, say func(string)) error) func(*testing.T, string) groupDriver {
	return func(t *testing.T, address string) groupDriver {
		var members sync.WaitGroup
		t.Cleanup(members.Wait)
		return func(_, topic, manner string, say func(string)) func() {
			ctx, leave := context.WithCancel(t.Context())
			members.Go(func() { say(groupLastWord(consume(ctx, address, topic, manner, say))) })
			return leave
		}
	}
}

func groupFranzGo(ctx context.Context, address, topic, manner string, say func(string)) error {
	options := []kgo.Opt{
		kgo.SeedBrokers(address), kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic),
		kgo.HeartbeatInterval(groupBeat), kgo.AutoCommitInterval(groupBeat), kgo.MetadataMinAge(groupBeat),
	}
	switch manner {
	case "eager":
		options = append(options, kgo.Balancers(kgo.RangeBalancer()))
	case "new": // It falls back to the classic protocol.
		options = append(options, kgo.ServerSideBalancer())
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { say(string(r.Value)) })
	}
	return nil
}

type groupSaramaHandler func(string)

func (groupSaramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (groupSaramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (say groupSaramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		say(string(message.Value))
	}
	return nil
}

func groupSarama(ctx context.Context, address, topic, _ string, say func(string)) error {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Group.Session.Timeout = 45 * time.Second
	config.Consumer.Group.Heartbeat.Interval, config.Consumer.Offsets.AutoCommit.Interval = groupBeat, groupBeat
	config.Consumer.Retry.Backoff, config.Consumer.Group.Rebalance.Retry.Backoff = groupBeat, groupBeat
	group, err := sarama.NewConsumerGroup([]string{address}, topic, config)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		// It returns at each rebalance, and with an error while the server is down.
		_ = group.Consume(ctx, []string{topic}, groupSaramaHandler(say))
	}
	return group.Close()
}

func groupKafkaGo(ctx context.Context, address, topic, _ string, say func(string)) error {
	reader := kafkago.NewReader(kafkago.ReaderConfig{
		Brokers: []string{address}, GroupID: topic, Topic: topic,
		HeartbeatInterval: groupBeat, MaxWait: groupBeat, JoinGroupBackoff: groupBeat, CommitInterval: groupBeat,
		// After a lost connection it joins as a new member, and so waits for its old self.
		RebalanceTimeout: 3 * time.Second,
	})
	for {
		if message, err := reader.ReadMessage(ctx); err == nil {
			say(string(message.Value))
		} else if errors.Is(err, context.Canceled) {
			return reader.Close()
		}
	}
}

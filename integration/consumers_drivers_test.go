//go:build interop

package integration

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"lakeward/internal/jvm"
	"lakeward/internal/readers"
	"lakeward/internal/toolcache"
)

// consumerStep has a new consumer, in no group, read some labels. It ends once it has
// Count records and, unless End is 0, has moved to End in each label. An offset that
// is out of range sends it to the earliest.
type consumerStep struct {
	Topic  string  `json:"topic"`
	Labels []int32 `json:"labels"`
	// Offset is where it starts, or consumerEarliest. Millis, unless 0, is a time to start at.
	Offset     int64 `json:"offset"`
	Millis     int64 `json:"millis"`
	Committed  bool  `json:"committed"`
	Count      int   `json:"count"`
	End        int64 `json:"end"`
	WaitMillis int   `json:"waitMillis"`
}

const consumerEarliest = -2

type consumerRecord struct {
	Label          int32
	Offset, Millis int64
	Value          string
}

type consumerDriver func(ctx context.Context, step consumerStep, got func(consumerRecord)) error

type consumerClient struct {
	name  string
	start func(t *testing.T, address string) consumerDriver
	// noMarkers is for a client that would show one as a record, and so stays in a
	// gap that follows none of its records.
	noMarkers, noIsolation bool
	// staysInGaps is for one that may stay in any gap until the next record.
	staysInGaps bool
}

var consumerClients = []consumerClient{
	{name: "java", start: consumerJava},
	{name: "kcat", start: consumerKcat},
	{name: "confluent-kafka", start: func(t *testing.T, address string) consumerDriver {
		return consumerProcess(t, exec.CommandContext(t.Context(), readers.Python(t), consumerDrivers+"consume_confluent_kafka.py", address))
	}},
	{name: "kafka-python-3", start: consumerKafkaPython("3.0.13")},
	{name: "kafka-python-2", start: consumerKafkaPython("2.0.2"), noMarkers: true, noIsolation: true},
	{name: "franz-go", start: consumerLibrary(consumerFranzGo)},
	{name: "sarama", start: consumerLibrary(consumerSarama)},
	{name: "kafka-go", start: consumerLibrary(consumerKafkaGo), staysInGaps: true},
}

const consumerDrivers = "testdata/consumers/"

// consumerProcess drives a program that reads steps, and prints each record and then
// the step's end, all as lines of JSON.
func consumerProcess(t *testing.T, cmd *exec.Cmd) consumerDriver {
	steps, lines := startDriver(t, cmd)
	return func(ctx context.Context, step consumerStep, got func(consumerRecord)) error {
		defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
		if err := steps.Encode(step); err != nil {
			return err
		}
		for {
			var line struct {
				consumerRecord
				Done  bool
				Error string
			}
			switch err := lines.Decode(&line); {
			case err != nil:
				return errors.Join(err, ctx.Err())
			case line.Error != "":
				return errors.New(line.Error)
			case line.Done:
				return nil
			}
			got(line.consumerRecord)
		}
	}
}

func consumerJava(t *testing.T, address string) consumerDriver {
	classpath := jvm.Classpath(t, "org.apache.kafka:kafka-clients:"+jvm.Kafka,
		"com.google.code.gson:gson:2.11.0", "org.slf4j:slf4j-api:2.0.17", "org.slf4j:slf4j-simple:2.0.17")
	return consumerProcess(t, jvm.Command(t.Context(), classpath, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", consumerDrivers+"Consume.java", address))
}

func consumerKafkaPython(version string) func(*testing.T, string) consumerDriver {
	return func(t *testing.T, address string) consumerDriver {
		python, err := toolcache.Python("kafka-python==" + version + matrixCodecPackages)
		must(t, err)
		return consumerProcess(t, exec.CommandContext(t.Context(), python, consumerDrivers+"consume_kafka_python.py", address))
	}
}

// consumerKcat reads one label or all. It shows that it has reached the end by exiting.
func consumerKcat(_ *testing.T, address string) consumerDriver {
	return func(ctx context.Context, step consumerStep, got func(consumerRecord)) error {
		start, isolation := strconv.FormatInt(step.Offset, 10), "read_uncommitted"
		if step.Millis != 0 {
			start = fmt.Sprint("s@", step.Millis)
		} else if step.Offset == consumerEarliest {
			start = "beginning"
		}
		if step.Committed {
			isolation = "read_committed"
		}
		args := []string{
			"-C", "-u", "-b", address, "-t", step.Topic, "-o", start, "-f", `%p %o %T %s\n`, "-X", "isolation.level=" + isolation,
			"-X", "check.crcs=true", "-X", "auto.offset.reset=earliest", "-X", fmt.Sprint("fetch.wait.max.ms=", step.WaitMillis),
		}
		if len(step.Labels) == 1 {
			args = append(args, "-p", fmt.Sprint(step.Labels[0]))
		}
		if step.End > 0 {
			args = append(args, "-e")
		} else {
			// Without -E, kcat exits when it loses its only broker.
			args = append(args, "-E", "-c", strconv.Itoa(step.Count))
		}
		kcat := command(ctx, ".", "kcat", args...)
		var log bytes.Buffer
		kcat.Stderr = &log
		stdout, err := kcat.StdoutPipe()
		if err := errors.Join(err, kcat.Start()); err != nil {
			return err
		}
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			var r consumerRecord
			_, _ = fmt.Sscan(lines.Text(), &r.Label, &r.Offset, &r.Millis, &r.Value) // What is missing shows as a wrong record.
			got(r)
		}
		if err := kcat.Wait(); err != nil {
			return fmt.Errorf("%w: %s", err, &log)
		}
		return nil
	}
}

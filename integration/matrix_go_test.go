//go:build interop

package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// matrixProducer is a producer of a Go library. Its send leaves each record's failure in errs.
type matrixProducer struct {
	send  func(ctx context.Context, step matrixStep, errs []error) error
	close func()
}

// matrixLibrary drives a Go module in the test's own process.
func matrixLibrary(module string, open func(address string, first matrixStep) (matrixProducer, error)) func(*testing.T, *matrixTap) matrixDriver {
	return func(t *testing.T, tap *matrixTap) matrixDriver {
		version, err := command(patient(t), ".", "go", "list", "-m", "-f", "{{.Version}}", module).Output()
		must(t, err)
		var topic string
		producer := matrixProducer{close: func() {}}
		t.Cleanup(func() { producer.close() })
		send := func(ctx context.Context, step matrixStep) ([]string, error) {
			if step.Topic != topic {
				next, err := open(tap.address, step)
				if err != nil {
					return nil, err
				}
				producer.close()
				producer, topic = next, step.Topic
			}
			errs, reports := make([]error, len(step.Records)), make([]string, len(step.Records))
			if err := producer.send(ctx, step, errs); err != nil {
				return nil, err
			}
			for i, err := range errs {
				if err != nil {
					reports[i] = err.Error()
				}
			}
			return reports, nil
		}
		return matrixDriver{version: strings.Trim(string(version), "v\n"), send: send}
	}
}

func matrixFranzGo(address string, first matrixStep) (matrixProducer, error) {
	options := []kgo.Opt{kgo.SeedBrokers(address)}
	for name, value := range first.Settings {
		switch name {
		case "ProducerBatchCompression":
			options = append(options, kgo.ProducerBatchCompression(value.(kgo.CompressionCodec)))
		case "TransactionalID":
			options = append(options, kgo.TransactionalID(value.(string)))
		case "AllowAutoTopicCreation":
			options = append(options, kgo.AllowAutoTopicCreation())
		default:
			return matrixProducer{}, fmt.Errorf("the driver has no setting %s", name)
		}
	}
	if first.Records[0].Partition != nil {
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	client, err := kgo.NewClient(options...)
	send := func(ctx context.Context, step matrixStep, errs []error) error {
		if step.End != "" {
			if err := client.BeginTransaction(); err != nil {
				return err
			}
		}
		for i, r := range step.Records {
			record := &kgo.Record{Topic: step.Topic, Key: r.Key, Value: r.Value}
			for _, header := range r.Headers {
				record.Headers = append(record.Headers, kgo.RecordHeader(header))
			}
			if r.Partition != nil {
				record.Partition = *r.Partition
			}
			client.Produce(ctx, record, func(_ *kgo.Record, err error) { errs[i] = err })
		}
		if err := client.Flush(ctx); err != nil || step.End == "" {
			return err
		}
		return client.EndTransaction(ctx, step.End == "commit")
	}
	return matrixProducer{send, client.Close}, err
}

func matrixSarama(address string, first matrixStep) (matrixProducer, error) {
	config := sarama.NewConfig()
	// Without this, sarama reports only failures.
	config.Producer.Return.Successes = true
	for name, value := range first.Settings {
		switch name {
		case "Producer.Compression":
			config.Producer.Compression = value.(sarama.CompressionCodec)
		case "Producer.Idempotent":
			config.Producer.Idempotent = value.(bool)
		case "Producer.RequiredAcks":
			config.Producer.RequiredAcks = sarama.RequiredAcks(value.(int))
		case "Producer.Retry.Max":
			config.Producer.Retry.Max = value.(int)
		case "Producer.Transaction.ID":
			config.Producer.Transaction.ID = value.(string)
		case "Net.MaxOpenRequests":
			config.Net.MaxOpenRequests = value.(int)
		default:
			return matrixProducer{}, fmt.Errorf("the driver has no setting %s", name)
		}
	}
	if first.Records[0].Partition != nil {
		config.Producer.Partitioner = sarama.NewManualPartitioner
	}
	producer, err := sarama.NewAsyncProducer([]string{address}, config)
	send := func(ctx context.Context, step matrixStep, errs []error) error {
		if step.End != "" {
			if err := producer.BeginTxn(); err != nil {
				return err
			}
		}
		var feeding sync.WaitGroup
		defer feeding.Wait()
		feeding.Go(func() {
			for i, r := range step.Records {
				select {
				case producer.Input() <- matrixSaramaMessage(step.Topic, i, r):
				case <-ctx.Done():
					return
				}
			}
		})
		for range step.Records {
			select {
			case <-producer.Successes():
			case failure := <-producer.Errors():
				errs[failure.Msg.Metadata.(int)] = failure.Err
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		switch step.End {
		case "commit":
			return producer.CommitTxn()
		case "abort":
			return producer.AbortTxn()
		}
		return nil
	}
	return matrixProducer{send, func() { _ = producer.Close() }}, err
}

func matrixSaramaMessage(topic string, index int, r matrixRecord) *sarama.ProducerMessage {
	message := &sarama.ProducerMessage{Topic: topic, Metadata: index}
	if r.Key != nil {
		message.Key = sarama.ByteEncoder(r.Key)
	}
	if r.Value != nil {
		message.Value = sarama.ByteEncoder(r.Value)
	}
	for _, header := range r.Headers {
		message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(header.Key), Value: header.Value})
	}
	if r.Partition != nil {
		message.Partition = *r.Partition
	}
	return message
}

func matrixKafkaGo(address string, first matrixStep) (matrixProducer, error) {
	// The default transport would share its list of topics with earlier writers.
	transport := &kafkago.Transport{}
	writer := &kafkago.Writer{Addr: kafkago.TCP(address), Topic: first.Topic, Transport: transport}
	for name, value := range first.Settings {
		switch name {
		case "Compression":
			writer.Compression = value.(kafkago.Compression)
		case "RequiredAcks":
			writer.RequiredAcks = kafkago.RequiredAcks(value.(int))
		case "AllowAutoTopicCreation":
			writer.AllowAutoTopicCreation = value.(bool)
		default:
			return matrixProducer{}, fmt.Errorf("the driver has no setting %s", name)
		}
	}
	if first.Records[0].Partition != nil {
		writer.Balancer = kafkago.BalancerFunc(func(m kafkago.Message, _ ...int) int { return int(*m.WriterData.(*int32)) })
	}
	send := func(ctx context.Context, step matrixStep, errs []error) error {
		var messages []kafkago.Message
		for _, r := range step.Records {
			message := kafkago.Message{Key: r.Key, Value: r.Value, WriterData: r.Partition}
			for _, header := range r.Headers {
				message.Headers = append(message.Headers, kafkago.Header(header))
			}
			messages = append(messages, message)
		}
		err := writer.WriteMessages(ctx, messages...)
		each, ok := errors.AsType[kafkago.WriteErrors](err)
		if !ok {
			each = slices.Repeat([]error{err}, len(errs))
		}
		copy(errs, each)
		return ctx.Err()
	}
	return matrixProducer{send, func() { _ = writer.Close(); transport.CloseIdleConnections() }}, nil
}

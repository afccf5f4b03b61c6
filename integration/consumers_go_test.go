//go:build interop

package integration

import (
	"context"
	byteorder "encoding/binary"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// consumerRun is one step of a Go library. These don't tell their positions, so it
// notes the offsets that they fetch from.
type consumerRun struct {
	consumerStep
	address string
	got     func(consumerRecord)
	end     context.CancelCauseFunc

	mu        sync.Mutex
	count     int
	positions map[int32]int64
}

var errConsumed = errors.New("the step is done")

// consumerLibrary drives a function that consumes until its context ends.
func consumerLibrary(consume func(context.Context, *consumerRun) error) func(*testing.T, string) consumerDriver {
	return func(_ *testing.T, address string) consumerDriver {
		return func(ctx context.Context, step consumerStep, got func(consumerRecord)) error {
			r := &consumerRun{consumerStep: step, address: address, got: got, positions: map[int32]int64{}}
			ctx, r.end = context.WithCancelCause(ctx)
			r.end(consume(ctx, r))
			if err := context.Cause(ctx); !errors.Is(err, errConsumed) {
				return err
			}
			return nil
		}
	}
}

func (r *consumerRun) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if r.count >= r.Count && !slices.ContainsFunc(r.Labels, func(label int32) bool { return r.positions[label] < r.End }) {
		r.end(errConsumed)
	}
}

func (r *consumerRun) record(label int32, offset int64, at time.Time, value []byte) {
	r.update(func() {
		r.got(consumerRecord{label, offset, at.UnixMilli(), string(value)})
		r.count++
	})
}

func (r *consumerRun) wait() time.Duration { return time.Duration(r.WaitMillis) * time.Millisecond }

func (r *consumerRun) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return consumerConn{conn, r}, nil
}

// Dial is for sarama.
func (r *consumerRun) Dial(network, address string) (net.Conn, error) {
	return r.dial(context.Background(), network, address)
}

// consumerConn counts on each small request being written at once.
type consumerConn struct {
	net.Conn
	run *consumerRun
}

func (c consumerConn) Write(frame []byte) (int, error) {
	if order := byteorder.BigEndian; len(frame) > 14 && kmsg.Key(order.Uint16(frame[4:])) == kmsg.Fetch {
		request := kmsg.FetchRequest{Version: int16(order.Uint16(frame[6:]))}
		body := frame[14+max(0, int16(order.Uint16(frame[12:]))):]
		if request.IsFlexible() {
			body = body[1:]
		}
		if err := request.ReadFrom(body); err != nil {
			return 0, err
		}
		c.run.update(func() {
			for _, topic := range request.Topics {
				for _, p := range topic.Partitions {
					c.run.positions[p.Partition] = p.FetchOffset
				}
			}
		})
	}
	return c.Conn.Write(frame)
}

func consumerFranzGo(ctx context.Context, r *consumerRun) error {
	start, isolation := kgo.NewOffset().At(r.Offset), kgo.ReadUncommitted()
	if r.Millis != 0 {
		start = kgo.NewOffset().AfterMilli(r.Millis)
	}
	if r.Committed {
		isolation = kgo.ReadCommitted()
	}
	starts := map[int32]kgo.Offset{}
	for _, label := range r.Labels {
		starts[label] = start
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(r.address), kgo.Dialer(r.dial), kgo.FetchIsolationLevel(isolation), kgo.FetchMaxWait(r.wait()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.Topic: starts}))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(m *kgo.Record) { r.record(m.Partition, m.Offset, m.Timestamp, m.Value) })
	}
}

func consumerSarama(ctx context.Context, r *consumerRun) error {
	config := sarama.NewConfig()
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, r
	config.Consumer.MaxWaitTime, config.Consumer.Retry.Backoff = r.wait(), 100*time.Millisecond
	if r.Committed {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	client, err := sarama.NewClient([]string{r.address}, config)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return err
	}
	var labels sync.WaitGroup
	defer labels.Wait()
	for _, label := range r.Labels {
		labels.Go(func() {
			offset, err := r.Offset, error(nil)
			if r.Millis != 0 {
				offset, err = client.GetOffset(r.Topic, label, r.Millis)
			}
			partition, refusal := consumer.ConsumePartition(r.Topic, label, offset)
			if errors.Is(refusal, sarama.ErrOffsetOutOfRange) {
				partition, refusal = consumer.ConsumePartition(r.Topic, label, sarama.OffsetOldest)
			}
			if err := errors.Join(err, refusal); err != nil {
				r.end(err)
				return
			}
			defer context.AfterFunc(ctx, partition.AsyncClose)()
			for m := range partition.Messages() {
				r.record(m.Partition, m.Offset, m.Timestamp, m.Value)
			}
		})
	}
	<-ctx.Done()
	return nil
}

func consumerKafkaGo(ctx context.Context, r *consumerRun) error {
	config := kafkago.ReaderConfig{Brokers: []string{r.address}, Topic: r.Topic, Dialer: &kafkago.Dialer{DialFunc: r.dial}}
	// Its wait is also its time-out for the answer.
	if config.MaxWait = max(r.wait(), 200*time.Millisecond); r.Committed {
		config.IsolationLevel = kafkago.ReadCommitted
	}
	var labels sync.WaitGroup
	defer labels.Wait()
	for _, label := range r.Labels {
		config.Partition = int(label)
		reader := kafkago.NewReader(config)
		labels.Go(func() {
			defer func() { _ = reader.Close() }()
			err := reader.SetOffset(r.Offset)
			if r.Millis != 0 {
				err = reader.SetOffsetAt(ctx, time.UnixMilli(r.Millis))
			}
			for err == nil {
				var m kafkago.Message
				if m, err = reader.FetchMessage(ctx); err == nil {
					r.record(label, m.Offset, m.Time, m.Value)
				}
			}
			r.end(err)
		})
	}
	<-ctx.Done()
	return nil
}

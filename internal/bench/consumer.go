package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// fetchWaitMillis is the Java consumer's default.
	fetchWaitMillis = 500
	// fetchBytes also bounds each partition. With Java's 1 MiB, round trips on busy
	// cores would keep one consumer from following 400 MB/s.
	fetchBytes = answerBytesMax / 2
	// stalledFetches ask for more than the sockets' buffers take.
	stalledFetches = 32

	atAttributes, atLastOffsetDelta, atCount = 21, 23, 57
	controlBit                               = 0x20
)

// Consumer follows all partitions of a topic on one connection. It reads only the
// headers of batches, since it shares the cores with the server.
type Consumer struct {
	*wire
	fetch kmsg.FetchRequest
	// arrivals has each partition's, in order.
	arrivals [][]arrival
}

// arrival says when a partition's offsets below end had been received.
type arrival struct {
	end int64
	at  time.Time
}

// Follow connects a consumer at the end of a load's topic. The caller must close it.
func Follow(ctx context.Context, address string, l Load) (*Consumer, error) {
	l = l.withDefaults()
	w, err := dial(ctx, address, l.Topic)
	if err != nil {
		return nil, err
	}
	c := &Consumer{wire: w, fetch: kmsg.NewFetchRequest(), arrivals: make([][]arrival, l.Partitions)}
	defer context.AfterFunc(ctx, c.Close)()
	ends, err := w.listEnds(ctx, l.Partitions)
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("finding the end of topic %q: %w", l.Topic, err)
	}
	topic := kmsg.FetchRequestTopic{Topic: l.Topic}
	for i, end := range ends {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = int32(i), end, fetchBytes
		topic.Partitions = append(topic.Partitions, p)
	}
	c.fetch.Version, c.fetch.ReplicaID, c.fetch.Topics = fetchVersion, -1, []kmsg.FetchRequestTopic{topic}
	c.fetch.MaxWaitMillis, c.fetch.MinBytes, c.fetch.MaxBytes = fetchWaitMillis, 1, fetchBytes
	return c, nil
}

// Close closes the connection.
func (c *Consumer) Close() { _ = c.socket.Close() }

// Stall asks for the coming records many times over, and never reads an answer.
func (c *Consumer) Stall() error {
	c.fetch.MaxWaitMillis, c.fetch.MinBytes = int32(patience.Milliseconds()), 512<<10
	for range stalledFetches {
		c.format(&c.fetch)
		if _, err := c.socket.Write(c.output); err != nil {
			return err
		}
	}
	return nil
}

// Receive returns when exactly so many rows have arrived.
func (c *Consumer) Receive(ctx context.Context, rows int) error {
	defer context.AfterFunc(ctx, c.Close)()
	response := kmsg.FetchResponse{Version: fetchVersion}
	for progress := time.Now(); rows > 0; {
		c.format(&c.fetch)
		if _, err := c.socket.Write(c.output); err != nil {
			return err
		}
		body, err := c.readAnswer()
		if err != nil {
			return err
		}
		now := time.Now()
		if err := response.UnsafeReadFrom(body); err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := refusalOf(p.ErrorCode, nil); err != nil {
					return fmt.Errorf("consuming partition %d with %d rows to go: %w", p.Partition, rows, err)
				}
				if count := c.take(p.Partition, p.RecordBatches, now); count > 0 {
					rows, progress = rows-count, now
				}
			}
		}
		if now.Sub(progress) > patience {
			return fmt.Errorf("%d rows have not reached the consumer after %v", rows, patience)
		}
	}
	if rows < 0 {
		return errors.New("the consumer got more rows than were sent")
	}
	return nil
}

// take moves a partition past its whole batches, and counts their rows.
func (c *Consumer) take(partition int32, batches []byte, now time.Time) (rows int) {
	order, next := binary.BigEndian, &c.fetch.Topics[0].Partitions[partition].FetchOffset
	for len(batches) >= batchHeaderBytes {
		size := lengthEnd + int(order.Uint32(batches[lengthEnd-4:]))
		if size > len(batches) {
			break
		}
		if order.Uint16(batches[atAttributes:])&controlBit == 0 {
			rows += int(order.Uint32(batches[atCount:]))
		}
		*next, batches = int64(order.Uint64(batches))+int64(order.Uint32(batches[atLastOffsetDelta:]))+1, batches[size:]
	}
	if rows > 0 {
		c.arrivals[partition] = append(c.arrivals[partition], arrival{*next, now})
	}
	return rows
}

// Arrival returns when a row was received. Receive must have returned nil.
func (c *Consumer) Arrival(s Sample) time.Time {
	all := c.arrivals[s.Partition]
	return all[sort.Search(len(all), func(i int) bool { return all[i].end > s.Offset })].at
}

package rest

import (
	"errors"
	"fmt"
	"strconv"

	"lakeward/broker"
	"lakeward/internal/entry"
)

// storeBatch stores one Kafka record batch and moves a cursor with it. Without
// a body it only moves the cursor.
func storeBatch(c *call) (any, error) {
	query := c.URL.Query()
	partition, errPartition := strconv.ParseInt(query.Get("partition"), 10, 32)
	from, errFrom := strconv.ParseInt(query.Get("from"), 10, 64)
	to, errTo := strconv.ParseInt(query.Get("to"), 10, 64)
	move := broker.Cursor{Source: query.Get("source"), From: from, To: to, Mark: query.Get("mark")}
	if errors.Join(errPartition, errFrom, errTo) != nil || move.Source == "" {
		return nil, fmt.Errorf("%w: the query needs a source, and the integers partition, from and to", errRequest)
	}
	if c.ContentLength == 0 {
		ctx, cancel := c.bounded()
		defer cancel()
		return struct{}{}, c.stream.MoveCursor(ctx, c.topic, move)
	}

	lease, data, err := c.readBody(bodyBytesMax)
	if err != nil {
		return nil, err
	}
	if batch, ok := entry.Describe(data); !ok || batch.ProducerID >= 0 {
		lease.Release()
		return nil, fmt.Errorf("%w: the body must be a Kafka record batch of format 2, without a producer id", errRequest)
	}
	results, err := c.produce(lease, broker.Batch{Topic: c.topic, Partition: int32(partition), Data: data, Cursor: &move})
	return map[string]int64{"offset": results[0].Offset}, err
}

package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/entry"
	"lakeward/protocol/internal/tcp"
)

const (
	// A request waits for a budget for half its time-out, and at most this long.
	admissionWaitMax = 5 * time.Second
	// backlogGrace is how long after a refusal for overload the requests that
	// were queued behind it are refused without a wait of their own.
	backlogGrace = time.Second
	throttle     = 100 * time.Millisecond
	// A sync is awaited for the request's time-out, within these bounds.
	syncWaitFloor   = 5 * time.Second
	syncWaitCeiling = 30 * time.Second

	// A request may name partitionsFree partitions, and one more for each
	// partitionBytesMin of its size, which is less than any real message set takes.
	partitionsFree    = 64
	partitionBytesMin = 32
	partitionsMax     = 1 << 16

	zstdVersionMin = 7
)

// produceRequest is a decoded request. Versions 3 and later start with a
// transactional id, and 9 and later are flexible. The batch's own magic byte,
// not the version, says what format it has.
type produceRequest struct {
	header
	client  []byte
	acks    int16
	timeout time.Duration
	topics  []produceTopic
	batches []broker.Batch
}

// produceTopic keeps the request's shape, since clients insist on exactly one
// answer for each partition that they named.
type produceTopic struct {
	name       string
	partitions []int32
}

func (r *produceRequest) decodeStart(d *decoder) {
	r.header, r.client = d.header()
	if r.version >= 3 {
		d.text() // The broker finds a transaction by its batches' producer id.
	}
	r.acks = d.int16()
	r.timeout = time.Duration(d.int32()) * time.Millisecond
}

func (r *produceRequest) decode(d *decoder) error {
	allowance := min(partitionsFree+d.left/partitionBytesMin, partitionsMax)
	if d.skimming != nil {
		allowance = min(allowance, skimmedBytesMax/skimmedBatchBytes)
	}
	count := func() int {
		n := d.length()
		if allowance -= n; allowance < -len(r.topics) {
			d.fail(malformed("a Produce request names too many partitions for its size"))
		}
		return n
	}
	r.decodeStart(d)
	for topics := count(); topics > 0 && d.err == nil; topics-- {
		r.topics = append(r.topics, produceTopic{name: string(d.text())})
		topic := &r.topics[len(r.topics)-1]
		for partitions := count(); partitions > 0 && d.err == nil; partitions-- {
			partition := d.int32()
			topic.partitions = append(topic.partitions, partition)
			r.batches = append(r.batches, broker.Batch{Topic: topic.name, Partition: partition, Data: d.records()})
			d.skipTags()
		}
		d.skipTags()
	}
	d.skipTags()
	d.skip(d.left) // Kafka ignores what follows, too.
	return d.err
}

func (c *connection) produce(ctx context.Context, start []byte, size int) error {
	now := time.Now()
	deadline, inherited := c.admissionDeadline(start, now)
	r, lease, err := c.readProduce(ctx, deadline, size)
	if err != nil {
		lease.Release()
		return err
	}
	if c.client != string(r.client) {
		c.client = string(r.client)
	}
	ack := c.stream.Produce(ctx, broker.Request{Client: c.client, Batches: r.batches, Lease: lease, Deadline: deadline, Partial: r.acks == 0})
	refusal := ack.Refusal()
	if r.acks == 0 {
		if refusal != nil {
			// Closing is the only way to tell such a client, and makes it refresh its metadata.
			return tcp.Dropf("acks_0_refused", "%v", refusal)
		}
		return nil
	}

	a := &produceAnswer{header: r.header, topics: r.topics, ack: ack, deadline: time.Now().Add(min(max(r.timeout, syncWaitFloor), syncWaitCeiling))}
	overloaded := errors.Is(refusal, broker.ErrOverloaded)
	if c.backlogDeadline = (time.Time{}); overloaded && c.moreHasArrived() {
		c.backlogDeadline = deadline
	}
	a.throttled = overloaded && !inherited
	if err := c.enqueue(ctx, answer{produce: a, weight: int64(len(r.batches) + len(r.topics))}); err != nil {
		return err
	}
	if a.throttled {
		tcp.Pause(ctx, throttle) // Several clients ignore the throttle time.
	}
	return nil
}

// admissionDeadline leaves a client time to hear a refusal before it gives up.
// Requests queued behind a refused one have waited as long as it has.
func (c *connection) admissionDeadline(start []byte, now time.Time) (deadline time.Time, inherited bool) {
	var r produceRequest
	d := decodeBytes(start)
	r.decodeStart(&d)
	switch {
	case d.err != nil:
		return now.Add(admissionWaitMax), false
	case r.acks == 0:
		// Its client will not send it again, so a refusal loses it.
		return now.Add(c.server.options.stallTimeout), false
	case now.Sub(c.backlogDeadline) < backlogGrace:
		return c.backlogDeadline, true
	}
	return now.Add(min(r.timeout/2, admissionWaitMax)), false
}

func (c *connection) moreHasArrived() bool {
	c.socket.AwaitRequest(time.Millisecond)
	_, err := c.input.Peek(1)
	return err == nil
}

// readProduce reads a request into leased memory. One that is too large or
// gets no memory is skimmed, and comes back with its batches marked as refused.
func (c *connection) readProduce(ctx context.Context, deadline time.Time, size int) (r produceRequest, lease *broker.Lease, err error) {
	var refusal error
	if limit := c.server.options.requestBytesMax; size > limit {
		refusal = fmt.Errorf("%w: its request has %d bytes and the limit is %d; send smaller requests", broker.ErrTooLarge, size, limit)
	} else {
		lease, refusal = c.stream.Reserve(ctx, deadline, size)
	}
	c.socket.ContinueRequest(lease)
	d := decoder{skimming: c.input, discard: c.socket.Discard, left: size}
	if refusal == nil {
		frame, err := lease.Fill(c.input, size)
		if err != nil {
			return r, lease, err
		}
		d = decodeBytes(frame)
	}
	if err := r.decode(&d); err != nil {
		return r, lease, err
	}

	if r.acks < -1 || r.acks > 1 {
		refusal = errAcks
	}
	for i := range r.batches {
		b := &r.batches[i]
		b.Refused = refusal
		if described, _ := entry.Describe(b.Data); refusal == nil && described.Codec == entry.Zstd && r.version < zstdVersionMin {
			b.Refused = errZstdVersion
		}
	}
	return r, lease, nil
}

type produceAnswer struct {
	header    header
	topics    []produceTopic
	ack       *broker.Ack
	deadline  time.Time
	throttled bool
}

// appendTo waits for the sync. It leaves the append time at -1, or clients
// would replace their own timestamps, and the log start at 0, since a higher
// one makes them reset their sequences after an error.
func (a *produceAnswer) appendTo(dst []byte) []byte {
	response := kmsg.NewPtrProduceResponse()
	response.Version = a.header.version
	if a.throttled {
		response.ThrottleMillis = int32(throttle.Milliseconds())
	}
	results := a.ack.Wait(a.deadline)
	for _, asked := range a.topics {
		topic := kmsg.NewProduceResponseTopic()
		topic.Topic = asked.name
		for _, index := range asked.partitions {
			result := results[0]
			results = results[1:]
			p := kmsg.NewProduceResponseTopicPartition()
			p.Partition, p.BaseOffset, p.ErrorCode, p.LogAppendTime, p.LogStartOffset = index, result.Offset, codeOf(result.Err), -1, 0
			if result.Err != nil {
				p.ErrorMessage = new(result.Err.Error())
			}
			if verdict, ok := errors.AsType[*broker.BadRecordsError](result.Err); ok {
				// These, like the message, are on the wire from version 8.
				for _, bad := range verdict.Records {
					p.ErrorRecords = append(p.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: int32(bad.Index), ErrorMessage: &bad.Reason})
				}
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		response.Topics = append(response.Topics, topic)
	}
	return appendResponse(dst, a.header, response)
}

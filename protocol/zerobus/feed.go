package zerobus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"lakeward/broker"
	"lakeward/internal/entry"
)

const (
	// Small messages are gathered up to these limits. Beyond them, an entry's own cost no longer shows.
	gatheredBytesMax    = 64 << 10
	gatheredMessagesMax = 512
	// pendingMax bounds a stream's entries that are not yet acknowledged.
	pendingMax = 64
	// messageRecordsMax is the broker's limit too, but a batch of more is not worth building.
	messageRecordsMax = 1_000_000
)

// feed turns a stream's messages into entries, and their syncs into acknowledgements.
//
// A large message is an entry of its own. Small ones are gathered while an earlier
// entry waits for its sync: the acknowledger stores them as soon as it has nothing
// to wait for, and the reader when they reach a limit.
//
// Whoever stores holds mu, and ends the call before letting go if it was refused.
// Nothing is stored once the call's context has ended.
type feed struct {
	*call
	target
	client string

	mu       sync.Mutex
	next     int64 // the offset that the next message must have
	gathered *gathering

	// waiting tells the acknowledger that messages are gathered.
	waiting chan struct{}
	pending chan pendingEntry
}

// gathering is small messages, and the copy of their bytes that they point into.
type gathering struct {
	data     []byte
	messages []ingest
}

// gatherings spares an idle stream the memory.
var gatherings = sync.Pool{New: func() any { return &gathering{data: make([]byte, 0, gatheredBytesMax)} }}

// pendingEntry is messages up to an offset that wait for their sync.
type pendingEntry struct {
	offset int64
	ack    *broker.Ack // nil if they had no records
}

func newFeed(c *call, t target, client string) *feed {
	f := &feed{call: c, target: t, client: client, waiting: make(chan struct{}, 1), pending: make(chan pendingEntry, pendingMax)}
	if t.hold != nil {
		f.next = t.hold.Position
	}
	return f
}

// read returns why there is no more to store. What came before the end, or before a bad message, is stored.
func (f *feed) read(ctx context.Context) error {
	defer f.storeGathered(ctx)
	reserve := func(size int) (*broker.Lease, error) {
		// Streams that each held one lease and waited for another would wait for each other.
		f.storeGathered(ctx)
		return f.stream.Reserve(ctx, f.deadline(), size)
	}
	for {
		data, lease, err := f.input.next(reserve)
		if err == nil {
			err = f.add(ctx, data, lease)
		}
		if err != nil {
			return err
		}
	}
}

// add takes over the message's lease, if it has one. Nothing is gathered then.
func (f *feed) add(ctx context.Context, data []byte, lease *broker.Lease) error {
	in, err := f.parse(data)
	if err != nil {
		lease.Release()
		return err
	}
	f.mu.Lock()
	defer f.release()
	if lease != nil {
		f.store(ctx, []ingest{in}, lease)
		return context.Cause(ctx)
	}
	g := f.gathered
	if g != nil && (len(g.data)+len(in.body) > gatheredBytesMax || len(g.messages) == gatheredMessagesMax) {
		f.flush(ctx)
	}
	if f.gathered == nil {
		f.gathered = gatherings.Get().(*gathering)
	}
	g = f.gathered
	start := len(g.data)
	g.data = append(g.data, in.body...)
	in.body = g.data[start:]
	g.messages = append(g.messages, in)
	return context.Cause(ctx)
}

func (f *feed) parse(data []byte) (ingest, error) {
	in, err := parseIngest(f.method, data)
	switch {
	case err != nil:
		return in, err
	case in.offset != f.next:
		return in, invalid("a message has offset_id %d, and the stream's next is %d; number the messages without a gap or a repeat", in.offset, f.next)
	case in.count > messageRecordsMax:
		return in, status.Errorf(codes.OutOfRange, "offset %d has %d records and the limit is %d; send smaller batches", in.offset, in.count, messageRecordsMax)
	case in.format != f.reading.Format:
		return in, invalid("offset %d has %s records, and the stream is for %s; send them on a stream of that record_type", in.offset, recordTypes[in.format].name, recordTypes[f.reading.Format].name)
	}
	f.next++
	return in, nil
}

// release is how the reader lets go of mu.
func (f *feed) release() {
	waiting := f.gathered != nil
	f.mu.Unlock()
	if waiting {
		select {
		case f.waiting <- struct{}{}:
		default:
		}
	}
}

func (f *feed) storeGathered(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flush(ctx)
}

func (f *feed) flush(ctx context.Context) {
	if g := f.gathered; g != nil {
		f.store(ctx, g.messages, nil)
		g.data, g.messages, f.gathered = g.data[:0], g.messages[:0], nil
		gatherings.Put(g)
	}
}

// store makes one entry. Without a lease, the messages are gathered ones.
func (f *feed) store(ctx context.Context, messages []ingest, lease *broker.Lease) {
	err := f.produce(ctx, messages, lease)
	if verdict, ok := errors.AsType[*broker.BadRecordsError](err); ok && len(verdict.Records) > 0 {
		// How messages were gathered must not decide which of them are stored.
		bad, at := verdict.Records[0], 0
		for ; bad.Index >= messages[at].count; at++ {
			bad.Index -= messages[at].count
		}
		if at > 0 {
			f.store(ctx, messages[:at], nil)
		}
		err = invalid("table %q has on_bad_record: refuse, so offset %d and those after it were not stored; its record %d: %s", f.table, messages[at].offset, bad.Index, bad.Reason)
	}
	if err != nil {
		f.stop(err)
	}
}

func (f *feed) produce(ctx context.Context, messages []ingest, lease *broker.Lease) (err error) {
	if err := cmp.Or(ctx.Err(), checkRevoked(f.principal)); err != nil {
		lease.Release()
		return err
	}
	p := pendingEntry{offset: messages[len(messages)-1].offset}
	batch := broker.Batch{Topic: f.table, Reading: f.reading}
	if f.hold != nil {
		batch.Cursor = f.hold.Move(messages[0].offset, p.offset+1)
	}
	switch batch.Data, lease, err = f.build(ctx, messages, lease); {
	case err != nil || batch.Data == nil:
		lease.Release()
		if err == nil && f.hold != nil {
			err = f.stream.MoveCursor(ctx, f.table, *batch.Cursor)
		}
	default:
		p.ack = f.stream.Produce(ctx, broker.Request{Client: f.client, Batches: []broker.Batch{batch}, Lease: lease, Deadline: f.deadline()})
		err = p.ack.Refusal()
	}
	if err != nil {
		return err
	}
	f.server.metrics.messages.Add(float64(len(messages)))
	select {
	case f.pending <- p:
		return nil
	case <-f.output.Context().Done():
		return f.output.Context().Err()
	}
}

// build returns the messages' records as a batch, or nil if they have none.
func (f *feed) build(ctx context.Context, messages []ingest, lease *broker.Lease) (batch []byte, _ *broker.Lease, err error) {
	count, size := 0, 0
	for i := range messages {
		count, size = count+messages[i].count, size+len(messages[i].body)
	}
	if count == 0 {
		return nil, lease, nil
	}
	if lease == nil {
		if lease, err = f.stream.Reserve(ctx, f.deadline(), size); err != nil {
			return nil, nil, err
		}
	}
	// Tiny records take several times the room in a batch that they did in a message.
	batchBytes := entry.BatchBytes(count, size)
	if more := batchBytes - size; more > max(size/4, smallBytesMax) {
		if err := lease.Extend(ctx, f.deadline(), more); err != nil {
			return nil, lease, fmt.Errorf("offset %d: %w", messages[0].offset, err)
		}
	}
	builder := new(entry.Builder)
	builder.Grow(batchBytes)
	for i := range messages {
		for record := range messages[i].records() {
			builder.Add(-1, nil, record)
		}
	}
	// The broker can take the memory back while the batch waits for a table that is behind.
	lease.Adopt(builder.Release)
	return builder.Batch(), lease, nil
}

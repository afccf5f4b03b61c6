package zerobus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	if err == nil && lease == nil {
		// A malformed one must not cost those that are gathered with it.
		err = in.walk(func([]byte) error { return nil })
	}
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
	batch := broker.Batch{Topic: f.table, Built: true, Reading: f.reading}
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
		if err = p.ack.Refusal(); err == nil {
			f.principal.Charge(len(f.reading.Schema)) // Each entry holds a copy.
		}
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
	size := 0
	for i := range messages {
		size += len(messages[i].body)
	}
	if lease == nil {
		if !slices.ContainsFunc(messages, func(in ingest) bool { return in.count > 0 }) {
			return nil, nil, nil
		}
		if lease, err = f.stream.Reserve(ctx, f.deadline(), size); err != nil {
			return nil, nil, err
		}
	}
	// Only tiny records need more: they take several times the room in a batch that they did in a message.
	roomBytes := size + max(size/8, smallBytesMax)
	builder := new(entry.Builder)
	builder.Grow(roomBytes)
	for i := 0; i < len(messages) && err == nil; i++ {
		in := &messages[i]
		// A large message has left the cache, so it is walked only this once.
		err = in.walk(func(record []byte) error {
			if in.count > messageRecordsMax {
				return status.Errorf(codes.OutOfRange, "offset %d has more than %d records, which is the limit; send smaller batches", in.offset, messageRecordsMax)
			}
			if builder.Size()+entry.BatchBytes(1, len(record)) > roomBytes {
				if err := lease.Extend(ctx, f.deadline(), roomBytes); err != nil {
					return fmt.Errorf("offset %d: %w", in.offset, err)
				}
				roomBytes *= 2
				builder.Grow(roomBytes - builder.Size())
			}
			builder.AddValue(record)
			return nil
		})
	}
	if err != nil {
		builder.Release()
		return nil, lease, err
	}
	// The broker can take the memory back while the batch waits for a table that is behind.
	lease.Adopt(builder.Release)
	return builder.Batch(), lease, nil
}

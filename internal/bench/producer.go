package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// dialsAtOnce keeps within a listener's backlog.
const dialsAtOnce = 32

// Producer is the connections of one run. What they send is always the first
// so many rows, each once.
type Producer struct {
	load        Load
	schedule    *schedule
	connections []*connection
	sampleEvery int
	// maxStall is how long a run may wait for an acknowledgement.
	maxStall time.Duration

	start time.Time
	// nextBatch is shared by the connections of a run that is not paced.
	nextBatch atomic.Int64
}

// Sent is what a Producer did.
type Sent struct {
	// Start is when the first row was due, and End when the last was acknowledged.
	Start, End      time.Time
	Rows, BatchRows int
	// Requests includes the Retries, which repeat one that was refused for now.
	Requests, Retries int
	// ValueBytes is before compression, and WireBytes is of whole requests.
	ValueBytes, WireBytes int64
	// EndOffsets is by partition, and one past the last acknowledged offset.
	EndOffsets []int64
	Samples    []Sample
}

// Connect does all that can be done before the clock starts: it encodes the
// batches, creates the topic, opens the connections and gets their producer ids.
// The server must be a single broker. The caller must close the Producer.
func Connect(ctx context.Context, address string, l Load) (*Producer, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	l = l.withDefaults()
	s, err := l.Rows.schedule(ctx, l.maxRows(l.Rows.data.Workload), l.batchRows(), l.Compression)
	if err != nil {
		return nil, err
	}
	p := &Producer{load: l, schedule: s, connections: make([]*connection, l.Connections), maxStall: patience}
	p.sampleEvery = sampleStep(l, s)

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(dialsAtOnce)
	for i := range p.connections {
		group.Go(func() (err error) {
			p.connections[i], err = p.open(ctx, address, i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		p.Close()
		return nil, fmt.Errorf("opening %d connections to %s: %w", l.Connections, address, err)
	}
	// Sending allocates little, so the next collection is then far off.
	runtime.GC()
	return p, nil
}

// Close closes the connections.
func (p *Producer) Close() {
	for _, c := range p.connections {
		if c != nil {
			_ = c.socket.Close()
		}
	}
}

// Send returns when every row is acknowledged, or one is refused for good. It
// may be called once.
func (p *Producer) Send(ctx context.Context) (Sent, error) {
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// Nothing else interrupts a read or a write.
	defer context.AfterFunc(running, p.Close)()
	var group errgroup.Group
	p.start = time.Now()
	for _, c := range p.connections {
		for _, half := range []func(context.Context) error{c.write, c.read} {
			group.Go(func() error {
				if err := half(running); err != nil {
					fail(fmt.Errorf("a row of topic %q was not acknowledged: %w", p.load.Topic, err))
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	if err := context.Cause(running); err != nil {
		return Sent{}, err
	}

	sent := Sent{Start: p.start, BatchRows: p.schedule.batchRows, EndOffsets: make([]int64, p.load.Partitions)}
	var end time.Duration
	for _, c := range p.connections {
		end = max(end, c.lastAcknowledged)
		sent.Rows, sent.WireBytes = sent.Rows+c.rows, sent.WireBytes+c.wireBytes
		sent.Requests, sent.Retries = sent.Requests+c.requests, sent.Retries+c.retries
		for i, offset := range c.endOffsets {
			sent.EndOffsets[i] = max(sent.EndOffsets[i], offset)
		}
	}
	sent.End, sent.ValueBytes = p.start.Add(end), p.load.Rows.sizeBytes(sent.Rows)
	sent.Samples = p.samples(sent.Rows)
	return sent, nil
}

// take returns a connection's next batch, given how many it has had, and nil
// when the run is over. Even the shortest run sends one.
func (p *Producer) take(connection, taken int) (b *batch, firstRow int) {
	l := &p.load
	switch {
	case l.RowsPerSecond > 0:
		return p.schedule.at(connection + taken*l.Connections)
	case l.Duration > 0 && time.Since(p.start) >= l.Duration && p.nextBatch.Load() > 0:
		return nil, 0
	}
	return p.schedule.at(int(p.nextBatch.Add(1)) - 1)
}

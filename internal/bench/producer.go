package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// About maxSamples rows are timed, evenly spread. A run that is limited only
	// by time is assumed to go at assumedRowsPerSecond.
	maxSamples           = 200_000
	assumedRowsPerSecond = 500_000
	// dialsAtOnce keeps within a listener's backlog.
	dialsAtOnce = 32
)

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

// Sample is one row's history.
type Sample struct {
	Partition int32
	Offset    int64
	// Due is when the row was meant to reach its producer, so that a stall shows
	// in all the rows that it held up. Without a rate, it is when the row was sent.
	Due, Acknowledged time.Time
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
	expectedRows := s.rows
	if l.Duration > 0 && l.RowsPerSecond == 0 {
		expectedRows = min(expectedRows, int(l.Duration.Seconds()*assumedRowsPerSecond))
	}
	// A step with no factor in common with a batch's rows meets each place in a batch.
	for p.sampleEvery = max(1, expectedRows/maxSamples); !coprime(p.sampleEvery, s.batchRows); {
		p.sampleEvery++
	}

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

func coprime(a, b int) bool {
	for b != 0 {
		a, b = b, a%b
	}
	return a == 1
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
		sent.Samples = append(sent.Samples, c.samples...)
	}
	sent.End, sent.ValueBytes = p.start.Add(end), p.load.Rows.sizeBytes(sent.Rows)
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

package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	// bufferedBytes is shared by the connections. Unpaced, it is always full, so
	// it sets how long a row waits in the client.
	bufferedBytes = 32 << 20
	// minBufferedBytes lets a connection fill a batch while another is in flight.
	minBufferedBytes = 2 << 20
	// blockRows is how many rows an unpaced connection takes at a time.
	blockRows = 256
	// About maxSamples rows are timed, evenly spread. A run that is limited only
	// by time is assumed to go at assumedRowsPerSecond.
	maxSamples           = 200_000
	assumedRowsPerSecond = 500_000
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// progress is what the producers tell the watcher of the table.
type progress struct {
	start        time.Time
	acknowledged atomic.Int64
	// endOffset is one past the highest acknowledged offset. It is set, and so
	// above zero, only when all rows are acknowledged.
	endOffset atomic.Int64
}

// load is the producers of a run. They take rows from one counter, so what was
// sent is always the first so many.
type load struct {
	progress
	config      *Config
	rows        rows
	producers   []*producer
	nextRow     atomic.Int64
	sampleEvery int
}

// producer is one connection. Its client runs the callbacks one at a time; they
// alone touch the other fields until Flush has returned nil.
type producer struct {
	client    *kgo.Client
	samples   []sample
	endOffset int64
}

// connect opens the connections and gets their producer ids, before the clock starts.
func connect(ctx context.Context, c *Config, address string, all rows) (*load, error) {
	expectedRows := c.maxRows()
	if c.Duration > 0 {
		expectedRows = min(expectedRows, int(c.Duration.Seconds()*assumedRowsPerSecond))
	}
	// An odd step does not fall in with the blocks.
	l := &load{config: c, rows: all, sampleEvery: expectedRows/maxSamples | 1}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for range c.Connections {
		client, err := kgo.NewClient(
			kgo.SeedBrokers(address),
			kgo.ClientID("lakeward-bench"),
			kgo.DefaultProduceTopic(c.Workload.Name),
			kgo.AllowAutoTopicCreation(),
			kgo.ProducerBatchCompression(codecs[c.Compression]),
			kgo.MaxBufferedBytes(max(minBufferedBytes, bufferedBytes/c.Connections)),
			// The limit on bytes is the one that counts.
			kgo.MaxBufferedRecords(bufferedBytes),
		)
		if err == nil {
			l.producers = append(l.producers, &producer{client: client})
			_, _, err = client.ProducerID(ctx)
		}
		if err != nil {
			l.close()
			return nil, fmt.Errorf("connecting to the server at %s: %w", address, err)
		}
	}
	return l, nil
}

func (l *load) close() {
	for _, p := range l.producers {
		p.client.Close()
	}
}

// send returns when every row is acknowledged, or one is refused.
func (l *load) send(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var group errgroup.Group
	for _, p := range l.producers {
		group.Go(func() error {
			l.produce(ctx, p, fail)
			return p.client.Flush(ctx)
		})
	}
	err := group.Wait()
	if cause := context.Cause(ctx); cause != nil {
		return cause
	} else if err != nil {
		return err
	}
	var end int64
	for _, p := range l.producers {
		end = max(end, p.endOffset)
	}
	l.endOffset.Store(end)
	return nil
}

func (l *load) produce(ctx context.Context, p *producer, fail func(error)) {
	done := func(r *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("a row was not acknowledged: %w", err))
			return
		}
		p.endOffset = max(p.endOffset, r.Offset+1)
		l.acknowledged.Add(1)
	}
	for ctx.Err() == nil {
		first, count := l.take()
		if count == 0 {
			return
		}
		records := make([]kgo.Record, count)
		for i := range records {
			records[i].Value = l.rows.at(first + i)
			due := l.waitUntilDue(ctx, first+i)
			if (first+i)%l.sampleEvery != 0 {
				p.client.Produce(ctx, &records[i], done)
				continue
			}
			// A paced row counts from when it was due, so that a stall shows in
			// all the rows that it held up.
			sent := due
			if l.config.RowsPerSecond == 0 {
				sent = time.Since(l.start)
			}
			p.client.Produce(ctx, &records[i], func(r *kgo.Record, err error) {
				p.samples = append(p.samples, sample{offset: r.Offset, sent: sent, acknowledged: time.Since(l.start)})
				done(r, err)
			})
		}
	}
}

// take claims the next rows to send, and none when the run is over. Even the
// shortest run sends some.
func (l *load) take() (first, count int) {
	c := l.config
	if c.Duration > 0 && time.Since(l.start) >= c.Duration && l.nextRow.Load() > 0 {
		return 0, 0
	}
	if count = blockRows; c.RowsPerSecond > 0 {
		count = 1
	}
	first = int(l.nextRow.Add(int64(count))) - count
	return first, max(0, min(count, c.maxRows()-first))
}

func (l *load) waitUntilDue(ctx context.Context, row int) (due time.Duration) {
	if l.config.RowsPerSecond == 0 {
		return 0
	}
	due = time.Duration(float64(row) / float64(l.config.RowsPerSecond) * float64(time.Second))
	if wait := due - time.Since(l.start); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return due
}

func (l *load) samples() (all []sample) {
	for _, p := range l.producers {
		all = append(all, p.samples...)
	}
	return all
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// retryPause is that of Kafka's Java client.
const retryPause = 100 * time.Millisecond

// flight is a batch on its way.
type flight struct {
	*batch
	firstRow            int
	partition, sequence int32
	// written is when it was first sent, counted from the start.
	written time.Duration
	// refusal is the last answer, if that was an error.
	refusal error
}

// connection is one idempotent producer. A goroutine writes its requests and
// another reads the answers, so that a full socket delays no acknowledgement.
// A flight goes from the writer to the reader and back.
type connection struct {
	*wire
	producer             *Producer
	index                int
	unanswered, answered chan flight

	// These are the writer's.
	pending, requests, retries int
	wireBytes                  int64

	// These are the reader's.
	rows             int
	endOffsets       []int64
	lastAcknowledged time.Duration
	receipts         []receipt
}

func (p *Producer) open(ctx context.Context, address string, index int) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	w, err := dial(ctx, address, p.load.Topic)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = w.socket.Close() })()
	if index == 0 {
		err = w.createTopic(ctx, p.load.Partitions, p.load.OpensAtOnce)
	}
	if err == nil {
		err = w.getProducerID(ctx)
	}
	if err != nil {
		_ = w.socket.Close()
		return nil, err
	}
	return &connection{
		wire: w, producer: p, index: index, endOffsets: make([]int64, p.load.Partitions),
		unanswered: make(chan flight, p.load.InFlight), answered: make(chan flight, p.load.InFlight),
	}, nil
}

func (c *connection) write(ctx context.Context) error {
	defer close(c.unanswered)
	p, load := c.producer, &c.producer.load
	sequences := make([]int32, load.Partitions)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for taken := 0; ; taken++ {
		if err := c.awaitAnswers(ctx, load.InFlight-1); err != nil {
			return err
		}
		f := flight{partition: int32((c.index + taken) % load.Partitions)}
		if f.batch, f.firstRow = p.take(c.index, taken); f.batch == nil {
			return c.awaitAnswers(ctx, 0)
		}
		if load.RowsPerSecond > 0 {
			if err := c.awaitTime(ctx, timer, load.due(f.firstRow, int(f.rows)-1)); err != nil {
				return err
			}
		}
		f.sequence, f.written = sequences[f.partition], time.Since(p.start)
		sequences[f.partition] = (f.sequence + f.rows) & math.MaxInt32
		if err := c.send(f); err != nil {
			return err
		}
	}
}

func (c *connection) send(f flight) error {
	c.pending++
	c.requests++
	c.unanswered <- f
	written, err := c.writeProduce(&f, c.producer.start.Add(f.written))
	c.wireBytes += written
	return err
}

// awaitAnswers returns when at most so many batches are not yet acknowledged.
func (c *connection) awaitAnswers(ctx context.Context, most int) error {
	for c.pending > most {
		if err := c.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// awaitTime is not woken by answers, which would double its cost, but looks for
// a refusal at times.
func (c *connection) awaitTime(ctx context.Context, timer *time.Timer, due time.Duration) error {
	for wait := due - time.Since(c.producer.start); wait > 0; wait = due - time.Since(c.producer.start) {
		timer.Reset(min(wait, retryPause))
		select {
		case <-timer.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for len(c.answered) > 0 {
			if err := c.settle(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle waits for an answer. After a refusal that will pass, it lets all that is
// in flight come back, and sends again, in order, what was refused.
func (c *connection) settle(ctx context.Context) error {
	var again []flight
	for c.pending > 0 {
		var f flight
		select {
		case f = <-c.answered:
			c.pending--
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		switch {
		case f.refusal == nil:
		case !kerr.IsRetriable(f.refusal) && (len(again) == 0 || !errors.Is(f.refusal, kerr.OutOfOrderSequenceNumber)):
			return f.refusal
		case time.Since(c.producer.start)-f.written > c.producer.maxStall:
			return fmt.Errorf("it was refused for %v: %w", c.producer.maxStall, f.refusal)
		default:
			again = append(again, f)
		}
		if len(again) == 0 {
			return nil
		}
	}
	if err := pause(ctx, retryPause); err != nil {
		return err
	}
	for _, f := range again {
		c.retries++
		if err := c.send(f); err != nil {
			return err
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *connection) read(context.Context) error {
	p := c.producer
	var deadline time.Time
	for f := range c.unanswered {
		// Moving the deadline is dear beside a small request.
		if now := time.Now(); deadline.Sub(now) < p.maxStall {
			deadline = now.Add(p.maxStall + p.maxStall/8)
			_ = c.socket.SetReadDeadline(deadline)
		}
		answer, err := c.readProduce()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the server gave no answer for %v; check that its disk has room", p.maxStall)
		} else if err != nil {
			return err
		}
		if f.refusal = refusalOf(answer.ErrorCode, answer.ErrorMessage); f.refusal == nil {
			c.acknowledge(&f, answer.BaseOffset)
		}
		c.answered <- f
	}
	return nil
}

func (c *connection) acknowledge(f *flight, offset int64) {
	p := c.producer
	c.lastAcknowledged = time.Since(p.start)
	c.rows += int(f.rows)
	c.endOffsets[f.partition] = max(c.endOffsets[f.partition], offset+int64(f.rows))
	if p.firstSample(f.firstRow) < int(f.rows) {
		c.receipts = append(c.receipts, receipt{f.firstRow, f.rows, f.partition, offset, f.written, c.lastAcknowledged})
	}
}

package sender

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"time"

	"lakeward/internal/sender/input"
)

const (
	firstRetryDelay = 50 * time.Millisecond
	lastRetryDelay  = 5 * time.Second
	// grace is how long an interrupted run waits for the answer that is due.
	grace = 5 * time.Second
	// RetryForMax stays well within the day for which the server keeps a key.
	RetryForMax = 12 * time.Hour
)

// ErrInterrupted ends a run whose context was cancelled.
var ErrInterrupted = errors.New("interrupted")

// Options say what to send where.
type Options struct {
	Client *http.Client
	// Server is a URL without a trailing slash.
	Server, Topic string
	Reader        *input.Reader
	Files         []string
	// From is where an earlier run over the same input stopped.
	From Point
	// RetryFor is how long one request is tried.
	RetryFor time.Duration
	// Notice and Progress are called from several goroutines. The total is -1 if it is unknown.
	Notice   func(text string)
	Progress func(stored, total int64)
}

// Run returns how far it came, also with an error. If it is interrupted while it
// waits on a pipe, one goroutine stays in that read, which nothing can cancel.
func Run(ctx context.Context, o Options) (Point, error) {
	server, err := newServer(o.Client, o.Server, o.Topic)
	if err != nil {
		return o.From, err
	}
	r := &run{Options: o, server: server, at: o.From, queue: newQueue(o.From.Unsure)}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	go func() { r.queue.end(r.read(reading)) }()
	if err = r.send(ctx); err != nil && ctx.Err() != nil {
		err = ErrInterrupted
	}
	return r.at, err
}

type run struct {
	Options
	server *server
	queue  *queue
	// total is written before the first record is queued.
	total int64
	at    Point
	// reached says that the server has been there.
	reached bool
}

func (r *run) read(ctx context.Context) error {
	return Each(ctx, r.Reader, r.Files, r.From.Stored, func(total int64) { r.total = total }, func(record []byte, file *input.File, place int64) error {
		return r.queue.add(ctx, record, origin{file, place})
	})
}

// Each checks all files, tells counted their records or -1, and then visits each record after the first skip.
func Each(ctx context.Context, reader *input.Reader, names []string, skip int64, counted func(int64), visit func(record []byte, file *input.File, place int64) error) error {
	var files []*input.File
	var total, seen int64
	for _, name := range names {
		file, err := reader.Open(ctx, name)
		if err != nil {
			return err
		}
		defer file.Close()
		if files = append(files, file); total < 0 || file.Records < 0 {
			total = -1
		} else {
			total += file.Records
		}
	}
	counted(total)
	for _, file := range files {
		err := file.Read(ctx, func(record []byte, place int64) error {
			if seen++; seen <= skip {
				return nil
			}
			return visit(record, file, place)
		})
		if err != nil {
			return err
		}
		// Ctrl-C ends a pipe's writer too, and its last half row may get here before the signal does.
		if file.MayEndEarly() {
			select {
			case <-time.After(linger):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	if seen < skip {
		return fmt.Errorf("--resume skips %d records, and the input has only %d; give the same input as before", skip, seen)
	}
	return nil
}

var errOtherInput = errors.New("the records at --resume are not those that the earlier run sent; give the same input and options as before")

func (r *run) send(ctx context.Context) error {
	var b batch
	for {
		var err error
		if b, err = r.queue.take(ctx, b); err != nil {
			return err
		}
		records, checksum := int64(len(b.origins)), crc32.ChecksumIEEE(b.body)
		switch {
		case r.at.Unsure > 0 && (r.at.Unsure != records || r.at.checksum != checksum):
			return errOtherInput
		case records == 0:
			return nil
		case r.at.Unsure == 0:
			r.at.key, r.at.checksum = rand.Text()[:26], checksum
		}
		r.Progress(r.at.Stored, r.total)
		if err := r.deliver(ctx, b); err != nil {
			return err
		}
		r.at = Point{Stored: r.at.Stored + records}
		r.Progress(r.at.Stored, r.total)
	}
}

// deliver repeats a request until it has a verdict. Once an attempt may have been
// stored, no later refusal shows that it was not.
func (r *run) deliver(ctx context.Context, b batch) error {
	lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	// A new buffer each time, as net/http may still read the last after its answer.
	body := r.server.compressor.EncodeAll(b.body, nil)
	start := time.Now()
	for delay := firstRetryDelay; ; delay = min(2*delay, lastRetryDelay) {
		f := r.server.post(lenient, r.at.key, body, b)
		if r.reached = r.reached || f == nil || f.reached; f == nil {
			return nil
		}
		if f.unsure {
			r.at.Unsure = int64(len(b.origins))
		}
		// A server that was never there is more likely a wrong address than a restart.
		left := r.RetryFor - time.Since(start)
		if !f.passing || !r.reached || left <= 0 || ctx.Err() != nil {
			return f.error
		}
		if delay == firstRetryDelay {
			r.Notice(fmt.Sprintf("trying again for up to %v: %v", r.RetryFor, f.error))
		}
		select {
		case <-time.After(min(max(delay, f.wait), left)):
		case <-ctx.Done():
			return f.error
		}
	}
}

package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"lakeward/broker"
	"lakeward/internal/consume"
	"lakeward/internal/tail"
)

const (
	tailPattern = "GET /v1/tables/{topic}/tail"
	// recheckInterval is how soon an idle tail notices that its topic or its rights are gone.
	recheckInterval = time.Second
	// resolveWait bounds a look-up in the schema registry, within tail.KeepAlive.
	resolveWait = 10 * time.Second
	// farewellWait is how long a tail's last event may take.
	farewellWait = 100 * time.Millisecond
	// retryField tells an EventSource how many milliseconds to wait before it reconnects.
	retryField = "retry: 1000\n\n"
)

// tails is what all tails share.
type tails struct {
	places *semaphore.Weighted
	// turns keeps most cores for producers, however many tails are decoding.
	turns   *semaphore.Weighted
	open    prometheus.Gauge
	records prometheus.Counter
	// These are constants but in tests.
	keepAlive, stallMax time.Duration
}

func newTails(o Options) *tails {
	metrics := promauto.With(o.Registerer)
	return &tails{
		places: semaphore.NewWeighted(int64(o.TailsMax)), turns: semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/4))),
		open:      metrics.NewGauge(prometheus.GaugeOpts{Name: "lakeward_tails", Help: "Tails that are open."}),
		records:   metrics.NewCounter(prometheus.CounterOpts{Name: "lakeward_tail_records_total", Help: "Records that tails have sent."}),
		keepAlive: tail.KeepAlive, stallMax: stallMax,
	}
}

// tailRoute keeps an EventSource trying. It gives up for good at any status but
// 200, and would at a server that is starting or stopping.
type tailRoute struct{ route }

func (rt tailRoute) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.Header.Get("Accept"), tail.ContentType) {
		rt.postpone = func(w http.ResponseWriter, err error) {
			beginEvents(w)
			_, _ = w.Write(appendStop([]byte(retryField), err)) // It fails only if the client has left.
		}
	}
	rt.route.ServeHTTP(w, r)
}

func beginEvents(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", tail.ContentType)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Accel-Buffering", "no") // for nginx
	w.WriteHeader(http.StatusOK)
}

func appendStop(dst []byte, err error) []byte {
	_, body := ownRefusal(statusOf(err), err)
	return tail.AppendEvent(dst, tail.StopEvent, body, nil)
}

// tailer is one tail. Its request's goroutine owns it.
type tailer struct {
	*call
	*tails
	consumer broker.Consumer
	decoder  tail.Decoder

	// at follows the last whole event that has been written to piece, and told the last id.
	at, told tail.Position
	until    int64
	// piece is what the next write sends. It is all that a client can make the server hold.
	piece     []byte
	lastWrite time.Time
	// begun is the part of a record's event that earlier pieces had.
	begun begun
	// forgetAt, unless 0, is the offset up to which the registry's refusals hold.
	forgetAt int64
}

func (d *Door) serveTail(c *call) (any, error) {
	t := &tailer{call: c, tails: d.tails, consumer: c.stream.Consumer()}
	if !t.places.TryAcquire(1) {
		return nil, fmt.Errorf("%w: it has %d tails, which is its limit; close one, or use a Kafka consumer", errBusy, d.options.TailsMax)
	}
	defer t.places.Release(1)
	start, err := t.locate()
	if err != nil {
		return nil, cmp.Or(d.stopped(), err)
	}
	t.open.Inc()
	defer t.open.Dec()
	if beginEvents(c.writer); c.Method == http.MethodHead {
		return nil, nil
	}
	t.decoder = d.options.Decoder(c.topic)
	t.piece = append(t.piece, retryField...)
	t.announce(tail.StartEvent, start)

	interrupted := make(chan struct{})
	uninterrupted := context.AfterFunc(c.Context(), func() {
		defer close(interrupted)
		_ = c.control.SetWriteDeadline(time.Now().Add(farewellWait))
	})
	err = t.follow()
	if !uninterrupted() {
		<-interrupted
	}
	// Within a record's event there is no room for another. The client drops that one.
	if err != nil && t.begun.sentBytes == 0 {
		_ = c.control.SetWriteDeadline(time.Now().Add(farewellWait))
		_ = t.write(appendStop(t.piece, cmp.Or(d.stopped(), err))) // The client may be why.
	}
	return nil, nil
}

// follow returns nil once the tail has reached its until.
func (t *tailer) follow() error {
	for {
		if t.at.Next >= t.until {
			t.announce(tail.EndEvent, map[string]int64{"offset": t.at.Next})
			return t.flush()
		}
		if err := t.await(); err != nil {
			return err
		}
		if err := t.sendLoad(); err != nil {
			return err
		}
	}
}

// await sends what is due, and waits a while for records.
func (t *tailer) await() error {
	switch {
	case t.begun.sentBytes > 0:
	case t.at.Next != t.told.Next:
		t.announce(tail.PositionEvent, map[string]int64{"offset": t.at.Next})
	case len(t.piece) == 0 && time.Since(t.lastWrite) >= t.keepAlive-recheckInterval:
		t.piece = append(t.piece, ": keep-alive\n\n"...)
	}
	if err := t.flush(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.Context(), min(recheckInterval, t.keepAlive))
	defer cancel()
	switch err := t.consumer.Wait(ctx, true, []consume.Position{{Topic: t.topic, Next: t.at.Next}}); {
	case ctx.Err() != nil:
		return t.Context().Err()
	case err == nil, errors.Is(err, broker.ErrForbidden):
		return err
	default: // The WAL has failed or is closing. The tail can go on once the server is back.
		return fmt.Errorf("%w: %w", errBusy, err)
	}
}

func (t *tailer) announce(name string, data any) {
	t.piece, t.told = tail.AppendEvent(t.piece, name, data, &t.at), t.at
}

func (t *tailer) flush() error {
	if len(t.piece) == 0 {
		return nil
	}
	// The order matters: the end of the context shortens the deadline, and must have the last word.
	_ = t.control.SetWriteDeadline(time.Now().Add(t.stallMax))
	if err := t.Context().Err(); err != nil {
		return err
	}
	err := t.write(t.piece)
	t.piece, t.lastWrite = t.piece[:0], time.Now()
	return err
}

func (t *tailer) write(text []byte) error {
	_, err := t.writer.Write(text)
	return errors.Join(err, t.control.Flush())
}

// resolve asks for the schemas that the records below an offset lack.
func (t *tailer) resolve(end int64) error {
	if err := t.flush(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.Context(), resolveWait)
	defer cancel()
	if err := t.decoder.Resolve(ctx); err != nil {
		return fmt.Errorf("%w: it is waiting for the schema registry: %w", errBusy, err)
	}
	t.forgetAt = cmp.Or(t.forgetAt, end)
	return nil
}

package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"lakeward/broker"
	"lakeward/internal/auth"
)

const (
	// budgetWait is how long a request waits for memory, its rate or the disk.
	budgetWait = 5 * time.Second
	// answerWait bounds the work on a request whose body has arrived.
	answerWait = 20 * time.Second
	// stallMax is how long a body may go without a byte.
	stallMax = 10 * time.Second
	// While others wait for its memory, a body has this long in all.
	wantedMax = 10 * time.Second
	// drainBytesMax bounds what is read of a refused body. A client that is still
	// writing when the connection closes never sees why.
	drainBytesMax = 100 << 20
)

// Progress is how far a topic's records have come towards their table.
type Progress struct {
	// State and Reason are those that /v1/tables reports.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// CommittedOffset is an offset below which all records are committed.
	CommittedOffset int64 `json:"committed_offset"`
}

// Options is what the door needs. Both functions are called concurrently.
type Options struct {
	// Broker returns the broker, or why it is not ready.
	Broker func() (*broker.Broker, error)
	// Progress is called only after Broker has succeeded.
	Progress func(topic string) Progress
}

type door struct{ Options }

// Mount adds the door's routes.
func Mount(mux *http.ServeMux, o Options) {
	d := door{o}
	mux.Handle("GET /v1/topics/{topic}/cursors", d.route(d.listCursors))
	mux.Handle("POST /v1/topics/{topic}/cursors", d.route(d.openCursors))
	mux.Handle("DELETE /v1/topics/{topic}/cursors", d.route(forgetCursors))
	mux.Handle("POST /v1/topics/{topic}/batches", d.route(storeBatch))
}

// call is one request, which is a stream of its own.
type call struct {
	*http.Request
	topic   string
	stream  *broker.Stream
	control *http.ResponseController
}

var (
	errNotReady = errors.New("the server is not ready")
	errRequest  = errors.New("invalid request")
	errBody     = errors.New("the request's body did not arrive in time; send it again")
)

func (d door) route(serve func(call) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		var body any
		b, err := d.Broker()
		if err != nil {
			err = fmt.Errorf("%w: %w", errNotReady, err)
		} else {
			body, err = serve(call{r, r.PathValue("topic"), b.NewStream(auth.FromContext(r.Context())), control})
		}
		code := http.StatusOK
		if err != nil {
			code, body = statusOf(err), map[string]string{"error": err.Error()}
			if verdict, ok := errors.AsType[*broker.BadRecordsError](err); ok {
				code, body = http.StatusUnprocessableEntity, map[string]any{"error": err.Error(), "records": verdict.Records}
			}
			if !errors.Is(err, errBody) {
				_, _ = io.CopyN(io.Discard, r.Body, drainBytesMax)
			}
		}
		w.Header().Set("Content-Type", "application/json")
		// These fail only if the client has left.
		_ = control.SetWriteDeadline(time.Now().Add(stallMax))
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(body)
	}
}

var statuses = []struct {
	code int
	errs []error
}{
	{http.StatusForbidden, []error{broker.ErrForbidden}},
	{http.StatusConflict, []error{broker.ErrCursorMoved}},
	{http.StatusRequestEntityTooLarge, []error{broker.ErrTooLarge}},
	{http.StatusServiceUnavailable, []error{errNotReady, errBody, broker.ErrOverloaded, broker.ErrTopicUnavailable, broker.ErrOutcomeUnknown}},
}

// statusOf answers 503 to all that may succeed if it is sent again.
func statusOf(err error) int {
	for _, status := range statuses {
		for _, known := range status.errs {
			if errors.Is(err, known) {
				return status.code
			}
		}
	}
	return http.StatusBadRequest
}

func (c call) bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.Context(), answerWait)
}

// readBody reserves the memory for a writer's body, and then reads it.
func (c call) readBody(bytesMax int64) (*broker.Lease, []byte, error) {
	switch err := c.stream.Principal().Check(auth.Write, c.topic); {
	case err != nil:
		return nil, nil, err
	case c.ContentLength < 0:
		return nil, nil, fmt.Errorf("%w: it needs a Content-Length", errRequest)
	case c.ContentLength > bytesMax:
		return nil, nil, fmt.Errorf("%w: the body has %d bytes and the limit is %d", broker.ErrTooLarge, c.ContentLength, bytesMax)
	}
	lease, err := c.stream.Reserve(c.Context(), time.Now().Add(budgetWait), int(c.ContentLength))
	if err != nil {
		return nil, nil, err
	}
	data, err := lease.Fill(&watchedBody{c, lease, time.Now()}, int(c.ContentLength))
	if err != nil {
		lease.Release()
		return nil, nil, errBody
	}
	// A read deadline that passes would end the request's context.
	_ = c.control.SetReadDeadline(time.Time{})
	return lease, data, nil
}

// watchedBody lets a slow link take its time, unless that holds others up.
type watchedBody struct {
	call    call
	lease   *broker.Lease
	started time.Time
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if b.lease.Wanted() && time.Since(b.started) > wantedMax {
		return 0, errBody
	}
	_ = b.call.control.SetReadDeadline(time.Now().Add(stallMax)) // Without it the server's own applies.
	return b.call.Body.Read(p)
}

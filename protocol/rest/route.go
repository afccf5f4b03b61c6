package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"lakeward/internal/auth"
)

// route serves one kind of request, and answers in its protocol's shape.
type route struct {
	door *Door
	// contentType is that of its answers, unless it is JSON's own or serve sets another.
	contentType string
	// refusal gives an error's status and body. It is told the status that our own routes give.
	refusal func(status int, err error) (int, any)
	// serve returns the body of a 200, or nothing if it has written its answer.
	serve func(*call) (any, error)
	// postpone, if set, answers in place of a 503.
	postpone func(http.ResponseWriter, error)
}

func (rt route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(rt.door.stopping, cancel)()
	c := &call{Request: r.WithContext(ctx), refusals: rt.door.refusals, writer: w, control: http.NewResponseController(w), topic: r.PathValue("topic")}
	// Otherwise the server would read the rest of the body, unwatched, before it answers.
	_ = c.control.EnableFullDuplex()
	c.dismissed = w.Header().Get("Connection") == "close"
	// What is left of a body must never be taken for the next request.
	w.Header().Set("Connection", "close")
	c.body = watch(rt.door.stopping, c, rt.door.options.Crowded)
	defer c.body.finish()

	body, err := rt.run(c)
	// The end of a streamed answer needs it too. This and Flush fail only if the client has left.
	_ = c.control.SetWriteDeadline(time.Now().Add(stallMax))
	if body == nil && err == nil {
		return
	}
	if c.body.ended() {
		c.spareConnection()
	}
	if err != nil {
		c.countRefusal(err)
		if rt.postpone != nil && statusOf(err) == http.StatusServiceUnavailable {
			rt.postpone(w, err)
		} else {
			rt.Refuse(w, statusOf(err), err)
		}
	} else {
		rt.answer(w, http.StatusOK, body)
	}
	if !c.body.ended() {
		_ = c.control.Flush()
	}
}

func (rt route) run(c *call) (_ any, err error) {
	if c.broker, err = rt.door.options.Broker(); err != nil {
		return nil, fmt.Errorf("%w: %w", errNotReady, err)
	}
	if err := rt.door.enter(); err != nil {
		return nil, err
	}
	defer rt.door.leave()
	connection := connectionOf(c.Context())
	c.stream = connection.borrow(c.broker, auth.FromContext(c.Context()))
	defer connection.stream.Store(c.stream)
	body, err := rt.serve(c)
	if err != nil && c.Method == http.MethodPost {
		c.stream.NoteRefusal(c.topic, c.client(), err)
	}
	return body, err
}

// Refuse also serves the gate that stands before the routes.
func (rt route) Refuse(w http.ResponseWriter, status int, err error) {
	adviseRetry(w, status)
	if errors.Is(err, errEncoding) {
		w.Header().Set("Accept-Encoding", "gzip, zstd")
	}
	status, body := rt.refusal(status, err)
	rt.answer(w, status, body)
}

func adviseRetry(w http.ResponseWriter, status int) {
	if status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
}

// answer states its length, so that the client has all of it while its body is drained.
func (rt route) answer(w http.ResponseWriter, status int, body any) {
	text, err := json.Marshal(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), rt.contentType, "application/json"))
	header.Set("Content-Length", strconv.Itoa(len(text)+1))
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // It fails only if the client has left.
}

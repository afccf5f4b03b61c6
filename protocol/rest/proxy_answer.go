package rest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// lastWait is how long a stopping server waits for a client to read the rest of its answer.
const lastWait = time.Second

// answerWriter lets a long answer take its time while its client keeps reading, but
// not hold up a shutdown. One goroutine uses it at a time.
type answerWriter struct {
	call   *call
	cutOff func() time.Time
}

func newAnswerWriter(c *call, contentType string) *answerWriter {
	c.writer.Header().Set("Content-Type", contentType)
	c.spareConnection() // See closeAfterwards.
	return &answerWriter{c, sync.OnceValue(func() time.Time { return time.Now().Add(lastWait) })}
}

// limit sets the deadline of one write. That fails only for a closed connection.
func (w *answerWriter) limit() (done func() bool) {
	_ = w.call.control.SetWriteDeadline(time.Now().Add(stallMax))
	return context.AfterFunc(w.call.Context(), func() { _ = w.call.control.SetWriteDeadline(w.cutOff()) })
}

func (w *answerWriter) Write(p []byte) (int, error) {
	defer w.limit()()
	return w.call.writer.Write(p)
}

func (w *answerWriter) flush() error {
	defer w.limit()()
	return w.call.control.Flush()
}

// closeAfterwards keeps the unread rest of a body from passing for the next request.
// Once the headers are sent, a body beyond its limit is net/http's one way to ask for that.
func (w *answerWriter) closeAfterwards() {
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(w.call.writer, io.NopCloser(strings.NewReader(" ")), 0))
}

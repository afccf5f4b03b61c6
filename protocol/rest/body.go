package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"lakeward/broker"
)

const (
	// stallMax is how long a body may go without a byte, and an answer without being read.
	stallMax = 30 * time.Second
	// While others wait for its memory or its connection, a client is dropped after
	// slowPeriodsMax periods in a row with fewer than periodBytesMin.
	period         = 400 * time.Millisecond
	periodBytesMin = 8 << 10
	slowPeriodsMax = 2

	// These bound what is read of a refused body. A client that is still writing
	// when the connection closes may never see why.
	drainBytesMax = 100 << 20
	drainTimeMax  = 10 * time.Second
)

var (
	errStalled = fmt.Errorf("%w: it stalled; send it again", errBody)
	errSlow    = fmt.Errorf("%w: it came too slowly while others waited; send it again", errBody)
)

// watchedBody lets a slow link take its time, unless that holds others up. One
// goroutine reads it at a time.
//
// net/http cannot go on reading after a deadline has passed, so a timer judges
// each period that is spent in Read, and sets a deadline only to end the body.
type watchedBody struct {
	call          *call
	crowded       func() bool
	stopInterrupt func() bool

	mu    sync.Mutex
	timer *time.Timer // nil until the first Read
	// err is io.EOF after the last byte, or why the body was ended.
	err               error
	reading, finished bool
	lease             *broker.Lease
	silence, patience time.Duration
	periodBytes       int
	slowPeriods       int
}

func watch(stopping context.Context, c *call, crowded func() bool) *watchedBody {
	b := &watchedBody{call: c, crowded: crowded, patience: stallMax}
	// The server's own deadline would cut a long upload short. It fails only for a closed connection.
	_ = c.control.SetReadDeadline(time.Time{})
	if c.ContentLength == 0 {
		b.err = io.EOF
	}
	// Not the call's context: that also ends when the client hangs up, which the read itself reports.
	b.stopInterrupt = context.AfterFunc(stopping, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.interrupt(errStopping)
	})
	return b
}

// hold names the memory that waits for the body, or nil.
func (b *watchedBody) hold(lease *broker.Lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lease, b.slowPeriods = lease, 0
}

// rest allows a longer silence than stallMax before the next byte.
func (b *watchedBody) rest(silence time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.patience = silence
}

// ended reports whether the last byte has been read.
func (b *watchedBody) ended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return errors.Is(b.err, io.EOF)
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	if b.timer == nil {
		b.timer = time.AfterFunc(period, b.endPeriod)
	}
	b.reading = true
	b.mu.Unlock()
	n, err := b.call.Body.Read(p)
	b.mu.Lock()
	b.reading = false
	if b.periodBytes += n; n > 0 {
		b.silence, b.patience = 0, stallMax
	}
	if b.err == nil && errors.Is(err, io.EOF) {
		b.err = io.EOF
	} else if b.err == nil && err != nil {
		b.err = fmt.Errorf("%w: %s", errBody, err.Error())
	}
	return n, b.err
}

func (b *watchedBody) endPeriod() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil || b.finished {
		return
	}
	b.timer.Reset(period)
	if b.slowPeriods++; !b.reading || b.periodBytes >= periodBytesMin {
		b.slowPeriods = 0
	}
	// Outside Read the wait is the server's, and the lease is in its reader's hands.
	if b.periodBytes = 0; !b.reading {
		return
	}
	if b.silence += period; b.silence > b.patience {
		b.interrupt(errStalled)
	} else if b.slowPeriods >= slowPeriodsMax && (b.lease.Wanted() || b.crowded != nil && b.crowded()) {
		b.interrupt(errSlow)
	}
}

// interrupt requires mu.
func (b *watchedBody) interrupt(cause error) {
	if b.err == nil && !b.finished {
		b.err = cause
		_ = b.call.control.SetReadDeadline(time.Now())
	}
}

// finish follows the answer. It drains what is on its way, and leaves the server nothing to wait for.
func (b *watchedBody) finish() {
	b.mu.Lock()
	unasked := b.timer == nil && strings.EqualFold(b.call.Header.Get("Expect"), "100-continue")
	drains := b.err == nil && !unasked && b.call.Body != http.NoBody
	if drains {
		_ = b.call.control.SetReadDeadline(time.Now().Add(drainTimeMax))
	}
	b.lease = nil
	b.mu.Unlock()
	if drains {
		_, _ = io.CopyN(io.Discard, b, drainBytesMax)
	}

	b.stopInterrupt()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.interrupt(errStalled)
	if b.finished = true; b.timer != nil {
		b.timer.Stop()
	}
}

package rest

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"lakeward/broker"
)

// unansweredMax is how many records a stream reads ahead of its answers.
const unansweredMax = 4 * groupRecordsMax

// reportGroup is consecutive reports. Those without an error are of the ack's one batch.
type reportGroup struct {
	reports  []*deliveryReport
	ack      *broker.Ack
	deadline time.Time
}

// reporter writes a stream's answer. It takes every group, even once its client has
// left, and each of its waits has a deadline, so the stream's reader never hangs on it.
type reporter struct {
	call       *call
	out        *answerWriter
	groups     chan reportGroup
	unanswered *semaphore.Weighted
	failed     atomic.Pointer[error]
}

func newReporter(c *call) *reporter {
	r := &reporter{
		call: c, out: newAnswerWriter(c, "application/json"),
		groups: make(chan reportGroup, groupRecordsMax), unanswered: semaphore.NewWeighted(unansweredMax),
	}
	if c.ContentLength < 0 {
		// Some clients write no record before they have seen the answer begin.
		if strings.EqualFold(c.Header.Get("Expect"), "100-continue") {
			c.writer.WriteHeader(http.StatusContinue)
		}
		c.writer.WriteHeader(http.StatusOK)
		r.flush()
	}
	return r
}

func (r *reporter) add(g reportGroup) {
	_ = r.unanswered.Acquire(context.Background(), int64(len(g.reports))) // Only a context makes it fail.
	r.groups <- g
}

// failure returns why the client can no longer be answered.
func (r *reporter) failure() error {
	if err := r.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// run ends when groups is closed.
func (r *reporter) run() {
	mayBeAlone := r.call.ContentLength >= 0
	for g := range r.groups {
		g.settle()
		if first := g.reports[0]; mayBeAlone && len(g.reports) == 1 && first.err != nil {
			// A client that sends one record may look at nothing but the status.
			next, more := <-r.groups
			if !more {
				status, _ := refusalV3(statusOf(first.err), first.err)
				adviseRetry(r.call.writer, status)
				r.call.writer.WriteHeader(status)
			}
			next.settle()
			g.reports = append(g.reports, next.reports...)
		}
		mayBeAlone = false
		r.write(g.reports)
		r.unanswered.Release(int64(len(g.reports)))
		if len(r.groups) == 0 && !r.call.body.ended() {
			r.flush()
		}
	}
}

// settle waits for the sync.
func (g reportGroup) settle() {
	if g.ack == nil {
		return
	}
	result := g.ack.Wait(g.deadline)[0]
	for _, report := range g.reports {
		if report.err == nil {
			report.Offset, report.err = result.Offset, result.Err
			result.Offset++
		}
	}
}

func (r *reporter) write(reports []*deliveryReport) {
	for _, report := range reports {
		if report.err != nil {
			r.call.countRefusal(report.err)
		}
	}
	if r.failure() != nil {
		return
	}
	var text []byte
	for _, report := range reports {
		var body any = report
		if report.Code, report.Cluster, report.Topic = http.StatusOK, r.call.broker.ID(), r.call.topic; report.err != nil {
			_, body = refusalV3(statusOf(report.err), report.err)
		}
		line, _ := json.Marshal(body) // It has only numbers and strings.
		text = append(append(text, line...), "\r\n"...)
	}
	if _, err := r.out.Write(text); err != nil {
		r.failed.Store(&err)
	}
}

func (r *reporter) flush() {
	if err := r.out.flush(); err != nil {
		r.failed.Store(&err)
	}
}

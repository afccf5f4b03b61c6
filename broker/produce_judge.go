package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"lakeward/broker/internal/admission"
	"lakeward/internal/entry"
)

const (
	// A request's answer names at most this many bad records, and one more for each batch.
	requestBadRecordsMax = 1000
	// judgeWaitFloor is the time for a verdict even if the request's deadline is nearer.
	judgeWaitFloor = time.Second
	judgeInterval  = 250 * time.Millisecond
)

// BadRecord is a record that would be rescued or rejected.
type BadRecord struct {
	// Index is its place in its batch, from 0.
	Index  int    `json:"index"`
	Reason string `json:"reason"`
}

// BadRecordsError refuses a batch for what its records hold. It matches ErrInvalid.
type BadRecordsError struct {
	Topic string
	// Records has the first of the bad records, in ascending order.
	Records []BadRecord
	// bad counts all of them, and count the batch's records.
	bad, count int
}

// Error names the first few records, for clients that are shown nothing else.
func (e *BadRecordsError) Error() string {
	const shownMax = 3
	var text strings.Builder
	fmt.Fprintf(&text, "topic %q has on_bad_record: refuse, and %d of the batch's %d records would be rescued or rejected, so none was stored", e.Topic, e.bad, e.count)
	for _, r := range e.Records[:min(len(e.Records), shownMax)] {
		fmt.Fprintf(&text, "; record %d: %s", r.Index, r.Reason)
	}
	return text.String()
}

// Unwrap returns ErrInvalid.
func (e *BadRecordsError) Unwrap() error { return ErrInvalid }

func isVerdict(err error) bool {
	_, is := errors.AsType[*BadRecordsError](err)
	return is
}

// yields says that a batch's refusal gives way to what the sequencer finds: it may be
// stored already, and the sender must not hear that it is not.
func yields(err error) bool { return err == nil || errors.Is(err, ErrOverloaded) || isVerdict(err) }

// judgeBatches has the batches decoded whose topics refuse bad records.
func (s *Stream) judgeBatches(ctx context.Context, r *Request, items []item) {
	o := &s.broker.options
	if o.Judge == nil || !r.Partial && anyRefused(items) {
		return
	}
	room := requestBadRecordsMax
	var topic string
	var refuses bool
	for i := range items {
		it := &items[i]
		if it.Err != nil {
			continue
		}
		if it.topic != topic {
			topic, refuses = it.topic, o.Settings(it.topic).RefuseBadRecords
		}
		if !refuses {
			continue
		}
		verdict := &BadRecordsError{Topic: topic, count: it.batch.Count}
		e := entry.Entry{Header: s.header, Batch: r.Batches[i].Data}
		e.Client, e.Partition, e.InflatedBytes, e.Reading = r.Client, r.Batches[i].Partition, it.inflatedBytes, r.Batches[i].Reading
		if err := s.judge(ctx, r, e, verdict, room); err != nil {
			it.Err = &admission.Refusal{Reason: "unjudged", Message: fmt.Sprintf("topic %q has on_bad_record: refuse, and the batch cannot be checked now; send it again: %v", topic, err)}
			if !r.Partial {
				return
			}
		} else if verdict.bad > 0 {
			it.Err, room = verdict, room-len(verdict.Records)
		}
	}
}

// judge tries until the request's deadline, since some clients give up after a few quick refusals.
// The first try is short, so that a lake which hangs holds only parked memory.
func (s *Stream) judge(ctx context.Context, r *Request, e entry.Entry, verdict *BadRecordsError, room int) error {
	for wait := judgeWaitFloor; ; wait = max(time.Until(r.Deadline), judgeWaitFloor) {
		verdict.Records = nil
		attempt, cancel := context.WithTimeout(ctx, wait)
		bad, err := s.broker.options.Judge(attempt, verdict.Topic, e, func(index int, reason string) {
			if len(verdict.Records) < max(room, 1) {
				verdict.Records = append(verdict.Records, BadRecord{index, reason})
			}
		})
		cancel()
		if verdict.bad = bad; err == nil || time.Until(r.Deadline) < judgeInterval || !r.Lease.Park() {
			return err
		}
		select {
		case <-time.After(judgeInterval):
		case <-ctx.Done():
			return err
		}
	}
}

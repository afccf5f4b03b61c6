package rest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/entry"
	"lakeward/protocol/rest/internal/rawjson"
)

const (
	// streamBufferBytes is all that a stream holds without a lease. Larger records get one.
	streamBufferBytes = 32 << 10
	// streamIdleMax is how long a stream may be silent.
	streamIdleMax = 2 * time.Minute
	// rateWait is long, since a stream that is held back need not be refused.
	rateWait = time.Hour
	// A group of records ends at either of these, or where its client pauses.
	groupRecordsMax = 128
	groupBytesMax   = 1 << 20
)

// recordStream reads a v3 request's records and stores them in groups, while a
// reporter answers the earlier ones. Every object that has ended gets one report, in
// order. Whatever ends the stream early gets one more, and nothing after it is stored.
type recordStream struct {
	parserV3
	reporter *reporter
	splitter rawjson.Splitter
	// skipped is why the current object's bytes are being thrown away.
	skipped error

	// The group being gathered: a report for each object, and a record for each good one.
	reports   []*deliveryReport
	records   []recordV3
	sizeBytes int
}

func (p *proxy) produceV3(c *call) (any, error) {
	if err := c.stream.Principal().Check(auth.Write, c.topic); err != nil {
		return nil, err
	}
	if encoding := c.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, proxyErrorf(http.StatusUnsupportedMediaType, "this route takes no Content-Encoding, and it is %.40q; send the records as they are", encoding)
	}
	if c.ContentLength == 0 {
		return nil, proxyErrorf(http.StatusUnprocessableEntity, `the body is empty; send JSON like {"value":{"type":"JSON","data":{"id":1}}}`)
	}
	s := recordStream{parserV3: parserV3{workspace{call: c}, p, map[bool]lookup{}}, reporter: newReporter(c)}
	var answering sync.WaitGroup
	answering.Go(s.reporter.run)
	defer func() {
		close(s.reporter.groups)
		if answering.Wait(); !c.body.ended() {
			s.reporter.out.closeAfterwards()
		}
	}()
	defer func() { s.handOver().Release() }()
	if err := s.read(); err != nil {
		s.reports = append(s.reports, &deliveryReport{err: fmt.Errorf("the stream ends here: %w", err)})
		s.flush()
	}
	return nil, nil
}

func (s *recordStream) read() error {
	c, size := s.call, int64(streamBufferBytes)
	if c.ContentLength > 0 {
		size = min(size, c.ContentLength+1)
	}
	own := make([]byte, 0, size)
	for text := own; ; {
		if len(text) == cap(text) {
			if text, s.skipped = s.enlarge(text); s.skipped != nil {
				s.splitter.Forget()
				s.handOver().Release()
				text = own
			}
			c.body.hold(s.lease)
		}
		if s.lease == nil {
			c.body.rest(streamIdleMax)
		}
		n, ended := c.body.Read(text[len(text):min(cap(text), len(text)+cap(own))])
		if err := s.mayGoOn(n, ended); err != nil {
			return err
		}
		if text = text[:len(text)+n]; s.lease != nil {
			text = s.finishLarge(text, own)
		}
		rest, err := s.split(text)
		switch {
		case err != nil:
			return err
		case errors.Is(ended, io.EOF) && (len(rest) > 0 || s.splitter.Within()):
			return errors.New("the last record is not whole; check its brackets and quotes")
		case errors.Is(ended, io.EOF):
			return nil
		case ended != nil:
			return ended
		case s.skipped != nil:
			s.splitter.Forget()
			text = own
		case len(rest) < len(text):
			text = own[:copy(own[:cap(own)], rest)]
		}
	}
}

// enlarge makes room for more of a record that fills its buffer.
func (s *recordStream) enlarge(text []byte) ([]byte, error) {
	if len(text) >= bodyBytesMax {
		return nil, fmt.Errorf("%w: the record has more than %d bytes", broker.ErrTooLarge, bodyBytesMax)
	}
	size := min(4*len(text), bodyBytesMax)
	var err error
	if s.lease == nil {
		err = s.take(size)
	} else {
		// A client can take long over a record, so a large one belongs in the share for those.
		s.spareBytes, err = size, s.lease.Resize(s.call.Context(), time.Now().Add(budgetWait), size)
	}
	if err != nil {
		return nil, err
	}
	return append(make([]byte, 0, size), text...), nil
}

// finishLarge stores the record in a leased buffer, if that is whole, and returns the rest of
// text. It leaves the buffer first, since a wait for the client to read may outlast the lease.
func (s *recordStream) finishLarge(text, own []byte) []byte {
	object, rest, _ := s.splitter.Next(text) // It fails only between objects.
	if object == nil {
		return text
	}
	s.call.body.hold(nil)
	s.add(object)
	own = append(own, rest...)
	s.flush()
	return own
}

// mayGoOn waits for the principal's rate, and notices what has changed since the stream began.
func (s *recordStream) mayGoOn(size int, ended error) error {
	ctx, principal := s.call.Context(), s.call.stream.Principal()
	var throttled error
	if s.lease != nil || size == 0 {
		principal.Charge(size) // The next record waits instead, so that none does with leased memory.
	} else {
		throttled = principal.Throttle(ctx, time.Now().Add(rateWait), size)
	}
	if err := principal.Valid(); err != nil {
		return proxyErrorf(codeUnauthenticated, "%v", err)
	}
	if ctx.Err() != nil && (throttled != nil || ended == nil) {
		return errStopping
	}
	return cmp.Or(throttled, s.reporter.failure(), principal.Check(auth.Write, s.call.topic))
}

// split stores the whole objects in text, and returns what follows them.
func (s *recordStream) split(text []byte) ([]byte, error) {
	defer s.flush()
	for {
		object, rest, err := s.splitter.Next(text)
		if err != nil {
			return nil, fmt.Errorf("the body: %w", err)
		} else if object == nil {
			return rest, nil
		}
		s.add(object)
		text = rest
	}
}

func (s *recordStream) add(object []byte) {
	var record recordV3
	err := s.skipped
	if s.skipped = nil; err == nil {
		record, err = s.parse(object)
	}
	size := len(object) + len(record.key) + len(record.value)
	// A batch has one partition, and a record that may be too large must not take others with it.
	if err == nil && len(s.records) > 0 && (s.records[0].report.Partition != record.report.Partition || s.sizeBytes+size > groupBytesMax) {
		s.flush()
		err = s.take(size) // Its memory went with the group's.
	}
	if err != nil {
		s.reports = append(s.reports, &deliveryReport{err: err})
	} else {
		s.records, s.reports, s.sizeBytes = append(s.records, record), append(s.reports, record.report), s.sizeBytes+size
	}
	if len(s.reports) == groupRecordsMax {
		s.flush()
	}
}

// flush stores the group and passes it to the reporter. It blocks while that is behind.
func (s *recordStream) flush() {
	if len(s.reports) == 0 {
		return
	}
	ack := s.store()
	s.handOver().Release()
	clear(s.records)
	clear(s.lookups) // Rights and a subject's latest version may change.
	s.reporter.add(reportGroup{s.reports, ack, time.Now().Add(answerWait)})
	s.reports, s.records, s.sizeBytes = nil, s.records[:0], 0
}

// store returns the outcome of all the records whose reports have no error afterwards.
func (s *recordStream) store() *broker.Ack {
	var builder entry.Builder
	defer builder.Release()
	for records := s.records; len(records) > 0; builder.Reset() {
		size := 0
		for _, r := range records {
			size += len(r.key) + len(r.value)
		}
		if size = entry.BatchBytes(len(records), size); s.lease == nil {
			if err := s.take(size); err != nil {
				for _, r := range records {
					r.report.err = err
				}
				return nil
			}
		}
		builder.Grow(size)
		for _, r := range records {
			builder.Add(r.timestampMillis, r.key, r.value, r.headers...)
		}
		c := s.call
		ack := c.stream.Produce(c.Context(), c.request(s.handOver(), broker.Batch{Topic: c.topic, Partition: records[0].report.Partition, Data: builder.Batch()}))
		verdict, ok := errors.AsType[*broker.BadRecordsError](ack.Refusal())
		if !ok || len(verdict.Records) == 0 {
			return ack
		}
		// The others go again, before any later record.
		for _, bad := range verdict.Records {
			records[bad.Index].report.err = proxyErrorf(http.StatusUnprocessableEntity, "topic %q refuses bad records: %s", c.topic, bad.Reason)
		}
		records = slices.DeleteFunc(records, func(r recordV3) bool { return r.report.err != nil })
	}
	return nil
}

package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"golang.org/x/sync/semaphore"

	"lakeward/internal/consume"
	"lakeward/internal/entry"
	"lakeward/wal"
)

const (
	// A span ends once its batches inflate to spanBytes, each counting as at least spanEntryBytes.
	spanBytes      = 4 << 20
	spanEntryBytes = 1 << 10
	// spanLanes is how many labels a span tells apart. Others share their lanes.
	spanLanes = 64
	// spansMax bounds the spans of all topics: 4 MiB, for 32 GiB of records.
	spansMax = 1 << 13
)

// timeSpan bounds the timestamps at some offsets. It stays true when batches go.
type timeSpan struct {
	from, to     int64
	latestMillis [spanLanes]int64
}

// timeIndex remembers what look-ups by time have read. Producers' timestamps come in
// any order and their batches' headers need not tell the truth, so the first look-up
// reads all records up to its answer, and producers pay nothing for it.
type timeIndex struct {
	// turn guards the rest. One look-up has it at a time, for one span.
	turn   *semaphore.Weighted
	topics map[string][]timeSpan // consecutive
	spans  int
}

// FindTimes answers queries about a topic in one pass. A record without a timestamp
// counts with its ingest time. If ctx ends first, the next call is spared what this
// one has read.
func (c Consumer) FindTimes(ctx context.Context, topic string, committed bool, queries []consume.TimeQuery) error {
	t, err := c.find(ctx, topic)
	if err != nil {
		return err
	}
	s := timeSearch{Consumer: c, topic: topic, open: map[int32][]*consume.TimeQuery{}}
	for i := range queries {
		q := &queries[i]
		if q.Offset, q.TimestampMillis, q.Err = -1, -1, checkLabel(t, q.Label); q.Err == nil {
			s.open[q.Label] = append(s.open[q.Label], q)
		}
	}
	for _, list := range s.open {
		slices.SortFunc(list, func(a, b *consume.TimeQuery) int { return cmp.Compare(a.AtMillis, b.AtMillis) })
	}
	defer func() { s.lease.Release() }()
	for s.limit = c.broker.bounds(topic).Limit(committed); len(s.open) > 0 && s.at < s.limit; {
		if err := s.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// timeSearch is one FindTimes.
type timeSearch struct {
	Consumer
	topic string
	// start is the topic's, which may lie within a batch.
	start, at, limit int64
	open             map[int32][]*consume.TimeQuery // by label, earliest first

	reader entry.Reader
	// lease covers the reader's buffer, for batches that inflate to leasedBytes.
	lease                    *ReadLease
	leasedBytes, neededBytes int
}

// step passes over the known spans that hold no answer, and reads the next one.
func (s *timeSearch) step(ctx context.Context) (err error) {
	if s.neededBytes > s.leasedBytes {
		s.lease.Release()
		s.reader, s.leasedBytes = entry.Reader{}, max(s.neededBytes, 2*s.leasedBytes)
		if s.lease, err = s.Reserve(ctx, s.leasedBytes); err != nil {
			return err
		}
	}
	index := &s.broker.readers.times
	if err := index.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer index.turn.Release(1)
	start := s.broker.bounds(s.topic).Start
	s.start, s.at = start, max(s.at, start)
	spans := index.kept(s.topic, start)
	for _, span := range spans[firstBeyond(spans, s.at):] {
		if s.at >= s.limit {
			return nil
		} else if s.mayAnswer(&span) {
			_, err := s.read(ctx, min(span.to, s.limit), nil)
			return err
		}
		s.at = span.to
	}
	span := timeSpan{from: s.at}
	whole, err := s.read(ctx, s.limit, &span)
	if span.to = s.at; whole && (len(spans) == 0 && span.from == start || len(spans) > 0 && spans[len(spans)-1].to == span.from) {
		index.add(s.topic, span)
	} else if s.neededBytes > s.leasedBytes {
		s.at = span.from // Once there is memory, the span is read whole.
	}
	return err
}

func (s *timeSearch) mayAnswer(span *timeSpan) bool {
	for label, queries := range s.open {
		lanes := span.latestMillis[:]
		if label != consume.AllLabels {
			lanes = lanes[label%spanLanes:][:1]
		}
		if slices.Max(lanes) >= queries[0].AtMillis {
			return true
		}
	}
	return false
}

// read answers what it can below an offset. Given a new span, it notes all labels'
// timestamps in it, and reports whether that is worth keeping.
func (s *timeSearch) read(ctx context.Context, to int64, span *timeSpan) (whole bool, err error) {
	scan := wal.Scan{Topic: s.topic, From: s.at, To: to, AheadBytes: spanBytes}
	if span == nil {
		scan.Wanted = func(_ int64, head []byte) bool {
			return s.open[entry.PartitionOf(head)] != nil || s.open[consume.AllLabels] != nil
		}
	}
	var readBytes int
	var readErr error
	var last int64
	next, err := s.broker.log.Scan(ctx, scan, func(found *wal.Scanned) bool {
		if last = found.Offset; found.Release {
			return true
		}
		var e entry.Entry
		if e, readErr = entry.Parse(found.Data); readErr != nil {
			return false
		}
		if described, _ := entry.Describe(e.Batch); described.Codec != entry.Uncompressed && e.InflatedBytes > s.leasedBytes {
			s.neededBytes = e.InflatedBytes
			return false
		}
		readErr = s.examine(found, e, span)
		readBytes += max(e.InflatedBytes, spanEntryBytes)
		return readErr == nil && len(s.open) > 0 && readBytes < spanBytes
	})
	switch {
	case readErr != nil:
		return false, fmt.Errorf("topic %q, offset %d: %w", s.topic, last, readErr)
	case s.neededBytes > s.leasedBytes:
		s.at = max(s.at, last)
		return false, nil
	case errors.Is(err, wal.ErrNotKept):
		return false, nil // The next step begins at the new start.
	}
	s.at = next
	return err == nil && next < to && len(s.open) > 0, err
}

func (s *timeSearch) examine(found *wal.Scanned, e entry.Entry, span *timeSpan) error {
	if err := s.reader.Reset(e); err != nil {
		return err
	}
	labels := [...]int32{e.Partition, consume.AllLabels}
	queries := [...][]*consume.TimeQuery{s.open[labels[0]], s.open[labels[1]]}
	var record entry.Record
	var latestMillis int64
	for offset := found.Offset; s.reader.Next(&record); offset++ {
		if offset < s.start {
			continue
		}
		millis := record.TimestampMillis
		if millis < 0 {
			millis = found.TimeMicros / 1000
		}
		latestMillis = max(latestMillis, millis)
		for i := range queries {
			for ; len(queries[i]) > 0 && queries[i][0].AtMillis <= millis; queries[i] = queries[i][1:] {
				queries[i][0].Offset, queries[i][0].TimestampMillis = offset, millis
			}
		}
	}
	for i, label := range labels {
		if len(queries[i]) > 0 {
			s.open[label] = queries[i]
		} else {
			delete(s.open, label)
		}
	}
	if span != nil {
		lane := &span.latestMillis[uint32(e.Partition)%spanLanes]
		*lane = max(*lane, latestMillis)
	}
	return s.reader.Err()
}

// kept forgets a topic's spans below its start, and returns the others.
func (x *timeIndex) kept(topic string, start int64) []timeSpan {
	spans := x.topics[topic]
	if gone := firstBeyond(spans, start); gone > 0 {
		spans, x.spans = slices.Clone(spans[gone:]), x.spans-gone
		x.topics[topic] = spans
	}
	return spans
}

// add makes room at the cost of other topics, whose spans may be long out of date.
func (x *timeIndex) add(topic string, span timeSpan) {
	for other, spans := range x.topics {
		if x.spans < spansMax {
			break
		} else if other != topic {
			x.spans -= len(spans)
			delete(x.topics, other)
		}
	}
	if x.spans < spansMax {
		x.topics[topic] = append(x.topics[topic], span)
		x.spans++
	}
}

func firstBeyond(spans []timeSpan, offset int64) int {
	return sort.Search(len(spans), func(i int) bool { return spans[i].to > offset })
}

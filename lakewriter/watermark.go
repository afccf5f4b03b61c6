package lakewriter

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/watermark"
)

// sampleBytesMax is the memory for a range's event times at which the range ends.
func (p *workerPool) sampleBytesMax() int64 { return p.chunkBytes / 8 }

// eventClock is the streams that were active in a table's last commit. The watermark
// itself is only ever read from the table's log, so losing this cannot make it fall.
type eventClock struct {
	// The streams hold for one source, up to an offset, and for one column.
	source, column string
	offset         int64
	streams        watermark.Streams
}

// watermarkHealth is what a table's status says of event time.
type watermarkHealth struct {
	at             time.Time
	heldBy, notice string
	// logged is the last notice in the log, where one that comes and goes is repeated only now and then.
	logged   string
	loggedAt time.Time
}

// eventColumn returns neither a column nor an error for a topic without an event time.
func (t *table) eventColumn(schema *delta.Type) (*watermark.Column, error) {
	path, err := config.ParseEventTime(t.settings.Watermark.EventTime)
	if path == nil || schema == nil {
		return nil, err
	}
	return watermark.Find(t.name, schema, path, t.settings.Timezone)
}

func (t *table) followsEventTime() bool {
	path, _ := config.ParseEventTime(t.settings.Watermark.EventTime) // The settings have been checked.
	return path != nil
}

// setClock begins a session. If the streams are not known, as after a restart, the
// slowest of them is in the log, and stands for them all until it has gone idle.
func (s *session) setClock() {
	column := s.settings.Watermark.EventTime
	if c := &s.clock; c.source != s.source || c.offset != s.start || c.column != column {
		*c = eventClock{source: s.source, column: column, offset: s.start}
		if hold, ok := s.snapshot.Holds()[s.source]; ok {
			c.streams.Note(uuid.Nil, hold.Slowest.UnixMilli(), hold.Committed.UnixMilli())
		}
	}
	s.showWatermark(nil)
}

// timing returns what a range's commit says of event time, or nil. streams are those that
// are active at its end; without any, it counts its late rows and moves nothing.
func (s *session) timing(sample *watermark.Sample, streams watermark.Streams) func() delta.Timing {
	if !s.followsEventTime() {
		return nil
	}
	return func() delta.Timing {
		timing := delta.Timing{FutureRows: sample.Future}
		if before := s.snapshot.Watermark(); !before.IsZero() {
			timing.LateRows = sample.Before(before.UnixMilli())
		}
		if _, reached, ok := streams.Slowest(); ok && sample.Ingested != 0 { // Without a column, nothing was sampled.
			timing.Slowest = time.UnixMilli(reached)
			slowest, _ := s.slowestOfAll(timing.Slowest, sample)
			timing.Watermark = slowest.Add(-s.settings.Watermark.AllowedLateness)
		}
		return timing
	}
}

// slowestOfAll holds our slowest stream against those of the table's other active sources.
func (s *session) slowestOfAll(ours time.Time, sample *watermark.Sample) (slowest time.Time, isOurs bool) {
	// What another source hears shows only in its next commit.
	activeSince := time.UnixMilli(sample.Ingested).Add(-s.settings.Watermark.IdleAfter).Add(-s.stretched(s.settings.CommitInterval))
	slowest = ours
	for source, hold := range s.snapshot.Holds() {
		if source != s.source && !hold.Committed.Before(activeSince) && hold.Slowest.Before(slowest) {
			slowest = hold.Slowest
		}
	}
	return slowest, slowest.Equal(ours)
}

// showWatermark brings the status and the metrics up to the session's snapshot. last is
// the sample of the commit that led there, if the session made it.
func (s *session) showWatermark(last *watermark.Sample) {
	var now watermarkHealth
	if s.followsEventTime() {
		now = watermarkHealth{at: s.snapshot.Watermark(), heldBy: s.holder(last), notice: s.watermarkNotice(last)}
		s.metrics.countTiming(s.name, 0, 0)
	}
	if now.at.IsZero() {
		s.metrics.watermark.DeleteLabelValues(s.name)
	} else {
		s.metrics.watermark.WithLabelValues(s.name).Set(float64(now.at.UnixMilli()) / 1000)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.health.watermark
	now.logged, now.loggedAt = before.logged, before.loggedAt
	if now.notice != "" && now.notice != before.notice && (now.notice != now.logged || time.Since(now.loggedAt) >= reportEvery) {
		now.logged, now.loggedAt = now.notice, time.Now()
		s.logger.Warn("rows are stored, but do not move the watermark", "reason", now.notice)
	}
	s.health.watermark = now
}

// holder names the slowest active stream, unless it is another source's or from before a restart.
func (s *session) holder(last *watermark.Sample) string {
	id, reached, ok := s.clock.streams.Slowest()
	if !ok || id == uuid.Nil || last == nil {
		return ""
	}
	if _, isOurs := s.slowestOfAll(time.UnixMilli(reached), last); !isOurs {
		return ""
	}
	return id.String()
}

func (s *session) watermarkNotice(last *watermark.Sample) string {
	if _, err := s.eventColumn(s.snapshot.Schema()); err != nil {
		return "event_time: " + err.Error()
	}
	if last != nil && last.Future > 0 && last.Future == last.Rows {
		return fmt.Sprintf("event_time: all values of %s in the last commit were over %.0f minutes in the future; check the senders' clocks and the timezone setting",
			s.settings.Watermark.EventTime, watermark.SkewMax.Minutes())
	}
	return ""
}

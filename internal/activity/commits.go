package activity

import (
	"slices"
	"time"
)

const (
	commitsMax    = 10
	rejectionsMax = 8
	// messageBytesMax bounds the reason for a rejection or a refusal.
	messageBytesMax = 500
	valueBytesMax   = 200
	// valueAgeMax keeps a record that has been erased from its table from being shown for long.
	valueAgeMax = time.Hour
)

// Samples are the first rejected records of a range, one for each reason.
type Samples []Rejection

// Note costs a few comparisons unless it keeps the record.
func (s *Samples) Note(offset int64, reason string, value []byte) {
	if len(*s) == rejectionsMax {
		return
	}
	if len(reason) > messageBytesMax {
		reason = Clip(reason, messageBytesMax)
	}
	if !hasReason(*s, reason) {
		start := string(value[:min(len(value), valueBytesMax+1)])
		*s = append(*s, Rejection{Offset: offset, Reason: reason, Value: Clip(start, valueBytesMax), SizeBytes: len(value)})
	}
}

// Add takes in those of a later part of the range.
func (s *Samples) Add(more Samples) {
	for _, r := range more {
		if len(*s) < rejectionsMax && !hasReason(*s, r.Reason) {
			*s = append(*s, r)
		}
	}
}

// Commits remembers one table's. The zero value is ready. It is not safe for concurrent use.
type Commits struct {
	committed, rejected, lag Series
	lastRow, lastRejected    time.Time
	rejectedRecords          int64
	recent                   []Commit
	rejections               []Rejection
}

// Note takes a commit that has landed.
func (c *Commits) Note(commit Commit, samples Samples) {
	c.committed.Add(commit.Time, float32(commit.Rows))
	c.rejected.Add(commit.Time, float32(commit.Rejected))
	c.lag.Raise(commit.Time, max(commit.LagSeconds, 0.001)) // Zero stands for no commit.
	c.recent = slices.Insert(c.recent[:min(len(c.recent), commitsMax-1)], 0, commit)
	if commit.Rows > 0 {
		c.lastRow = commit.Time
	}
	if commit.Rejected > 0 {
		for i := range samples {
			samples[i].Time = commit.Time
		}
		c.rejectedRecords += int64(commit.Rejected)
		c.lastRejected, c.rejections = commit.Time, withRejections(c.rejections, samples)
	}
}

// Rejected returns how many records were rejected in all, and the latest reason.
func (c *Commits) Rejected() (records int64, reason string) {
	if len(c.rejections) > 0 {
		reason = c.rejections[0].Reason
	}
	return c.rejectedRecords, reason
}

// Report shares no memory with c.
func (c *Commits) Report(q Query) Output {
	for i := range c.rejections {
		if q.Now.Sub(c.rejections[i].Time) > valueAgeMax {
			c.rejections[i].Value = ""
		}
	}
	o := Output{LastRow: c.lastRow, LastRejected: c.lastRejected}
	if q.Table == "" {
		if len(c.rejections) > 0 {
			o.Rejections = []Rejection{{Time: c.rejections[0].Time, Reason: c.rejections[0].Reason}}
		}
		return o
	}
	o.Rejections, o.Commits = slices.Clone(c.rejections), slices.Clone(c.recent)
	o.Committed, o.Rejected, o.LagSeconds = c.committed.Values(q.Now), c.rejected.Values(q.Now), c.lag.Values(q.Now)
	return o
}

package watermark

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/google/uuid"
)

// SkewMax is how far an event time may be ahead of its ingest time. Up to there it is
// put down to the sender's clock, and counts as the ingest time; beyond, it counts for nothing.
const SkewMax = 5 * time.Minute

// Batch is consecutive rows of one entry.
type Batch struct {
	Stream   uuid.UUID
	Ingested int64
	// EndRow is the first row of the buffer that is behind the batch.
	EndRow int
}

// Sample is what the rows of one commit say of event time. The zero value is empty.
//
// It keeps every row's time, because which are late is known only at the commit:
// earlier ones, ours or another node's, move the watermark until then.
type Sample struct {
	// Rows counts the rows that have an event time, and Future those beyond SkewMax.
	Rows, Future int64
	// Ingested is the ingest time of the last batch.
	Ingested int64

	streams   Streams
	times     []times
	sizeBytes int
}

// times is event times in their rows' order. Each run of equal ones is two varints:
// the difference from the run before, and the number of rows.
type times struct {
	runs           []byte
	earliest, last int64
}

func (t *times) add(at, rows int64) {
	if rows > 0 {
		t.runs = binary.AppendUvarint(binary.AppendVarint(t.runs, at-t.last), uint64(rows))
		t.earliest, t.last = min(t.earliest, at), at
	}
}

// Add takes in the rows' event times, which the batches cover in order.
func (s *Sample) Add(rows []int64, batches []Batch) {
	kept, start := times{earliest: math.MaxInt64}, 0
	var runAt, runRows int64
	for _, b := range batches {
		reached, horizon := int64(None), b.Ingested+SkewMax.Milliseconds()
		for _, at := range rows[start:b.EndRow] {
			if at == None {
				continue
			}
			if s.Rows++; at > horizon {
				s.Future++
				continue
			}
			if at != runAt {
				kept.add(runAt, runRows)
				runAt, runRows = at, 0
			}
			reached, runRows = max(reached, at), runRows+1
		}
		if s.Ingested, start = b.Ingested, b.EndRow; reached != None {
			s.streams.Note(b.Stream, min(reached, b.Ingested), b.Ingested)
		}
	}
	if kept.add(runAt, runRows); len(kept.runs) > 0 {
		s.times, s.sizeBytes = append(s.times, kept), s.sizeBytes+cap(kept.runs)
	}
}

// Merge takes in the rows that follow those of s.
func (s *Sample) Merge(next *Sample) {
	s.Rows, s.Future, s.Ingested = s.Rows+next.Rows, s.Future+next.Future, max(s.Ingested, next.Ingested)
	s.times, s.sizeBytes = append(s.times, next.times...), s.sizeBytes+next.sizeBytes
	s.streams.merge(next.streams)
}

// SizeBytes is the memory that grows with the rows.
func (s *Sample) SizeBytes() int { return s.sizeBytes }

// Before counts the rows whose event time is before a watermark.
func (s *Sample) Before(watermark int64) (late int64) {
	for _, t := range s.times {
		for at, runs := int64(0), t.runs; t.earliest < watermark && len(runs) > 0; {
			step, n := binary.Varint(runs)
			rows, m := binary.Uvarint(runs[n:])
			if at, runs = at+step, runs[n+m:]; at < watermark {
				late += int64(rows)
			}
		}
	}
	return late
}

package watermark

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
)

// streamsMax is how many streams are left when twice as many have gathered. The others
// are forgotten until they send again.
const streamsMax = 8192

// Streams is how far each stream has come. The zero value is empty.
type Streams struct{ byID map[uuid.UUID]position }

// position is a stream's greatest event time, and when it last sent any.
type position struct{ reached, heard int64 }

// Note takes in that a stream had reached an event time when it was heard.
func (s *Streams) Note(id uuid.UUID, reached, heard int64) {
	if s.byID == nil {
		s.byID = map[uuid.UUID]position{}
	}
	if known, ok := s.byID[id]; ok {
		reached, heard = max(reached, known.reached), max(heard, known.heard)
	}
	if s.byID[id] = (position{reached, heard}); len(s.byID) >= 2*streamsMax {
		s.thin()
	}
}

// thin keeps the slowest streams, which matter now, and those heard last, which
// matter once the slowest have gone idle.
func (s *Streams) thin() {
	ids := slices.SortedFunc(maps.Keys(s.byID), s.compare)[streamsMax/2:]
	slices.SortStableFunc(ids, func(a, b uuid.UUID) int { return cmp.Compare(s.byID[b].heard, s.byID[a].heard) })
	for _, id := range ids[streamsMax/2:] {
		delete(s.byID, id)
	}
}

func (s *Streams) compare(a, b uuid.UUID) int {
	if order := cmp.Compare(s.byID[a].reached, s.byID[b].reached); order != 0 {
		return order
	}
	return bytes.Compare(a[:], b[:])
}

func (s *Streams) merge(other Streams) {
	for id, p := range other.byID {
		s.Note(id, p.reached, p.heard)
	}
}

// After returns the streams that are active at the end of a sample. It leaves s as it is,
// since the sample's commit may fail.
func (s *Streams) After(sample *Sample, idle time.Duration) Streams {
	next := Streams{maps.Clone(s.byID)}
	next.merge(sample.streams)
	maps.DeleteFunc(next.byID, func(_ uuid.UUID, p position) bool { return sample.Ingested-p.heard > idle.Milliseconds() })
	return next
}

// Slowest returns the stream that is furthest behind, if there is any.
func (s *Streams) Slowest() (slowest uuid.UUID, reached int64, found bool) {
	for id, p := range s.byID {
		if !found || p.reached < reached || p.reached == reached && bytes.Compare(id[:], slowest[:]) < 0 {
			slowest, reached, found = id, p.reached, true
		}
	}
	return slowest, reached, found
}

package kafka

import (
	"time"

	"github.com/google/uuid"

	"lakeward/internal/entry"
)

const (
	markersFetchVersionMin = 11
	// gapsMax bounds the gaps that a connection remembers.
	gapsMax = 2048
)

// skipsMarkers says whether a client is known to step over control batches. Those that
// are not include kafka-python 2.0 and kafka-go, which show one as a record.
func skipsMarkers(version int16, library string) bool {
	return version >= markersFetchVersionMin || library != ""
}

// fillGap moves a client to next, over the offsets of other labels and of aborted
// transactions. A gap between two batches needs nothing.
//
// A commit marker of no producer at the gap's last offset is what clients count as
// progress, in the offsets that they commit too. On an empty batch librdkafka doubles
// its fetch size until it reports an error, and kafka-python 2.0 raises one at once.
// So a client that would show the marker has its last batch stretched over the gap,
// and stays where it is if there is none.
func (f *fetchAnswer) fillGap(p *fetchPartition, next int64) {
	switch {
	case next <= max(p.asked, p.end):
	case f.markers:
		marker := make([]byte, entry.MarkerBytes)
		entry.PutMarker(marker, next-1, -1, time.Now().UnixMilli())
		p.parts, p.bytes = append(p.parts, marker), p.bytes+len(marker)
	case p.last != nil:
		entry.Stretch(p.last, next)
	}
}

// gaps has the gap in which a client stands that cannot be moved by a marker. Without
// it each fetch would read the gap again, until the log's start had passed the client.
type gaps map[gapKey]gap

type gapKey struct {
	topic uuid.UUID
	label int32
}

type gap struct{ from, to int64 }

func (g gaps) skip(topics []fetchTopic) {
	for _, t := range topics {
		for i := range t.places {
			place := &t.places[i]
			if known := g[gapKey{t.ID, place.Label}]; known.from <= place.From && place.From < known.to {
				place.From = known.to
			}
		}
	}
}

func (g *gaps) note(topics []fetchTopic) {
	if *g == nil {
		*g = gaps{}
	}
	for _, t := range topics {
		for i, p := range t.partitions {
			key, found := gapKey{t.ID, t.places[i].Label}, gap{max(p.asked, p.end), t.places[i].Next}
			if delete(*g, key); p.err == nil && found.from < found.to && t.ID != uuid.Nil && len(*g) < gapsMax {
				(*g)[key] = found
			}
		}
	}
}

package consume

import (
	"errors"

	"lakeward/internal/entry"
)

// ErrOutOfRange is an offset that is no longer kept, or not yet given out.
var ErrOutOfRange = errors.New("the offset is out of range")

// AllLabels stands for every partition label of a topic.
const AllLabels = -1

// Bounds is the durable part of a topic, which is the same for all its labels.
// Start <= Stable <= End, and none of them ever falls.
type Bounds struct {
	// Start is the first offset kept, and End the one after the last.
	Start, End int64
	// Stable is where the oldest open transaction begins, or End.
	Stable int64
}

// Limit returns the offset at which a reader has to stop.
func (b Bounds) Limit(committed bool) int64 {
	if committed {
		return b.Stable
	}
	return b.End
}

// Read asks for the batches of some of a topic's labels, which one pass serves.
type Read struct {
	Topic string
	// Committed leaves out all from the stable offset on, and so every aborted batch.
	Committed bool
	Places    []Place
	// BytesMax ends the read once the batches taken amount to it. So the last one
	// may exceed it, and there is room for one even if it is 0.
	BytesMax int
}

// Place is where a reader stands in one label, or in AllLabels.
type Place struct {
	Label int32
	From  int64

	// Next is set by the read: the label has nothing from From up to Next but what was
	// taken. It can move without a batch, over other labels' and aborted ones.
	Next int64
	// Err is set by the read, if the label is unknown or From is out of range.
	Err error
}

// Batch is a record batch as it arrived, or a commit marker.
type Batch struct {
	// Offset is that of its first record, and may lie below the place's From.
	Offset int64
	Count  int
	// IngestedMicros is when it entered the WAL, in Unix time.
	IngestedMicros int64
	// Entry is zero for a marker. Its Batch must not be changed.
	Entry entry.Entry

	// Marker says that the transaction of ProducerID commits here. It takes one
	// offset, and every label shows it.
	Marker     bool
	ProducerID int64
}

// TimeQuery asks for the first record of a label, or of AllLabels, whose timestamp
// is at or after AtMillis.
type TimeQuery struct {
	Label    int32
	AtMillis int64

	// Offset and TimestampMillis are set to the record's, or to -1 if there is none.
	Offset, TimestampMillis int64
	// Err is set if the label is unknown.
	Err error
}

// Position is what a waiting reader has had of a topic: all below Next.
type Position struct {
	Topic string
	Next  int64
}

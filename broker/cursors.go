package broker

import "lakeward/wal"

// Cursor moves a named source, such as a partition of another cluster, forward
// in the same append as the batch that came from it.
type Cursor struct {
	Source   string
	From, To int64
}

// checkCursors runs under the sequencer.
func (s *Stream) checkCursors(*Request, []item) {}

// advanceCursor runs under the sequencer.
func (s *Stream) advanceCursor(*wal.Tx, *item, *Cursor) {}

package producers

import (
	"math/rand/v2"
	"slices"
	"time"

	"lakeward/wal"
)

const (
	// idRandomBits lie below an id's issue time in Unix milliseconds.
	idRandomBits = 21
	runsMax      = 16
)

// run is the ids that one process issued.
type run struct{ first, last int64 }

// ids remembers which ids came from this WAL.
type ids struct {
	// forgotten is the highest of our ids that has lost any state.
	forgotten int64
	runs      []run // oldest first
	running   bool  // the last run is this process's
}

// NewID issues a producer id, which may be used once tx is durable.
//
// A reused id would make new records look like repeats. Ids rise within a WAL
// whatever the clock does. The time in them keeps a new or restored WAL clear
// of ids that it does not know of, and their random part covers a bad clock.
func (t *Table) NewID(tx *wal.Tx, now time.Time) int64 {
	i := &t.ids
	id := max(now.UnixMilli(), 0) << idRandomBits
	if len(i.runs) > 0 {
		id = max(id, i.runs[len(i.runs)-1].last)
	}
	id += 1 + rand.Int64N(1<<(idRandomBits-1))
	if !i.running {
		i.runs = append(i.runs[max(0, len(i.runs)-runsMax+1):], run{first: id})
		i.running = true
	}
	i.runs[len(i.runs)-1].last = id
	t.saveIDs(tx)
	return id
}

// remembered reports whether all that this id ever stored is still known, so
// that a partition without state has had none of its batches.
func (i *ids) remembered(id int64) bool {
	return id > i.forgotten && slices.ContainsFunc(i.runs, func(r run) bool { return r.first <= id && id <= r.last })
}

package homes

import (
	"encoding/binary"
	"strconv"
	"strings"

	"lakeward/wal"
)

// Kind says what a unit is.
type Kind string

// The kinds of units.
const (
	Producer Kind = "producer"
	Stream   Kind = "stream"
	Cursors  Kind = "cursors"
)

// Unit is state that moves as a whole.
type Unit struct {
	Kind Kind
	// ID is a producer's. Name is a stream's id, or the topic of cursors.
	ID   int64
	Name string
}

func (u Unit) String() string {
	if u.Kind == Producer {
		return string(u.Kind) + "/" + strconv.FormatInt(u.ID, 10)
	}
	return string(u.Kind) + "/" + u.Name
}

func parseUnit(text string) (u Unit, ok bool) {
	kind, name, _ := strings.Cut(text, "/")
	switch u.Kind = Kind(kind); u.Kind {
	case Producer:
		u.ID, _ = strconv.ParseInt(name, 10, 64)
	case Stream, Cursors:
		u.Name = name
	default:
		return u, false
	}
	return u, name != "" && !strings.Contains(name, "/") && u.String() == text
}

// prefix starts all of the unit's keys in the WAL's state, and no others.
func (u Unit) prefix() []byte {
	switch u.Kind {
	case Producer:
		return binary.BigEndian.AppendUint64([]byte("b/producer/"), uint64(u.ID))
	case Stream:
		return []byte("b/stream/" + u.Name + "/")
	}
	return []byte("b/cursor/" + u.Name + "/")
}

// Pair is one of a unit's keys in the WAL's state.
type Pair struct{ Key, Value []byte }

// Keeper has in memory the units that are at home. Its methods run under the WAL's sequencer.
type Keeper interface {
	// Units lists what it has.
	Units() []Unit
	// Install takes a unit whose keys are in the WAL. After an error it has none of it.
	Install(tx *wal.Tx, u Unit, pairs []Pair) error
	// Evict forgets a unit, and leaves its keys in the WAL.
	Evict(u Unit)
	// Has reports whether there is anything to a stream or to a topic's cursors.
	Has(u Unit) bool
}

package wal

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

const lostWritesText = "writes are missing"

// summary works out the counters and the state from versions of them that come
// in any order, tables before log files.
type summary struct {
	topics map[string]counters
	// versions has the state and the open holds, by whole key.
	versions map[string]item
	// flushed is the last group in the tables, and newest the last one anywhere.
	flushed, newest mark
	logged          []mark
	// compacted is the last group whose keys have lost their sequence numbers,
	// as they do in Pebble's bottom level.
	compacted uint64
}

func newSummary() *summary {
	return &summary{topics: map[string]counters{}, versions: map[string]item{}}
}

func (s *summary) add(it item) error {
	switch name := it.key[1:]; {
	case it.torn:
	case it.key[0] == markKey && len(it.value) == markBytes:
		s.addMark(parseMark(it.value), it)
	case it.key[0] == topicPrefix:
		// Counters only grow.
		if found, ok := parseCounters(it.value); ok {
			known := s.topics[string(name)]
			extent := Extent{Start: max(known.Start, found.Start), End: max(known.End, found.End), Kept: max(known.Kept, found.Kept), Floor: max(known.Floor, found.Floor)}
			s.topics[string(name)] = counters{Extent: extent, next: max(known.next, found.next)}
		}
	case it.key[0] == statePrefix, it.key[0] == openPrefix:
		known, ok := s.versions[string(it.key)]
		stale := known.sequence == 0 && it.group != 0 && it.group <= s.compacted
		if !ok || it.sequence >= known.sequence && !stale {
			s.versions[string(it.key)] = item{value: bytes.Clone(it.value), deleted: it.deleted, sequence: it.sequence}
		}
	}
	return nil
}

func (s *summary) addMark(m mark, it item) {
	if m.groups > s.newest.groups {
		s.newest = m
	}
	if it.sequence == 0 {
		s.compacted = max(s.compacted, m.groups)
	}
	if it.group != 0 {
		s.logged = append(s.logged, m)
	} else if m.groups > s.flushed.groups {
		s.flushed = m
	}
}

// values returns the newest values under a prefix, by the rest of their keys.
func (s *summary) values(prefix byte) map[string][]byte {
	state := map[string][]byte{}
	for key, it := range s.versions {
		if key[0] == prefix && !it.deleted {
			state[key[1:]] = it.value
		}
	}
	return state
}

// lostWrites describes the groups that are neither in the tables nor in a log file.
func (s *summary) lostWrites(witnessed mark) (damage []string) {
	marks := append(s.logged, mark{witnessed.groups + 1, witnessed.clockMicros}) //nolint:gocritic // logged is not used again.
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Compare(a.groups, b.groups) })
	last := s.flushed
	for _, m := range marks {
		if m.groups > last.groups+1 {
			since := "the start"
			if last.groups > 0 {
				since = last.time()
			}
			damage = append(damage, fmt.Sprintf("%s: %d, from %s to %s; they may have held records beyond a topic's last known offset, and producers' state",
				lostWritesText, m.groups-last.groups-1, since, m.time()))
		}
		if m.groups > last.groups {
			last = m
		}
	}
	return damage
}

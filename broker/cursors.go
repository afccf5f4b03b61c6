package broker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"lakeward/internal/auth"
	"lakeward/internal/cluster/homes"
	"lakeward/internal/definitions"
	"lakeward/wal"
)

const (
	cursorsMax           = 100_000
	cursorsOfTopicMax    = 8192
	cursorSourceBytesMax = 512
	cursorLabelBytesMax  = 64
)

// Cursor moves a named source, such as a partition of another log, forward in
// the same append as the batch that came from it. The move happens only if the
// source stands at From, so of all attempts to store a stretch just one does.
type Cursor struct {
	Source   string
	From, To int64
	// Mark is kept with the new position, for the client's own use.
	Mark string

	hold *Resumable // nil unless the source is one
}

// CursorStart is where a source begins.
type CursorStart struct {
	Source, Origin string
	Start          int64
}

// OpenCursors creates those of a topic's cursors that are missing, all or none,
// and leaves the others as they are.
func (s *Stream) OpenCursors(ctx context.Context, topic string, starts []CursorStart) error {
	if err := s.checkCursorRight(auth.Write, topic); err != nil {
		return err
	}
	for _, c := range starts {
		switch {
		case c.Source == "" || len(c.Source) > cursorSourceBytesMax || !utf8.ValidString(c.Source):
			return fmt.Errorf("%w: a cursor's source must be 1 to %d bytes of UTF-8", ErrInvalid, cursorSourceBytesMax)
		case !fitsCursor(c.Origin) || c.Start < 0:
			return fmt.Errorf("%w: cursor %q needs a start of 0 or more, and an origin of at most %d bytes of UTF-8", ErrInvalid, c.Source, cursorLabelBytesMax)
		}
	}
	return s.withUnit(ctx, cursorsUnit(topic), homes.Want{}, func(tx *wal.Tx, t *cursorTable) error {
		fresh := map[string]CursorStart{}
		for _, c := range starts {
			if _, known := t.topics[topic][c.Source]; !known {
				fresh[c.Source] = c
			}
		}
		if t.count+len(fresh) > cursorsMax || len(t.topics[topic])+len(fresh) > cursorsOfTopicMax {
			return fmt.Errorf("topic %q: %w: the limits are %d for a topic and %d for the server; forget those of finished sources", topic, ErrTooManyCursors, cursorsOfTopicMax, cursorsMax)
		}
		for _, c := range fresh {
			t.set(tx, topic, CursorState{Source: c.Source, Origin: c.Origin, Start: c.Start, Position: c.Start})
		}
		return nil
	})
}

// Cursors returns the durable state of a topic's cursors, sorted by source. It
// needs the right to read the topic or to write it.
func (s *Stream) Cursors(ctx context.Context, topic string) ([]CursorState, error) {
	if err := s.checkCursorRight(auth.Write, topic); err != nil && s.checkCursorRight(auth.Read, topic) != nil {
		return nil, err
	}
	var states []CursorState
	err := s.withUnit(ctx, cursorsUnit(topic), homes.Want{Existing: true}, func(_ *wal.Tx, t *cursorTable) error {
		states = slices.Collect(maps.Values(t.topics[topic]))
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(states, func(a, b CursorState) int { return cmp.Compare(a.Source, b.Source) })
	return states, nil
}

// MoveCursor passes a stretch of a source that has nothing to store.
func (s *Stream) MoveCursor(ctx context.Context, topic string, move Cursor) error {
	if err := s.checkCursorRight(auth.Write, topic); err != nil {
		return err
	}
	use := func(tx *wal.Tx, t *cursorTable) error {
		if err := t.check(topic, &move); err != nil {
			return err
		}
		if move.hold != nil {
			move.hold.advance(tx, move.To)
			return nil
		}
		state := t.topics[topic][move.Source]
		state.Position, state.Mark = move.To, move.Mark
		t.set(tx, topic, state)
		return nil
	}
	if move.hold != nil {
		return s.withCursors(ctx, use) // A hold ends when its stream moves.
	}
	return s.withUnit(ctx, cursorsUnit(topic), homes.Want{Existing: true}, use)
}

// ForgetCursors removes the topic's cursors whose sources start with prefix, and
// returns how many they were. Their records can then be stored a second time,
// so it needs the admin right.
func (s *Stream) ForgetCursors(ctx context.Context, topic, prefix string) (forgotten int, err error) {
	if err := s.checkCursorRight(auth.Admin, topic); err != nil {
		return 0, err
	}
	err = s.withUnit(ctx, cursorsUnit(topic), homes.Want{Existing: true}, func(tx *wal.Tx, t *cursorTable) error {
		for source := range t.topics[topic] {
			if strings.HasPrefix(source, prefix) {
				t.remove(tx, topic, source)
				forgotten++
			}
		}
		return nil
	})
	return forgotten, err
}

func (s *Stream) checkCursorRight(right auth.Right, topic string) error {
	if err := s.principal.Check(right, topic); err != nil {
		return err
	}
	return definitions.CheckName(topic)
}

// withCursors runs use under the sequencer, and returns once all that it saw
// and did is durable.
func (s *Stream) withCursors(ctx context.Context, use func(*wal.Tx, *cursorTable) error) (err error) {
	if s.broker.log.Append(func(tx *wal.Tx) { err = use(tx, &s.broker.cursors) }).Wait(ctx) != nil {
		return ErrOutcomeUnknown
	}
	return err
}

func fitsCursor(label string) bool {
	return len(label) <= cursorLabelBytesMax && utf8.ValidString(label)
}

func (t *cursorTable) check(topic string, move *Cursor) error {
	switch state, known := t.topics[topic][move.Source]; {
	case move.To <= move.From || !fitsCursor(move.Mark):
		return fmt.Errorf("%w: a cursor must move forward, with a mark of at most %d bytes of UTF-8", ErrInvalid, cursorLabelBytesMax)
	case move.hold != nil:
		return move.hold.check(topic, move)
	case !known:
		return fmt.Errorf("topic %q: %w: the source has none; open one first", topic, ErrCursorMoved)
	case state.Position != move.From:
		return fmt.Errorf("topic %q: %w: %q is at %d, not %d; go on from there", topic, ErrCursorMoved, move.Source, state.Position, move.From)
	}
	return nil
}

// checkCursors runs under the sequencer.
func (s *Stream) checkCursors(r *Request, items []item) {
	var seen map[[2]string]bool
	for i := range items {
		it, move := &items[i], r.Batches[i].Cursor
		if move == nil || it.Err != nil && !isVerdict(it.Err) || it.repeat {
			continue
		}
		if seen == nil {
			seen = map[[2]string]bool{}
		}
		switch key := [2]string{it.topic, move.Source}; {
		case it.batch.Transactional:
			// An abort would drop the records and leave the cursor past them.
			it.Err = fmt.Errorf("%w: a transactional batch cannot move a cursor", ErrInvalid)
		case seen[key]:
			it.Err = fmt.Errorf("%w: the request moves its cursor twice", ErrInvalid)
		default:
			// A cursor that has moved says more than a verdict: the batch may be stored.
			seen[key], it.Err = true, cmp.Or(s.broker.cursors.check(it.topic, move), it.Err)
		}
	}
}

// advanceCursor runs under the sequencer, after checkCursors has passed the move.
func (s *Stream) advanceCursor(tx *wal.Tx, it *item, move *Cursor) {
	if move.hold != nil {
		move.hold.advance(tx, move.To)
		return
	}
	t := &s.broker.cursors
	state := t.topics[it.topic][move.Source]
	state.Position, state.Mark = move.To, move.Mark
	state.Records += int64(it.batch.Count)
	state.EndOffset = it.Offset + int64(it.batch.Count)
	if h := s.broker.homes; h != nil {
		t.setEnd(tx, it.topic, h.Lane(), state.EndOffset)
		state.EndOffset = state.Records
	}
	t.set(tx, it.topic, state)
}

package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/internal/cluster/homes"
	"lakeward/wal"
)

// ID is the stream's id, as in its rows' _meta.
func (s *Stream) ID() string { return s.header.Stream.String() }

// Resumable is a connection's hold on a cursor that the server names, and that
// belongs to one principal. It is none of the topic's Cursors. Only the latest
// hold can move it, so what Resume reports stays true until its caller moves.
type Resumable struct {
	ID string
	// Position is where the cursor stood when the hold began.
	Position int64

	broker *Broker
	state  *resumable
	lost   chan struct{}
	err    error // set before lost is closed
}

// CreateResumable makes a cursor at 0. The door gets the note back at each Resume.
func (s *Stream) CreateResumable(ctx context.Context, topic string, note []byte) (*Resumable, error) {
	if err := s.checkCursorRight(auth.Write, topic); err != nil {
		return nil, err
	}
	origin := resumableOrigin{Topic: topic, Owner: s.principal.Name(), Note: note}
	encoded, err := json.Marshal(origin)
	if err != nil {
		return nil, err
	}
	state := origin.state(uuid.NewString())
	return s.hold(ctx, state.id, homes.Want{New: true}, func(tx *wal.Tx, t *resumableTable) (*resumable, error) {
		if err := t.makeRoom(tx, state, s.broker.options.Now()); err != nil {
			return nil, err
		}
		t.remember(state)
		tx.Set(state.originKey(), encoded)
		return state, nil
	})
}

// Resume takes a cursor from whoever holds it, unless accept refuses its topic or note.
func (s *Stream) Resume(ctx context.Context, id string, accept func(topic string, note []byte) error) (*Resumable, error) {
	origin, err := s.broker.readResumableOrigin(ctx, id)
	switch {
	case err != nil:
	case origin.Owner != s.principal.Name():
		err = fmt.Errorf("%w: stream %s is another user's; create one of your own", ErrForbidden, id)
	default:
		if err = s.principal.Check(auth.Write, origin.Topic); err == nil {
			err = accept(origin.Topic, origin.Note)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.hold(ctx, id, homes.Want{Existing: true}, func(_ *wal.Tx, t *resumableTable) (*resumable, error) {
		if state := t.byID[id]; state != nil {
			return state, nil
		}
		return nil, unknownResumable(id)
	})
}

func (s *Stream) hold(ctx context.Context, id string, want homes.Want, find func(*wal.Tx, *resumableTable) (*resumable, error)) (*Resumable, error) {
	var r *Resumable
	err := s.withUnit(ctx, streamUnit(id), want, func(tx *wal.Tx, t *cursorTable) error {
		state, err := find(tx, &t.resumables)
		if err != nil {
			return err
		}
		t.resumables.vacate(state, resumed(state.id))
		r = &Resumable{ID: state.id, Position: state.position, broker: s.broker, state: state, lost: make(chan struct{})}
		state.holder = r
		state.save(tx, s.broker.options.Now())
		return nil
	})
	if err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

// Retire forgets a cursor, if it exists. That is for its owner, or an admin of its topic.
func (s *Stream) Retire(ctx context.Context, topic, id string) error {
	if err := s.checkCursorRight(auth.Write, topic); err != nil {
		return err
	}
	origin, err := s.broker.readResumableOrigin(ctx, id)
	switch {
	case errors.Is(err, ErrUnknownStream):
		return nil
	case err != nil:
		return err
	case origin.Topic != topic:
		return fmt.Errorf("%w: stream %s is not one of table %q; name the table that it was created for", ErrInvalid, id, topic)
	case origin.Owner != s.principal.Name() && s.principal.Check(auth.Admin, topic) != nil:
		return fmt.Errorf("%w: stream %s is another user's; retiring it takes the admin right on topic %q", ErrForbidden, id, topic)
	}
	return s.withUnit(ctx, streamUnit(id), homes.Want{Existing: true}, func(tx *wal.Tx, t *cursorTable) error {
		if state := t.resumables.byID[id]; state != nil {
			t.resumables.remove(tx, state)
		}
		return nil
	})
}

// Move is for a Batch of the cursor's topic, or for MoveCursor.
func (r *Resumable) Move(from, to int64) *Cursor {
	return &Cursor{Source: r.ID, From: from, To: to, hold: r}
}

// Lost is closed once the cursor has been resumed or retired. Err then says which.
func (r *Resumable) Lost() <-chan struct{} { return r.lost }

// Err may be called once Lost is closed.
func (r *Resumable) Err() error { return r.err }

// Release ends the hold, if there is one, and lets the cursor count as abandoned in time.
func (r *Resumable) Release() {
	if r == nil {
		return
	}
	r.broker.log.Append(func(tx *wal.Tx) {
		if t := &r.broker.cursors.resumables; r.state.holder == r {
			t.vacate(r.state, ErrCursorMoved)
			r.state.save(tx, r.broker.options.Now())
			t.rest(r.state)
		}
	})
}

// check runs under the sequencer.
func (r *Resumable) check(topic string, move *Cursor) error {
	switch {
	case r.state.holder != r:
		return r.err
	case topic != r.state.topic || move.From != r.state.position:
		return fmt.Errorf("topic %q: %w: stream %s is at %d of %q, not %d; resume it", topic, ErrCursorMoved, r.ID, r.state.position, r.state.topic, move.From)
	}
	return nil
}

// advance runs under the sequencer, after check has passed the move.
func (r *Resumable) advance(tx *wal.Tx, to int64) {
	r.state.position = to
	r.state.save(tx, r.broker.options.Now())
}

func resumed(id string) error {
	return fmt.Errorf("stream %s: %w; send on one connection at a time", id, ErrResumed)
}

func unknownResumable(id string) error {
	return fmt.Errorf("stream %.64q: %w: it was retired, was dropped as abandoned, or is another server's; create a new one", id, ErrUnknownStream)
}

// readResumableOrigin reads the WAL, since notes are too large to keep in memory.
func (b *Broker) readResumableOrigin(ctx context.Context, id string) (origin resumableOrigin, err error) {
	if uuid.Validate(id) != nil {
		return origin, unknownResumable(id)
	}
	found := false
	err = b.readStream(ctx, id, func(_, value []byte) error {
		found = true
		return json.Unmarshal(value, &origin)
	})
	switch {
	case err != nil:
		return origin, errors.Join(ErrOutcomeUnknown, err)
	case !found:
		return origin, unknownResumable(id)
	}
	return origin, nil
}

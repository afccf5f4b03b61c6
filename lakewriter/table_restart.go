package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// flushPollInterval is small beside the syncs of a commit.
const flushPollInterval = 10 * time.Millisecond

// errRestarted ends a session that the next one should follow at once.
var errRestarted = errors.New("the session was restarted")

// Reconfigure makes a table read its settings again. Records that are appended
// after it returns are decoded with the new ones, and so are those that wait.
func (w *Writer) Reconfigure(name string) {
	// A table without records reads its settings when it gets some.
	_ = w.each(name, func(t *table) error { t.restart(); return nil })
}

// Flush commits a table's records without waiting for the commit interval, and
// returns once those that it had at the call are confirmed. It fails at once
// for a paused or parked table; one whose lake fails is retried until ctx ends.
func (w *Writer) Flush(ctx context.Context, name string) error {
	err := w.each(name, func(t *table) error { return t.flush(ctx) })
	if errors.Is(err, ErrUnknownTable) {
		return nil
	}
	return err
}

// restart gives up what the session has prepared but not committed.
func (t *table) restart() {
	t.mu.Lock()
	t.restarting = true
	t.endSession()
	t.mu.Unlock()
	signal(t.resumed)
}

func (t *table) flush(ctx context.Context) error {
	end := t.log.Extent(t.name).End
	poll := time.NewTicker(flushPollInterval)
	defer poll.Stop()
	// A large backlog takes several commits, and each would start an interval.
	for {
		confirmed := t.currentProgress().Offset
		if confirmed >= end {
			return nil
		}
		s := t.status()
		if s.State == statePaused || s.State == stateParked {
			return fmt.Errorf("it is %s: %s", s.State, s.Reason)
		}
		// Once for all calls, or repeated ones would never let a slow range finish.
		if t.hurriedBeyond.Swap(confirmed+1) <= confirmed {
			t.restart()
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			if s.State == stateRetrying {
				return fmt.Errorf("%w: %s", ctx.Err(), s.Reason)
			}
			return ctx.Err()
		}
	}
}

package tcp

import (
	"bufio"
	"errors"
	"time"
)

const (
	// quietGap of silence, with no answer owed, is a quiet moment. A client that
	// pipelines may never have one, so it is awaited only for quietWaitMax.
	quietGap     = 50 * time.Millisecond
	quietWaitMax = time.Second
	// After HangUp a client has stragglingMax to close its side, unless it is silent for stragglerSilence.
	stragglerSilence = time.Second
	stragglingMax    = 5 * time.Second
)

// ErrDismissed says that the moment has come to close a connection which should move to
// another node. The door answers what it has read, and then calls HangUp.
var ErrDismissed = errors.New("the connection is to move to another node")

// errWoken interrupts the wait for a request when a dismissal comes.
var errWoken = errors.New("woken")

// Enlist lets the connection be dismissed, and counts its load from now on. It must follow
// the handshake, which would not survive being woken. A pinned one is dismissed only by a drain.
func (s *Socket) Enlist(pinned bool) {
	if s.listed != nil {
		return
	}
	s.listed = s.port.options.Roster.Add(func() {
		s.quietBy.Store(new(time.Now().Add(quietWaitMax)))
		_ = s.wire.SetReadDeadline(time.Now()) // It fails only if the connection is closed.
	})
	if pinned {
		s.listed.Pin()
	}
}

// Overdue reports whether a dismissed connection has waited long enough for a quiet moment.
func (s *Socket) Overdue() bool {
	by := s.quietBy.Load()
	return by != nil && !s.hungUp && time.Now().After(*by)
}

// NextRequest waits for a request's first byte, from input, which reads s. It fails
// with ErrIdle after the time-out, unless that is 0, or with ErrDismissed. owed, which
// is called only after a dismissal, says whether any answer has yet to be written.
func (s *Socket) NextRequest(input *bufio.Reader, timeout time.Duration, owed func() bool) error {
	if s.hungUp {
		timeout = stragglerSilence
	}
	if s.hungUp || s.quietBy.Load() == nil {
		s.AwaitRequest(timeout)
		s.wakeable = !s.hungUp
		_, err := input.Peek(1)
		if s.wakeable = false; !errors.Is(err, errWoken) {
			return err
		}
	}
	for quiet := false; !quiet && !s.Overdue(); {
		quiet = !owed()
		s.AwaitRequest(quietGap)
		if _, err := input.Peek(1); !errors.Is(err, ErrIdle) {
			return err
		}
	}
	return ErrDismissed
}

// HangUp ends the output, which must be complete, and until straggle fails has it read what the
// client sent before it noticed. A close with that unread is a reset, which destroys answers on their way.
func (s *Socket) HangUp(straggle func() error) {
	s.hungUp = true
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		defer time.AfterFunc(stragglingMax, func() { s.End(nil) }).Stop()
		for err := straggle(); err == nil; {
			err = straggle()
		}
	}
}

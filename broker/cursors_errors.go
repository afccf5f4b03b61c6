package broker

import (
	"errors"
	"fmt"
)

// Nothing was stored after any of these.
var (
	// ErrCursorMoved is a move from where its cursor does not stand. The client
	// reads the cursor and goes on from there.
	ErrCursorMoved = errors.New("the cursor stands elsewhere")
	// ErrTooManyCursors is a new cursor beyond the limit.
	ErrTooManyCursors = errors.New("too many cursors")
	// ErrResumed is the ErrCursorMoved of a Resumable that another connection has taken.
	ErrResumed = fmt.Errorf("%w: another connection has resumed it", ErrCursorMoved)
	// ErrUnknownStream is an id that no Resumable has.
	ErrUnknownStream = errors.New("no such persistent stream")
)

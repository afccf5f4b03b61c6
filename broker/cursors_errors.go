package broker

import "errors"

// Nothing was stored after either of these.
var (
	// ErrCursorMoved is a move from where its cursor does not stand. The client
	// reads the cursor and goes on from there.
	ErrCursorMoved = errors.New("the cursor stands elsewhere")
	// ErrTooManyCursors is a new cursor beyond the limit.
	ErrTooManyCursors = errors.New("too many cursors")
)

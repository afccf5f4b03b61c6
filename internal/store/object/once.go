package object

import (
	"context"
	"sync"
)

// untilDone runs a step until it has succeeded once. Callers that come while it
// runs share its outcome, so a hung store costs them one time-out and not one each.
type untilDone struct {
	mu   sync.Mutex
	last *run
}

type run struct {
	ended chan struct{}
	err   error
	// abandoned means that err speaks only of the caller who ran the step.
	abandoned bool
}

func (u *untilDone) do(ctx context.Context, step func() error) error {
	for ctx.Err() == nil {
		r, ours := u.join()
		if ours {
			r.err = step()
			r.abandoned = r.err != nil && ctx.Err() != nil
			close(r.ended)
			return r.err
		}
		select {
		case <-r.ended:
			if !r.abandoned {
				return r.err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (u *untilDone) join() (r *run, ours bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if ours = u.last == nil; !ours {
		select {
		case <-u.last.ended:
			ours = u.last.err != nil
		default:
		}
	}
	if ours {
		u.last = &run{ended: make(chan struct{})}
	}
	return u.last, ours
}

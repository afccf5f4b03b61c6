package node

import (
	"context"
	"errors"
	"time"

	"lakeward/internal/cluster/lane"
)

// leftoverPause is how long a node outside a pool waits before it tries a lane again that did not drain.
const leftoverPause = time.Minute

// drainLeftovers commits what a pool has left in its other lanes, for a node that goes on alone.
func (t *term) drainLeftovers(ctx context.Context) {
	for {
		lanes, err := lane.Survey(ctx, t.lake())
		for _, l := range lanes {
			if l.Number != t.lane && l.BacklogBytes > 0 && ctx.Err() == nil {
				err = errors.Join(err, t.drainLeftover(ctx, l.Number))
			}
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		t.options.Logger.Warn("cannot drain the lanes that a pool has left; their records are safe, and it is tried again", "cause", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(leftoverPause):
		}
	}
}

func (t *term) drainLeftover(ctx context.Context, number int) error {
	l, err := t.claim(ctx, number, false)
	if err != nil {
		return err
	}
	if err = t.attachTaken(l.Log(), number); err == nil {
		err = t.writer.Detach(ctx, l.Log())
	}
	if _, left := l.Log().Backlog(""); err == nil && left > 0 {
		err = errors.New("a paused table has records in one")
	}
	if err = errors.Join(err, l.Close()); err == nil {
		t.options.Logger.Info("drained a lane that a pool had left", "lane", number)
	}
	return err
}

package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"lakeward/internal/store"
)

// Outcome is what became of one call of Commit.
type Outcome int

const (
	// Landed means that the ranges are durably in the table, at its Version.
	Landed Outcome = iota
	// Conflict means that this call committed nothing and never will. It says
	// nothing of an earlier call: files that ever met Unknown must be kept.
	Conflict
	// Unknown means that the ranges may be in the table, now or later. Keep the
	// files, wait, and Open the table again; its txn tells.
	Unknown
	// Failed is as certain as Conflict, but the ranges are not at fault: the store
	// failed before anything reached it, or other writers won every race.
	Failed
)

func (o Outcome) String() string { return [...]string{"landed", "conflict", "unknown", "failed"}[o] }

const (
	lostRacesMax    = 32
	putAttemptsMax  = 3
	putRetryDelay   = 5 * time.Millisecond
	readBackTimeout = 10 * time.Second
)

// Commit appends the ranges in one commit, after whatever other writers have
// added. The error is nil exactly if the outcome is Landed.
func (t *Table) Commit(ctx context.Context, ranges ...Range) (Outcome, error) {
	return t.CommitIf(ctx, func() error { return nil }, ranges...)
}

// CommitIf is Commit with a condition. admit is called before each try, when the
// Table is at the version that the commit would follow. Its error is a Conflict.
func (t *Table) CommitIf(ctx context.Context, admit func() error, ranges ...Range) (Outcome, error) {
	outcome, err := t.commit(ctx, ranges, func() (*commit, Outcome, error) {
		if err := admit(); err != nil {
			return nil, Conflict, err
		}
		c, err := t.now.prepare(ranges, t.clock())
		return c, Conflict, err
	})
	return outcome, t.log.wrap(err)
}

// commit puts what draw makes of the latest version. If draw fails, it says with which outcome.
func (t *Table) commit(ctx context.Context, ranges []Range, draw func() (*commit, Outcome, error)) (Outcome, error) {
	if err := t.peers.takeTurn(ctx); err != nil {
		return Failed, err
	}
	defer t.peers.endTurn()
	races, current := lostRacesMax, false
	if t.shared {
		races = sharedLostRacesMax
	}
	for try := range races {
		// A writer that has had the table to itself does not pay to look for others.
		probing := try > 0 || t.shared || !t.alone || t.metOthers || t.peers.version > t.now.version
		if !current || ctx.Err() != nil {
			if err := t.look(ctx, probing); err != nil {
				return outcomeOf(err), err
			}
		}
		var c *commit
		outcome, err := Conflict, t.now.checkWritable()
		if err == nil {
			c, outcome, err = draw()
		}
		if err != nil && !probing {
			continue // A newer version may allow it.
		} else if err != nil {
			return outcome, err
		}
		data, err := c.encode()
		if err != nil {
			return Conflict, err
		}
		if len(data) > store.GetBytesMax {
			return Conflict, errorOf(ErrTooLarge, "a commit of %d bytes is over the limit of %d; commit fewer files at once",
				len(data), store.GetBytesMax)
		}

		if err := t.settleHead(ctx); err != nil {
			return Failed, err
		}
		won, winners, err := t.put(ctx, data, c.digest)
		if errors.Is(err, store.ErrNotSent) {
			return Failed, err
		} else if err != nil {
			return Unknown, fmt.Errorf("version %d may or may not have been written: %w", t.now.version+1, err)
		}
		if won {
			return t.land(ctx, c, ranges)
		}
		current = t.follow(winners)
	}
	return Failed, fmt.Errorf("other writers took the next version %d times in a row; try again later", races)
}

// outcomeOf is the outcome of an error in reading the table.
func outcomeOf(err error) Outcome {
	if lasting(err) {
		return Conflict
	}
	return Failed
}

// settleHead keeps a power loss from taking the commit that ours will follow.
func (t *Table) settleHead(ctx context.Context) error {
	if t.now.digest == t.settled || t.now.digest == (digest{}) {
		return nil
	}
	if err := t.log.store.Settle(ctx, t.log.path(commitName(t.now.version))); err != nil {
		return err
	}
	t.settled = t.now.digest
	return nil
}

// put reports whether the next version became ours or another writer's. No
// error of the store is believed: even "exists" can answer a silent retry of our
// own request. The digest decides, as it covers the commit's unique txnId. The
// error matches store.ErrNotSent only if no attempt can still land. A shared Table
// that has lost may return the commits that won.
func (t *Table) put(ctx context.Context, data []byte, ours digest) (won bool, winners run, err error) {
	version := t.now.version + 1
	for attempt := 1; ; attempt++ {
		began := time.Now()
		putErr := t.log.store.PutIfAbsent(ctx, t.log.path(commitName(version)), data)
		if putErr == nil || errors.Is(putErr, fs.ErrExist) {
			t.putTimes[t.puts%putsKept] = time.Since(began)
			t.puts++
		}
		if putErr == nil {
			return true, run{}, nil
		}
		if t.shared && errors.Is(putErr, fs.ErrExist) {
			if r := t.log.readWinners(ctx, version); len(r.commits) > 0 && r.commits[0].digest != ours {
				return false, r, nil
			}
		}
		found, readErr := t.readBack(ctx, version, ours)
		if readErr == nil && found != (digest{}) {
			return found == ours, run{}, nil
		}
		if errors.Is(putErr, store.ErrNotSent) {
			if attempt == 1 && readErr == nil {
				return false, run{}, putErr
			}
			putErr = errors.New(putErr.Error()) // It speaks only of its own attempt.
		}
		// The request may still be in flight, so only the same bytes may follow it.
		if attempt == putAttemptsMax {
			return false, run{}, errors.Join(putErr, readErr)
		}
		select {
		case <-ctx.Done():
			return false, run{}, errors.Join(putErr, readErr, ctx.Err())
		case <-time.After(time.Duration(attempt) * putRetryDelay):
		}
	}
}

// readBack outlives ctx, whose end may be the very reason why the put failed.
func (t *Table) readBack(ctx context.Context, version int64, ours digest) (digest, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readBackTimeout)
	defer cancel()
	found, err := t.log.readDigest(ctx, version)
	if err == nil && found == ours {
		err = t.log.store.Settle(ctx, t.log.path(commitName(version)))
	}
	return found, err
}

// land takes in a commit that we have put. A table dropped just before the put
// leaves that commit without a history, which no later check of it would show.
func (t *Table) land(ctx context.Context, c *commit, ranges []Range) (Outcome, error) {
	if t.now.digest != (digest{}) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readBackTimeout)
		defer cancel()
		previous, err := t.log.readDigest(ctx, t.now.version)
		if err == nil && previous != t.now.digest {
			err = errors.New("the version before it vanished or changed meanwhile; open the table again")
		}
		if err != nil {
			return Unknown, fmt.Errorf("confirming version %d: %w", t.now.version+1, err)
		}
	}
	t.now.advance(c)
	t.settled, t.peers.version, t.landed = c.digest, t.now.version, t.now.version
	t.alone, t.metOthers = !t.metOthers, false
	for _, r := range ranges {
		t.committed[r.Source] = r.To
	}
	if err := t.now.derive(); err != nil {
		return Unknown, err
	}
	return Landed, nil
}

package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakeward/internal/delta"
)

// confirmer is the last stage. It learns what was committed from the table's log
// alone, so it does the same after a crash as after a commit, and may lag freely.
type confirmer struct {
	*table
	rejectedTable *delta.Table // nil until needed, and after a failure
	// checkpoints gets the versions that may have one: a checkpoint made from a commit
	// that is then overwritten would hide the other writer's, and double our rows.
	checkpoints  chan int64
	checkpointed int64
}

func newConfirmer(t *table) *confirmer { return &confirmer{table: t, checkpoints: make(chan int64, 1)} }

// run confirms until landings is closed. Its own troubles don't stop the commits.
func (c *confirmer) run(ctx context.Context, landings <-chan struct{}, marks *poster) error {
	defer close(c.checkpoints)
	for failures, open := 0, true; ; {
		var retry <-chan time.Time
		switch found, err := c.confirmOldest(ctx); {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errStale):
			c.doubtCommits()
			return err
		case err != nil:
			c.report(&c.health.confirmTrouble, err)
			retry = time.After(c.backoff(failures))
			failures++
		default:
			c.report(&c.health.confirmTrouble, nil)
			if failures = 0; found {
				marks.keepUp(ctx, false)
				continue
			}
		}
		repost := marks.keepUp(ctx, !open)
		if !open {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-retry:
		case <-repost:
		case _, open = <-landings:
		}
	}
}

// confirmOldest waits for the oldest unconfirmed commit's hold to end, and
// confirms it with all others whose hold has.
func (c *confirmer) confirmOldest(ctx context.Context) (found bool, _ error) {
	hold, _ := c.hold()
	oldest, found := c.oldestUnconfirmed(hold)
	if !found {
		return false, nil
	}
	if err := c.awaitHold(ctx, oldest.at); err != nil {
		return true, err
	}
	hold, _ = c.hold()
	oldest, _ = c.oldestUnconfirmed(hold)

	var links []link
	if err := c.gates.logs.do(ctx, func() (err error) { links, err = c.verify(ctx, oldest); return err }); err != nil {
		return true, err
	}
	if oldest.checkpoint > c.checkpointed {
		c.checkpointed = oldest.checkpoint
		offer(c.checkpoints, oldest.checkpoint)
	}
	// A commit to the rejected table can be overwritten too, so it gets a hold and a second look.
	for source := c.currentProgress().Source; hasRejected(links); {
		var wrote bool
		if err := c.gates.logs.do(ctx, func() (err error) { wrote, err = c.rollForward(ctx, source, links, false); return err }); err != nil {
			return true, err
		}
		if !wrote {
			break
		}
		if err := c.awaitHold(ctx, time.Now()); err != nil {
			return true, err
		}
	}
	return true, c.release(ctx, oldest, links)
}

// verify reads our unconfirmed commits up to latest, and makes them durable.
func (c *confirmer) verify(ctx context.Context, latest landed) ([]link, error) {
	p := c.currentProgress()
	first := p.Version + 1
	if latest.from == p.Offset {
		first = max(first, latest.firstVersion)
	}
	found, err := c.readChain(ctx, p, first, latest.version)
	if err != nil {
		return nil, err
	}
	if found.reached != latest.to {
		// To the next session, older versions that were cleaned up would look like the cause of the gap.
		if first > p.Version+1 {
			if err := c.save(ctx, func(p *progress) { p.Version = first - 1 }); err != nil {
				return nil, err
			}
		}
		return nil, c.explainGap(ctx, p.Source, found, latest)
	}
	return found.links, c.settle(ctx, found.links)
}

func (c *confirmer) settle(ctx context.Context, links []link) error {
	for _, l := range links {
		if err := delta.SettleCommit(ctx, c.store, c.name, l.version); err != nil {
			return err
		}
	}
	return nil
}

// accept does what it can for links, passing over staged files that no longer exist.
func (c *confirmer) accept(ctx context.Context, source string, links []link) error {
	err := c.settle(ctx, links)
	for wrote := hasRejected(links); wrote && err == nil; {
		wrote, err = c.rollForward(ctx, source, links, true)
	}
	return err
}

// release trims the entries up to latest from the WAL.
func (c *confirmer) release(ctx context.Context, latest landed, links []link) error {
	err := c.save(ctx, func(p *progress) {
		p.Offset, p.Version = latest.to, latest.version
		p.Location, p.TableID = c.store.Location(c.name), latest.tableID
	})
	if err != nil {
		return err
	}
	c.keeper.confirmed()
	c.tell(News{Version: latest.version})
	for _, l := range links {
		// Counted here, a commit counts once even if its answer was lost or it had to be made again.
		if l.lateRows+l.futureRows > 0 {
			c.metrics.countTiming(c.name, l.lateRows, l.futureRows)
		}
		if l.Rejected != nil {
			_ = c.store.Delete(ctx, c.name+"/"+l.Rejected.Path) // a file left behind only takes space
		}
	}
	return nil
}

// explainGap tells a commit that was undone, whose entries are simply committed
// again, from one that log clean-up removed before it was confirmed.
func (c *confirmer) explainGap(ctx context.Context, source string, found chain, latest landed) error {
	gone := fmt.Errorf("%w: the commit after offset %d is gone", errStale, found.reached)
	if found.overwritten() != nil {
		return gone
	}
	now, err := delta.Open(ctx, c.store, c.name)
	if err != nil {
		return errors.Join(gone, err)
	}
	if now.Txn(source) < latest.to {
		return gone
	}
	// Later commits may show that the last of these was overwritten.
	p := c.currentProgress()
	if all, err := c.readChain(ctx, p, max(p.Version, found.lastMissing)+1, now.Version()); err != nil {
		return err
	} else if !found.cleanedAfter(found.links[:found.whole]) && all.overwritten() != nil {
		return gone
	}
	return parkedf("the commit after offset %d left the table's log before its rejected records were looked for; any that it had are in %s; go on with %s",
		found.reached, c.store.Location(c.name+"/"+stagingDir), c.resumeCommand())
}

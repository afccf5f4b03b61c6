package lakewriter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"lakeward/internal/delta"
)

// note is what each commit says of itself beyond its txn.
type note struct {
	// From is the offset at which the commit's range starts. The notes form a
	// chain, which shows that the confirmer has missed no commit.
	From int64 `json:"from"`
	// Rejected is the staged file of the range's rejected records.
	Rejected *delta.File `json:"rejected,omitempty"`
}

func (n note) String() string {
	text, _ := json.Marshal(n) // strings and integers always marshal
	return string(text)
}

// landed says that a table's txn was to at some version.
type landed struct {
	tableID     string
	version, to int64
}

// confirmer is the last stage. It learns what was committed from the table's log
// alone, so it does the same after a crash as after a commit, and may lag freely.
type confirmer struct {
	*table
	rejectedTable *delta.Table // nil until needed, and after a failure
}

func newConfirmer(t *table) *confirmer { return &confirmer{table: t} }

// run confirms until commits is closed. Its own troubles don't stop the commits.
func (c *confirmer) run(ctx context.Context, commits <-chan landed) error {
	var latest landed
	var retry <-chan time.Time
	for failures, open := 0, true; open; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-retry:
		case next, ok := <-commits:
			if open = ok; ok {
				latest = next
			}
		}
		err := c.gates.logs.do(ctx, func() error { return c.confirm(ctx, latest, false) })
		if errors.Is(err, errStale) || ctx.Err() != nil {
			return err
		}
		c.report(&c.health.confirmTrouble, err)
		if retry = nil; err == nil {
			failures = 0
		} else {
			retry = time.After(c.backoff(failures))
			failures++
		}
	}
	return nil
}

// confirm verifies the commits up to latest and trims their entries from the WAL.
func (c *confirmer) confirm(ctx context.Context, latest landed, lenient bool) error {
	if latest.to <= c.currentProgress().Offset {
		return nil
	}
	staged, err := c.verify(ctx, latest, lenient)
	if err != nil {
		return err
	}
	err = c.save(ctx, func(p *progress) {
		p.Offset, p.Version = latest.to, latest.version
		p.Location, p.TableID = c.store.Location(c.name), latest.tableID
	})
	if err != nil {
		return err
	}
	for _, name := range staged {
		_ = c.store.Delete(ctx, name) // a file left behind only takes space
	}
	return nil
}

// verify reads our unconfirmed commits, makes them durable and rolls their
// rejected records forward. It returns the staged files that are done with. If
// lenient, it passes over commits and staged files that no longer exist.
func (c *confirmer) verify(ctx context.Context, latest landed, lenient bool) (staged []string, err error) {
	p := c.currentProgress()
	reached := p.Offset
	for version := p.Version + 1; version <= latest.version; version++ {
		commit, err := delta.ReadCommit(ctx, c.store, c.name, version)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		to, ours := commit.Txns[p.Source]
		var n note
		if !ours || json.Unmarshal([]byte(commit.Notes[p.Source]), &n) != nil || n.From != reached && !lenient {
			continue
		}
		if err := delta.SettleCommit(ctx, c.store, c.name, version); err != nil {
			return nil, err
		}
		if n.Rejected != nil {
			if err := c.rollForward(ctx, p.Source, to, *n.Rejected, lenient); err != nil {
				return nil, err
			}
			staged = append(staged, c.name+"/"+n.Rejected.Path)
		}
		reached = to
	}
	if reached != latest.to && !lenient {
		return nil, c.explainGap(ctx, p.Source, reached, latest)
	}
	return staged, nil
}

// explainGap tells a commit that was undone, whose entries are simply committed
// again, from one that log clean-up removed before it was confirmed.
func (c *confirmer) explainGap(ctx context.Context, source string, reached int64, latest landed) error {
	now, err := delta.Open(ctx, c.store, c.name)
	if err != nil || now.Txn(source) < latest.to {
		return errors.Join(fmt.Errorf("%w: the commit after offset %d is gone", errStale, reached), err)
	}
	return parkedf("the commit after offset %d left the table's log before its rejected records were looked for; any that it had are in %s; go on with %s",
		reached, c.store.Location(c.name+"/"+stagingDir), c.resumeCommand())
}

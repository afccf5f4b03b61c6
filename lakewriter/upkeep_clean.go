package lakewriter

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/store"
	"lakeward/wal"
)

const (
	cleanStatePrefix = "u/"
	// A table is cleaned so often within its shorter retention, but its log is
	// listed at no more than a page of names in listingPause.
	cleaningsPerRetention     = 4
	listingPage, listingPause = 1000, 100 * time.Second
	// dormantCheck is how often an idle table with nothing left to expire is asked, in
	// one request, whether another writer has committed.
	dormantCheck = 24 * time.Hour
)

// cleanState is what the WAL remembers of a ward's clean-up, so that a restart lists
// nothing. Losing it only repeats work.
type cleanState struct {
	TableID string `json:"table_id"`
	Source  string `json:"source,omitempty"`
	// Version is the table's at the last cleaning, and Vacuumed the first that is not vacuumed.
	Version  int64 `json:"version"`
	Vacuumed int64 `json:"vacuumed"`
	// Due is the next cleaning, and Period the longest that a commit waits for one.
	Due    time.Time     `json:"due"`
	Period time.Duration `json:"period"`
	// Until is when all up to Version will have expired.
	Until time.Time `json:"until"`
	// SweepDue is the next listing of the whole folder.
	SweepDue time.Time `json:"sweep_due"`
	// Files from before Since are never orphans: they may be all that is left of a history that was lost.
	Since time.Time `json:"since"`
}

// cleaner deletes a ward's removed files, old log and orphans.
type cleaner struct {
	ward
	state cleanState
	// seen is what activity was at the last cleaning.
	seen int64
	// stranded has the staged files that were found to be worth keeping.
	stranded map[string]bool
}

func newCleaner(w ward, first time.Time) *cleaner {
	w.others = new(others)
	c := &cleaner{ward: w, state: cleanState{Version: -1}, stranded: map[string]bool{}}
	key := cleanStatePrefix + w.dir + "/"
	_ = w.log.State([]byte(key), func(_, value []byte) error {
		var saved cleanState
		// A state without a table id is of one that was not ours to clean, which it may be now.
		if json.Unmarshal(value, &saved) == nil && (saved.TableID != "" || w.upkeep.Scope != config.UpkeepAll) {
			c.state = saved
		}
		return nil
	})
	if c.seen = c.activity(); c.state.Due.Before(first) && !c.state.Due.After(w.now()) {
		c.state.Due = first
	}
	return c
}

func (c *cleaner) activity() int64 { return c.ingested() + c.own.Load() }

func (c *cleaner) due(now time.Time) time.Time {
	if c.activity() != c.seen {
		c.state.Due = earliest(c.state.Due, now.Add(c.state.Period))
	}
	// Only a clock that was wrong can have set a later one.
	c.state.Due = earliest(c.state.Due, now.Add(max(c.state.Period, dormantCheck)))
	return c.state.Due
}

func (c *cleaner) run(ctx context.Context) error {
	activity, before := c.activity(), c.state
	err := c.holding(ctx, &c.cleaning, func(ctx context.Context) error {
		if activity == c.seen && (c.state.Version >= 0 || c.isRejected) && c.now().After(c.state.Until) {
			var changed bool
			err := c.gates.logs.do(ctx, func() (err error) {
				changed, err = delta.HasCommitsAfter(ctx, c.store, c.dir, c.state.Version)
				return err
			})
			if err == nil && !changed {
				c.state.Due = c.now().Add(dormantCheck)
			}
			if err != nil || !changed {
				return err
			}
		}
		return c.clean(ctx)
	})
	if err == nil {
		c.seen = activity
	}
	if c.state != before {
		value, _ := json.Marshal(c.state) // A time beyond the year 9999 fails, and the state is then lost.
		c.log.Append(func(tx *wal.Tx) { tx.Set([]byte(cleanStatePrefix+c.dir+"/"), value) })
	}
	return err
}

func (c *cleaner) clean(ctx context.Context) error {
	snapshot, err := c.read(ctx, nil)
	if err != nil {
		return err
	}
	now, s := c.now(), &c.state
	if !c.tends(snapshot) {
		*s = cleanState{Version: snapshot.Version(), Due: now.Add(dormantCheck)}
		if snapshot.Version() >= 0 {
			s.Period = dormantCheck
		}
		return nil
	}
	retention := snapshot.Retention()
	shorter := min(retention.Files, retention.Log)
	c.follow(snapshot, retention, now)
	if age := now.Sub(snapshot.Created()); age >= 0 && age < shorter {
		s.Period = min(shorter-age, dormantCheck)
		s.Due = now.Add(s.Period)
		return nil
	}

	var storeNow time.Time
	var staged []store.Object
	err = c.inTurn(ctx, c.gates.cleanings, func() (err error) { storeNow, staged, err = c.readStaging(ctx, "clean-up"); return err })
	if err != nil {
		return err
	}
	orphanCutoff := storeNow.Add(-orphanAge(retention))
	if staged = c.suspects(staged, orphanCutoff); len(staged) > 0 && c.outlastWriters(ctx) != nil {
		staged = nil
	}
	var listed int
	err = c.inTurn(ctx, c.gates.cleanings, func() (err error) { listed, err = c.deleteExpired(ctx, snapshot, storeNow, staged); return err })
	if err != nil {
		return err
	}
	s.Period = max(min(shorter/cleaningsPerRetention, dormantCheck), time.Duration(listed/listingPage)*listingPause, time.Second)
	wait := s.Period
	if s.Vacuumed > snapshot.Version() {
		wait = max(wait, min(retention.Log/cleaningsPerRetention, dormantCheck))
	}
	s.Due = c.now().Add(wait)
	if now.Before(s.SweepDue) || retention.Files == delta.Forever {
		return nil
	}
	// One that fails is not repeated with every cleaning.
	s.SweepDue = now.Add(sweepPeriod(retention) / cleaningsPerRetention)
	if err := c.sweep(ctx, snapshot, orphanCutoff); err != nil {
		return err
	}
	s.SweepDue = now.Add(sweepPeriod(retention))
	return nil
}

// follow brings the state up to the table.
func (c *cleaner) follow(snapshot *delta.Table, retention delta.Retention, now time.Time) {
	s, p := &c.state, c.currentProgress()
	if s.TableID != snapshot.ID() || s.Source != p.Source || s.Version > snapshot.Version() {
		since := snapshot.Created()
		// A source that begins later than its topic follows a resume, perhaps from before the first cleaning.
		if s.TableID != "" || p.Base > 0 || since.IsZero() {
			since = now
		}
		*s = cleanState{TableID: snapshot.ID(), Source: p.Source, Version: -1, Due: s.Due, Since: since, SweepDue: since.Add(sweepPeriod(retention))}
	}
	s.SweepDue = earliest(s.SweepDue, now.Add(sweepPeriod(retention)))
	if s.Version != snapshot.Version() || s.Vacuumed <= s.Version && retention.Files != delta.Forever {
		var longest time.Duration
		if retention.Files != delta.Forever {
			longest = orphanAge(retention) + sweepPeriod(retention)
		}
		if retention.Log != delta.Forever {
			longest = max(longest, retention.Log)
		}
		s.Version, s.Until = snapshot.Version(), now.Add(longest).Add(dormantCheck)
	}
}

// deleteExpired returns the number of objects that it listed.
func (c *cleaner) deleteExpired(ctx context.Context, snapshot *delta.Table, storeNow time.Time, staged []store.Object) (int, error) {
	if _, err := c.read(ctx, snapshot); err != nil {
		return 0, err
	}
	options := delta.CleaningOptions{StoreNow: storeNow, Vacuumed: c.state.Vacuumed, Needed: c.confirmedVersion(snapshot) + 1}
	for _, o := range staged {
		options.Before = earliest(options.Before, o.Modified)
	}
	cleaning, err := snapshot.BeginCleaning(ctx, options)
	if err == nil {
		err = c.admit()
	}
	if err != nil {
		return 0, err
	}
	// First, while the commits that may name them are still there.
	stagedErr := c.deleteStaged(ctx, snapshot, cleaning, staged)

	deleted, err := cleaning.Vacuum(ctx)
	c.state.Vacuumed = cleaning.Vacuumed()
	c.announce("removed", "vacuum has deleted files that left the table before its retention", deleted)
	if err == nil {
		deleted, err = cleaning.CleanLog(ctx)
		c.announce("log", "clean-up has deleted log files from before the retention", deleted)
	}
	return cleaning.Listed, errors.Join(err, stagedErr)
}

func (c *cleaner) announce(kind, message string, deleted delta.Deleted) {
	if deleted.Files == 0 {
		return
	}
	c.metrics.deletedFiles.WithLabelValues(kind).Add(float64(deleted.Files))
	attributes := []any{"files", deleted.Files, "first", deleted.First, "last", deleted.Last}
	if deleted.SizeBytes > 0 {
		attributes = append(attributes, "bytes", deleted.SizeBytes)
	}
	// The other kinds go as a matter of course.
	if kind == "orphan" {
		c.logger.Info(message, attributes...)
	} else {
		c.logger.Debug(message, attributes...)
	}
}

package delta

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"lakeward/internal/store"
)

const (
	// deletesAtOnce hides a store's latency: each commit leaves at least two objects to delete.
	deletesAtOnce = 16
	// sidecarAge protects the sidecars of a checkpoint that is still being written.
	sidecarAge = 24 * time.Hour
)

// Cleaning is one pass over what a table no longer needs, made from one listing of its
// log. It ages things by the store's clock alone, so no writer's clock can hurry it.
// After any error it deletes nothing more. It uses its Table, and may refresh it.
type Cleaning struct {
	table     *Table
	retention Retention
	options   CleaningOptions

	// Listed is the number of objects in the log's folder.
	Listed int
	// Before is the last commit that is older than the option of that name, or -1.
	// FromStart says that the log still has its first commit.
	Before    int64
	FromStart bool

	first int64
	// The commits from these versions on are within the retention of files, or of the log.
	keepFiles, keepLog int64
	// expired and checkpoints are names in the log's folder.
	expired, checkpoints, oldSidecars []string
}

// CleaningOptions bound a Cleaning.
type CleaningOptions struct {
	// StoreNow is the time by the store's clock.
	StoreNow time.Time
	// Vacuumed is the first commit whose removed files may still be there. Vacuum moves it on.
	Vacuumed int64
	// Needed is the first commit that the caller has yet to read.
	Needed int64
	Before time.Time
}

// Deleted is what was deleted, before an error too.
type Deleted struct {
	// SizeBytes leaves out the log's files, and those whose size the log does not give.
	Files, SizeBytes int64
	// First and Last are names of the files.
	First, Last string
}

// BeginCleaning lists the log. It refuses a table whose protocol Lakeward cannot write.
func (t *Table) BeginCleaning(ctx context.Context, options CleaningOptions) (*Cleaning, error) {
	end := min(t.now.version+1, options.Needed)
	c := &Cleaning{table: t, retention: t.Retention(), options: options, Before: -1, first: end, keepFiles: end, keepLog: end}
	err := t.now.checkCleanable()
	if err == nil {
		err = t.log.store.Walk(ctx, t.log.path(""), c.survey)
	}
	if err != nil {
		return nil, t.log.wrap(err)
	}
	slices.SortFunc(c.expired, func(a, b string) int { return strings.Compare(strings.TrimPrefix(a, "."), strings.TrimPrefix(b, ".")) })
	slices.Sort(c.checkpoints)
	return c, nil
}

func (s *snapshot) checkCleanable() error {
	if err := s.derive(); err != nil {
		return err
	}
	if s.version < 0 {
		return errorOf(ErrChanged, "its log is gone; %s", changedAdvice)
	}
	return s.protocol.checkWriter()
}

func (c *Cleaning) survey(o store.Object) error {
	c.Listed++
	name, age := strings.TrimPrefix(o.Name, c.table.log.path("")+"/"), c.options.StoreNow.Sub(o.Modified)
	if o.Modified.IsZero() {
		age = -1
	}
	if path.Dir(name) == sidecarFolder && strings.HasSuffix(name, ".parquet") && age > max(sidecarAge, c.retention.Log) {
		c.oldSidecars = append(c.oldSidecars, name)
	}
	version, known := versionOfLogFile(name)
	if !known {
		return nil
	}
	if age >= c.retention.Log {
		c.expired = append(c.expired, strings.Clone(name))
	}
	switch rest := name[versionDigits:]; {
	case strings.HasPrefix(rest, ".checkpoint."):
		c.checkpoints = append(c.checkpoints, name)
	case rest == ".json":
		c.first, c.FromStart = min(c.first, version), c.FromStart || version == 0
		if age < c.retention.Files && version >= c.options.Vacuumed {
			c.keepFiles = min(c.keepFiles, version)
		}
		if age < c.retention.Log {
			c.keepLog = min(c.keepLog, version)
		}
		if age >= 0 && o.Modified.Before(c.options.Before) {
			c.Before = max(c.Before, version)
		}
	}
	return nil
}

// versionOfLogFile knows commits, checksums, checkpoints, compacted logs, and the
// checksums that Hadoop keeps beside each of those.
func versionOfLogFile(name string) (int64, bool) {
	if inner, hidden := strings.CutPrefix(name, "."); hidden && strings.HasSuffix(inner, ".crc") {
		name = strings.TrimSuffix(inner, ".crc")
	}
	number, kind, _ := strings.Cut(name, ".")
	version, ok := parseNumber(number, versionDigits)
	switch {
	case strings.Contains(kind, "/"):
		return 0, false
	case kind == "json", kind == "crc":
		return version, ok
	case strings.HasPrefix(kind, "checkpoint."):
		return version, ok && (strings.HasSuffix(kind, ".parquet") || strings.HasSuffix(kind, ".json"))
	}
	_, compacted := parseNumber(strings.TrimSuffix(kind, ".compacted.json"), versionDigits)
	return version, ok && compacted && strings.HasSuffix(kind, ".compacted.json")
}

// CleanLog deletes the log below the newest checkpoint that is past the retention. A
// commit stays until it has been vacuumed: it is the only lasting record of what it removed.
func (c *Cleaning) CleanLog(ctx context.Context) (deleted Deleted, err error) {
	l := c.table.log
	defer func() { err = l.wrap(err) }()
	// Some readers cannot do without the checkpoint that the pointer names.
	pointed, err := l.readPointer(ctx)
	if err != nil {
		return deleted, err
	}
	upTo := min(c.keepLog-1, c.options.Vacuumed, pointed)
	found := parseListing(c.checkpoints, upTo).withV2(c.checkpoints, upTo).checkpoints
	if len(found) == 0 {
		return deleted, nil
	}
	base := found[0]
	var doomed []store.Object
	for _, name := range c.expired {
		if version, _ := versionOfLogFile(name); version < base.version || version == base.version && strings.Contains(name, ".compacted.") {
			doomed = append(doomed, store.Object{Name: l.path(name)})
		}
	}
	if len(doomed)+len(c.oldSidecars) == 0 {
		return deleted, nil
	}
	if err := c.recheck(ctx); err != nil {
		return deleted, err
	}
	if err := c.checkFoundation(ctx, base); err != nil {
		return deleted, err
	}
	if err := deleteAll(ctx, l.store, doomed, &deleted); err != nil {
		return deleted, err
	}
	return deleted, c.deleteSidecars(ctx, &deleted)
}

// recheck brings the table up to date, and passes if its rules are still those of the listing.
func (c *Cleaning) recheck(ctx context.Context) error {
	t := c.table
	if err := t.refresh(ctx); err != nil {
		return err
	}
	if err := t.now.checkCleanable(); err != nil {
		return err
	}
	if t.Retention() != c.retention {
		return errors.New("its retention has just changed")
	}
	// What makes a file needless must outlast a power loss.
	return t.settleHead(ctx)
}

// checkFoundation passes if a checkpoint can stand in for all that came before it.
func (c *Cleaning) checkFoundation(ctx context.Context, base checkpoint) error {
	l := c.table.log
	s, err := l.readBase(ctx, base)
	if err == nil && s.id() != c.table.now.id() {
		err = badCheckpoint(base.parts[0], errors.New("it is another table's"))
	}
	if err == nil {
		_, err = l.scanCheckpoint(ctx, base, fileColumns, func(action) error { return nil })
	}
	for _, name := range append(slices.Clone(base.parts), commitName(base.version), pointerName) {
		if err == nil {
			err = l.store.Settle(ctx, l.path(name))
		}
	}
	return err
}

// deleteSidecars deletes the old sidecars that no remaining checkpoint uses.
func (c *Cleaning) deleteSidecars(ctx context.Context, deleted *Deleted) error {
	if len(c.oldSidecars) == 0 {
		return nil
	}
	l := c.table.log
	listed, err := l.store.List(ctx, l.path(""), "")
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, name := range listed {
		// Whatever may be a checkpoint counts, complete or not.
		version, known := versionOfLogFile(name)
		if !known || !strings.HasPrefix(name[versionDigits:], ".checkpoint.") {
			continue
		}
		names, err := l.sidecarsOf(ctx, checkpoint{version: version, parts: []string{name}})
		if err != nil {
			return fmt.Errorf("looking for unused sidecars: %w", err)
		}
		for _, name := range names {
			used[path.Base(name)] = true
		}
	}
	var doomed []store.Object
	for _, name := range c.oldSidecars {
		if !used[path.Base(name)] {
			doomed = append(doomed, store.Object{Name: l.path(name)})
		}
	}
	return deleteAll(ctx, l.store, doomed, deleted)
}

// Delete deletes objects that no log refers to.
func Delete(ctx context.Context, st store.Store, objects []store.Object) (deleted Deleted, err error) {
	err = deleteAll(ctx, st, objects, &deleted)
	return deleted, err
}

// deleteAll goes in order, but for the few that are under way together.
func deleteAll(ctx context.Context, st store.Store, objects []store.Object, deleted *Deleted) error {
	for batch := range slices.Chunk(objects, deletesAtOnce) {
		var errs [deletesAtOnce]error
		var deletes sync.WaitGroup
		for i, o := range batch {
			deletes.Go(func() { errs[i] = st.Delete(ctx, o.Name) })
		}
		deletes.Wait()
		var failure error
		for i, o := range batch {
			if errs[i] != nil {
				failure = errs[i]
				continue
			}
			if deleted.Files == 0 {
				deleted.First = o.Name
			}
			deleted.Files, deleted.SizeBytes, deleted.Last = deleted.Files+1, deleted.SizeBytes+o.SizeBytes, o.Name
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}

// HasCommitsAfter asks, in one short listing, whether a table has moved on from a version.
func HasCommitsAfter(ctx context.Context, st store.Store, dir string, version int64) (bool, error) {
	l := tableLog{st, dir}
	found, err := l.list(ctx, version+1, latest)
	return found.last > version, l.wrap(err)
}

package delta

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"
)

// These are for a Table whose log many processes write at once (Options.Shared).
const (
	// Each lost race is another writer's commit, so this many take minutes.
	sharedLostRacesMax = 4096
	// winnersRead is how many versions are read at once after a lost race.
	winnersRead = 3
	putsKept    = 8
	// A Table that is further behind the last checkpoint than this starts from there.
	behindMax = 256
	// A checkpoint whose version fell to a writer that left none is overdue after so many
	// intervals. Then every overdueStep-th version is good for one.
	overdueIntervals, overdueStep = 2, 10
)

// run is consecutive commits. complete says that the version after them was free.
type run struct {
	commits  []*commit
	complete bool
}

// readWinners reads a version that is taken, and the next few with it. A writer that
// needs two requests for that is always behind one that has just arrived.
func (l tableLog) readWinners(ctx context.Context, version int64) (r run) {
	var found [winnersRead]*commit
	var errs [winnersRead]error
	var reads sync.WaitGroup
	for i := range found {
		reads.Go(func() { found[i], errs[i] = l.readCommit(ctx, version+int64(i)) })
	}
	reads.Wait()
	for i, c := range found {
		if errs[i] != nil {
			r.complete = errors.Is(errs[i], fs.ErrNotExist)
			break
		}
		r.commits = append(r.commits, c)
	}
	return r
}

// follow takes in the commits that won a race, and reports whether the Table is then at the
// latest version. If not, a look finds out the rest, and any error again.
func (t *Table) follow(winners run) (current bool) {
	for _, c := range winners.commits {
		if t.now.version < 0 || t.take(c) != nil {
			return false
		}
	}
	return winners.complete && t.doubts == t.peers.doubts.Load() && t.now.derive() == nil
}

// sharedCheckpointDue gives each checkpoint to the one writer of its version. By the
// distance from the last alone, all would write one until the first had finished.
func (t *Table) sharedCheckpointDue(interval int64) bool {
	overdue := t.landed-t.now.checkpoint >= overdueIntervals*interval && t.landed%overdueStep == 0
	return t.landed > max(t.claimed, t.now.checkpoint, 0) && (t.landed%interval == 0 || overdue)
}

// PutTime returns how long the store takes to answer a commit's put, or 0 while that is
// not known. It is the quickest of the last few, to pass over a busy moment.
func (t *Table) PutTime() time.Duration {
	if t.puts < putsKept/2 {
		return 0
	}
	return slices.Min(t.putTimes[:min(t.puts, putsKept)])
}

// ActiveSources returns, sorted, the sources with a prefix that have committed since
// a time, by their own clocks.
func (t *Table) ActiveSources(prefix string, since time.Time) (sources []string) {
	for source, x := range t.now.txns {
		if strings.HasPrefix(source, prefix) && valueOf(x.LastUpdated) >= since.UnixMilli() {
			sources = append(sources, source)
		}
	}
	slices.Sort(sources)
	return sources
}

// Extends reports whether t is base with nothing but nullable fields added, at any depth.
func (t *Type) Extends(base *Type) bool {
	return t != nil && base != nil && fits(base, t) == nil && identical(narrowed(t, base), base)
}

// narrowed returns t without the fields that base lacks, given that fits(base, t).
func narrowed(t, base *Type) *Type {
	if t == nil || t == base {
		return t
	}
	cut, known := *t, fieldsByName(base)
	cut.Key, cut.Element, cut.Fields = narrowed(t.Key, base.Key), narrowed(t.Element, base.Element), nil
	for _, field := range t.Fields {
		if old, ok := known[field.Name]; ok {
			field.Type = narrowed(field.Type, old.Type)
			cut.Fields = append(cut.Fields, field)
		}
	}
	return &cut
}

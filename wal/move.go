package wal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// sparseParts is the least that a move frees for each byte that it writes, while there is room.
const sparseParts = 8

// vacate frees bulk files that hold expired entries beside others, by moving the
// others to the newest file. Most files expire whole, so unless all is set it
// acts only if much has gathered, and on files that have mostly expired.
func (l *Log) vacate(ctx context.Context, all bool) error {
	if !all {
		l.mu.Lock()
		retainedBytes := l.retainedBytes
		l.mu.Unlock()
		// What is moved lands among a busy topic's entries, and is soon in a sparse file
		// again. A quiet topic's retained entries would go round all day, so while there
		// is room only the sparsest files are vacated for their sake.
		space, _ := l.options.FS.GetDiskUsage(l.dir) // Unknown counts as none.
		garbageBytesMax, roomBytes := l.garbageBytesMax(), min(sparseParts*retainedBytes, int64(space.AvailBytes/4))
		return errors.Join(l.vacateFiles(ctx, garbageBytesMax, l.sparserThan(sparseParts)), l.vacateFiles(ctx, garbageBytesMax+roomBytes, l.sparserThan(2)))
	}
	tainted, err := l.purgeBulk(ctx)
	if err != nil {
		return err
	}
	return l.vacateFiles(ctx, 0, tainted)
}

// vacateFiles vacates the chosen files, if the dead bytes in all files reach a bound.
func (l *Log) vacateFiles(ctx context.Context, garbageBytesMin int64, chosen func(*bulkFile) bool) error {
	var claims []*claim
	err := l.Append(func(*Tx) {
		var garbageBytes int64
		for _, f := range l.bulkFiles {
			garbageBytes += f.deadBytes
		}
		for _, f := range l.bulkFiles {
			if garbageBytes >= garbageBytesMin && chosen(f) {
				claims = slices.AppendSeq(claims, maps.Values(f.claims))
			}
		}
	}).Wait(ctx)
	if err != nil {
		return err
	}
	// File by file, so that each gives its space back before the next takes any.
	slices.SortFunc(claims, func(a, b *claim) int { return cmp.Compare(a.file.number, b.file.number) })
	var loan Loan
	for _, c := range claims {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// One file that cannot be read must not keep the others on the disk.
		err = cmp.Or(l.move(ctx, c, &loan), err)
	}
	return err
}

// sparserThan returns a test, which requires mu, for ended files of which at most one part in so many is claimed.
func (l *Log) sparserThan(parts int64) func(*bulkFile) bool {
	return func(f *bulkFile) bool {
		return f.number != l.bulk.Head().File && parts*(f.sizeBytes-f.deadBytes) <= f.sizeBytes
	}
}

// worthFreeing reports whether half of an ended file has expired. Claims that have in
// part count as if their bytes were spread evenly over their offsets. It requires mu.
func (l *Log) worthFreeing(f *bulkFile) bool {
	deadBytes := float64(f.deadBytes)
	for name, c := range f.claims {
		if l.expired(name, c.from) {
			deadBytes += float64(c.sizeBytes) * float64(l.topics[name].extent.Kept-c.from) / float64(c.to-c.from)
		}
	}
	return f.number != l.bulk.Head().File && 2*deadBytes >= float64(f.sizeBytes)
}

// purgeBulk ends the newest file and removes the spares. It returns a test, which
// requires mu, for the files that may still hold anything that has expired.
func (l *Log) purgeBulk(ctx context.Context) (tainted func(*bulkFile) bool, err error) {
	// Or the next file could be made of a spare before its number is known.
	if _, err := l.bulk.Purge(math.MaxUint64); err != nil {
		return nil, err
	}
	var end uint64
	err = l.Append(func(*Tx) {
		l.bulk.Rotate()
		end = l.bulk.Head().File
		offer(l.removals, struct{}{})
	}).Wait(ctx)
	if err != nil {
		return nil, err
	}
	reused, err := l.bulk.Purge(end)
	return func(f *bulkFile) bool { return f.number < end && (reused[f.number] || l.hasExpired(f)) }, err
}

// hasExpired requires mu.
func (l *Log) hasExpired(f *bulkFile) bool {
	for name, c := range f.claims {
		if l.expired(name, c.from) {
			return true
		}
	}
	return f.deadBytes > 0
}

// expired requires mu. A hold never expires in part.
func (l *Log) expired(name string, offset int64) bool {
	t := l.topics[name]
	return t != nil && offset < t.extent.Kept
}

// move stores the entries of a claim on a file that has ended anew, and drops the claim.
func (l *Log) move(ctx context.Context, c *claim, loan *Loan) error {
	iter, err := l.db.NewIter(&pebble.IterOptions{LowerBound: appendEntryKey(nil, c.name, c.from), UpperBound: appendEntryKey(nil, c.name, c.to)})
	if err != nil {
		return err
	}
	defer iter.Close() //nolint:errcheck // It repeats iter.Error.
	defer loan.reader.Rest()
	unsyncedBytes := 0
	for ok := iter.First(); ok; ok = iter.Next() {
		e, err := storedAt(iter)
		if err != nil {
			return err
		} else if e.address.File != c.file.number || e.Offset < l.Extent(c.name).Kept {
			continue
		}
		l.fetch(loan, iter, &e, 0)
		value, readErr := l.readBulk(loan, e.address, iter.Key())
		receipt := l.Append(func(*Tx) {
			// Storing what was deleted meanwhile would bring it back.
			if !c.standing() || l.expired(c.name, e.Offset) {
				readErr = nil
			} else if readErr == nil {
				l.putBulk(c.name, &e.Entry, iter.Key(), len(value), func(to []byte) { copy(to, value) })
			}
		})
		if readErr != nil {
			return readErr
		}
		if unsyncedBytes += len(value); unsyncedBytes >= groupBytesTarget {
			if err := receipt.Wait(ctx); err != nil {
				return err
			}
			unsyncedBytes = 0
		}
	}
	if err := iter.Error(); err != nil {
		return err
	}
	return l.Append(func(*Tx) { l.dropClaims(c.name, func(other *claim) bool { return other == c }) }).Wait(ctx)
}

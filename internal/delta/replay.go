package delta

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"sync"
)

const (
	// readAheadMax is how many commits are fetched at once, to hide a store's latency.
	readAheadMax = 8
	// readAheadBytes is the size from which commits are fetched singly, to bound memory.
	readAheadBytes = 1 << 20
)

// commits yields the commits from one version to another in order, and ends with
// the first error. It asks for each by name, since a listing taken beside a writer
// can skip one. The more it has found, the more it asks for at once.
func (l tableLog) commits(ctx context.Context, from, upTo int64) iter.Seq2[*commit, error] {
	return func(yield func(*commit, error) bool) {
		for version, streak := from, int64(0); version <= upTo; {
			count := min(max(streak-1, 1)-1, readAheadMax-1, upTo-version) + 1
			found, errs := make([]*commit, count), make([]error, count)
			var reads sync.WaitGroup
			for i := int64(1); i < count; i++ {
				reads.Go(func() { found[i], errs[i] = l.readCommit(ctx, version+i) })
			}
			found[0], errs[0] = l.readCommit(ctx, version)
			reads.Wait()
			for i, c := range found {
				if !yield(c, errs[i]) || errs[i] != nil {
					return
				}
				if streak++; c.sizeBytes >= readAheadBytes {
					streak = 0
				}
			}
			version += count
		}
	}
}

// advanceTo moves s on to a version that must exist.
func (l tableLog) advanceTo(ctx context.Context, s *snapshot, version int64) error {
	for c, err := range l.commits(ctx, s.version+1, version) {
		if err != nil {
			return missingIsDamage(err, s.version+1)
		}
		s.advance(c)
	}
	return nil
}

func missingIsDamage(err error, version int64) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errorOf(ErrDamaged, "the log's versions are not contiguous: version %d is missing; %s", version, restoreAdvice)
	}
	return err
}

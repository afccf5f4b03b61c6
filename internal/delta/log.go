package delta

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"lakeward/internal/store"
)

const (
	latest = math.MaxInt64
	// badCheckpointsMax is how many unreadable checkpoints a replay passes over
	// before it starts from version 0.
	badCheckpointsMax = 4
	// A search for an older checkpoint goes back this many versions, and ever more.
	firstStepBack, stepBackFactor = 256, 16

	restoreAdvice = "restore the log from a backup"
	changedAdvice = "it was dropped, replaced or rolled back; restore it or start again with the table as it is"
)

// tableLog is the _delta_log folder of one table.
type tableLog struct {
	store store.Store
	dir   string
}

func (l tableLog) path(name string) string { return path.Join(l.dir, logFolder, name) }

// wrap names the table; every exported call does so once.
func (l tableLog) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %q: %w", l.dir, err)
}

func (l tableLog) readCommit(ctx context.Context, version int64) (*commit, error) {
	data, err := l.store.Get(ctx, l.path(commitName(version)))
	if err != nil {
		return nil, err
	}
	c, err := parseCommit(data)
	if err != nil {
		return nil, errorOf(ErrDamaged, "commit %s is damaged: %v; %s", commitName(version), err, restoreAdvice)
	}
	return c, nil
}

// readDigest returns the zero digest if the commit is missing.
func (l tableLog) readDigest(ctx context.Context, version int64) (digest, error) {
	data, err := l.store.Get(ctx, l.path(commitName(version)))
	if errors.Is(err, fs.ErrNotExist) {
		return digest{}, nil
	}
	return sha256.Sum256(data), err
}

// readPointer returns the version that _last_checkpoint names, or -1. It is
// only a hint: that checkpoint may be old, gone or another table's.
func (l tableLog) readPointer(ctx context.Context) (int64, error) {
	data, err := l.store.Get(ctx, l.path(pointerName))
	if errors.Is(err, fs.ErrNotExist) {
		return -1, nil
	}
	return parsePointer(data), err
}

// list looks at the versions from one to another; from -1 is from the start.
func (l tableLog) list(ctx context.Context, from, upTo int64) (listing, error) {
	after := ""
	if from > 0 {
		after = versionPrefix(from)
	}
	names, err := l.store.List(ctx, l.path(""), after)
	return parseListing(names, upTo).withV2(names, upTo), err
}

// fromCheckpoint calls replay with the newest checkpoint up to a version, and
// the log's last version up to there. If replay finds the checkpoint unreadable
// it is called again with an older one, and in the end with none.
func (l tableLog) fromCheckpoint(ctx context.Context, upTo int64, replay func(base checkpoint, last int64) error) error {
	from, err := l.readPointer(ctx)
	if err != nil {
		return err
	}
	if from >= 0 && from <= upTo && upTo != latest {
		// The version is known to exist, so the usual checkpoint needs no listing.
		if err := replay(checkpoint{from, []string{checkpointName(from)}}, upTo); !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	from = min(from, upTo)
	var bad []error
	for stepBack := int64(firstStepBack); ; {
		found, err := l.list(ctx, from, upTo)
		if err != nil {
			return err
		}
		base := noCheckpoint
		if len(bad) < min(len(found.checkpoints), badCheckpointsMax) {
			base = found.checkpoints[len(bad)]
		} else if from > 0 {
			// A log can have millions of files, so it is listed from its start only in the end.
			from, stepBack = from-stepBack, min(stepBack, latest/stepBackFactor)*stepBackFactor
			continue
		}

		err = replay(base, found.last)
		switch {
		case errors.Is(err, errBadCheckpoint) && base.version >= 0:
			bad = append(bad, err)
		case errors.Is(err, ErrDamaged) && len(bad) > 0:
			return fmt.Errorf("%w, and %w", bad[0], err)
		default:
			return err
		}
	}
}

// readBase returns the table as of a checkpoint.
func (l tableLog) readBase(ctx context.Context, base checkpoint) (*snapshot, error) {
	s := newSnapshot()
	s.version, s.checkpoint = base.version, base.version
	_, err := l.scanCheckpoint(ctx, base, tableColumns, func(a action) error {
		s.apply(a)
		return nil
	})
	if err == nil && base.version >= 0 && (s.protocol == nil || s.metadata == nil) {
		err = badCheckpoint(base.parts[0], errors.New("it has no protocol or no metaData"))
	}
	return s, err
}

// readHead adds what a checkpoint does not say of its own commit, if that is still there.
func (l tableLog) readHead(ctx context.Context, s *snapshot) error {
	data, err := l.store.Get(ctx, l.path(commitName(s.version)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	s.digest = sha256.Sum256(data)
	if c, err := parseCommit(data); err == nil {
		s.timestamp = valueOf(c.info.InCommitTimestamp)
	}
	return nil
}

// load reads the latest snapshot.
func (l tableLog) load(ctx context.Context) (s *snapshot, err error) {
	err = l.fromCheckpoint(ctx, latest, func(base checkpoint, last int64) (err error) {
		s, err = l.readBase(ctx, base)
		if err == nil && last >= 0 && last == base.version {
			err = l.readHead(ctx, s)
		}
		if err != nil {
			return err
		}
		return l.advanceTo(ctx, s, last)
	})
	if err != nil {
		return nil, err
	}
	return s, s.derive()
}

// CommitRecord is what one commit says of progress.
type CommitRecord struct {
	// Txns and Notes are by source.
	Txns  map[string]int64
	Notes map[string]string
	// TableID is set if the commit has a metaData action.
	TableID string
	// Time is by the writer's clock, and zero if it gave none.
	Time time.Time
	// LateRows and FutureRows are those of its Timing.
	LateRows, FutureRows int64
}

// ReadCommit reads one commit. If it is missing the error matches fs.ErrNotExist.
func ReadCommit(ctx context.Context, st store.Store, dir string, version int64) (CommitRecord, error) {
	l := tableLog{st, dir}
	c, err := l.readCommit(ctx, version)
	if err != nil {
		return CommitRecord{}, l.wrap(err)
	}
	return c.record(), nil
}

// ScanCommits visits the commits from one version to another in order, and the last
// of each run of missing ones with nil. It reads several at once.
func ScanCommits(ctx context.Context, st store.Store, dir string, from, upTo int64, visit func(version int64, record *CommitRecord)) error {
	l := tableLog{st, dir}
	// Clean-up may have taken millions. A listing can skip only commits that are newer than upTo.
	list := sync.OnceValues(func() ([]string, error) { return st.List(ctx, l.path(""), versionPrefix(max(from, 0))) })
	for version := from; version <= upTo; {
		for c, err := range l.commits(ctx, version, upTo) {
			switch {
			case errors.Is(err, fs.ErrNotExist):
				names, err := list()
				if err != nil {
					return l.wrap(err)
				}
				version = min(commitAfter(names, version)-1, upTo)
				visit(version, nil)
			case err != nil:
				return l.wrap(err)
			default:
				visit(version, new(c.record()))
			}
			version++
		}
	}
	return nil
}

// commitAfter returns the first later version that has a commit among sorted names, or latest.
func commitAfter(names []string, version int64) int64 {
	i, _ := slices.BinarySearch(names, commitName(version+1))
	for _, name := range names[i:] {
		if found, ok := parseNumber(strings.TrimSuffix(name, ".json"), versionDigits); ok {
			return found
		}
	}
	return latest
}

func (c *commit) record() CommitRecord {
	record := CommitRecord{Txns: map[string]int64{}, Notes: orEmpty(c.info.Notes)}
	record.LateRows, record.FutureRows = c.metric(lateRowsMetric), c.metric(futureRowsMetric)
	if c.info.Timestamp != 0 {
		record.Time = time.UnixMilli(c.info.Timestamp)
	}
	for _, a := range c.actions {
		if a.Txn != nil && !isTimingID(a.Txn.AppID) {
			record.Txns[a.Txn.AppID] = a.Txn.Version
		}
		if a.Metadata != nil {
			record.TableID = a.Metadata.ID
		}
	}
	return record
}

// SettleCommit makes a commit durable that was read rather than reported as
// Landed: its writer may have died between making it visible and syncing it.
func SettleCommit(ctx context.Context, st store.Store, dir string, version int64) error {
	l := tableLog{st, dir}
	return l.wrap(st.Settle(ctx, l.path(commitName(version))))
}

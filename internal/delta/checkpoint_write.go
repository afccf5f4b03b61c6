package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// changesBytesMax is how much of the commits after a checkpoint is held in
// memory. A longer run gets checkpoints along the way.
const changesBytesMax = 16 << 20

// Checkpoint writes a checkpoint of a committed version, unless there is a
// readable one, and points _last_checkpoint at it. Any goroutine may call it, beside commits.
// Its memory does not grow with the table, and failing does the table no harm.
func (t *Table) Checkpoint(ctx context.Context, version int64) error {
	if err := t.log.checkpointAt(ctx, version, changesBytesMax, t.clock()); err != nil {
		return t.log.wrap(fmt.Errorf("writing a checkpoint of version %d: %w", version, err))
	}
	return nil
}

func (l tableLog) checkpointAt(ctx context.Context, version, changesBytesMax int64, now time.Time) error {
	if version < 0 {
		return errors.New("there is no such version")
	}
	return l.fromCheckpoint(ctx, version, func(base checkpoint, last int64) error {
		if last < version {
			return fmt.Errorf("the log ends at version %d", last)
		}
		var written *pointer
		for base.version < version {
			s, changes, err := l.readChanges(ctx, base, version, changesBytesMax)
			if err != nil {
				return err
			}
			if written, err = l.writeCheckpoint(ctx, base, s, changes, now); err != nil {
				return err
			}
			base = checkpoint{s.version, []string{checkpointName(s.version)}}
		}
		return l.point(ctx, base, written)
	})
}

func (l tableLog) writeCheckpoint(ctx context.Context, base checkpoint, s *snapshot, changes *fileChanges, now time.Time) (*pointer, error) {
	if err := s.checkCheckpointable(); err != nil {
		return nil, err
	}
	// A checkpoint must not survive a power loss that its commit does not.
	if err := l.store.Settle(ctx, l.path(commitName(s.version))); err != nil {
		return nil, err
	}
	if err := l.dropChecksum(ctx, checkpointName(s.version)); err != nil {
		return nil, err
	}
	object, err := l.store.Create(ctx, l.path(checkpointName(s.version)))
	if err != nil {
		return nil, err
	}
	w := newCheckpointWriter(object, s, now)
	err = w.writeTable(s)
	if err == nil {
		err = l.mergeFiles(ctx, base, fileColumns, changes, w.writeFile)
	}
	if err == nil {
		err = w.close()
	}
	if err == nil {
		err = l.checkUnchanged(ctx, s)
	}
	if err != nil {
		object.Abort()
		return nil, err
	}
	return &w.written, object.Finish()
}

// checkUnchanged keeps a checkpoint from bringing a dropped table back.
func (l tableLog) checkUnchanged(ctx context.Context, s *snapshot) error {
	found, err := l.readDigest(ctx, s.version)
	if err == nil && found != s.digest {
		return errorOf(ErrChanged, "version %d is not the commit that it was; %s", s.version, changedAdvice)
	}
	return err
}

// point reads a checkpoint through and then names it in _last_checkpoint.
// written is what we put in it, or nil if it was there already.
func (l tableLog) point(ctx context.Context, c checkpoint, written *pointer) error {
	found := pointer{Version: c.version}
	var tableRows int
	sizeBytes, err := l.scanCheckpoint(ctx, c, allColumns, func(a action) error {
		found.count(a)
		if a.Protocol != nil || a.Metadata != nil {
			tableRows++
		}
		return nil
	})
	if err == nil && (tableRows != 2 || (written != nil && found != *written)) {
		err = badCheckpoint(c.parts[0], errors.New("rows are missing"))
	}
	if written != nil && errors.Is(err, errBadCheckpoint) {
		// Readers also find checkpoints by listing.
		return errors.Join(fmt.Errorf("%s; check the store", err.Error()), l.store.Delete(ctx, l.path(c.parts[0])))
	}
	if err != nil {
		return err
	}
	_, isV2 := v2Version(c.parts[0])
	if found.SizeInBytes = sizeBytes; !isV2 && c.parts[0] != checkpointName(c.version) {
		found.Parts = len(c.parts)
	}

	pointed, err := l.readPointer(ctx)
	if err != nil || isV2 && pointed == c.version { // Its writer's pointer says more than ours.
		return err
	}
	if pointed > c.version {
		// The pointer moves backwards only from a checkpoint that isn't there.
		if newer, err := l.list(ctx, pointed, pointed); err != nil || len(newer.checkpoints) > 0 {
			return err
		}
	}
	data, err := json.Marshal(found)
	if err != nil {
		return err
	}
	if err := l.dropChecksum(ctx, pointerName); err != nil {
		return err
	}
	return l.store.Put(ctx, l.path(pointerName), append(data, '\n'))
}

// dropChecksum comes before a file is replaced. On a local disk Hadoop keeps a
// checksum beside each file that it wrote, and refuses a file that no longer matches.
func (l tableLog) dropChecksum(ctx context.Context, name string) error {
	if strings.Contains(l.store.Location(l.dir), "://") {
		return nil
	}
	return l.store.Delete(ctx, l.path("."+name+".crc"))
}

func (p *pointer) count(a action) {
	p.Size++
	if a.Add != nil {
		p.AddFiles++
	}
}

package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
)

const (
	// salvageName holds the identity until the copy is whole. Open refuses a
	// directory that has it.
	salvageName = "SALVAGE-UNFINISHED"
	// fillerRecordsMax bounds an entry that stands in for lost ones.
	fillerRecordsMax = 4096
)

// Salvage writes a sound log into dir, which must be new or empty. Entries keep
// their offsets and times. Lost offsets are taken by entries that filler makes,
// for a part of a loss at a time, so that a topic's offsets stay dense.
func (in *Inspection) Salvage(ctx context.Context, dir string, filler func(Loss) []byte) error {
	if err := in.checkTarget(dir); err != nil {
		return fmt.Errorf("cannot salvage into %q: %w; name a new directory outside the data directory", dir, err)
	}
	if err := in.salvage(ctx, dir, filler); err != nil {
		return fmt.Errorf("salvaging into %q: %w; the original is unchanged, so remove the copy and try again", dir, err)
	}
	return nil
}

func (in *Inspection) checkTarget(dir string) error {
	if names, err := os.ReadDir(dir); len(names) > 0 {
		return errors.New("it is not empty")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	original, err := os.Stat(in.dir)
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, original) {
			return errors.New("it is inside the original")
		}
	}
	return nil
}

func (in *Inspection) salvage(ctx context.Context, dir string, filler func(Loss) []byte) (err error) {
	l := &Log{dir: dir, id: cmp.Or(in.ID, uuid.NewString()), failure: &failure{dir: dir, done: make(chan struct{})}}
	l.options.fillDefaults()
	l.disk = &fusedFS{FS: vfs.Default, failure: l.failure, trusted: true}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	if err := l.writeIdentity(salvageName); err != nil {
		return err
	}
	options := l.pebbleOptions()
	options.DisableWAL = true
	if l.db, err = pebble.Open(filepath.Join(dir, storeName), options); err != nil {
		return cmp.Or(l.failure.cause, err)
	}
	if err = in.copyTo(ctx, l, filler); err == nil {
		err = l.db.Flush()
	}
	err = errors.Join(err, l.db.Close())
	if l.Err() != nil {
		return l.failure.cause
	} else if err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(dir, salvageName), filepath.Join(dir, identityName)); err != nil {
		return err
	}
	return syncAncestry(vfs.Default, dir)
}

func (in *Inspection) copyTo(ctx context.Context, l *Log, filler func(Loss) []byte) error {
	set := func(key, value []byte) error {
		return cmp.Or(l.db.Set(key, value, pebble.NoSync), l.Err(), ctx.Err())
	}
	value := make([]byte, entryHeaderBytes)
	put := func(topic string, e Entry) error {
		value = append(value[:entryHeaderBytes], e.Data...)
		putEntryHeader(value, e.Count, e.Position, e.TimeMicros)
		return set(appendEntryKey(nil, topic, e.Offset+int64(e.Count)-1), value)
	}

	// Fillers differ in size from what they replace, so each run's positions shift.
	extents, shifts, found := map[string]Extent{}, map[string][]int64{}, map[string]*Remains{}
	for _, t := range in.Topics {
		extent := Extent{Start: t.Start, End: t.End}
		for runs, lost := t.runs, t.Lost; len(runs)+len(lost) > 0; {
			if len(lost) == 0 || len(runs) > 0 && runs[0].from < lost[0].From {
				extent.EndPosition += runs[0].sizeBytes
				shifts[t.Name] = append(shifts[t.Name], extent.EndPosition-runs[0].position)
				runs = runs[1:]
				continue
			}
			for part := lost[0]; part.From < lost[0].To; part.From = part.To {
				part.To = min(part.From+fillerRecordsMax, lost[0].To)
				data := filler(part)
				extent.EndPosition += int64(len(data))
				if err := put(t.Name, Entry{part.From, int(part.To - part.From), extent.EndPosition, part.BeforeMicros, data}); err != nil {
					return err
				}
			}
			lost = lost[1:]
		}
		extents[t.Name], found[t.Name] = extent, t
		if err := set(append([]byte{topicPrefix}, t.Name...), appendTopicValue(nil, extent, in.newest.clockMicros)); err != nil {
			return err
		}
	}

	errChanged := errors.New("the disk gave other entries at the second reading")
	visit, copied := in.collect(extents, func(topic string, e Entry) error {
		t := found[topic]
		if t == nil || t.find(e.Offset) == len(t.runs) {
			return errChanged
		}
		e.Position += shifts[topic][t.find(e.Offset)]
		return put(topic, e)
	})
	if err := in.files.walk(ctx, true, visit, func(string) {}); err != nil {
		return err
	}
	for _, t := range in.Topics {
		if !slices.Equal(t.runs, copied[t.Name].runs) {
			return errChanged
		}
	}
	for key, value := range in.State {
		if err := set(append([]byte{statePrefix}, key...), value); err != nil {
			return err
		}
	}
	return set([]byte{markKey}, in.newest.append(nil))
}

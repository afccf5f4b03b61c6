package lane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/store"
	"lakeward/wal"
)

const (
	lockName = "LOCK"
	// topicsNamedMax bounds a refusal's list.
	topicsNamedMax = 10
)

// Directory is a data directory that holds lanes' local copies. Their folder also marks it
// as last used with lake durability.
type Directory struct {
	disk vfs.FS
	data string
	lock io.Closer
}

// Marked reports whether a data directory was last used with lake durability.
func Marked(disk vfs.FS, data string) bool {
	_, err := disk.Stat(disk.PathJoin(data, wal.CopiesName))
	return err == nil
}

// OpenDirectory locks a data directory for lake durability. If it was used with disk
// durability, its WAL must be drained, and goes on as lane 0 with its offsets and state.
func OpenDirectory(ctx context.Context, lake store.Store, data string, o Options) (_ *Directory, err error) {
	o.fillDefaults()
	var log *wal.Log
	if exists, err := wal.Exists(o.WAL.FS, data); err != nil {
		return nil, err
	} else if exists {
		if log, err = openDrained(data, o); err != nil {
			return nil, err
		}
		defer func() { _ = log.Close() }()
	}
	vacant := false
	if log != nil {
		if vacant, err = fits(ctx, folder{lake, 0}, log, data); err != nil {
			return nil, err
		}
	}
	d, err := lockDirectory(o.WAL.FS, data)
	if err != nil {
		return nil, err
	}
	if vacant {
		var l *Lane
		if l, err = claim(ctx, folder{lake, 0}, d.Path(0), o, log); err == nil {
			err = l.Close()
		}
	}
	if log != nil && err == nil {
		if err = log.Close(); err == nil {
			err = wal.Remove(d.disk, data)
			o.WAL.Logger.Info("the data directory's WAL goes on in the lake, as lane 0")
		}
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// openDrained opens a data directory's own WAL, if that has no backlog.
func openDrained(data string, o Options) (*wal.Log, error) {
	log, err := wal.Open(data, o.WAL)
	if err != nil {
		return nil, err
	}
	var topics []string
	for _, topic := range log.Topics() {
		if pending, _ := log.Backlog(topic); pending > 0 {
			topics = append(topics, strconv.Quote(topic))
		}
	}
	if len(topics) == 0 {
		return log, nil
	}
	if len(topics) > topicsNamedMax {
		topics = append(topics[:topicsNamedMax], "others")
	}
	return nil, errors.Join(fmt.Errorf("data directory %q: the durability cannot change while its WAL holds records for %s; "+
		"start with --durability disk and without --etcd, resume any paused or parked table, and stop once 'lakeward tables' shows nothing pending",
		data, strings.Join(topics, ", ")), log.Close())
}

// fits reports whether a lane is vacant. If not, it must have come from this log.
func fits(ctx context.Context, f folder, log *wal.Log, data string) (vacant bool, err error) {
	s, err := f.survey(ctx)
	if err != nil || !s.opened {
		return true, err
	}
	id, err := f.identify(ctx, log.ID())
	if err == nil && id != log.ID() {
		err = fmt.Errorf("data directory %q: its WAL cannot go on in the lake, because lane 0 there has a history of its own; "+
			"all its records are in their tables, so give up its producers' and consumers' positions by starting with a new --data", data)
	}
	return s.onDisk, err
}

// lockDirectory also removes the copies that an earlier process has left.
func lockDirectory(disk vfs.FS, data string) (_ *Directory, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("data directory %q: %w", data, err)
		}
	}()
	d := &Directory{disk: disk, data: data}
	if err := disk.MkdirAll(d.copies(), 0o750); err != nil {
		return nil, err
	}
	if d.lock, err = disk.Lock(disk.PathJoin(d.copies(), lockName)); errors.As(err, new(*fs.PathError)) {
		return nil, fmt.Errorf("cannot create its lock: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("it is in use (%w); stop the other server or choose another directory", err)
	}
	names, err := disk.List(d.copies())
	for _, name := range names {
		if _, notOurs := strconv.Atoi(name); notOurs == nil {
			err = errors.Join(err, disk.RemoveAll(disk.PathJoin(d.copies(), name)))
		}
	}
	if err = errors.Join(err, d.sync()); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Directory) copies() string { return d.disk.PathJoin(d.data, wal.CopiesName) }

// sync makes the mark, or its removal, durable.
func (d *Directory) sync() error {
	dir, err := d.disk.OpenDir(d.data)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Path returns the directory for a lane's local copy.
func (d *Directory) Path(number int) string {
	return d.disk.PathJoin(d.copies(), strconv.Itoa(number))
}

// Close releases the directory.
func (d *Directory) Close() error { return d.lock.Close() }

// ReturnToDisk readies a data directory for disk durability. If it was last used with lake
// durability, all lanes must be drained, and lane 0 goes on in it with its offsets and
// state. Otherwise it does nothing, and makes no request.
func ReturnToDisk(ctx context.Context, lake store.Store, data string, o Options) error {
	if o.fillDefaults(); !Marked(o.WAL.FS, data) {
		return nil
	}
	d, err := lockDirectory(o.WAL.FS, data)
	if err != nil {
		return err
	}
	if err := errors.Join(d.copyToDisk(ctx, lake, o), d.Close()); err != nil {
		return fmt.Errorf("data directory %q was last used with --durability lake: %w", data, err)
	}
	return errors.Join(d.disk.RemoveAll(d.copies()), d.sync())
}

func (d *Directory) copyToDisk(ctx context.Context, lake store.Store, o Options) error {
	lanes, err := Survey(ctx, lake)
	if err != nil {
		return err
	}
	if err := refuseUndrained(lanes...); err != nil {
		return err
	}
	// A change that was cut short, either way, leaves a WAL here. If a lane that is not vacant
	// has its id, that is the newer of the two.
	exists, err := wal.Exists(d.disk, d.data)
	if err != nil || len(lanes) == 0 || lanes[0].Number != 0 || !lanes[0].opened || exists && lanes[0].onDisk {
		return err
	}
	if exists {
		log, err := openDrained(d.data, o)
		if err != nil {
			return err
		}
		id, err := folder{lake, 0}.identify(ctx, log.ID())
		if err := errors.Join(err, log.Close()); err != nil || id != log.ID() {
			return err
		}
		if err := wal.Remove(d.disk, d.data); err != nil {
			return err
		}
	}
	l, err := Claim(ctx, lake, 0, d.Path(0), o)
	if err != nil {
		return err
	}
	defer func() { _ = l.Close() }()
	_, backlogBytes := l.log.Backlog("")
	if err := refuseUndrained(Status{BacklogBytes: backlogBytes}); err != nil {
		return err
	}
	o.WAL.ID = l.log.ID()
	o.WAL.Restore = func(apply func([]byte) error) error { return l.log.Copy(ctx, math.MaxInt64, o.partBytes, apply) }
	log, err := wal.Open(d.data, o.WAL)
	if err != nil {
		return err
	}
	if err := log.Close(); err != nil {
		return err
	}
	o.WAL.Logger.Info("lane 0 goes on in the data directory")
	return l.close(flagOnDisk)
}

func refuseUndrained(lanes ...Status) error {
	for _, s := range lanes {
		if s.damage != nil {
			return s.damage
		}
	}
	if backlog := Undrained(lanes); backlog != "" {
		return fmt.Errorf("the durability cannot change while the lake holds records that may not be in their tables (%s); %s", backlog, DrainAdvice)
	}
	return nil
}

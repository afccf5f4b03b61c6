package lane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakeward/internal/store"
	"lakeward/wal"
)

// ErrSealed is matched by the failure of a log, or of a claim, that a later claim has ended.
var ErrSealed = errors.New("another server has claimed the lane")

// Options configures Claim. The zero value is ready for production.
type Options struct {
	// WAL is for the local copy. Its clock and its logger are the lane's too.
	WAL wal.Options
	// SegmentWait is the least time between two segments, unless one has SegmentBytes.
	// They default to 5 ms and 4 MiB.
	SegmentWait  time.Duration
	SegmentBytes int64
	// SnapshotBytes is the least by which a snapshot shortens a busy lane's replay. A
	// segment counts 128 KiB more than its size. It defaults to 64 MiB.
	SnapshotBytes int64
	// NoRetention has the lane expire trimmed entries itself, so that no snapshot or
	// replay carries them. It is for a log that no consumer reads.
	NoRetention bool

	partBytes int
}

func (o *Options) fillDefaults() {
	o.SegmentWait = cmp.Or(o.SegmentWait, 5*time.Millisecond)
	o.SegmentBytes = cmp.Or(o.SegmentBytes, 4<<20)
	o.SnapshotBytes = cmp.Or(o.SnapshotBytes, 64<<20)
	o.partBytes = cmp.Or(o.partBytes, 4<<20)
	if o.WAL.FS == nil {
		o.WAL.FS = vfs.Default
	}
	if o.WAL.Now == nil {
		o.WAL.Now = time.Now
	}
	if o.WAL.Logger == nil {
		o.WAL.Logger = slog.New(slog.DiscardHandler)
	}
}

// Lane is one epoch of a lane, as its owner holds it. It is safe for concurrent use.
type Lane struct {
	folder
	epoch    int64
	dir      string
	options  Options
	log      *wal.Log
	uploader *uploader
	trimmer  *trimmer

	stopUpkeep context.CancelFunc
	running    sync.WaitGroup
	closing    sync.Once
	closed     chan struct{}
	closeErr   error
}

// Claim takes a lane's next epoch, seals the earlier ones, and rebuilds the log in dir,
// in place of any earlier copy. It gives up after a few failed requests, and may then be
// called again. The lane outlives ctx.
func Claim(ctx context.Context, lake store.Store, number int, dir string, o Options) (*Lane, error) {
	return claim(ctx, folder{lake, number}, dir, o, nil)
}

// claim replaces the content with that of seed, if there is one and the lane is vacant.
func claim(ctx context.Context, f folder, dir string, o Options, seed *wal.Log) (_ *Lane, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("claiming lane %d: %w", f.number, f.advise(err))
		}
	}()
	if f.number < 0 || f.number > math.MaxInt32 {
		return nil, errors.New("there is no such lane")
	}
	o.fillDefaults()
	l := &Lane{folder: f, dir: dir, options: o, closed: make(chan struct{})}
	id := uuid.NewString()
	if seed != nil {
		id = seed.ID()
	}
	var group errgroup.Group
	group.Go(func() (err error) { id, err = f.identify(ctx, id); return err })
	group.Go(func() (err error) { l.epoch, err = f.claimEpoch(ctx); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}

	// An earlier owner, or a later one, may be trimming what is being read. Only what
	// is wrong twice under one floor is damage.
	suspect := "none"
	for range roundsMax {
		began := l.now()
		found, err := f.sealBelow(ctx, l.epoch)
		if err != nil {
			return nil, err
		}
		if err = l.open(ctx, found, id, began, seed); !errors.Is(err, errDamaged) || found.floor == suspect {
			if err != nil {
				return nil, err
			}
			return l, nil
		}
		suspect = found.floor
	}
	return nil, errors.New("its last owner is still trimming it; stop that server, or try again")
}

// open rebuilds the log, and starts the epoch.
func (l *Lane) open(ctx context.Context, found *listing, id string, listed instant, seed *wal.Log) error {
	p, err := l.plan(ctx, found, l.epoch)
	if err != nil {
		return err
	}
	opened := opening{after: found.lastEnd(l.epoch)}
	if seed != nil {
		if s, err := l.status(ctx, found); err != nil {
			return err
		} else if !s.vacant() {
			return errors.New("another server has used it meanwhile; start again")
		}
	}
	u := newUploader(l, listed)
	var cause error // The log would add its directory, which is beside the point.
	o := l.options.WAL
	o.ID, o.Replica = id, u
	o.Restore = func(apply func([]byte) error) error {
		if seed == nil {
			cause = l.replay(ctx, found, p, apply)
		} else {
			p.backlogBytes = 0
			opened.parts, p.snapshotBytes, cause = l.putSnapshot(ctx, seed, 0, math.MaxInt64, apply)
		}
		if cause == nil {
			// Until this is in, a later claimer may have changed what was read.
			cause = u.open(ctx, opened, p.backlogBytes)
		}
		return cause
	}
	if l.log, err = wal.Open(l.dir, o); err != nil {
		u.close()
		return cmp.Or(cause, err)
	}
	l.uploader = u
	l.trimmer = newTrimmer(l, p)
	upkeep, stop := context.WithCancel(u.ctx)
	l.stopUpkeep = stop
	l.running.Go(func() { l.trimmer.run(upkeep) })
	l.running.Go(func() { u.watch(upkeep) })
	l.running.Go(func() {
		select {
		case <-l.log.Failed():
			u.cancel(l.log.Err())
		case <-u.ctx.Done():
		}
	})
	return nil
}

// Log returns the lane's log. Its id is the lane's for ever.
func (l *Lane) Log() *wal.Log { return l.log }

// Number returns the lane's number.
func (l *Lane) Number() int { return l.number }

// Epoch returns the epoch that was claimed.
func (l *Lane) Epoch() int64 { return l.epoch }

// Abandon fails the log at once, and ends all requests. Close must still follow.
func (l *Lane) Abandon(cause error) {
	l.log.Fail(cause)
	l.uploader.cancel(cause)
}

// Close closes the log and removes the local copy. It spares the next owner what work it
// can, but ends within seconds if the store does not answer. It returns the log's
// failure, if any, and may be called again.
func (l *Lane) Close() error { return l.close(0) }

func (l *Lane) close(flags byte) error {
	first := false
	if l.closing.Do(func() { first = true }); first {
		l.closeErr = l.end(flags)
		close(l.closed)
	}
	<-l.closed
	return l.closeErr
}

func (l *Lane) end(flags byte) error {
	l.log.StopWaiting()
	l.stopUpkeep()
	ctx, cancel := context.WithTimeout(l.uploader.ctx, patience)
	defer cancel()
	if l.log.Err() == nil {
		_ = l.trimmer.trim(ctx, ifCheap) // The next owner can do it as well.
	}
	err := l.log.Close()
	if err == nil {
		// Likewise, unless the seal has something to say.
		if flags == 0 {
			_ = l.uploader.seal(ctx, flags)
		} else {
			err = l.uploader.seal(l.uploader.ctx, flags)
		}
	}
	l.uploader.close()
	l.running.Wait()
	if removeErr := l.options.WAL.FS.RemoveAll(l.dir); removeErr != nil {
		l.options.WAL.Logger.Warn("cannot remove a lane's local copy", "error", removeErr)
	}
	return err
}

// instant is a moment by two clocks. The monotonic one stands still while a machine
// is suspended, and the other can be set back.
type instant struct{ monotonic, wall time.Time }

func (l *Lane) now() instant { return instant{time.Now(), l.options.WAL.Now().Round(0)} }

func (i instant) since(then instant) time.Duration {
	return max(i.monotonic.Sub(then.monotonic), i.wall.Sub(then.wall))
}

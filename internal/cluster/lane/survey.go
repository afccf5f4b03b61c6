package lane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"lakeward/internal/store"
)

// Status is what the lake says of a lane. Its owner, if it has one, may be changing it.
type Status struct {
	Number int
	// BacklogBytes is the size of the entries that are not known to be in their tables. If
	// damage hides that, it is the size of all the lane's objects.
	BacklogBytes int64

	// opened says that the lane has any content, and onDisk that a data directory has gone on with it.
	opened, onDisk bool
	damage         error
}

// vacant reports whether a data directory's log may take the lane's place.
func (s Status) vacant() bool { return !s.opened || s.onDisk }

// Survey returns the status of every lane, by number. It changes nothing. A damaged
// lane is no error, since it must not hold up the others: its claim reports it.
func Survey(ctx context.Context, lake store.Store) ([]Status, error) {
	var names []string
	if err := persist(ctx, func() (err error) { names, err = lake.List(ctx, root, ""); return err }); err != nil {
		return nil, err
	}
	var lanes []Status
	for _, name := range names {
		if number, err := strconv.ParseUint(name, 10, 31); err == nil && strconv.Itoa(int(number)) == name {
			lanes = append(lanes, Status{Number: int(number)})
		}
	}
	slices.SortFunc(lanes, func(a, b Status) int { return a.Number - b.Number })
	var group errgroup.Group
	group.SetLimit(requestsMax)
	for i := range lanes {
		group.Go(func() (err error) {
			if lanes[i], err = (folder{lake, lanes[i].Number}).survey(ctx); Damaged(err) {
				lanes[i].damage, err = err, nil
			}
			return err
		})
	}
	return lanes, group.Wait()
}

func (f folder) survey(ctx context.Context) (s Status, err error) {
	// An owner may trim what was listed.
	for range attemptsMax {
		var l *listing
		if l, err = f.list(ctx); err == nil {
			s, err = f.status(ctx, l)
		}
		if !errors.Is(err, errDamaged) {
			break
		}
		s.BacklogBytes = 0
		for _, o := range l.objects {
			s.BacklogBytes += o.SizeBytes
		}
	}
	if s.Number = f.number; err != nil {
		return s, fmt.Errorf("lane %d: %w", f.number, f.advise(err))
	}
	return s, nil
}

// Verify reads all that a claim of the lane would, and changes nothing.
func Verify(ctx context.Context, lake store.Store, number int) error {
	f, previous := folder{lake, number}, ""
	// An owner may be writing and trimming, but does not make the same thing go wrong twice.
	for range roundsMax {
		err := f.verify(ctx)
		if !errors.Is(err, errDamaged) || err.Error() == previous {
			return f.advise(err)
		}
		previous = err.Error()
	}
	return errors.New("it changes faster than it can be read; stop its server to verify it")
}

func (f folder) verify(ctx context.Context) error {
	l, err := f.list(ctx)
	if err != nil {
		return err
	}
	if _, found := l.objects[idName]; found {
		if _, err := f.read(ctx, idName, 0); err != nil {
			return err
		}
	}
	p, err := f.plan(ctx, l, l.newestEpoch+1)
	if err != nil {
		return err
	}
	return f.replay(ctx, l, p, func([]byte) error { return nil })
}

// status reads the lane's last segment, and the seal after it.
func (f folder) status(ctx context.Context, l *listing) (Status, error) {
	s := Status{Number: f.number}
	end := l.lastEnd(l.newestEpoch + 1)
	if s.opened = end.number > 0; !s.opened {
		return s, nil
	}
	names := []string{l.floor}
	if end != l.from {
		names[0] = segmentName(position{end.epoch, end.number - 1})
	}
	if _, sealed := l.objects[segmentName(end)]; sealed {
		names = append(names, segmentName(end))
	}
	err := f.readAll(ctx, l, names, func(_ string, o object) error {
		if o.kind == kindSeal {
			s.onDisk = o.flags&flagOnDisk != 0
		} else {
			s.BacklogBytes = o.backlogBytes
		}
		return nil
	})
	return s, err
}

// Undrained describes the lanes that have a backlog, or returns nothing.
func Undrained(lanes []Status) (text string) {
	for _, s := range lanes {
		if s.BacklogBytes > 0 {
			if text != "" {
				text += ", "
			}
			text += fmt.Sprintf("%s in lane %d", humanize.IBytes(uint64(s.BacklogBytes)), s.Number)
		}
	}
	return text
}

// DrainAdvice is the way to get the backlog of lanes that nobody holds into the tables.
const DrainAdvice = "start a server with --durability lake, and stop it once 'lakeward tables' shows nothing pending"

// WarnOfBacklog is for a server with disk durability, which commits no lane's records. It
// says nothing if the lake does not answer.
func WarnOfBacklog(ctx context.Context, lake store.Store, logger *slog.Logger) {
	if lanes, err := Survey(ctx, lake); err == nil && Undrained(lanes) != "" {
		logger.Warn("the lake holds acknowledged records that may not be in their tables, and this server will not commit them; unless another server is at it, "+DrainAdvice,
			"backlog", Undrained(lanes))
	}
}

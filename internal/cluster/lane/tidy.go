package lane

import (
	"context"
	"path"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lakeward/internal/store"
)

const (
	// A seal stays until there are epochsKept later epochs and it is sealLife old, by
	// the store's clock. See trustMax for why that is enough.
	epochsKept = 64
	sealLife   = time.Hour

	deletesInFlight = 32
)

// tidy deletes what a published floor has made needless, and what late puts and earlier
// owners have left. It never touches a later epoch, so an owner that is sealed may run it.
func (l *Lane) tidy(ctx context.Context, base snapshot) error {
	found, err := l.list(ctx)
	if err != nil {
		return err
	}
	floor := floorName(base.from, base.serial)
	now := found.objects[floor].Modified
	var data, floors []string
	// kept has the earlier epochs of which something stays.
	kept := map[int64]bool{}
	for name, o := range found.objects {
		k, p, serial := parseName(name)
		old := !o.Modified.After(now.Add(-sealLife))
		needless := false
		switch {
		case k == kindFloor:
			if name < floor {
				floors = append(floors, name)
			}
			continue
		case k == kindClaim:
			needless = p.epoch <= l.epoch-epochsKept
		case k == kindSegment && o.SizeBytes == sealBytes:
			needless = p.epoch <= l.epoch-epochsKept && old
		case k == kindSegment:
			needless = p.before(base.from)
		case k == kindPart:
			needless = p.epoch < l.epoch || p.epoch == l.epoch && serial < base.serial
		default:
			needless = old && strings.HasPrefix(path.Base(name), store.TemporaryPrefix)
		}
		if needless {
			data = append(data, name)
		}
		if k != kindClaim && p.epoch > 0 && p.epoch < l.epoch {
			kept[p.epoch] = kept[p.epoch] || !needless
		}
	}
	if err := l.deleteAll(ctx, data); err != nil {
		return err
	}
	for epoch, stays := range kept {
		if !stays {
			// A lake in a directory has folders. One that is not empty after all stays.
			_ = l.store.Delete(ctx, l.path(digits(epoch)))
		}
	}
	// Last, so that a listing which is under way finds one floor or another.
	return l.deleteAll(ctx, floors)
}

func (f folder) deleteAll(ctx context.Context, names []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(deletesInFlight)
	for _, name := range names {
		if ctx.Err() != nil {
			group.Go(ctx.Err)
			break
		}
		group.Go(func() error { return persist(ctx, func() error { return f.store.Delete(ctx, f.path(name)) }) })
	}
	return group.Wait()
}

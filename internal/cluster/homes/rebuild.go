package homes

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"lakeward/internal/cluster/coordination"
	"lakeward/wal"
)

const (
	// completeKey says that a unit without an entry is in no lane. An etcd that is new,
	// or has lost its data, lacks it, and nothing moves until the lanes have filled it again.
	completeKey = "homes-complete"
	// inherited is the generation of what a single node has left in a log.
	inherited = 1

	lanesAtOnce = 4
	swapsAtOnce = 32
)

// complete rebuilds the directory if need be, and returns the revision since which it has been whole.
func (h *Homes) complete(ctx context.Context) (revision int64, err error) {
	mark, err := h.get(ctx, completeKey)
	if err != nil || mark.Revision != 0 {
		return mark.Revision, err
	}
	select {
	case h.rebuilding <- struct{}{}:
		defer func() { <-h.rebuilding }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if mark, err = h.get(ctx, completeKey); err != nil || mark.Revision != 0 {
		return mark.Revision, err
	}
	listing, cancel := context.WithTimeout(ctx, callLeases*h.options.Lease)
	defer cancel()
	lanes, err := h.options.Lanes(listing)
	if err == nil {
		var group errgroup.Group
		group.SetLimit(lanesAtOnce)
		for _, number := range lanes {
			group.Go(func() error {
				_, err := h.call(ctx, number, request{Verb: verbEnrol})
				return err
			})
		}
		err = group.Wait()
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, h.options.Lease)
		defer cancel()
		mark, _, err = h.options.Directory.Swap(ctx, completeKey, 0, []byte("{}"), coordination.Forever)
	}
	if err != nil {
		return 0, fmt.Errorf("telling etcd what the lanes hold: %w", err)
	}
	return mark.Revision, nil
}

// enrol enters a lane as the home of the units of which no other is known to have a later
// generation, up to the given one. If it is cut short, the next attempt has less to do.
func (h *Homes) enrol(ctx context.Context, l *lane, generationMax int64) error {
	seen := l.sight(func(_ Unit, r *record) bool { return r.generation > 0 && r.generation <= generationMax })
	// Only a lane that is not sealed knows all that it holds.
	if err := l.log.Append(prove).Wait(ctx); err != nil || len(seen) == 0 {
		return err
	}
	listed, err := h.list(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(swapsAtOnce)
	for _, s := range seen {
		group.Go(func() (err error) {
			e := listed[s.unit]
			for err == nil && e.Generation < s.record.generation {
				if err = h.write(ctx, s.unit, e, l, s.record.generation); !errors.Is(err, errRaced) {
					return err
				}
				e, err = h.entry(ctx, s.unit)
			}
			if err == nil && s.record.resident && !e.in(l) {
				l.log.Append(func(tx *wal.Tx) {
					if l.records[s.unit] == s.at && s.at.changes == s.record.changes {
						l.freeze(tx, s.unit, 0)
					}
				})
			}
			return err
		})
	}
	return group.Wait()
}

package lane

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakeward/internal/store"
)

const (
	// roundsMax bounds how often a claimer starts over because another server was quicker.
	roundsMax = 32
	// barrierStep is how far ahead of an owner that is still writing a seal is first put.
	barrierStep = 64
)

// identify returns the lane's id. A lane that has none gets the proposed one.
func (f folder) identify(ctx context.Context, proposed string) (string, error) {
	var data []byte
	err := persist(ctx, func() (err error) { data, err = f.get(ctx, idName, 0); return err })
	if errors.Is(err, fs.ErrNotExist) {
		if data, err = f.put(ctx, idName, header{kind: kindID, lane: f.number}.encode([]byte(proposed))); data == nil {
			return proposed, err
		}
	}
	if err != nil {
		return "", err
	}
	o, err := f.parse(idName, data)
	if err != nil {
		return "", err
	}
	return string(o.body), persist(ctx, func() error { return f.store.Settle(ctx, f.path(idName)) })
}

// claimEpoch takes the epoch after the newest.
func (f folder) claimEpoch(ctx context.Context) (int64, error) {
	token := []byte(uuid.NewString())
	for range roundsMax {
		epoch, err := f.newestEpoch(ctx)
		if err != nil {
			return 0, err
		}
		if epoch == 0 {
			// The lane is new, or a rule that deletes old objects has taken its claims.
			l, err := f.list(ctx)
			if err != nil {
				return 0, err
			}
			epoch = l.newestEpoch
		} else if _, err := f.read(ctx, claimName(epoch), 0); err != nil && !Damaged(err) {
			// A claim would stop an owner whose newer format this build cannot go on with.
			return 0, err
		}
		epoch++
		other, err := f.put(ctx, claimName(epoch), header{kind: kindClaim, lane: f.number, position: position{epoch: epoch}}.encode(token))
		if other == nil {
			return epoch, err
		}
	}
	return 0, fmt.Errorf("%w: others keep claiming it", ErrSealed)
}

// sealBelow seals every epoch below the claimer's own, and returns a listing in which
// each of them runs from the floor to a seal.
func (f folder) sealBelow(ctx context.Context, own int64) (*listing, error) {
	ahead := int64(0)
	for range roundsMax {
		l, err := f.list(ctx)
		if err != nil {
			return nil, err
		}
		// After a long pause, the claim may even have taken the name of one that was deleted.
		if l.newestEpoch > own || l.from.epoch >= own && l.floor != "" || len(l.numbers[own]) > 0 {
			return nil, overtaken(l.newestEpoch)
		}
		if outrun, err := f.sealEach(ctx, l, own, ahead); err != nil {
			return nil, err
		} else if outrun {
			ahead = min(max(2*ahead, barrierStep), 1<<20)
			continue
		}
		// An owner publishes a floor before it deletes. So if a seal has taken the place
		// of a trimmed segment, where it stops nobody, a newer floor shows by now.
		if floor, err := f.newest(ctx, floorsName); err != nil || floor == l.floor {
			return l, err
		}
	}
	return nil, errors.New("its last owner is still writing, and could not be stopped; stop that server, or try again")
}

// sealEach puts a seal at the first missing number of each epoch, and adds it to the
// listing. It reports whether a segment got there first.
//
// A busy owner is always ahead of a listing. It then gets one more seal, further on,
// which it cannot pass either. Only the first seal of an epoch counts.
func (f folder) sealEach(ctx context.Context, l *listing, own, ahead int64) (outrun bool, err error) {
	ends := make([]position, max(own-l.from.epoch, 0))
	taken := make([]bool, len(ends))
	var group errgroup.Group
	group.SetLimit(requestsMax)
	for i := range ends {
		end, sealed := l.end(l.from.epoch + int64(i))
		ends[i] = end
		if !sealed && ahead > 0 {
			group.Go(func() error { _, err := f.seal(ctx, position{end.epoch, end.number + ahead}); return err })
		}
		group.Go(func() (err error) {
			if !sealed {
				taken[i], err = f.seal(ctx, end)
				return err
			}
			// Its writer may have died before it, and the segments beside it, were durable.
			err = persist(ctx, func() error { return f.store.Settle(ctx, f.path(segmentName(end))) })
			if taken[i] = errors.Is(err, fs.ErrNotExist); taken[i] {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	for i, end := range ends {
		outrun = outrun || taken[i]
		l.objects[segmentName(end)] = store.Object{SizeBytes: sealBytes}
	}
	return outrun, err
}

// seal reports whether a segment has taken the position.
func (f folder) seal(ctx context.Context, p position) (taken bool, err error) {
	other, err := f.put(ctx, segmentName(p), header{kind: kindSeal, lane: f.number, position: p}.encode(nil))
	return other != nil && int64(len(other)) != sealBytes, err
}

func overtaken(epoch int64) error { return fmt.Errorf("%w, with epoch %d", ErrSealed, epoch) }

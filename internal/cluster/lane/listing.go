package lane

import (
	"context"
	"strings"

	"lakeward/internal/store"
)

// listing is what a walk of a lane's folder has seen. It is of no single moment.
type listing struct {
	objects map[string]store.Object // by relative name
	// floor is the newest, if there is one. from is its position, or else the lane's start.
	floor string
	from  position
	// newestEpoch is the highest that any name has, so that a deleted claim hides none.
	newestEpoch int64
	// numbers has those of each epoch's segments and seals, in no order.
	numbers map[int64][]int64
	// snapshotted has the epochs with a part that was put after their opening.
	snapshotted map[int64]bool
}

func (f folder) list(ctx context.Context) (l *listing, err error) {
	err = persist(ctx, func() error {
		l = &listing{objects: map[string]store.Object{}, from: position{epoch: 1}, numbers: map[int64][]int64{}, snapshotted: map[int64]bool{}}
		return f.store.Walk(ctx, f.dir(), func(o store.Object) error {
			name := strings.TrimPrefix(o.Name, f.dir()+"/")
			l.objects[name] = o
			k, p, serial := parseName(name)
			if k != 0 {
				l.newestEpoch = max(l.newestEpoch, p.epoch)
			}
			switch {
			case k == kindFloor && name > l.floor:
				l.floor, l.from = name, p
			case k == kindSegment:
				l.numbers[p.epoch] = append(l.numbers[p.epoch], p.number)
			case k == kindPart && serial > 0:
				l.snapshotted[p.epoch] = true
			}
			return nil
		})
	})
	return l, err
}

// start returns the first position of an epoch that is not below the floor.
func (l *listing) start(epoch int64) position {
	if epoch == l.from.epoch {
		return l.from
	}
	return position{epoch: epoch}
}

// end returns the first position of an epoch that holds no segment, and whether it holds a seal.
func (l *listing) end(epoch int64) (p position, sealed bool) {
	for p = l.start(epoch); ; p.number++ {
		if o, found := l.objects[segmentName(p)]; !found || o.SizeBytes == sealBytes {
			return p, found
		}
	}
}

// lastEnd returns the end of the last epoch below the given one that has had an opening.
// It is zero if there is none.
func (l *listing) lastEnd(below int64) position {
	for epoch := below - 1; epoch >= l.from.epoch; epoch-- {
		if p, _ := l.end(epoch); p.number > 0 {
			return p
		}
	}
	return position{}
}

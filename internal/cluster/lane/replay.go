package lane

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// requestsMax requests are under way at once, and a replay reads readAheadBytes ahead.
	requestsMax    = 64
	readAheadBytes = 64 << 20
	// witnessesMax of the objects past a seal are asked whether it hides a gap.
	witnessesMax = 4
)

// plan is what a replay reads.
type plan struct {
	base  snapshot
	names []string
	// snapshotBytes is the size of the base's parts, and weight that of the segments.
	snapshotBytes, weight int64
	backlogBytes          int64
}

// plan makes sure that the epochs below own fit together.
func (f folder) plan(ctx context.Context, l *listing, own int64) (*plan, error) {
	p := &plan{base: snapshot{from: l.from}}
	var names []string
	if l.floor != "" {
		names = append(names, l.floor)
	}
	ends := map[int64]position{}
	for epoch := l.from.epoch; epoch < own; epoch++ {
		end, _ := l.end(epoch)
		if ends[epoch] = end; l.start(epoch).number == 0 && end.number > 0 {
			names = append(names, segmentName(position{epoch: epoch}))
		}
		if end.number == 0 && l.snapshotted[epoch] {
			return nil, f.damaged(floorsName, "epoch %d has a snapshot, but neither its floor nor its first segment", epoch)
		}
		numbers := slices.Sorted(slices.Values(l.numbers[epoch]))
		for _, number := range numbers[max(len(numbers)-witnessesMax, 0):] {
			if number > end.number {
				names = append(names, segmentName(position{epoch, number}))
			}
		}
	}
	err := f.readAll(ctx, l, names, func(name string, o object) error {
		switch end := ends[o.epoch]; o.kind {
		case kindFloor:
			if p.base, _ = parseFloor(o); end.number < p.base.through {
				return f.missing(end)
			}
			p.backlogBytes = o.backlogBytes
		case kindOpening:
			opened, _ := parseOpening(o.body)
			if last := l.lastEnd(o.epoch); last.epoch == opened.after.epoch && last != opened.after {
				return f.missing(last)
			} else if last != opened.after {
				return f.damaged(name, "it follows epoch %d, of which no opening or floor is left", opened.after.epoch)
			}
			if opened.parts > 0 {
				p.base = snapshot{from: o.position, parts: opened.parts}
			}
		default:
			if o.durable > end.number {
				return f.missing(end)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for index := range p.base.parts {
		name := partName(p.base.from.epoch, p.base.serial, index)
		if _, found := l.objects[name]; !found {
			return nil, f.damaged(name, "it is missing")
		}
		p.names, p.snapshotBytes = append(p.names, name), p.snapshotBytes+l.objects[name].SizeBytes
	}
	for epoch := p.base.from.epoch; epoch < own; epoch++ {
		for at := l.start(epoch); at.before(ends[epoch]); at.number++ {
			name := segmentName(at)
			p.names, p.weight = append(p.names, name), p.weight+weigh(l.objects[name].SizeBytes)
		}
		// The seal is read too, or a segment that was cut to its size would pass for one.
		if _, sealed := l.end(epoch); sealed {
			p.names, p.weight = append(p.names, segmentName(ends[epoch])), p.weight+weigh(sealBytes)
		}
	}
	return p, nil
}

func (f folder) missing(p position) error {
	return f.damaged(segmentName(p), "this segment was acknowledged and is missing; a seal may have taken its name since")
}

// replay passes apply the changes that make up the lane.
func (f folder) replay(ctx context.Context, l *listing, p *plan, apply func([]byte) error) error {
	return f.readAll(ctx, l, p.names, func(name string, o object) error {
		switch {
		case (o.kind == kindSeal) != (l.objects[name].SizeBytes == sealBytes):
			return f.damaged(name, "it has changed while it was read")
		case o.kind == kindSeal:
			return nil
		case o.kind != kindPart:
			p.backlogBytes = o.backlogBytes
		}
		if o.kind == kindOpening {
			return nil
		}
		if err := apply(o.body); err != nil {
			return fmt.Errorf("%s: %w", f.store.Location(f.path(name)), err)
		}
		return nil
	})
}

// readAll reads objects in parallel, and visits them in order.
func (f folder) readAll(ctx context.Context, l *listing, names []string, visit func(string, object) error) error {
	group, ctx := errgroup.WithContext(ctx)
	memory := semaphore.NewWeighted(readAheadBytes)
	share := func(name string) int64 {
		return min(max(l.objects[name].SizeBytes, readAheadBytes/requestsMax), readAheadBytes)
	}
	queue := make(chan chan object, requestsMax)
	group.Go(func() error {
		for _, name := range names {
			if err := memory.Acquire(ctx, share(name)); err != nil {
				return err
			}
			result := make(chan object, 1)
			queue <- result
			group.Go(func() error {
				o, err := f.read(ctx, name, l.objects[name].SizeBytes)
				if err == nil {
					result <- o
				}
				return err
			})
		}
		return nil
	})
	group.Go(func() error {
		for _, name := range names {
			o, err := receive(ctx, queue)
			if err != nil {
				return err
			}
			found, err := receive(ctx, o)
			if err != nil {
				return err
			}
			if err := visit(name, found); err != nil {
				return err
			}
			memory.Release(share(name))
		}
		return nil
	})
	return group.Wait()
}

func receive[T any](ctx context.Context, c <-chan T) (value T, err error) {
	select {
	case value = <-c:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return value, err
}

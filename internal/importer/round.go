package importer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"
)

// These, with the sizes of a fetch and of what is inflated at once, bound the memory.
const (
	fetchesMax = 4
	copiesMax  = 4
)

// failures keeps the gravest of a round's errors. The others' work goes on, so
// that one broker's outage holds up only its own partitions.
type failures struct {
	mu  sync.Mutex
	err error
}

func (f *failures) add(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && (f.err == nil || errors.As(f.err, new(passing))) {
		f.err = err
	}
}

// round fetches once from each leader to copy, and once more to count.
func (r *run) round(ctx context.Context) error {
	var failed failures
	led := map[int32][]*partition{}
	all := r.partitions()
	// A broker fills its answer in the order of the request.
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, p := range all {
		if p.leader >= 0 {
			led[p.leader] = append(led[p.leader], p)
		} else if p.unfinished() {
			failed.add(sourceError(p.String(), kerr.LeaderNotAvailable))
		}
	}
	var leaders errgroup.Group
	leaders.SetLimit(fetchesMax)
	places := make(chan struct{}, copiesMax)
	for leader, partitions := range led {
		visit := func(wanted func(*partition) bool, from func(*partition) (int64, int32), use func(context.Context, *partition, *fetched) error) {
			asked := slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return !wanted(p) })
			if len(asked) == 0 {
				return
			}
			answers, err := r.source.fetch(ctx, leader, asked, from)
			failed.add(err)
			var group sync.WaitGroup
			for p, answer := range answers {
				places <- struct{}{}
				group.Go(func() {
					defer func() { <-places }()
					failed.add(use(ctx, p, answer))
				})
			}
			group.Wait()
		}
		leaders.Go(func() error {
			// A partition at its end is asked too: that is how a truncation shows.
			visit(func(p *partition) bool { return r.following || p.Position < p.end || !p.probed }, (*partition).copyFrom, r.copyFetched)
			visit(func(p *partition) bool { return p.tally.position < p.Position }, (*partition).countFrom, r.countFetched)
			return nil
		})
	}
	_ = leaders.Wait() // Errors are in failed.
	return failed.err
}

func (p *partition) copyFrom() (offset int64, epoch int32) {
	if epoch, err := strconv.ParseInt(p.Mark, 10, 32); err == nil {
		return p.Position, int32(epoch)
	}
	return p.Position, -1
}

func (p *partition) countFrom() (offset int64, epoch int32) { return p.tally.position, -1 }

// firstAfter explains why the source has refused an offset: it returns the
// partition's first offset if that is a later one.
func (r *run) firstAfter(ctx context.Context, p *partition, offset int64) (int64, error) {
	firsts, err := r.source.offsets(ctx, p.topic.name, len(p.topic.partitions), earliest)
	if err != nil {
		return 0, err
	}
	if firsts[p.number] > offset {
		return firsts[p.number], nil
	}
	ends, err := r.source.offsets(ctx, p.topic.name, len(p.topic.partitions), latest)
	if err != nil {
		return 0, err
	}
	if ends[p.number] < p.Position {
		return 0, truncated(p, ends[p.number])
	}
	return 0, passing{error: fmt.Errorf("%s: the source refuses offset %d, which lies within its range", p, offset)}
}

func truncated(p *partition, at int64) error {
	return fmt.Errorf("%s: the source was truncated to offset %d after the import had reached %d, so it has lost records or reused their offsets; %s", p, at, p.Position, p.topic.startOver())
}

package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/sleep"
)

const (
	// refreshInterval is how often leaders and new partitions are looked for.
	refreshInterval = 3 * time.Second
	// idlePause separates rounds that find nothing to do.
	idlePause = 200 * time.Millisecond
	// outageMax is how long either side may fail without a break.
	outageMax = 5 * time.Minute
	// noticeInterval is how often a lasting condition is told again.
	noticeInterval = 30 * time.Second
)

// ErrInterrupted ends an import whose context was cancelled before it was done.
var ErrInterrupted = errors.New("interrupted; run the same command again to go on from here")

// Options configures Run.
type Options struct {
	// Source is how to reach the cluster, from Connect.
	Source []kgo.Opt
	Server Server
	Topics []string
	// Table, if set, takes the place of the only topic's name on the server.
	Table string
	Start Start
	// Follow copies until Run's context ends, and then finishes as usual.
	Follow bool
	// SkipLost goes on past offsets that the source no longer has, and
	// SkipOversized past records that are beyond the server's limits.
	SkipLost, SkipOversized bool

	// Notice and Progress are never called concurrently.
	Notice   func(text string)
	Progress func(Progress)
}

// Progress is the sum over all partitions. Offsets are those of the source,
// where markers and aborted records take some too.
type Progress struct {
	Records                      int64
	OffsetsCopied, OffsetsToCopy int64
	// OffsetsToCount were copied and are yet to be counted at the source.
	OffsetsToCount int64
}

// run is one import. Its own goroutine does everything but the work of a round,
// in which each partition belongs to one goroutine at a time.
type run struct {
	Options
	source *source
	topics []*topic
	// following says that the partitions' ends move with the source's.
	following bool
	refreshed time.Time

	mu      sync.Mutex // orders the calls of Notice and Progress
	noticed map[string]time.Time
}

// Run copies up to where the topics end when it starts, counts that range at the
// source, and waits until the tables have committed it.
func Run(ctx context.Context, o Options) ([]Comparison, error) {
	source, err := newSource(o.Source)
	if err != nil {
		return nil, err
	}
	defer source.client.Close()
	r := &run{Options: o, source: source, following: o.Follow, noticed: map[string]time.Time{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(o.Topics))) {
		t := &topic{name: name, table: name}
		if o.Table != "" {
			t.table = o.Table
		}
		r.topics = append(r.topics, t)
	}
	// A mistake in an address or a password shows at once: this is not retried.
	if err = r.refresh(ctx, true); err == nil {
		err = r.copyAll(ctx)
	}
	if r.following && !r.refreshed.IsZero() && ctx.Err() != nil {
		r.notice("Finishing: copying up to the source's present end. Interrupt again to stop at once.")
		ctx, r.following = context.WithoutCancel(ctx), false
		if err = r.persist(ctx, func() error { return r.refresh(ctx, true) }); err == nil {
			err = r.copyAll(ctx)
		}
	}
	var comparisons []Comparison
	if err == nil {
		comparisons, err = r.finish(ctx)
	}
	if err != nil && ctx.Err() != nil {
		err = ErrInterrupted
	}
	return comparisons, err
}

// copyAll returns nil once every partition is copied to its end and counted.
func (r *run) copyAll(ctx context.Context) error {
	for advanced := time.Now(); r.following || slices.ContainsFunc(r.partitions(), (*partition).unfinished); {
		before := r.progress()
		err := r.persist(ctx, func() error {
			if time.Since(r.refreshed) > refreshInterval {
				if err := r.refresh(ctx, r.following); err != nil {
					return err
				}
			}
			return r.round(ctx)
		})
		if err != nil {
			return err
		}
		now := r.progress()
		r.Progress(now)
		if now != before {
			advanced = time.Now()
			continue
		}
		all := r.partitions()
		if i := slices.IndexFunc(all, (*partition).unfinished); i >= 0 && time.Since(advanced) > noticeInterval {
			r.remind("stalled", "Waiting: the source returns nothing for %s at offset %d, though it ends at %d; a quota or an open transaction can cause that.", all[i], all[i].tally.position, all[i].end)
		}
		if err := sleep.For(ctx, idlePause); err != nil {
			return err
		}
	}
	return nil
}

// passing is a failure that may end by itself.
type passing struct {
	error
	// busy says that the server is there and asks for patience, which has no limit.
	busy bool
}

func (p passing) Unwrap() error { return p.error }

// persist repeats step while its failure is a passing one.
func (r *run) persist(ctx context.Context, step func() error) error {
	since, before := time.Now(), r.progress()
	for wait := idlePause / 4; ; wait = min(2*wait, 2*time.Second) {
		err := step()
		trouble, ok := errors.AsType[passing](err)
		if !ok || ctx.Err() != nil {
			return err
		}
		now := r.progress()
		switch {
		case now.OffsetsCopied != before.OffsetsCopied:
			r.Progress(now)
			since, wait = time.Now(), idlePause/4
		case trouble.busy:
			since = time.Now()
		case time.Since(since) > outageMax:
			return fmt.Errorf("%w; gave up after %s, and the same command goes on from here", err, outageMax)
		}
		before = now
		r.remind("retry", "Waiting and trying again: %v", err)
		// Leaders may have changed, and a batch without an answer may be stored.
		r.refreshed = time.Unix(0, 0)
		if err := sleep.For(ctx, wait); err != nil {
			return err
		}
	}
}

func (r *run) partitions() (all []*partition) {
	for _, t := range r.topics {
		all = append(all, t.partitions...)
	}
	return all
}

func (r *run) progress() (sum Progress) {
	for _, p := range r.partitions() {
		sum.Records += p.Records
		sum.OffsetsCopied += p.Position - p.Start
		sum.OffsetsToCopy += max(0, p.end-p.Position)
		sum.OffsetsToCount += p.Position - p.tally.position
	}
	return sum
}

func (r *run) notice(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Notice(fmt.Sprintf(format, args...))
}

// remind is notice for a condition that lasts.
func (r *run) remind(condition, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.noticed[condition]) > noticeInterval {
		r.noticed[condition] = time.Now()
		r.Notice(fmt.Sprintf(format, args...))
	}
}

package lane

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lakeward/wal"
)

const (
	// requestWeight is the size that takes a replay about as long as one more request.
	requestWeight = 128 << 10
	partsInFlight = 4
	// A snapshot must replace savingMin times the weight that it writes, so it writes no
	// more than the segments weigh. Entries younger than youth will mostly expire by
	// themselves, so copying them must save far more.
	savingMin, youngSavingMin = 2, 16
	youth                     = 30 * time.Second
	// A lane that has not grown for quietAfter is trimmed if that is cheap. Whatever
	// has expired leaves the lake within erasureAfter.
	quietAfter   = time.Minute
	erasureAfter = time.Hour
	// epochsMax epochs in a replay earn a snapshot too.
	epochsMax = 16
	// floorChoices are weighed against each other.
	floorChoices = 4
)

// weigh returns what a segment costs a replay.
func weigh(sizeBytes int64) int64 { return sizeBytes + requestWeight }

// urgency says when a snapshot is worth its cost.
type urgency int

const (
	ifMuchIsGained urgency = iota
	ifCheap
	atAnyCost
)

// trimmer takes snapshots, and deletes what they replace.
//
// A snapshot has all of the log's state, but of its entries only those that lie below its
// floor and have not expired. So while tables keep up, the floor follows them and no entry
// is written twice. Those of a stuck table are copied forward once the segments around
// them have become the greater burden.
type trimmer struct {
	lane *Lane
	// turn is full while a snapshot is taken, and guards the rest.
	turn chan struct{}
	base snapshot
	// baseBytes is the size of the base's parts.
	baseBytes int64
	// replaced is the total weight of the epoch's segments below the floor. Until the
	// epoch has one, it is less than zero by that of the earlier epochs.
	replaced int64
	serial   int64
	// untidy says that the last deletion did not finish.
	untidy bool
}

func newTrimmer(l *Lane, p *plan) *trimmer {
	l.log.Append(func(tx *wal.Tx) {
		l.uploader.mu.Lock()
		defer l.uploader.mu.Unlock()
		l.uploader.segments[0].clockMicros = tx.Clock()
	})
	return &trimmer{lane: l, turn: make(chan struct{}, 1), base: p.base, baseBytes: p.snapshotBytes, replaced: -p.weight}
}

// run makes no request unless the lane has grown.
func (t *trimmer) run(ctx context.Context) {
	l, u := t.lane, t.lane.uploader
	ticker := time.NewTicker(quietAfter)
	defer ticker.Stop()
	var weighed, seen, erased int64 // the lane's total when it was last weighed, at the last tick, and at the last full snapshot
	erasedAt, warned := time.Now(), time.Time{}
	when := ifMuchIsGained
	if t.turn <- struct{}{}; l.epoch-t.base.from.epoch >= epochsMax {
		when = atAnyCost
	}
	<-t.turn
	for {
		if err := t.trim(ctx, when); err != nil && ctx.Err() == nil && l.log.Err() == nil && !errors.Is(err, wal.ErrClosed) {
			if erased = 0; time.Since(warned) >= warnInterval {
				warned = time.Now()
				l.options.WAL.Logger.Warn("cannot trim the WAL in the lake; will try again", "lane", l.number, "error", err)
			}
		}
		for due := false; !due; {
			select {
			case <-ctx.Done():
				return
			case <-u.grown:
				total := u.total()
				if when, due = ifMuchIsGained, total-weighed >= l.options.SnapshotBytes/floorChoices; due {
					weighed = total
				}
			case <-ticker.C:
				total := u.total()
				if when, due = ifMuchIsGained, true; total != erased && time.Since(erasedAt) >= erasureAfter {
					when, erased, erasedAt = atAnyCost, total, time.Now()
				} else if total == seen {
					when = ifCheap
				}
				seen = total
			}
		}
	}
}

func (u *uploader) total() int64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.segments[u.durable-1-u.first].total
}

// choice is a possible floor, with the last segment below it.
type choice struct {
	number int64
	last   segment
	// entryBytes is about what a snapshot for it copies forward.
	entryBytes int64
}

// choices returns floors that are spread evenly over the durable segments, highest first.
func (u *uploader) choices() (choices []choice) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := range int64(floorChoices) {
		number := u.durable - (u.durable-u.first)*i/floorChoices
		choices = append(choices, choice{number: number, last: u.segments[number-1-u.first]})
	}
	return slices.Compact(choices)
}

// forget drops what is known of segments below a floor, but for the last.
func (u *uploader) forget(floor int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.segments, u.first = slices.Delete(u.segments, 0, int(floor-1-u.first)), floor-1
}

// choose returns the floor that gains the most, if any is worth its snapshot.
func (t *trimmer) choose(when urgency) (best choice, found bool, err error) {
	var bestProfit int64
	for _, c := range t.lane.uploader.choices() {
		freed := c.last.total - t.replaced
		if when != atAnyCost && (freed == 0 || when == ifMuchIsGained && freed+t.baseBytes < t.lane.options.SnapshotBytes) {
			break
		}
		if c.entryBytes, err = t.lane.log.StoredBytes(c.last.clockMicros); err != nil || when == atAnyCost {
			return c, err == nil, err
		}
		oldBytes, err := t.lane.log.StoredBytes(min(c.last.clockMicros, t.lane.options.WAL.Now().Add(-youth).UnixMicro()))
		if err != nil {
			return c, false, err
		}
		gain, cost := freed+t.baseBytes, c.entryBytes+t.base.stateBytes
		profit := gain - savingMin*cost - (youngSavingMin-savingMin)*max(c.entryBytes-oldBytes, 0)
		if profit >= 0 && (!found || profit > bestProfit) && (when == ifCheap || gain-cost >= t.lane.options.SnapshotBytes) {
			best, bestProfit, found = c, profit, true
		}
	}
	return best, found, nil
}

func (t *trimmer) trim(ctx context.Context, when urgency) error {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := t.expire(ctx); err != nil {
		return err
	}
	c, found, err := t.choose(when)
	if found {
		err = t.publish(ctx, c)
	}
	if err == nil && t.untidy {
		err = t.lane.tidy(ctx, t.base)
		t.untidy = err != nil
	}
	return err
}

func (t *trimmer) expire(ctx context.Context) error {
	log := t.lane.log
	if !t.lane.options.NoRetention {
		return nil
	}
	for _, topic := range log.Topics() {
		if _, err := log.Expire(topic, wal.Retention{Force: true}); err != nil {
			return err
		}
	}
	return log.Append(func(*wal.Tx) {}).Wait(ctx)
}

// publish writes a snapshot, and then the floor that makes it count.
func (t *trimmer) publish(ctx context.Context, c choice) error {
	l := t.lane
	t.serial++
	parts, sizeBytes, err := l.putSnapshot(ctx, l.log, t.serial, c.last.clockMicros, nil)
	if err != nil {
		return err
	}
	s := snapshot{
		from: position{l.epoch, c.number}, serial: t.serial, parts: parts,
		through: l.uploader.durableCount(), stateBytes: max(sizeBytes-c.entryBytes, 0),
	}
	// Even if its put seems to fail, this floor may come to count. No later one may sort before it.
	l.uploader.forget(c.number)
	h := l.uploader.header(kindFloor, c.number)
	h.backlogBytes = c.last.backlogBytes
	if err := l.putOwn(ctx, floorName(s.from, s.serial), h.encode(s.append(nil))); err != nil {
		return err
	}
	t.base, t.baseBytes, t.replaced, t.untidy = s, sizeBytes, c.last.total, true
	return nil
}

// putSnapshot stores a copy of a log, and shows each part to also, if that is set.
func (l *Lane) putSnapshot(ctx context.Context, log *wal.Log, serial, untilMicros int64, also func([]byte) error) (parts, sizeBytes int64, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsInFlight)
	err = log.Copy(ctx, untilMicros, l.options.partBytes, func(part []byte) error {
		name := partName(l.epoch, serial, parts)
		data := header{kind: kindPart, lane: l.number, position: position{l.epoch, serial}, durable: parts}.encode(part)
		group.Go(func() error { return l.putOwn(ctx, name, data) })
		if parts, sizeBytes = parts+1, sizeBytes+int64(len(data)); also != nil {
			return also(part)
		}
		return nil
	})
	if putErr := group.Wait(); putErr != nil {
		err = putErr
	}
	return parts, sizeBytes, err
}

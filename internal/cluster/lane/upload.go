package lane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lakeward/wal"
)

const (
	// patience is how long a server that is stopping waits for a put.
	patience = 5 * time.Second
	// A put that takes putTimeout, and a second for each slowestBytes, is sent again, as
	// all later acknowledgements wait for it. Repeats get up to four times as long.
	putTimeout   = 2 * time.Second
	slowestBytes = 128 << 10
	// congestedAfter is the age of a segment in flight at which admission should pause.
	congestedAfter = 2 * time.Second
	// An owner looks for a later claim every lookInterval, and acknowledges nothing on a
	// look that is older than trustMax. That is well within sealLife, so it cannot
	// miss a seal for having been paused until that was deleted.
	lookInterval = time.Minute
	trustMax     = 10 * time.Minute
	warnInterval = 30 * time.Second
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// segment is what the owner remembers of one, from its put until it is trimmed.
type segment struct {
	sent    time.Time
	durable bool
	// total is the weight of the epoch's segments up to this one.
	total                     int64
	clockMicros, backlogBytes int64
}

// uploader is the log's replica: it puts each group as the epoch's next segment.
type uploader struct {
	lane *Lane
	// ctx ends all requests of the epoch. Its cause is why.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	// stopping ends with StopWaiting.
	stopping context.Context
	stop     context.CancelFunc
	// grown signals that a segment is durable.
	grown chan struct{}

	mu sync.Mutex
	// segments starts at number first, and is never empty once the epoch is open. Those
	// below number durable are.
	segments       []segment
	first, durable int64
	// looked is when the last look began that found no later claim.
	looked instant
	warned time.Time
}

func newUploader(l *Lane, looked instant) *uploader {
	u := &uploader{lane: l, looked: looked, grown: make(chan struct{}, 1)}
	u.ctx, u.cancel = context.WithCancelCause(context.Background())
	u.stopping, u.stop = context.WithCancel(context.Background())
	return u
}

func (u *uploader) close() {
	u.cancel(wal.ErrClosed)
	u.running.Wait()
}

func (u *uploader) header(k kind, number int64) header {
	return header{kind: k, lane: u.lane.number, position: position{u.lane.epoch, number}}
}

// open puts segment 0.
func (u *uploader) open(ctx context.Context, o opening, backlogBytes int64) error {
	h := u.header(kindOpening, 0)
	h.backlogBytes = backlogBytes
	data := h.encode(o.append(nil))
	if err := persist(ctx, func() error { _, err := u.try(ctx, h.position, data, 4*putTimeout); return err }); err != nil {
		return err
	}
	u.segments, u.durable = []segment{{durable: true, total: weigh(int64(len(data))), backlogBytes: backlogBytes}}, 1
	return nil
}

// seal ends the epoch after its last segment. None may be in flight.
func (u *uploader) seal(ctx context.Context, flags byte) error {
	h := u.header(kindSeal, u.durableCount())
	h.flags, h.durable = flags, h.number
	other, err := u.lane.put(ctx, segmentName(h.position), h.encode(nil))
	if other != nil {
		return ErrSealed
	}
	return err
}

func (u *uploader) durableCount() int64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.durable
}

// Pace implements wal.Replica.
func (u *uploader) Pace() (time.Duration, int) {
	return u.lane.options.SegmentWait, int(u.lane.options.SegmentBytes)
}

// Send implements wal.Replica.
func (u *uploader) Send(changes *wal.Changes) <-chan error {
	sizeBytes := int(sealBytes) + changes.SizeBytes()
	u.mu.Lock()
	h := u.header(kindSegment, u.first+int64(len(u.segments)))
	h.durable, h.backlogBytes = u.durable, changes.BacklogBytes
	u.segments = append(u.segments, segment{
		sent: time.Now(), total: u.segments[len(u.segments)-1].total + weigh(int64(sizeBytes)),
		clockMicros: changes.ClockMicros, backlogBytes: changes.BacklogBytes,
	})
	u.mu.Unlock()

	buffer := buffers.Get().(*[]byte)
	*buffer = changes.AppendTo(h.append(slices.Grow((*buffer)[:0], sizeBytes)))
	result := make(chan error, 1)
	u.running.Go(func() {
		*buffer = appendChecksum(*buffer)
		inUse, err := u.upload(h.position, *buffer)
		if err == nil {
			u.noteDurable(h.number)
		} else {
			err = u.explain(err)
		}
		if !inUse {
			buffers.Put(buffer)
		}
		result <- err
	})
	return result
}

func (u *uploader) explain(err error) error {
	return fmt.Errorf("lane %d in %s has stopped: %w", u.lane.number, u.lane.store.Location(root), err)
}

// upload puts a segment, for as long as that takes unless the server is stopping. It
// reports whether a put that failed may still be reading the data.
func (u *uploader) upload(p position, data []byte) (inUse bool, err error) {
	ctx, cancel := context.WithCancel(u.ctx)
	defer cancel()
	defer context.AfterFunc(u.stopping, func() {
		defer time.AfterFunc(patience, cancel).Stop()
		<-ctx.Done()
	})()
	timeout := putTimeout + time.Duration(len(data)/slowestBytes)*time.Second
	for failures := 1; ; failures++ {
		atOnce, err := u.try(ctx, p, data, timeout<<min(failures-1, 2))
		if err == nil || errors.Is(err, ErrSealed) {
			return failures > 1 || !atOnce, err
		}
		if ctx.Err() == nil {
			u.noteTrouble(err)
		}
		if !backOff(ctx, failures) {
			if cause := context.Cause(u.ctx); cause != nil {
				return true, cause
			}
			return true, fmt.Errorf("the server is stopping, and the lake did not take a segment within %v (%w); nothing acknowledged is lost", patience, err)
		}
	}
}

// try makes one attempt to put a segment, and returns nil if it counts. Only ErrSealed is
// final. It also reports whether the put itself succeeded.
func (u *uploader) try(ctx context.Context, p position, data []byte, timeout time.Duration) (atOnce bool, err error) {
	name := segmentName(p)
	putting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	putErr := u.lane.store.PutIfAbsent(putting, u.lane.path(name), data)
	if atOnce = putErr == nil; !atOnce {
		reading, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if other, err := u.lane.readBack(reading, name, data, putErr); err != nil {
			return false, err
		} else if other != nil {
			return false, ErrSealed
		}
	}
	if !u.trusted() {
		return atOnce, u.look(ctx)
	}
	return atOnce, nil
}

func (u *uploader) trusted() bool {
	now := u.lane.now()
	u.mu.Lock()
	defer u.mu.Unlock()
	return now.since(u.looked) < trustMax
}

// look fails with ErrSealed if there is a later claim.
func (u *uploader) look(ctx context.Context) error {
	began := u.lane.now()
	newest, err := u.lane.newestEpoch(ctx)
	if err != nil {
		return err
	} else if newest > u.lane.epoch {
		return overtaken(newest)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.looked = began
	return nil
}

// watch lets an idle owner learn that it is one no longer.
func (u *uploader) watch(ctx context.Context) {
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for {
		if _, err := receive(ctx, ticker.C); err != nil {
			return
		}
		if err := u.look(ctx); errors.Is(err, ErrSealed) {
			u.lane.log.Fail(u.explain(err))
		}
	}
}

func (u *uploader) noteDurable(number int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.segments[number-u.first].durable = true
	for u.durable-u.first < int64(len(u.segments)) && u.segments[u.durable-u.first].durable {
		u.durable++
	}
	select {
	case u.grown <- struct{}{}:
	default:
	}
}

func (u *uploader) noteTrouble(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if time.Since(u.warned) >= warnInterval {
		u.warned = time.Now()
		u.lane.options.WAL.Logger.Warn("the lake is not taking WAL segments; nothing is acknowledged until it does", "lane", u.lane.number, "error", err)
	}
}

// Congested implements wal.Replica.
func (u *uploader) Congested() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	inFlight := u.segments[u.durable-u.first:]
	return len(inFlight) > 0 && time.Since(inFlight[0].sent) >= congestedAfter
}

// StopWaiting implements wal.Replica.
func (u *uploader) StopWaiting() { u.stop() }

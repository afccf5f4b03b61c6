package admission

import (
	"context"
	"errors"
	"runtime"
	"time"
	"weak"

	"lakeward/internal/cores"
	"lakeward/internal/entry"
)

const (
	// scratchBytes is more than ordinary batches inflate to.
	scratchBytes = 4 << 20
	// handoverAge is how long a batch waits for its table at least, and half of how long at most.
	handoverAge = 10 * time.Second
)

// Inflation is the memory in which compressed batches are checked. A batch
// does not say how large it inflates, so it is tried in one of a few small
// buffers, and if that is not enough it queues for the one large buffer.
// While that does not exist, its memory is the handover's.
type Inflation struct {
	bytesMax int
	handover *entry.Handover
	small    chan *entry.Reader
	// large is weak so that the buffer is freed while nobody needs it.
	large chan weak.Pointer[entry.Reader]
}

// NewInflation allows batches to inflate to bytesMax. Of the broker's memory it
// spends about an eighth on small buffers, at most one for each core, and lets
// the handover, if there is one, have at most half. Run must be running.
func NewInflation(bytesMax int, memoryBytes int64, handover *entry.Handover) *Inflation {
	count := max(1, min(int(memoryBytes/8/scratchBytes), cores.Count()))
	handover.SetRoom(int(min(int64(bytesMax), memoryBytes/2)))
	f := &Inflation{bytesMax: bytesMax, handover: handover, small: make(chan *entry.Reader, count), large: make(chan weak.Pointer[entry.Reader], 1)}
	for range count {
		f.small <- new(entry.Reader)
	}
	f.large <- weak.Pointer[entry.Reader]{}
	return f
}

// Bytes returns the most that the buffers hold.
func (f *Inflation) Bytes() int64 { return int64(f.bytesMax) + int64(cap(f.small))*scratchBytes }

// Run clears the handover of batches that nobody fetches, until ctx ends.
func (f *Inflation) Run(ctx context.Context) {
	for ticks := time.Tick(handoverAge); ; f.handover.Age() {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Check checks a compressed batch's records and returns their inflated size.
func (f *Inflation) Check(ctx context.Context, deadline time.Time, lease *Lease, batch []byte) (inflatedBytes int, ticket entry.Ticket, err error) {
	inflatedBytes, err = f.run(ctx, deadline, lease, func(r *entry.Reader, limit int) (size int, err error) {
		size, ticket, err = f.handover.Check(r, batch, limit)
		return size, err
	})
	return inflatedBytes, ticket, err
}

// Convert converts a compressed message set and returns its inflated size.
func (f *Inflation) Convert(ctx context.Context, deadline time.Time, lease *Lease, c *entry.Conversion) (int, error) {
	return f.run(ctx, deadline, lease, func(r *entry.Reader, limit int) (int, error) { return r.Convert(c, limit) })
}

// Inflate inflates data to at most bytesMax, and lends the result to use.
func (f *Inflation) Inflate(ctx context.Context, deadline time.Time, lease *Lease, codec entry.Codec, data []byte, bytesMax int, use func([]byte)) error {
	_, err := f.run(ctx, deadline, lease, func(r *entry.Reader, limit int) (int, error) {
		inflated, err := r.Inflate(codec, data, min(limit, bytesMax))
		if err == nil {
			use(inflated)
		}
		return len(inflated), err
	})
	return err
}

type inflating func(r *entry.Reader, inflatedBytesMax int) (inflatedBytes int, err error)

func (f *Inflation) run(ctx context.Context, deadline time.Time, lease *Lease, inflate inflating) (int, error) {
	size, err := f.runSmall(inflate)
	if !errors.Is(err, entry.ErrTooLarge) || f.bytesMax <= scratchBytes {
		return size, err
	}
	if len(f.large) == 0 && !lease.Park() {
		return 0, ErrMemory
	}
	held, ok := receive(ctx, deadline, f.large)
	if !ok {
		return 0, ErrMemory
	}
	reader := held.Value()
	if reader == nil {
		reader = new(entry.Reader)
		runtime.AddCleanup(reader, func(resume func()) { resume() }, f.handover.Suspend())
	}
	defer func() { f.large <- weak.Make(reader) }()
	return inflate(reader, f.bytesMax)
}

// runSmall needs no deadline: it waits only for a core's worth of work.
func (f *Inflation) runSmall(inflate inflating) (int, error) {
	reader := <-f.small
	defer func() { f.small <- reader }()
	return inflate(reader, min(scratchBytes, f.bytesMax))
}

package admission

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"lakeward/wal"
)

const (
	measureIntervalIdle    = 100 * time.Millisecond
	measureIntervalWaiting = 10 * time.Millisecond
	// copiesMax is how often an entry can be on the disk at once: in the log,
	// in a table and in a compaction's output.
	copiesMax = 3
)

// Storage is the part of the WAL that Disk watches.
type Storage interface {
	Usage() (wal.Usage, error)
	Backlog(topic string) (topicBytes, totalBytes int64)
}

// Demand is what a request wants to add to one topic.
type Demand struct {
	Topic string
	Bytes int64
	// QuotaBytes bounds the topic's backlog, if positive.
	QuotaBytes int64
	// Held says that the bytes stay until their transaction ends.
	Held bool
}

// HeldShare is the part of a quota or budget that a transaction's batches are
// admitted up to. One that is left open must leave room for other producers.
func HeldShare(bytes int64) int64 { return bytes - bytes/4 }

// Disk admits requests to the WAL. It is safe for concurrent use. Requests
// that are admitted at the same instant may together overshoot a budget.
type Disk struct {
	storage     Storage
	budgetBytes int64

	mu    sync.Mutex
	usage wal.Usage
	// admittedBytes is what usage may not show yet.
	admittedBytes int64
	measured      chan struct{} // closed by the next measurement; nil if nobody waits
	measuredAt    time.Time
	// recentBytes is about what was admitted in the last marginSpan.
	recentBytes float64
	// refusedBytes is the largest request that waits for free space.
	refusedBytes int64
}

// NewDisk bounds the backlog of all topics by budgetBytes. Run must be running.
func NewDisk(storage Storage, budgetBytes int64) *Disk {
	d := &Disk{storage: storage, budgetBytes: budgetBytes}
	d.measure()
	return d
}

// Run keeps measuring the storage until ctx ends.
func (d *Disk) Run(ctx context.Context) {
	timer := time.NewTimer(measureIntervalIdle)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		if awaited := d.measure(); awaited {
			timer.Reset(measureIntervalWaiting)
		} else {
			timer.Reset(measureIntervalIdle)
		}
	}
}

func (d *Disk) measure() (awaited bool) {
	d.mu.Lock()
	seenBytes, began := d.admittedBytes, time.Now()
	d.mu.Unlock()
	// A failed log measures as empty, which lets requests through to its error.
	usage, _ := d.storage.Usage()

	d.mu.Lock()
	defer d.mu.Unlock()
	d.usage = usage
	d.admittedBytes -= seenBytes
	d.noteMeasurement(began, seenBytes)
	if awaited = d.measured != nil; awaited {
		close(d.measured)
		d.measured = nil
	}
	return awaited
}

// Usage returns the latest measurement.
func (d *Disk) Usage() wal.Usage {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.usage
}

// ReserveBytes returns the free space below which requests are refused.
func (d *Disk) ReserveBytes() int64 {
	u := d.Usage()
	return u.HeadroomBytes + reserveBytes(u.CapacityBytes)
}

// Admit waits for room. If the lease cannot be parked meanwhile it is
// released, and the request is refused, though still only after the wait:
// some clients spend all their retries within a second of quick refusals.
func (d *Disk) Admit(ctx context.Context, deadline time.Time, lease *Lease, demands []Demand) error {
	refusal, measured := d.try(demands)
	if refusal == nil {
		return nil
	}
	// Congestion holds everyone alike, so there is nobody to make way for.
	dropped := false
	for {
		if refusal != ErrCongested && !dropped && !lease.Park() {
			lease.Release()
			dropped = true
		}
		if _, ok := receive(ctx, deadline, measured); !ok {
			return refusal
		}
		previous := refusal
		if refusal, measured = d.try(demands); refusal == nil && dropped {
			return previous
		} else if refusal == nil {
			return nil
		}
	}
}

// ErrCongested is the refusal that holds all clients alike.
var ErrCongested = &Refusal{"wal_congested", "the WAL's disk, or with --durability lake the lake, is not keeping up; try again, or use faster storage"}

// try admits the demands, or returns why not and when to try again. An empty
// backlog takes any request, so that no budget is too small to make progress.
func (d *Disk) try(demands []Demand) (*Refusal, <-chan struct{}) {
	var refusal *Refusal
	var bytes, totalBytes int64
	budgetBytes := d.budgetBytes
	for _, demand := range demands {
		var topicBytes int64
		topicBytes, totalBytes = d.storage.Backlog(demand.Topic)
		if bytes += demand.Bytes; demand.Held {
			demand.QuotaBytes, budgetBytes = HeldShare(demand.QuotaBytes), HeldShare(d.budgetBytes)
		}
		if demand.QuotaBytes > 0 && topicBytes > 0 && topicBytes+demand.Bytes > demand.QuotaBytes {
			refusal = &Refusal{"topic_quota", fmt.Sprintf(
				"topic %q: its backlog has reached its quota of %s; see why its table is behind with `lakeward tables`, or end a transaction that was left open", demand.Topic, size(demand.QuotaBytes))}
			break
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	u := d.usage
	switch neededBytes := u.HeadroomBytes + reserveBytes(u.CapacityBytes); {
	case refusal != nil:
	case totalBytes > 0 && totalBytes+bytes > budgetBytes:
		refusal = &Refusal{"wal_budget", fmt.Sprintf(
			"the WAL's backlog has reached its budget of %s; see which tables are behind with `lakeward tables`, or end transactions that were left open", size(budgetBytes))}
	case u.CapacityBytes > 0 && u.FreeBytes-copiesMax*(d.admittedBytes+bytes) < neededBytes:
		d.refusedBytes = max(d.refusedBytes, bytes)
		refusal = &Refusal{"disk_full", fmt.Sprintf(
			"the data directory's disk has %s free, and %s must stay free; make room on it", size(u.FreeBytes), size(neededBytes))}
	case u.Congested:
		refusal = ErrCongested
	default:
		d.admittedBytes += bytes
		return nil, nil
	}
	if d.measured == nil {
		d.measured = make(chan struct{})
	}
	return refusal, d.measured
}

// reserveBytes stays free for what drains the backlog: trims, state, and the
// files of a lake on the same disk.
func reserveBytes(capacityBytes int64) int64 { return min(capacityBytes/8, 256<<20) }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

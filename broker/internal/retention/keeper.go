package retention

import (
	"context"
	"errors"
	"slices"
	"time"

	"lakeward/broker/internal/admission"
	"lakeward/internal/config"
	"lakeward/wal"
)

const (
	passInterval = 100 * time.Millisecond
	// reviewInterval is how often all topics are looked at for their age and settings.
	reviewInterval = time.Second
	// waitMax bounds the harm of a clock that steps.
	waitMax = 10 * time.Minute
	// Retained entries give way once they and the backlog leave less than one part in
	// this many of the budget, and until they leave two.
	budgetParts = 16
)

// The reasons to give way.
const (
	ForBudget = "wal_budget"
	ForSpace  = "disk_space"
)

// Log is the part of the WAL that a Keeper works on.
type Log interface {
	Trimmed(ctx context.Context) ([]string, error)
	Expire(topic string, r wal.Retention) (wal.Retained, error)
	Backlog(topic string) (topicBytes, totalBytes int64)
	Reclaim() <-chan struct{}
}

// Keeper expires retained entries. Its exported fields must be set, and only Run may
// use it from then on. A pass costs nothing for a topic in which nothing is due.
type Keeper struct {
	Log Log
	// BudgetBytes bounds the backlog and the retained entries together.
	BudgetBytes int64
	// Settings gives the same answers for as long as Generation does.
	Settings   func(topic string) config.Retention
	Generation func() uint64
	Shortage   func() admission.Shortage
	// GaveWay is told of bytes that their topic's settings would have kept.
	GaveWay func(reason string, bytes int64)
	Failed  func(error)

	topics     map[string]*topic // those with retained entries
	totalBytes int64
	generation uint64
	reviewed   time.Time

	// freeingBytes have given way, and do not show as free space yet. They do in a
	// measurement after freed, which is when reclaiming was found closed.
	freeingBytes int64
	reclaiming   <-chan struct{}
	freed        time.Time
	short        bool
}

type topic struct {
	limits config.Retention
	bytes  int64
	due    time.Time
}

// Run makes passes until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	k.topics = map[string]*topic{}
	ticker := time.NewTicker(passInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			k.pass(ctx)
		}
	}
}

func (k *Keeper) pass(ctx context.Context) {
	trimmed, err := k.Log.Trimmed(ctx)
	if err != nil {
		return // The log or the broker has stopped, and others say so.
	}
	hadBytes := k.totalBytes
	for _, name := range trimmed {
		k.expire(name, k.Settings(name), config.Unlimited)
	}
	if time.Since(k.reviewed) >= reviewInterval {
		k.review()
	}

	_, backlogBytes := k.Log.Backlog("")
	if roomBytes, partBytes := k.BudgetBytes-backlogBytes, k.BudgetBytes/budgetParts; k.totalBytes > roomBytes-partBytes {
		k.giveWay(ForBudget, roomBytes-2*partBytes)
	}
	k.makeSpace(hadBytes)
}

func (k *Keeper) review() {
	now, generation := time.Now(), k.Generation()
	for name, t := range k.topics {
		limits := t.limits
		if generation != k.generation {
			limits = k.Settings(name)
		}
		if limits != t.limits || !now.Before(t.due) {
			k.expire(name, limits, config.Unlimited)
		}
	}
	k.reviewed, k.generation = now, generation
}

// makeSpace gives way to a shortage of free space. Before this pass, hadBytes were retained.
func (k *Keeper) makeSpace(hadBytes int64) {
	select {
	case <-k.reclaiming:
		k.reclaiming, k.freed = nil, time.Now()
	default:
	}
	shortage := k.Shortage()
	if k.reclaiming == nil && shortage.Measured.After(k.freed) {
		k.freeingBytes = 0
	}
	wasShort := k.short
	if k.short = shortage.Bytes > 0; shortage.Bytes <= k.freeingBytes {
		return
	}
	k.freeingBytes += k.giveWay(ForSpace, k.totalBytes+k.freeingBytes-shortage.Bytes-shortage.SlackBytes)
	// On a disk that stays short, what expires at its trim leaves at the log's own pace.
	if !wasShort || hadBytes > k.totalBytes {
		k.reclaiming = k.Log.Reclaim()
	}
}

// giveWay cuts the topics that retain most to one size, so that all together are within a bound.
func (k *Keeper) giveWay(reason string, bytesMax int64) (givenBytes int64) {
	hadBytes := k.totalBytes
	sizes := make([]int64, 0, len(k.topics))
	for _, t := range k.topics {
		sizes = append(sizes, t.bytes)
	}
	shareBytes := fairShare(sizes, max(bytesMax, 0))
	for name, t := range k.topics {
		if t.bytes > shareBytes {
			k.expire(name, t.limits, shareBytes)
		}
	}
	if givenBytes = hadBytes - k.totalBytes; givenBytes > 0 {
		k.GaveWay(reason, givenBytes)
	}
	return givenBytes
}

// fairShare returns the largest bound on each size that keeps their sum within total. It sorts them.
func fairShare(sizes []int64, total int64) int64 {
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := total / int64(len(sizes)-i); size > share {
			return share
		}
		total -= size
	}
	return config.Unlimited
}

// expire applies a topic's limits, or else a share that nothing may exceed.
func (k *Keeper) expire(name string, limits config.Retention, shareBytes int64) {
	t := k.topics[name]
	if t == nil {
		t = &topic{}
		k.topics[name] = t
	}
	r := wal.Retention{Bytes: limits.Bytes, Age: limits.Age}
	if shareBytes != config.Unlimited {
		r = wal.Retention{Bytes: shareBytes, Age: config.Unlimited, Force: true}
	}
	left, err := k.Log.Expire(name, r)
	if t.limits, t.due = limits, time.Now(); err != nil {
		if !errors.Is(err, wal.ErrClosed) {
			k.Failed(err)
		}
		return
	}
	k.totalBytes += left.Bytes - t.bytes
	if t.bytes = left.Bytes; left.Wait == 0 {
		delete(k.topics, name)
	} else if !r.Force {
		t.due = t.due.Add(min(left.Wait, waitMax))
	}
}

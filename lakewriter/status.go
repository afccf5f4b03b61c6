package lakewriter

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
)

const (
	stateOK       = "ok"
	stateRetrying = "retrying"
	stateParked   = "parked"
	statePaused   = "paused"
)

// reportEvery is how often the log repeats that a table is in trouble.
const reportEvery = time.Minute

// TableStatus is how one table is doing.
type TableStatus struct {
	Name, Location string
	// State is "ok", "retrying" (the lake fails, and nothing need be done here),
	// "parked" (someone must act) or "paused". Reason explains all but "ok".
	State, Reason string
	// Version is the last table version seen, or -1.
	Version int64
	// PendingRecords are acknowledged but not committed. PendingBytes is what the
	// WAL holds until the commits are confirmed.
	PendingRecords, PendingBytes int64
	// PendingAge is how long the oldest of the pending records has waited, or 0. A
	// transaction's records wait from its commit.
	PendingAge time.Duration
	// LastCommit is zero until this process has committed to the table.
	LastCommit time.Time
	// Watermark is zero unless the topic has an event time. WatermarkHeldBy is the slowest
	// active stream, if it is known, and WatermarkNotice why rows do not move the watermark.
	Watermark                        time.Time
	WatermarkHeldBy, WatermarkNotice string
	// RejectedRecords counts since this process started. RejectedReason is a recent one's.
	RejectedRecords int64
	RejectedReason  string
	// Rescuing are the columns whose values have been rescued since their last repair.
	Rescuing []repair.Notice
	// CatalogEntry is the table's name in the catalog, if it should have one, and
	// CatalogTrouble why that entry is missing or wrong. Commits go on regardless.
	CatalogEntry, CatalogTrouble string
}

// parkedError is trouble that no retry mends. Its text ends with the way out.
type parkedError struct{ error }

func parkedf(format string, args ...any) error { return parkedError{fmt.Errorf(format, args...)} }

// openError is a cause for parking that shows when the table is opened, and so
// is known to be mended as soon as it opens.
type openError struct{ error }

func (e openError) Unwrap() error { return e.error }

func isParked(err error) bool {
	return errors.As(err, new(parkedError)) || errors.Is(err, delta.ErrUnsupported)
}

// health is what a table's sessions have seen last.
type health struct {
	// The commits can be in trouble, or only their confirmation.
	commitTrouble, confirmTrouble error
	reported                      time.Time
	// announced says that the log has told of the current trouble.
	announced bool

	version, committed int64
	lastCommit         time.Time
	watermark          watermarkHealth
}

func (h *health) trouble() error { return cmp.Or(h.commitTrouble, h.confirmTrouble) }
func (h *health) parked() bool   { return isParked(h.trouble()) }

// report sets one of the health's troubles, or clears it.
func (t *table) report(trouble *error, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := &t.health
	wasParked := h.parked()
	*trouble = err
	now := h.trouble()
	due := time.Since(h.reported) >= reportEvery
	switch {
	case now == nil:
		if h.announced {
			t.logger.Info("the table is being written again")
		}
		h.announced = false
	case h.parked() && (due || !wasParked):
		t.logger.Error("the table is parked; its records wait in the WAL", "reason", now)
		h.reported, h.announced = time.Now(), true
	case due:
		t.logger.Warn("the table cannot be written; its records wait in the WAL, and it will be retried", "reason", now)
		h.reported, h.announced = time.Now(), true
	}
}

func (t *table) status() TableStatus {
	t.mu.Lock()
	h, paused, notices := t.health, t.isPaused(t.progress), t.progress.Rescuing
	rejected, why := t.history.Rejected()
	t.mu.Unlock()
	extent := t.log.Extent(t.name)
	s := TableStatus{
		Name:           t.name,
		Location:       t.store.Location(t.name),
		State:          stateOK,
		Version:        h.version,
		PendingRecords: extent.End - h.committed,
		PendingBytes:   extent.EndPosition - extent.StartPosition,
		LastCommit:     h.lastCommit,

		RejectedRecords: rejected, RejectedReason: why,
		Watermark: h.watermark.at, WatermarkHeldBy: h.watermark.heldBy, WatermarkNotice: h.watermark.notice,
	}
	if s.PendingRecords > 0 {
		s.PendingAge = t.pendingAge(max(h.committed, extent.Start))
	}
	for _, n := range notices {
		n.Command = t.mendCommand(n)
		s.Rescuing = append(s.Rescuing, n)
	}
	switch {
	case paused:
		s.State, s.Reason = statePaused, "go on with "+t.resumeCommand()
	case h.parked():
		s.State, s.Reason = stateParked, h.trouble().Error()
	case h.trouble() != nil:
		s.State, s.Reason = stateRetrying, h.trouble().Error()
	}
	return s
}

// entryTime is when the entry at an offset came into the WAL.
type entryTime struct{ offset, timeMicros int64 }

// pendingAge reads the WAL at most once for each commit.
func (t *table) pendingAge(offset int64) time.Duration {
	oldest := t.oldestPending.Load()
	if oldest == nil || oldest.offset != offset {
		if oldest = (&entryTime{offset, t.log.TimeMicrosAt(t.name, offset)}); oldest.timeMicros == 0 {
			return 0
		}
		t.oldestPending.Store(oldest)
	}
	return max(time.Since(time.UnixMicro(oldest.timeMicros)), 0)
}

func (t *table) resumeCommand() string {
	if t.name[0] == '-' {
		return "`lakeward resume -- " + t.name + "`"
	}
	return "`lakeward resume " + t.name + "`"
}

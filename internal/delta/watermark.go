package delta

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A table's watermark is the version of a txn, in milliseconds since 1970. Unlike a
// commitInfo, a txn is carried along by every engine's checkpoints, and unlike a
// property or a domain it conflicts with no other writer and needs no table feature.
const (
	watermarkID = "lakeward-watermark"
	// holdPrefix and a source name the txn with the event time of its slowest stream.
	holdPrefix = watermarkID + "/"
	// neverExpires, the last millisecond of the year 9999, is the watermark's lastUpdated. With the
	// true time or none, delta.setTransactionRetentionDuration would let other engines drop it.
	neverExpires = 253402300799999

	lateRowsMetric, futureRowsMetric = "numLateRows", "numFutureRows"
	watermarkFormat                  = "2006-01-02T15:04:05.000Z"
)

// Timing is what a range says of event time. A zero time is none.
type Timing struct {
	// Watermark becomes the table's, unless that is later already.
	Watermark time.Time
	// Slowest is the event time that the source's slowest active stream has reached.
	Slowest              time.Time
	LateRows, FutureRows int64
}

// Hold is the Slowest that a source last committed, and when.
type Hold struct{ Slowest, Committed time.Time }

// Watermark returns the table's, or the zero time if it has none.
func (t *Table) Watermark() time.Time { return watermarkOf(t.now.txns[watermarkID]) }

// Holds returns each source's.
func (t *Table) Holds() map[string]Hold {
	holds := map[string]Hold{}
	for id, x := range t.now.txns {
		if source, ok := strings.CutPrefix(id, holdPrefix); ok {
			holds[source] = Hold{watermarkOf(x), time.UnixMilli(valueOf(x.LastUpdated))}
		}
	}
	return holds
}

func watermarkOf(x *txn) time.Time {
	if x == nil {
		return time.Time{}
	}
	return time.UnixMilli(x.Version).UTC()
}

func isTimingID(appID string) bool {
	return appID == watermarkID || strings.HasPrefix(appID, holdPrefix)
}

// watermark returns the table's as the draft leaves it.
func (d *draft) watermark() time.Time {
	if i := slices.IndexFunc(d.txns, func(t *txn) bool { return t.AppID == watermarkID }); i >= 0 {
		return watermarkOf(d.txns[i])
	}
	return watermarkOf(d.next.txns[watermarkID])
}

func (d *draft) takeTiming(r Range) {
	if r.Timing == nil {
		return
	}
	timing := r.Timing()
	if timing.Watermark.Truncate(time.Millisecond).After(d.watermark()) {
		d.setTxn(&txn{watermarkID, timing.Watermark.UnixMilli(), new(int64(neverExpires))})
	}
	if !timing.Slowest.IsZero() {
		d.setTxn(&txn{holdPrefix + r.Source, timing.Slowest.UnixMilli(), new(d.now)})
	}
	d.timed, d.lateRows, d.futureRows = true, d.lateRows+timing.LateRows, d.futureRows+timing.FutureRows
}

func (d *draft) setTxn(x *txn) {
	d.txns = append(slices.DeleteFunc(d.txns, func(t *txn) bool { return t.AppID == x.AppID }), x)
}

// showTiming puts the watermark and the counts where other engines' histories show them.
func (d *draft) showTiming(info *commitInfo) {
	if watermark := d.watermark(); !watermark.IsZero() {
		info.OperationParameters = orEmpty(maps.Clone(info.OperationParameters))
		info.OperationParameters["watermark"] = watermark.Format(watermarkFormat)
	}
	if d.timed {
		info.OperationMetrics = map[string]string{
			lateRowsMetric: strconv.FormatInt(d.lateRows, 10), futureRowsMetric: strconv.FormatInt(d.futureRows, 10),
		}
	}
}

// metric is 0 where the commit gives none.
func (c *commit) metric(name string) int64 {
	count, _ := strconv.ParseUint(c.info.OperationMetrics[name], 10, 63)
	return int64(count)
}

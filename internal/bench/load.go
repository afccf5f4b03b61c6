package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	maxConnections = 4096
	// MaxInFlight is how many batches a broker remembers of an idempotent producer.
	MaxInFlight = 5
	// DefaultBatchBytes leaves rows room to vary below Kafka's default limit of 1 MiB.
	DefaultBatchBytes = 900_000
	maxBatchBytes     = 8 << 20
	// DefaultLinger is that of Kafka's Java client.
	DefaultLinger = 5 * time.Millisecond
	// recordBytes is about what a batch adds to each value.
	recordBytes = 10
)

// Load says what a Producer sends, and how.
type Load struct {
	Rows  *Rows
	Topic string
	// Partitions is how many the topic has, or gets if it is new; zero is one.
	// Each connection takes them in turn.
	Partitions int
	// OpensAtOnce says that a new topic takes batches as soon as it is created, as in
	// Lakeward. Otherwise that is awaited with a consumer's request, which a pool refuses.
	OpensAtOnce bool

	// A run ends after Count rows or Duration, whichever comes first. Zero is no
	// limit; without either, it sends the workload's default. At a set rate it
	// sends all the rows that fall due within Duration, however late.
	Count    int
	Duration time.Duration
	// RowsPerSecond is for all connections together. Zero is as fast as they can.
	RowsPerSecond int
	// Linger is how long a connection collects rows for a batch at a set rate, unless
	// the batch is full before. A slow server does not make batches grow.
	Linger time.Duration

	// Each of the Connections is an idempotent producer with up to InFlight
	// unanswered requests, of one batch each.
	Connections, InFlight int
	// BatchBytes is the mean size of a full batch before compression. Full batches
	// have equally many rows, and at least one.
	BatchBytes  int
	Compression string
}

func (l Load) withDefaults() Load {
	l.Partitions, l.InFlight = cmp.Or(l.Partitions, 1), cmp.Or(l.InFlight, MaxInFlight)
	l.BatchBytes, l.Linger = cmp.Or(l.BatchBytes, DefaultBatchBytes), cmp.Or(l.Linger, DefaultLinger)
	l.Compression = cmp.Or(l.Compression, "none")
	return l
}

func (l Load) check() error {
	l = l.withDefaults()
	switch _, known := codecs[l.Compression]; {
	case l.Count < 0 || l.Duration < 0 || l.RowsPerSecond < 0:
		return errors.New("rows, duration and rate cannot be negative; leave out the one that needs no limit")
	case l.Linger < 0 || l.Partitions < 0:
		return errors.New("linger and partitions cannot be negative; leave them out for the default")
	case l.Connections < 1 || l.Connections > maxConnections:
		return fmt.Errorf("%d connections are out of range; use 1 to %d", l.Connections, maxConnections)
	case l.InFlight < 1 || l.InFlight > MaxInFlight:
		return fmt.Errorf("%d requests in flight are out of range; use 1 to %d", l.InFlight, MaxInFlight)
	case l.BatchBytes < 1 || l.BatchBytes > maxBatchBytes:
		return fmt.Errorf("a batch size of %d bytes is out of range; use 1 byte to %d MiB", l.BatchBytes, maxBatchBytes>>20)
	case !known:
		return fmt.Errorf("compression %q is unknown; use none, gzip, snappy, lz4 or zstd", l.Compression)
	}
	return nil
}

// maxRows is the most that the run can send.
func (l Load) maxRows(w Workload) int {
	if l.Count == 0 && l.Duration == 0 {
		return w.DefaultRows
	}
	limit := cmp.Or(l.Count, math.MaxInt)
	if due := math.Ceil(l.Duration.Seconds() * float64(l.RowsPerSecond)); due > 0 && due < float64(limit) {
		limit = int(due)
	}
	return limit
}

func (l Load) batchRows() int {
	rows := l.BatchBytes / (int(l.Rows.valueBytes)/len(l.Rows.values) + recordBytes)
	if l.RowsPerSecond > 0 {
		rows = int(min(float64(rows), math.Round(l.Linger.Seconds()*float64(l.RowsPerSecond)/float64(l.Connections))))
	}
	return max(rows, 1)
}

// due is when a row of a paced batch reaches its producer, counted from the start.
// Each connection gets its share of the rate evenly, and they are out of step
// so that their batches leave evenly too.
func (l Load) due(firstRow, index int) time.Duration {
	return time.Duration(float64(firstRow+index*l.Connections) / float64(l.RowsPerSecond) * float64(time.Second))
}

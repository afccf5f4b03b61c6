package bench

import "time"

const (
	// About maxSamples rows are timed, evenly spread. A run that is limited only
	// by time is assumed to go at assumedRowsPerSecond.
	maxSamples           = 200_000
	assumedRowsPerSecond = 500_000
)

// Sample is one row's history.
type Sample struct {
	Partition int32
	Offset    int64
	// Due is when the row was meant to reach its producer, so that a stall shows
	// in all the rows that it held up. Without a rate, it is when the row was sent.
	Due, Acknowledged time.Time
}

// receipt is the answer to a batch with a timed row in it. Samples are far
// larger, so they are made when the run is over.
type receipt struct {
	firstRow              int
	rows, partition       int32
	offset                int64
	written, acknowledged time.Duration
}

// sampleStep has no factor in common with a batch's rows, so that it meets each
// place in a batch equally often.
func sampleStep(l Load, s *schedule) int {
	expectedRows := s.rows
	if l.Duration > 0 && l.RowsPerSecond == 0 {
		expectedRows = min(expectedRows, int(l.Duration.Seconds()*assumedRowsPerSecond))
	}
	step := max(1, expectedRows/maxSamples)
	for !coprime(step, s.batchRows) {
		step++
	}
	return step
}

func coprime(a, b int) bool {
	for b != 0 {
		a, b = b, a%b
	}
	return a == 1
}

// firstSample returns the place of the first timed row in a batch, which may be past its end.
func (p *Producer) firstSample(firstRow int) int {
	return (p.sampleEvery - firstRow%p.sampleEvery) % p.sampleEvery
}

func (p *Producer) samples(rows int) []Sample {
	all := make([]Sample, 0, rows/p.sampleEvery+1)
	for _, c := range p.connections {
		for _, r := range c.receipts {
			for i := p.firstSample(r.firstRow); i < int(r.rows); i += p.sampleEvery {
				due := r.written
				if p.load.RowsPerSecond > 0 {
					due = p.load.due(r.firstRow, i)
				}
				all = append(all, Sample{r.partition, r.offset + int64(i), p.start.Add(due), p.start.Add(r.acknowledged)})
			}
		}
	}
	return all
}

package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// batch is a record batch without its header, which alone differs between sends.
type batch struct {
	records []byte
	rows    int32
	codec   kgo.CompressionCodecType
}

// batches are the start of a cycle of rows, or all of it, cut into equal batches.
// Only the one that ends the cycle may be shorter.
type batches struct {
	batchRows int
	all       []batch
}

// schedule is the batches of a run, in order.
type schedule struct {
	batches
	cycleRows, cycleBatches int
	// rows is the most that the run sends. If that ends inside a batch, last replaces it.
	rows int
	last batch
}

// at returns a run's nth batch and its first row, or nil after the last.
func (s *schedule) at(n int) (b *batch, firstRow int) {
	index := n % s.cycleBatches
	firstRow = n/s.cycleBatches*s.cycleRows + index*s.batchRows
	switch left := s.rows - firstRow; {
	case left <= 0:
		return nil, 0
	case left <= int(s.last.rows):
		return &s.last, firstRow
	}
	return &s.all[index], firstRow
}

// schedule encodes those batches of a run that no earlier one has left.
func (r *Rows) schedule(ctx context.Context, count, batchRows int, compression string) (*schedule, error) {
	cycleRows := len(r.values)
	if count > cycleRows && !r.whole {
		return nil, fmt.Errorf("only %d rows were made, and sending them again would flatter a compressor; make as many as the run may send", cycleRows)
	}
	compressor, err := kgo.DefaultCompressor(codecs[compression])
	if err != nil {
		return nil, err
	}
	kept := r.encoded[compression]
	if kept == nil || kept.batchRows != batchRows {
		kept = &batches{batchRows: batchRows}
		r.encoded[compression] = kept
	}
	s := &schedule{cycleRows: cycleRows, cycleBatches: (cycleRows + batchRows - 1) / batchRows, rows: count}
	needed := s.cycleBatches
	if count < cycleRows {
		needed = count / batchRows
	}
	added, err := encodeBatches(ctx, r.values[min(len(kept.all)*batchRows, cycleRows):], needed-len(kept.all), batchRows, compressor)
	if err != nil {
		return nil, err
	}
	kept.all = append(kept.all, added...)
	s.batches = *kept
	if end := count % cycleRows; end%batchRows > 0 {
		s.last, err = (&batchEncoder{compressor: compressor}).encode(r.values[end-end%batchRows : end])
	}
	return s, err
}

func encodeBatches(ctx context.Context, values [][]byte, count, batchRows int, compressor kgo.Compressor) ([]batch, error) {
	all := make([]batch, max(count, 0))
	var next atomic.Int64
	var group errgroup.Group
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() (err error) {
			encoder := batchEncoder{compressor: compressor}
			for err == nil && ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= count {
					break
				}
				all[i], err = encoder.encode(values[i*batchRows : min((i+1)*batchRows, len(values))])
			}
			return cmp.Or(err, context.Cause(ctx))
		})
	}
	return all, group.Wait()
}

type batchEncoder struct {
	// compressor is nil for plain batches.
	compressor    kgo.Compressor
	record, plain []byte
	compressed    bytes.Buffer
	memory        arena
}

func (e *batchEncoder) encode(values [][]byte) (batch, error) {
	e.plain = e.plain[:0]
	for i, value := range values {
		// The record starts with its length, for which kmsg writes one byte of zero.
		e.record = (&kmsg.Record{OffsetDelta: int32(i), Value: value}).AppendTo(e.record[:0])
		e.plain = append(binary.AppendVarint(e.plain, int64(len(e.record)-1)), e.record[1:]...)
	}
	b := batch{records: e.plain, rows: int32(len(values))}
	if e.compressor != nil {
		e.compressed.Reset()
		if b.records, b.codec = e.compressor.Compress(&e.compressed, e.plain); b.codec == kgo.CodecError {
			return batch{}, fmt.Errorf("compressing a batch of %d bytes failed; try another codec", len(e.plain))
		}
	}
	b.records = e.memory.keep(b.records)
	return b, nil
}

// Bodies returns the batches that a Producer would send of the load's Count rows, for
// another door. add appends a row, without the header of its format, to its batch's body.
func (l Load) Bodies(add func(body, row []byte) []byte) (bodies [][]byte) {
	values, batchRows := l.Rows.values, l.withDefaults().batchRows()
	made := map[[2]int][]byte{}
	for row := 0; row < l.Count; {
		from := row % len(values)
		span := [2]int{from, min(from+batchRows, from+l.Count-row, len(values))}
		if made[span] == nil {
			var body []byte
			for _, value := range values[span[0]:span[1]] {
				body = add(body, value[l.Rows.data.Format.HeaderBytes():])
			}
			made[span] = body
		}
		bodies, row = append(bodies, made[span]), row+span[1]-span[0]
	}
	return bodies
}

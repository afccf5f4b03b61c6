package lakewriter

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"lakeward/internal/cores"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/parquet"
	"lakeward/wal"
)

const (
	defaultMemoryBytes = 256 << 20
	// A chunk becomes a row group, and small ones compress badly. So cores beyond
	// the second are used only if the memory gives each worker a fair chunk.
	fairChunkBytes, maxChunkBytes = 8 << 20, 32 << 20
	// workerChunks is a worker's memory in chunks: the entries, their columns with
	// room to grow, the encoder's scratch and the Parquet.
	workerChunks = 4
	// chunkCopies is how often a chunk's weight is in memory while it is worked on.
	chunkCopies = 3
)

// pool is the workers that all tables share. A worker never waits for the lake, so
// a slow table holds none. Both queues are first come, first served.
type pool struct {
	size       int
	chunkBytes int64
	idle       chan *worker
	// memory is taken for each chunk, from decoding until its Parquet is written.
	// An entry that outweighs a chunk takes more, and so has less company.
	memory      *semaphore.Weighted
	memoryBytes int64
	// waiting is taken for rows that wait for their partition's file.
	waiting *semaphore.Weighted
}

// chunk is the result of one worker's turn. Its fields are set when done is closed.
type chunk struct {
	weightBytes, heldBytes int64
	done                   chan struct{}

	rows     []portion
	rejected []*parquet.RowGroup
	seen     *infer.Observations
	counts   counts
	err      error
}

func newPool(memoryBytes int64) *pool {
	if memoryBytes <= 0 {
		memoryBytes = defaultMemoryBytes
	}
	size := min(int64(cores.Count()), max(memoryBytes/(workerChunks*fairChunkBytes), 2))
	p := &pool{
		size:        int(size),
		chunkBytes:  min(memoryBytes/(size*workerChunks), maxChunkBytes),
		idle:        make(chan *worker, size),
		memory:      semaphore.NewWeighted(memoryBytes),
		memoryBytes: memoryBytes,
	}
	p.waiting = semaphore.NewWeighted(p.waitingBytes())
	for range size {
		p.idle <- &worker{chunkBytes: p.chunkBytes}
	}
	return p
}

// waitingBytes is the part of the workers' memory that their chunks' copies leave.
func (p *pool) waitingBytes() int64 {
	return p.memoryBytes / workerChunks * (workerChunks - chunkCopies)
}

// load gives a worker the pass's next entries below limit. The caller must call work.
func (p *pool) load(ctx context.Context, pass *pass, limit int64) (*worker, *chunk, error) {
	var w *worker
	select {
	case w = <-p.idle:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	weightBytes, err := w.read(pass.log, pass.name, pass.next, limit, pass.stop)
	// Never all of the memory: Parquet that waits for a slow store holds some.
	c := &chunk{weightBytes: weightBytes, heldBytes: min(chunkCopies*weightBytes, p.memoryBytes*3/4), done: make(chan struct{})}
	if err == nil {
		err = p.memory.Acquire(ctx, c.heldBytes)
	}
	if err != nil {
		w.loan.Return()
		p.idle <- w
		return nil, nil, err
	}
	return w, c, nil
}

func (p *pool) work(w *worker, pass *pass, c *chunk) {
	defer close(c.done)
	c.err = w.decode(pass, c)
	w.loan.Return()
	clear(w.entries)
	w.shrink(c)
	p.idle <- w

	var outputBytes int64
	for _, rows := range c.rows {
		outputBytes += rows.sizeBytes()
	}
	for _, group := range c.rejected {
		outputBytes += int64(group.Size())
	}
	if outputBytes < c.heldBytes {
		p.memory.Release(c.heldBytes - outputBytes)
		c.heldBytes = outputBytes
	}
}

// read borrows entries from the WAL until they weigh a chunk, or one that ends a
// transaction or is outside any has reached stop. It returns their weight.
func (w *worker) read(log *wal.Log, topic string, from wal.Cursor, limit, stop int64) (weightBytes int64, err error) {
	w.entries, w.inputBytes = w.entries[:0], 0
	var parseErr error
	err = w.loan.ReadAt(log, topic, from, limit, func(e wal.Entry, behind wal.Cursor) bool {
		var parsed entry.Entry
		if parsed, parseErr = entry.Parse(e.Data); parseErr != nil {
			parseErr = damaged(e, parseErr)
			return false
		}
		weight := int64(max(parsed.InflatedBytes, len(e.Data)) + e.Count*decode.RowWeightBytes)
		if len(w.entries) > 0 && weightBytes+weight > w.chunkBytes {
			return false
		}
		weightBytes += weight
		e.Data = w.loan.Keep(e.Data)
		w.entries, w.inputBytes = append(w.entries, e), w.inputBytes+len(e.Data)
		w.behind = behind
		return behind.Offset < stop || behind.Held > 0
	})
	switch {
	case err != nil:
		return 0, err
	case len(w.entries) == 0 && parseErr != nil:
		return 0, parseErr
	case len(w.entries) == 0:
		return 0, fmt.Errorf("the WAL has no entry at offset %d", from.Offset)
	}
	return weightBytes, nil
}

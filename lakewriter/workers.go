package lakewriter

import (
	"context"

	"golang.org/x/sync/semaphore"

	"lakeward/internal/activity"
	"lakeward/internal/cores"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/parquet"
	"lakeward/lakewriter/internal/watermark"
)

const (
	memoryBytesDefault = 256 << 20
	// A chunk becomes a row group, and small ones compress badly. So cores beyond
	// the second are used only if the memory gives each worker a fair chunk.
	fairChunkBytes, chunkBytesMax = 8 << 20, 32 << 20
	// workerChunks is a worker's memory in chunks: the entries, their columns with
	// room to grow, the encoder's scratch and the Parquet.
	workerChunks = 4
	// chunkCopies is how often a chunk's weight is in memory while it is worked on.
	chunkCopies = 3
)

// workerPool is the workers that all tables share. A worker never waits for the lake,
// so a slow table holds none. All queues are first come, first served.
type workerPool struct {
	size       int
	chunkBytes int64
	idle       chan *worker
	// There is one intake more than workers, so that the disk is read while they all work.
	intakes chan *intake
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
	// rejectedSchemas are those that came with rejected records, by their digests.
	rejectedSchemas map[string]string
	samples         activity.Samples
	seen            *infer.Observations
	counts          counts
	times           watermark.Sample
	err             error
}

func newWorkerPool(memoryBytes int64) *workerPool {
	if memoryBytes <= 0 {
		memoryBytes = memoryBytesDefault
	}
	size := min(int64(cores.Count()), max(memoryBytes/(workerChunks*fairChunkBytes), 2))
	p := &workerPool{
		size:        int(size),
		chunkBytes:  min(memoryBytes/(size*workerChunks), chunkBytesMax),
		idle:        make(chan *worker, size),
		intakes:     make(chan *intake, size+1),
		memory:      semaphore.NewWeighted(memoryBytes),
		memoryBytes: memoryBytes,
	}
	p.waiting = semaphore.NewWeighted(p.waitingBytes())
	for range size {
		p.idle <- &worker{chunkBytes: p.chunkBytes}
	}
	for range size + 1 {
		p.intakes <- &intake{chunkBytes: p.chunkBytes}
	}
	return p
}

// waitingBytes is the part of the workers' memory that their chunks' copies leave.
func (p *workerPool) waitingBytes() int64 {
	return p.memoryBytes / workerChunks * (workerChunks - chunkCopies)
}

// load reads the pass's next entries below limit, and finds them a worker. The caller must call work.
func (p *workerPool) load(ctx context.Context, pass *pass, limit int64) (_ *worker, _ *chunk, err error) {
	var in *intake
	select {
	case in = <-p.intakes:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	defer func() {
		if err != nil {
			in.release()
			p.intakes <- in
		}
	}()
	weightBytes, err := in.read(pass, limit)
	if err != nil {
		return nil, nil, err
	}
	// Never all of the memory: Parquet that waits for a slow store holds some.
	c := &chunk{weightBytes: weightBytes, heldBytes: min(chunkCopies*weightBytes, p.memoryBytes*3/4), done: make(chan struct{})}
	if err := p.memory.Acquire(ctx, c.heldBytes); err != nil {
		return nil, nil, err
	}
	select {
	case w := <-p.idle:
		w.intake = in
		return w, c, nil
	case <-ctx.Done():
		p.memory.Release(c.heldBytes)
		return nil, nil, ctx.Err()
	}
}

func (p *workerPool) work(w *worker, pass *pass, c *chunk) {
	defer close(c.done)
	c.err = w.decode(pass, c)
	w.release()
	p.intakes <- w.intake
	w.shrink(c)
	p.idle <- w

	outputBytes := int64(c.times.SizeBytes())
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
